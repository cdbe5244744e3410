"""The real features that a generator learns from."""

from typing import NamedTuple

import numpy as np


class Examples(NamedTuple):
    """Real features, sorted by class, with the range of rows of each class that has any."""

    features: np.ndarray  # (M, F)
    labels: np.ndarray  # (M,)
    starts: np.ndarray
    ends: np.ndarray
    vectors: np.ndarray  # (seen + unseen, D)

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, vectors: np.ndarray) -> "Examples":
        order = np.argsort(labels, kind="stable")
        _, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
        return cls(features[order], labels[order], starts, starts + counts, vectors)
