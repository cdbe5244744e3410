"""Reduces a scan of any size to what the decisions need: its body and its surfels."""

from typing import NamedTuple

import numpy as np

from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.strays import Body
from zs3d_jax.data.upright.surfels import Surfels
from zs3d_jax.geometry.rows import some_rows

VOXELS_PER_SIDE = 55  # About 5 cm for a room: a table's top still shows, and noise does not.
NOISY = 0.35  # The share of flat surfels under which a scan needs larger voxels. Clean rooms have 0.5 to 0.9.


class Survey(NamedTuple):
    body: Body
    surfels: Surfels  # Of the body alone.


def survey(xyz: np.ndarray, rgb: np.ndarray | None, voxel: float, max_surfels: int) -> Survey:
    points = np.column_stack([xyz, np.zeros(len(xyz)) if rgb is None else rgb.mean(axis=1) / 255])
    thin, counts = grid.thinned(points, voxel)
    body = Body.of(thin[:, :3], voxel)
    held = body.holds(thin[:, :3])
    surfels = Surfels.of(thin[held], counts[held], body.spacing, max_surfels)
    if surfels.flat.mean() < NOISY:
        thin, counts = grid.thinned(points[body.holds(xyz)], 2 * voxel)
        surfels = Surfels.of(thin, counts, grid.full_cells(thin[:, :3], 7 * voxel)[1], max_surfels)
    return Survey(body, surfels)


def voxel_in_any_unit(xyz: np.ndarray) -> float:
    """A voxel in proportion to the scan's shortest side, which for a building is about its height."""
    sample = xyz[some_rows(len(xyz), 50_000)] - grid.middle(xyz)
    distances = np.abs(sample).max(axis=1)
    core = sample[distances <= 2 * np.percentile(distances, 75)]
    axes = np.linalg.eigh(np.cov(core.T, bias=True))[1]
    sides = np.ptp(np.percentile(core @ axes, [4, 96], axis=0), axis=0)
    return float(max(sides.min(), sides.max() / 100) / VOXELS_PER_SIDE) or 1.0
