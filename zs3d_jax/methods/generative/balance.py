"""Balances seen against unseen accuracy, on seen classes that a backbone and a generator were not shown."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.evidence.calibration import PLATEAU, harmonic_mean
from zs3d_jax.methods.folds import Fold
from zs3d_jax.runtime.loop import Stages

Sample = tuple[np.ndarray, np.ndarray]  # Features (M, F), and labels (M,).


class HeldOut(NamedTuple):
    """A fold, as its own backbone sees it. Its classes are numbered with the K kept ones first."""

    order: np.ndarray  # (C,): the run's seen class that each number stands for
    kept: np.ndarray  # K
    features: np.ndarray  # (M, F) of the training side
    labels: np.ndarray  # (M,), below K
    validation: np.ndarray  # (V, F)
    truth: np.ndarray  # (V,)

    @classmethod
    def of(cls, held: np.ndarray, training: Sample, validation: Sample) -> "HeldOut":
        order = np.argsort(held, kind="stable")
        return cls(order, np.sum(~held), *training, validation[0], np.argsort(order)[validation[1]])

    def accuracies(self, answers: np.ndarray) -> np.ndarray:
        """(V,) -> the mean class accuracy of the kept classes, and that of the held-out ones."""
        classes = np.unique(self.truth)
        recalls = np.array([np.mean(answers[self.truth == label] == label) for label in classes])
        return np.array([recalls[classes < self.kept].mean(), recalls[classes >= self.kept].mean()])


def held_out(
    folds: Iterable[Fold], sampler: Callable[[Fold, str], Callable[[Any], Sample]], stages: Stages
) -> Iterator[tuple[str, HeldOut]]:
    """Each fold that has items on both sides, with a name for its stages.

    `sampler(fold, name)` trains the fold's backbone, and gives a function from data to its features.
    """

    def describe(fold: Fold, name: str) -> HeldOut:
        sample = sampler(fold, name)
        return HeldOut.of(fold.held, sample(fold.training), sample(fold.validation))

    for number, fold in enumerate(folds, 1):
        name = f"rehearsal{number}"
        side = HeldOut(**stages.once(f"{name}_evidence", functools.partial(describe, fold, name)))
        if len(np.unique(side.truth < side.kept)) == 2:
            yield name, side


def balanced(tried: np.ndarray, accuracies: Sequence[np.ndarray]) -> float:
    """The setting with the best harmonic mean, from each fold's accuracies (T, 2) at those `tried` (T,)."""
    seen, held = np.mean(accuracies, 0).T
    harmonic = harmonic_mean(seen, held)
    return float(np.median(tried[harmonic >= PLATEAU * harmonic.max()]))
