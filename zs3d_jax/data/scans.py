"""A scan thinned to a voxel grid, in a frame that does not depend on where it was surveyed."""

import dataclasses
import functools

import numpy as np
from scipy import spatial

from zs3d_jax.data.cloud import Cloud

TICK = 1e-4  # Metres. Rounding to it gives the same numbers in any unit and at any offset.
STRAY = 0.1  # Percent of the points at each end of an axis that may be strays.
FLOOR_NOISE = 0.1  # Metres. Models are trained with z = 0 at the underside of a floor this rough.
CHUNK = 2**17
SURFACE_NEIGHBOURS = 16


def to_ticks(xyz: np.ndarray) -> np.ndarray:
    """(N, 3) metres -> whole ticks from the lowest corner."""
    return np.stack([np.rint((axis - axis.min()) / TICK).astype(np.int32) for axis in xyz.T], 1)


def voxel_keys(ticks: np.ndarray, size: float) -> np.ndarray:
    cells = ticks // round(size / TICK)
    return np.ravel_multi_index(tuple(cells.T), tuple(cells.max(0) + 1))


def thin(ticks: np.ndarray, size: float) -> np.ndarray:
    """The index of the point nearest the centre of each occupied voxel."""
    side = round(size / TICK)
    keys = voxel_keys(ticks, size)
    off_centre = sum(np.square(axis % side - side // 2, dtype=np.int64) for axis in ticks.T)
    order = np.lexsort((np.asarray(off_centre), keys))
    return order[np.diff(keys[order], prepend=-1) != 0]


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
        """(N,): for each point of the source, the nearest of the thinned points."""
        tree, ticks = spatial.KDTree(self.xyz, balanced_tree=False), to_ticks(source)
        chunks = np.split(ticks, range(CHUNK, len(ticks), CHUNK))
        return np.concatenate([tree.query((c - self.origin) * TICK, workers=-1)[1] for c in chunks])

    @functools.cached_property
    def surface(self) -> np.ndarray:
        """(M, 4): the unit normal around each point, and its roughness, from 0 (a plane) to 1 (a ball)."""
        tree, k = spatial.KDTree(self.xyz, balanced_tree=False), min(SURFACE_NEIGHBOURS, len(self.xyz))
        surface = np.empty((len(self.xyz), 4), np.float32)
        for start in range(0, len(self.xyz), CHUNK):
            rows = slice(start, start + CHUNK)
            around = self.xyz[tree.query(self.xyz[rows], [*range(1, k + 1)], workers=-1)[1]]
            around -= around.mean(1, keepdims=True)
            variances, axes = np.linalg.eigh(around.swapaxes(1, 2) @ around)
            surface[rows, :3] = axes[..., 0]
            surface[rows, 3] = np.sqrt(3 * variances[:, 0].clip(0) / (variances.sum(1) + 1e-12))
        return surface

    @functools.cached_property
    def inset(self) -> np.ndarray:
        """(M,): the distance from the outline of the floor plan, in metres."""
        plan = self.xyz[:, :2]
        inside = plan[((plan >= 0) & (plan <= self.extent[:2])).all(1)]
        headings = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        inset = np.full(len(plan), np.inf, np.float32)
        # The outline is the convex hull, as its support lines: that also exists for a degenerate plan.
        for direction in np.stack([np.cos(headings), np.sin(headings)], 1).astype(np.float32):
            np.minimum(inset, (inside @ direction).max(initial=-np.inf) - plan @ direction, out=inset)
        return inset.clip(0)
