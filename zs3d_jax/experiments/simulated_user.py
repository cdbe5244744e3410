"""A user who corrects labels by clicking the middle of the largest wrong patch."""

import numpy as np

from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.neighbours import nearest

NEIGHBOURS, REACH = 8, 0.3  # Each place touches so many others, if they are within so many metres.


def touching(xyz: np.ndarray, reach: float = REACH) -> np.ndarray:
    """(L, 2) pairs of rows."""
    distances, near = nearest(xyz, xyz, NEIGHBOURS + 1, reach)
    rows, slots = np.nonzero(np.isfinite(distances))
    return np.column_stack([rows, near[rows, slots]])


def wrong_patches(
    xyz: np.ndarray, pairs: np.ndarray, truth: np.ndarray, labels: np.ndarray, sizes: np.ndarray, count: int
) -> list[int]:
    """The row at the middle of each of the largest patches. A patch has one true class; a `truth` of -1 is none."""
    wrong = np.where(labels != truth, truth, -1)
    first, second = wrong[pairs.T]
    patch = components(pairs[(first == second) & (first >= 0)], len(xyz))
    totals, middles = np.bincount(patch, sizes * (wrong >= 0)), []
    for one in np.argsort(-totals, kind="stable")[: min(count, np.count_nonzero(totals))]:
        rows = np.flatnonzero(patch == one)
        middle = np.average(xyz[rows], 0, sizes[rows])
        middles.append(int(rows[np.linalg.norm(xyz[rows] - middle, axis=1).argmin()]))
    return middles
