"""A whitened feature space, and a closed-form map from words into it. M items, F features, C seen classes."""

from typing import Any, NamedTuple

import numpy as np

RIDGE = 1.0


def unit(x: Any) -> Any:
    return x / ((x * x).sum(-1, keepdims=True) + 1e-12) ** 0.5


class Space(NamedTuple):
    """Its methods take numpy or JAX arrays."""

    origin: np.ndarray  # (F,)
    whitening: np.ndarray  # (F, F)
    means: np.ndarray  # (C, F), zero for a class with no example
    usual: np.ndarray  # (2, 2): the mean and the spread of both familiarities, over the training items

    @classmethod
    def fit(cls, features: np.ndarray, logits: np.ndarray, labels: np.ndarray, shrinkage: float) -> "Space":
        """Whitens the spread within classes. `shrinkage` times the mean variance is added in every direction."""
        members = (labels == np.arange(logits.shape[1])[:, None]).astype(np.float32)
        members /= members.sum(1, keepdims=True).clip(1)
        centres, weights = members @ features, members.sum(0) / members.sum()
        residuals = (features - centres[labels]) * np.sqrt(weights)[:, None]
        variances, axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
        scales = (variances.clip(0) + shrinkage * variances.mean() + 1e-8) ** -0.5
        whitening = ((axes * scales) @ axes.T).astype(np.float32)
        space = cls(weights @ features, whitening, centres, np.float32([[0, 0], [1, 1]]))
        placed = space.place(features)
        space = space._replace(means=members @ placed)
        raw = space.familiarity(placed, logits, np)
        spread = np.sqrt(weights @ (raw - weights @ raw) ** 2) + 1e-3
        return space._replace(usual=np.stack([weights @ raw, spread]))

    @property
    def gram(self) -> np.ndarray:
        return self.means @ self.means.T

    def place(self, features: Any) -> Any:
        return unit((features - self.origin) @ self.whitening)

    def cosines(self, placed: Any) -> Any:
        return placed @ unit(self.means).T

    def familiarity(self, placed: Any, logits: Any, xp: Any) -> Any:
        """(..., 2): the best cosine and the best logit, standardised so that backbones can be compared."""
        best = xp.stack([self.cosines(placed).max(-1), logits.max(-1)], -1)
        return (best - self.usual[0]) / self.usual[1]


def name_scores(products: np.ndarray, gram: np.ndarray, seen: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(M, U): each item's cosine with each new name's prototype, less the average seen item's (hubness).

    A prototype is the ridge regression of class means on centred word vectors, `seen` (C, D), at a `new`
    one (U, D). That is a blend of the means, so the items' `products` with them (M, C) are enough.
    """
    present = gram.diagonal() > 0
    centre = seen[present].mean(0)
    seen, new, gram = unit(seen[present] - centre), unit(new - centre), gram[present][:, present]
    blends = np.linalg.solve(seen @ seen.T + RIDGE * np.eye(len(seen)), seen @ new.T)
    blends -= blends.mean(0)
    blends /= np.sqrt((gram @ blends * blends).sum(0).clip(0) + 1e-12)
    return ((products[:, present] - gram.mean(0)) @ blends).astype(np.float32)
