"""Test items for data that does not mark its own."""

import hashlib
from collections.abc import Sequence

import numpy as np


def last_third(labels: np.ndarray) -> np.ndarray:
    """McGill's protocol: the last third of each class."""
    is_test = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        is_test[members[2 * len(members) // 3 :]] = True
    return is_test


def seeded_share(ids: Sequence[str], labels: np.ndarray, share: float) -> np.ndarray:
    """That share of each class, and at least one of two. Drawn by hashing ids, so it is the same anywhere."""
    draws = np.array([hashlib.sha256(name.encode(errors="replace")).hexdigest() for name in ids])
    is_test = np.zeros(len(ids), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        count = max(round(share * len(members)), min(1, len(members) - 1))
        is_test[members[np.argsort(draws[members])[:count]]] = True
    return is_test
