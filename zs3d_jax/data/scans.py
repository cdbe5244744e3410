"""A scan thinned to a voxel grid, in a frame that does not depend on where it was surveyed."""

import dataclasses

import numpy as np
from scipy import spatial

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import least_rows
from zs3d_jax.geometry.neighbours import closest, kd_tree, local_surface
from zs3d_jax.geometry.rows import chunked, in_chunks
from zs3d_jax.io.memo import threaded_property

TICK = 1e-4  # Metres. Rounding to it gives the same numbers in any unit and at any offset.
STRAY = 0.1  # Percent of the points at each end of an axis that may be strays.
FLOOR_NOISE = 0.1  # Metres. Models are trained with z = 0 at the underside of a floor this rough.
SURFACE_NEIGHBOURS = 16  # The points that give each one its normal and roughness.
OUTLINE_HEADINGS = 180  # Sides of the polygon that stands for a room's outline.
CACHED_ROWS = 1024  # So few that their products with every heading stay in the processor's cache.


def to_ticks(xyz: np.ndarray) -> np.ndarray:
    """(N, 3) metres -> whole ticks from the lowest corner."""
    return np.stack([np.rint((axis - axis.min()) / TICK).astype(np.int32) for axis in xyz.T], 1)


def tick_voxels(ticks: np.ndarray, size: float) -> np.ndarray:
    """(N,): each point's voxel, of `size` metres."""
    return voxels(ticks, round(size / TICK), (0, 0, 0))


def thin(ticks: np.ndarray, size: float) -> np.ndarray:
    """The index of the point nearest the centre of each occupied voxel."""
    side = round(size / TICK)
    off_centre = sum(np.square(axis % side - side // 2, dtype=np.int64) for axis in ticks.T)
    return least_rows(np.asarray(off_centre), tick_voxels(ticks, size))


@dataclasses.dataclass(frozen=True, eq=False)
class Scan:
    """M points in order of x. x and y start at the room's corner, and z is height above its floor."""

    xyz: np.ndarray  # (M, 3) float32
    rgb: np.ndarray | None  # (M, 3) uint8
    kept: np.ndarray  # (M,) rows of the source
    extent: np.ndarray  # (3,)
    origin: np.ndarray  # (3,) in ticks

    @classmethod
    def of(cls, cloud: Cloud, voxel_size: float) -> "Scan":
        """For one room of a `Building`: finite points in metres, z up, with the floor at z = 0."""
        ticks = to_ticks(cloud.xyz)
        kept = thin(ticks, voxel_size)
        kept = kept[np.argsort(ticks[kept, 0], kind="stable")]
        low, high = np.percentile(ticks[kept], [STRAY, 100 - STRAY], axis=0, method="nearest")
        floor = round(-cloud.xyz[:, 2].min() / TICK)
        low[2] = low[2] if abs(low[2] - floor) <= FLOOR_NOISE / TICK else floor
        xyz = (ticks[kept] - low).astype(np.float32) * np.float32(TICK)
        extent = np.maximum((high - low) * TICK, voxel_size).astype(np.float32)
        return cls(xyz, None if cloud.rgb is None else cloud.rgb[kept], kept, extent, low)

    def nearest(self, source: np.ndarray) -> np.ndarray:
        """(N,): for each point of the cloud that was thinned, the nearest of the thinned points."""
        ticks, nearest = to_ticks(source), np.full(len(source), -1)
        nearest[self.kept] = np.arange(len(self.kept))
        for rows in chunked(np.flatnonzero(nearest < 0)):
            nearest[rows] = closest(self._tree, (ticks[rows] - self.origin) * TICK)[1]
        return nearest

    @threaded_property
    def _tree(self) -> spatial.KDTree:
        return kd_tree(self.xyz)

    @threaded_property
    def surface(self) -> np.ndarray:
        """(M, 4): the unit normal around each point, and its roughness, from 0 (a plane) to 1 (a ball)."""
        return local_surface(self._tree, self.xyz, SURFACE_NEIGHBOURS)

    @threaded_property
    def inset(self) -> np.ndarray:
        """(M,): the distance from the outline of the floor plan, in metres."""
        plan = self.xyz[:, :2]
        inside = plan[((plan >= 0) & (plan <= self.extent[:2])).all(1)]
        angles = np.linspace(0, 2 * np.pi, OUTLINE_HEADINGS, endpoint=False)
        headings = np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        # The outline is the convex hull. It is found as the reach along each heading, which even a line has.
        reach = np.max(
            [(part @ headings).max(0, initial=-np.inf) for part in chunked(inside, CACHED_ROWS)], 0
        )
        return in_chunks(lambda part: (reach - part @ headings).min(1), plan, CACHED_ROWS).clip(0)
