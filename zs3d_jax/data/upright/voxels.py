"""Tells which of a scan's voxels are floor, ceiling or outside, from what lies over, under and around each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.data.upright.networks import SURFACES, shipped, surface_network
from zs3d_jax.geometry.grid import tiles, voxels
from zs3d_jax.geometry.groups import group_means
from zs3d_jax.geometry.rows import chunked

VOXEL = np.array([0.2, 0.2, 0.1])  # Metres.
COLUMN_AREA = float(VOXEL[0] * VOXEL[1])
TILE, MARGIN = 48.0, 6.0  # Metres. They bound the memory of the grids.
REACHES = (1, 1, 3, 9)  # In voxels: a column alone, and then blocks of 3 x 3 cells of these sides.
# In voxels from each one: the ends of the bands of height in which those are summed.
BANDS = np.array(
    [-999, -45, -32, -24, -17, -12, -9, -7, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8, 11, 15, 19, 22, 26, 32, 45, 999]
)
WALL_LEVELS = (-5, 5, 13)  # In voxels from each one: where the distance to the walls is taken.


class Voxels(NamedTuple):
    xyz: np.ndarray  # (V, 3): the mean of each one's points
    probabilities: np.ndarray  # (V, SURFACES)
    of_point: np.ndarray  # (N,)

    @classmethod
    def of(cls, xyz: np.ndarray) -> "Voxels":
        """For points in metres, with z up and most walls along x and y."""
        corner = xyz.min(0) - 0.4142 * VOXEL  # The odd fraction keeps the layers' borders off a level floor.
        centres, of_point = voxelised(xyz - corner)
        logits = np.empty((len(centres), len(SURFACES)), np.float32)
        for rows, features in voxel_features(centres, np.ones(len(centres), bool)):
            logits[rows] = surface_network(shipped("surfaces"), features)
        return cls(centres + corner, special.softmax(logits, axis=1), of_point)

    def are(self, surface: int) -> np.ndarray:
        return self.probabilities[:, surface] > 0.5


def voxelised(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(V, 3) means, and (N,) each point's voxel."""
    of_point = voxels(xyz / VOXEL, 1, np.zeros(3))
    return group_means(xyz, of_point), of_point


def voxel_features(centres: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields rows among the `wanted` (V,) voxels, with their (R, F) features: a shape context in upright bands."""
    for rows, is_own in tiles(centres, TILE, MARGIN):
        cells = np.floor(centres[rows] / VOXEL).astype(np.int32)
        cells -= cells.min(0) // (9, 9, 1) * (9, 9, 1)
        filled = np.zeros(cells.max(0) + np.array([1, 1, 3]), bool)
        filled[tuple(cells.T)] = True
        # A wall fills several layers in a row, and a level surface does not.
        is_upright = np.sum([filled[(*cells.T[:2], cells[:, 2] + step)] for step in (-2, -1, 1, 2)], 0) > 2
        tables = [_profiles(cells, is_upright, side, number > 0) for number, side in enumerate(REACHES)]
        walls = _wall_distances(cells // (3, 3, 1), is_upright)
        for part in filter(len, chunked(np.flatnonzero(is_own & wanted[rows]), 8192)):
            (x, y, z), columns = cells[part].T, []
            ends = (z[:, None] + BANDS).clip(0, cells[:, 2].max() + 1)
            for number, (side, (column, sums)) in enumerate(zip(REACHES, tables, strict=True)):
                counts = np.diff(sums[column[part, None], ends], axis=1).reshape(len(part), -1)
                sizes = np.diff(BANDS).clip(max=20).repeat(2) * (9 * side**2 if number else 1)
                columns.append(np.sqrt(counts / sizes.astype(np.float32)))
            columns += [
                walls[x // 3, y // 3, (z + step).clip(-1, walls.shape[2] - 1)] for step in WALL_LEVELS
            ]
            yield rows[part], np.hstack(columns, dtype=np.float32)


def _profiles(
    cells: np.ndarray, is_upright: np.ndarray, side: int, is_block: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's column, and (columns, Z + 1, 2): the level and the upright voxels under each height there."""
    x, y, z = (cells // (side, side, 1) + 1).T
    counts = np.zeros((x.max() + 2, y.max() + 2, z.max() + 1, 2), np.uint8 if side < 9 else np.uint16)
    np.add.at(counts, (x, y, z, is_upright.astype(np.int8)), counts.dtype.type(1))
    used, column = np.unique(x * counts.shape[1] + y, return_inverse=True)
    steps = [i * counts.shape[1] + j for i in (-1, 0, 1) for j in (-1, 0, 1)] if is_block else [0]
    near = sum(counts.reshape(-1, *counts.shape[2:])[used + step] for step in steps)
    return column, np.cumsum(near, axis=1, dtype=np.float32)


def _wall_distances(cells: np.ndarray, is_upright: np.ndarray) -> np.ndarray:
    """(X, Y, Z + 1, 4), sorted: the nearness of a wall each way along x and y. The last layer is empty."""
    walls = np.zeros(cells.max(0) + np.array([1, 1, 2]), bool)
    walls[tuple(cells[is_upright].T)] = True
    nearness = np.zeros((*walls.shape, 4), np.float32)
    for way, (axis, step) in enumerate((axis, step) for axis in (0, 1) for step in (1, -1)):
        seen, out = (array.swapaxes(0, axis)[::step] for array in (walls, nearness[..., way]))
        places = np.arange(len(seen), dtype=np.float32)[:, None, None]
        out[:] = (1 + places - np.maximum.accumulate(np.where(seen, places, -np.inf))) ** -0.3
    return np.sort(nearness)
