"""A feature space that is whitened by the spread within classes. M items, F features, C seen classes."""

from typing import Any, NamedTuple

import numpy as np


def unit(x: Any) -> Any:
    return x / ((x * x).sum(-1, keepdims=True) + 1e-12) ** 0.5


def class_weights(labels: np.ndarray) -> np.ndarray:
    """(M,) summing to 1, with every class weighing the same."""
    weights = 1 / np.bincount(labels)[labels]
    return (weights / weights.sum()).astype(np.float32)


def mean_and_spread(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(M, ...) -> (2, ...). Standardising a score by these lets weights carry from one backbone to another."""
    weights = class_weights(labels)
    return np.stack([weights @ values, np.sqrt(weights @ (values - weights @ values) ** 2) + 1e-3])


def _members(labels: np.ndarray, classes: int) -> np.ndarray:
    """(C, M): each row averages its class."""
    members = (labels == np.arange(classes)[:, None]).astype(np.float32)
    return members / members.sum(1, keepdims=True).clip(1)


class Space(NamedTuple):
    """Its methods take numpy or JAX arrays."""

    origin: np.ndarray  # (F,)
    whitening: np.ndarray  # (F, F)
    means: np.ndarray  # (C, F), zero for a class with no example

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, classes: int, shrinkage: float) -> "Space":
        """Whitens the spread within classes. `shrinkage` times the mean variance is added in every direction."""
        members = _members(labels, classes)
        centres, weights = members @ features, class_weights(labels)
        residuals = (features - centres[labels]) * np.sqrt(weights)[:, None]
        variances, axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
        scales = (variances.clip(0) + shrinkage * variances.mean() + 1e-8) ** -0.5
        space = cls(weights @ features, ((axes * scales) @ axes.T).astype(np.float32), centres)
        return space._replace(means=members @ space.place(features))

    @classmethod
    def stretched(cls, features: np.ndarray, labels: np.ndarray, classes: int, scale: float) -> "Space":
        """For measurements whose size matters: the means are those of `whiten`, which only centres and scales."""
        space = cls(class_weights(labels) @ features, scale * np.eye(features.shape[1], dtype="f4"), features)
        return space._replace(means=_members(labels, classes) @ space.whiten(features))

    @property
    def gram(self) -> np.ndarray:
        return self.means @ self.means.T

    def whiten(self, features: Any) -> Any:
        return (features - self.origin) @ self.whitening

    def place(self, features: Any) -> Any:
        return unit(self.whiten(features))

    def cosines(self, placed: Any) -> Any:
        return placed @ unit(self.means).T
