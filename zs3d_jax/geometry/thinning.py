"""Voxel thinning of a stream of points. Memory follows the voxels that are occupied, and not the points."""

import numpy as np

# Odd multipliers that hash a voxel's three indices and its mark. Among ten million voxels, two share a hash about
# once in 400,000 scans.
MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64
).view(np.int64)
FARTHEST = 2.0**61  # The index of a coordinate that is not finite.


class Thinning:
    """Keeps the first point of each voxel, and numbers them as they come. Points with other marks are kept apart."""

    def __init__(self, cell: float) -> None:
        self.cell = cell
        self._keys, self._counts = np.empty((2, 0), np.int64)  # Sorted by key.
        self._numbers = np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def counts(self) -> np.ndarray:
        """(M,): how many points each kept one stands for."""
        counts = np.empty_like(self._counts)
        counts[self._numbers] = self._counts
        return counts

    def add(self, xyz: np.ndarray, marks: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """(N, 3) points, their (N,) integer marks, and how many each stands for -> the rows to keep, ascending."""
        order, starts, keys, places, is_known = self._looked_up(xyz, marks)
        sizes = np.diff(starts, append=len(xyz)) if counts is None else np.add.reduceat(counts[order], starts)
        self._counts[places[is_known]] += sizes[is_known]
        firsts, places = np.minimum.reduceat(order, starts)[~is_known], places[~is_known]
        numbers = np.empty(len(firsts), np.int32)
        numbers[by_row := np.argsort(firsts)] = len(self) + np.arange(len(firsts))
        if len(firsts):
            self._keys = np.insert(self._keys, places, keys[~is_known])
            self._counts = np.insert(self._counts, places, sizes[~is_known])
            self._numbers = np.insert(self._numbers, places, numbers)
        return firsts[by_row]

    def numbers(self, xyz: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """(N,): the kept point that stands for each, or -1."""
        order, starts, _, places, is_known = self._looked_up(xyz, marks)
        found, numbers = (
            np.where(is_known, self._numbers.take(places, mode="clip"), -1),
            np.empty(len(xyz), int),
        )
        numbers[order] = np.repeat(found, np.diff(starts, append=len(xyz)))
        return numbers

    def _looked_up(self, xyz: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, ...]:
        """The points' order by voxel; and each voxel's start in that, its key, its place, and whether it is known."""
        keys = marks.astype(np.int64) * MULTIPLIERS[3]
        for axis, multiplier in zip(xyz.T, MULTIPLIERS, strict=False):
            with np.errstate(over="ignore"):
                index = np.fmax(
                    np.fmin(np.floor(axis / self.cell), FARTHEST), -FARTHEST
                )  # These pass over NaN.
            keys += index.astype(np.int64) * multiplier
        keys = keys[order := np.argsort(keys)]
        keys = keys[starts := np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))]
        places = np.searchsorted(self._keys, keys)
        is_known = self._keys.take(places, mode="clip") == keys if len(self) else np.zeros(len(keys), bool)
        return order, starts, keys, places, is_known
