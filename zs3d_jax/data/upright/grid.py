"""Cells in space and in plan, to even out a cloud's density, measure it and look things up."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from zs3d_jax.geometry.groups import group_means, renumber
from zs3d_jax.geometry.rows import some_rows

HALF_RANGE = 2**20  # Cells each side of the centre, so that three indices fit in one integer.
FULL_CELL = 12  # Points. With this many in a usual cell, a surface leaves no cell empty by chance.


class Raster(NamedTuple):
    """A value for each square cell of a floor plan."""

    corner: np.ndarray  # (2,)
    side: float
    values: np.ndarray  # (X, Y)

    def cells(self, xyz: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each point's cell, along x and along y. Points outside take the nearest one."""
        return tuple(
            ((axis - start) / self.side).clip(0, count - 1).astype(np.int32)
            for axis, start, count in zip(xyz.T[:2], self.corner, self.values.shape, strict=True)
        )

    def at(self, xyz: np.ndarray) -> np.ndarray:
        return self.values[self.cells(xyz)]

    def marking(self, xyz: np.ndarray) -> np.ndarray:
        """(X, Y): the cells that hold one of these points."""
        marks = np.zeros(self.values.shape, bool)
        marks[self.cells(xyz)] = True
        return marks

    def nearest(self, xyz: np.ndarray) -> "Raster":
        """The same cells, each with the z of the nearest of these points. Of several in a cell, the lowest counts."""
        z = np.full(self.values.shape, np.inf)
        np.minimum.at(z, self.cells(xyz), xyz[:, 2])
        source = ndimage.distance_transform_edt(np.isinf(z), return_distances=False, return_indices=True)
        return self._replace(values=z[tuple(source)])


def middle(xyz: np.ndarray) -> np.ndarray:
    """(3,): a point amid the cloud, which strays do not move."""
    return np.median(xyz[some_rows(len(xyz), 200_000)], axis=0)


def cell_keys(xyz: np.ndarray, centre: np.ndarray, side: float) -> np.ndarray:
    """(N,): one integer for each point's cell. Points beyond the grid share its outermost cells.

    Unlike `voxel_keys`, a key does not depend on the other points, so one cloud can be looked up in another.
    """
    keys, reach = np.zeros(len(xyz), np.int64), (HALF_RANGE - 2) * side
    for axis, origin in zip(xyz.T, centre, strict=True):
        # The odd fraction keeps the cells' faces off the planes of a regular scan.
        cells = (axis - origin).clip(-reach, reach) / side + (HALF_RANGE + 0.4142)
        keys = keys * (2 * HALF_RANGE) + cells.astype(np.int64)
    return keys


def cell_indices(keys: np.ndarray) -> np.ndarray:
    """(N,) keys -> (N, 3) indices."""
    return keys[:, None] // (2 * HALF_RANGE) ** np.arange(3, dtype=np.int64)[::-1] % (2 * HALF_RANGE)


def thinned(points: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) -> the mean in each occupied cell, and the count, in an order that is not the input's."""
    cell = renumber(cell_keys(points, middle(points), side))
    return group_means(points, cell), np.bincount(cell)


def full_cells(xyz: np.ndarray, min_side: float) -> tuple[float, float]:
    """The side of the smallest cells that the cloud's surfaces fill, and the spacing of its points."""
    centre, side = middle(xyz), min_side
    for _ in range(40):
        counts = np.unique(cell_keys(xyz, centre, side), return_counts=True)[1]
        usual = np.median(np.repeat(counts, counts))
        if usual >= min(FULL_CELL, len(xyz) / 8):
            break
        side *= np.sqrt(1.3 * FULL_CELL / usual)
    return side, side / np.sqrt(usual)
