"""Reduces a scan of any size to its body and its surfels: an even sample of its surfaces, with their normals."""

import dataclasses
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.strays import Body
from zs3d_jax.geometry.neighbours import kd_tree, local_surface
from zs3d_jax.geometry.rows import some_rows

NEIGHBOURS = 10
MAX_SURFELS = 40_000
FLAT = 0.25  # The most roughness of a flat surface. Edges, chairs and leaves have more.
VERTICAL = np.sin(np.radians(15))  # The most z of a vertical surface's normal.
VOXELS_PER_SIDE = 55  # About 5 cm for a room: a table's top still shows, and noise does not.
NOISY = 0.35  # The share of flat surfels under which a scan needs larger voxels. Clean rooms have 0.5 to 0.9.


@dataclasses.dataclass(frozen=True, eq=False)
class Surfels:
    xyz: np.ndarray  # (S, 3)
    normal: np.ndarray  # (S, 3), with either sign
    flat: np.ndarray  # (S,) bool
    spacing: float  # The side of the square of surface that each stands for.

    @classmethod
    def of(cls, points: np.ndarray, spacing: float) -> "Surfels":
        """For thinned points `spacing` apart."""
        xyz = points[some_rows(len(points), MAX_SURFELS)]
        surface = local_surface(kd_tree(points), xyz, NEIGHBOURS)
        return cls(xyz, surface[:, :3], surface[:, 3] < FLAT, spacing * np.sqrt(len(points) / len(xyz)))

    def moved(self, rotation: np.ndarray) -> "Surfels":
        """The rows of `rotation` become x, y and z."""
        return dataclasses.replace(self, xyz=self.xyz @ rotation.T, normal=self.normal @ rotation.T)

    @property
    def heading(self) -> float:
        """The direction that most walls face along or across, in radians from x."""
        x, y, _ = self.normal[self.flat & (np.abs(self.normal[:, 2]) < VERTICAL)].T
        return float(np.angle(np.sum((x + 1j * y) ** 4)) / 4)


class Survey(NamedTuple):
    body: Body
    surfels: Surfels  # Of the body alone.


def survey(xyz: np.ndarray, voxel: float) -> Survey:
    thin = grid.thinned(xyz, voxel)[0]
    body = Body.of(thin, voxel)
    surfels = Surfels.of(thin[body.holds(thin)], body.spacing)
    if surfels.flat.mean() < NOISY:
        thin = grid.thinned(xyz[body.holds(xyz)], 2 * voxel)[0]
        surfels = Surfels.of(thin, grid.full_cells(thin, 7 * voxel)[1])
    return Survey(body, surfels)


def voxel_in_any_unit(xyz: np.ndarray) -> float:
    """A voxel in proportion to the scan's shortest side, which for a building is about its height."""
    sample = xyz[some_rows(len(xyz), 50_000)] - grid.middle(xyz)
    distances = np.abs(sample).max(axis=1)
    core = sample[distances <= 2 * np.percentile(distances, 75)]
    axes = np.linalg.eigh(np.cov(core.T, bias=True))[1]
    sides = np.ptp(np.percentile(core @ axes, [4, 96], axis=0), axis=0)
    return float(max(sides.min(), sides.max() / 100) / VOXELS_PER_SIDE) or 1.0
