"""Tells the body of a scan from the points that are no part of it."""

import dataclasses

import numpy as np
from scipy import spatial

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright import grid
from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.neighbours import kd_tree
from zs3d_jax.geometry.rows import chunked, some_rows

CORNER_COPIES = 3  # Three surfaces can meet at the origin. More rows of 0 0 0 mean "no return".
FEW_POINTS = 200  # So few show no surfaces, so none of them can be called a stray.
# Of the usual density. A surface has over four times the usual spacing before it is this thin.
SPARSE = 1 / 20
SMALL_PART = 0.05  # Of the largest part's points. A part with fewer is a stray, unless it has
ROOM_CELLS = 300  # this many cells, which is about the surface of a small room.
THIN_PART = 1 / 5  # Of the largest part's density. Skies and reflections are thinner.


def usable_rows(cloud: Cloud) -> np.ndarray:
    """(N,): false for points that are not finite, that the file withholds, or that are placeholders."""
    usable = np.isfinite(cloud.xyz).all(axis=1)
    if cloud.withheld is not None:
        usable &= ~cloud.withheld
    zero = np.asarray(~cloud.xyz.any(axis=1))
    if cloud.faces is not None:
        zero[cloud.faces] = False
    return usable & ~zero if CORNER_COPIES < zero.sum() < usable.sum() else usable


@dataclasses.dataclass(frozen=True, eq=False)
class Body:
    """The large, dense parts of a scan, and all that lies within their convex hull."""

    centre: np.ndarray  # (3,)
    side: float  # Of a cell.
    spacing: float  # Between the points that it was made of.
    cells: np.ndarray  # The sorted keys of the parts' cells.
    hull: np.ndarray  # (F, 4): each face's outward normal and offset, about `centre`

    @classmethod
    def of(cls, xyz: np.ndarray, voxel: float) -> "Body":
        """For points thinned to `voxel`, in any unit and pose."""
        centre, (side, spacing) = grid.middle(xyz), grid.full_cells(xyz, 3.5 * voxel)
        keys, cell, counts = np.unique(
            grid.cell_keys(xyz, centre, side), return_inverse=True, return_counts=True
        )
        if len(xyz) < FEW_POINTS:
            return cls(centre, side, spacing, keys, np.zeros((0, 4)))
        solid = _solid_cells(grid.cell_indices(keys), counts)
        inside = xyz[solid[cell]] - centre
        inside = inside[some_rows(len(inside), 50_000)]
        # Shaking the points a little gives even a flat scan a hull.
        inside += np.random.default_rng(0).normal(0, side / 100, inside.shape)
        hull = spatial.ConvexHull(inside).equations if len(inside) > 4 else np.zeros((0, 4))
        return cls(centre, side, spacing, keys[solid], hull)

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """(N, 3) -> (N,): false for strays."""
        keys = grid.cell_keys(xyz, self.centre, self.side)
        held = self.cells[np.searchsorted(self.cells, keys).clip(max=len(self.cells) - 1)] == keys
        for rows in chunked(np.flatnonzero(~held), 4096):
            beyond = (xyz[rows] - self.centre) @ self.hull[:, :3].T + self.hull[:, 3]
            held[rows] = (beyond < self.side / 2).all(axis=1)
        return held


def _solid_cells(cells: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(C, 3) cells and their points -> (C,): those of the large, dense parts."""
    pairs = kd_tree(cells).query_pairs(1, p=np.inf, output_type="ndarray")
    around = counts + np.bincount(pairs.ravel(), counts[pairs[:, ::-1]].ravel(), len(cells))
    dense = around >= SPARSE * np.median(np.repeat(around, counts))
    part = components(pairs[dense[pairs].all(axis=1)], len(cells))
    points, sizes = np.bincount(part, counts * dense), np.bincount(part)
    main = points.argmax()
    large = (points >= SMALL_PART * points[main]) | (sizes >= ROOM_CELLS)
    return (large & (points / sizes >= THIN_PART * points[main] / sizes[main]))[part]
