"""Surfels: an even sample of a scan's surfaces, with their normals. Every decision is made on them."""

import dataclasses
import functools

import numpy as np

from zs3d_jax.geometry.neighbours import kd_tree, local_surface
from zs3d_jax.geometry.rows import some_rows

NEIGHBOURS = 10
MAX_CELLS = 500  # Along a side of the plan.
FLAT = 0.25  # The most roughness of a flat surface. Edges, chairs and leaves have more.
LEVEL = np.cos(np.radians(20))  # The least z of a level surface's normal,
VERTICAL = np.sin(np.radians(15))  # and the most of a vertical one's.


@dataclasses.dataclass(frozen=True, eq=False)
class Surfels:
    xyz: np.ndarray  # (S, 3)
    normal: np.ndarray  # (S, 3), with either sign
    flat: np.ndarray  # (S,) bool
    brightness: np.ndarray  # (S,) from 0 to 1; all 0 without colour
    weight: np.ndarray  # (S,): the scan's points in each one's voxel
    area: float  # Of the surface that each stands for.

    @classmethod
    def of(cls, points: np.ndarray, counts: np.ndarray, spacing: float, limit: int) -> "Surfels":
        """For thinned points `spacing` apart, as (N, 4) of x y z and brightness."""
        rows, tree = some_rows(len(points), limit), kd_tree(points[:, :3])
        xyz, area = points[rows, :3], spacing**2 * len(points) / len(rows)
        surface = local_surface(tree, xyz, NEIGHBOURS)
        return cls(xyz, surface[:, :3], surface[:, 3] < FLAT, points[rows, 3], counts[rows], area)

    def moved(self, rotation: np.ndarray, scale: float = 1) -> "Surfels":
        """The rows of `rotation` become x, y and z."""
        xyz, normal = self.xyz @ (rotation.T * scale), self.normal @ rotation.T
        return dataclasses.replace(self, xyz=xyz, normal=normal, area=self.area * scale**2)

    def part(self, chosen: np.ndarray) -> "Surfels":
        xyz, normal, flat, brightness, weight = (
            field[chosen] for field in (self.xyz, self.normal, self.flat, self.brightness, self.weight)
        )
        return Surfels(xyz, normal, flat, brightness, weight, self.area)

    @functools.cached_property
    def z(self) -> np.ndarray:
        return self.xyz[:, 2]

    @functools.cached_property
    def level(self) -> np.ndarray:
        return self.flat & (np.abs(self.normal[:, 2]) > LEVEL)

    @functools.cached_property
    def vertical(self) -> np.ndarray:
        return self.flat & (np.abs(self.normal[:, 2]) < VERTICAL)

    @functools.cached_property
    def cell_side(self) -> float:
        """Of plan cells so large that a floor leaves few of them empty."""
        return float(max(2.2 * np.sqrt(self.area), *(np.ptp(axis) / MAX_CELLS for axis in self.xyz.T[:2])))

    @functools.cached_property
    def facing(self) -> np.ndarray:
        """(S,): each normal in the plan, as x + iy."""
        return self.normal[:, 0] + 1j * self.normal[:, 1]

    @functools.cached_property
    def heading(self) -> complex:
        """The direction, as x + iy, that most walls face along or across."""
        return complex(np.exp(1j * np.angle(np.sum(self.facing[self.vertical] ** 4)) / 4))

    def plan(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(X, Y): the cells of the floor plan that hold a chosen surfel."""
        x, y = self._plan_cells
        image = np.zeros((x.max() + 1, y.max() + 1), bool)
        image[x[chosen], y[chosen]] = True
        return image

    @functools.cached_property
    def _plan_cells(self) -> list[np.ndarray]:
        return [((axis - axis.min()) / self.cell_side).astype(int) for axis in self.xyz.T[:2]]
