"""A scan thinned to a voxel grid, in a frame that does not depend on where it was surveyed."""

import dataclasses
import itertools

import numpy as np
from scipy import spatial

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.io.memo import threaded_property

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


def local_surface(tree: spatial.KDTree, xyz: np.ndarray, neighbours: int) -> np.ndarray:
    """(M, 4): the unit normal of the tree's points nearest each of `xyz`, and their roughness."""
    surface, ranks = np.empty((len(xyz), 4), np.float32), [*range(1, min(neighbours, tree.n) + 1)]
    for start in range(0, len(xyz), CHUNK // 4):
        rows = slice(start, start + CHUNK // 4)
        near = tree.query(xyz[rows], ranks, workers=-1)[1]
        around = [axis[near] for axis in tree.data.T]
        for axis in around:
            axis -= axis.mean(1, keepdims=True)
        scatter = np.empty((len(near), 3, 3))
        for i, j in itertools.combinations_with_replacement(range(3), 2):
            scatter[:, i, j] = scatter[:, j, i] = np.einsum("nk,nk->n", around[i], around[j])
        surface[rows, :3], share = least_axis(scatter)
        surface[rows, 3] = np.sqrt(3 * share)
    return surface


def least_axis(scatter: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3, 3) scatter matrices -> (M, 3) directions of least variance, and (M,) its share of the whole.

    The characteristic cubic is solved in closed form, which is several times faster than `eigh`.
    """
    total = np.trace(scatter, axis1=1, axis2=2)
    xx, xy, xz, _, yy, yz, _, _, zz = scatter.reshape(-1, 9).T / np.where(total > 0, total, 1)
    a, b, c = xx - 1 / 3, yy - 1 / 3, zz - 1 / 3
    spread = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-30
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    angle = np.arccos((determinant / (2 * spread**3)).clip(-1, 1)) / 3
    share = 1 / 3 + 2 * spread * np.cos(angle + 2 * np.pi / 3)
    # Each row of the adjugate of (scatter - share) lies along the axis. The longest is the most exact.
    a, b, c = xx - share, yy - share, zz - share
    u, v, w = xz * yz - xy * c, xy * yz - xz * b, xy * xz - a * yz
    adjugate = np.array([[b * c - yz * yz, u, v], [u, a * c - xz * xz, w], [v, w, a * b - xy * xy]])
    axes = adjugate[np.diagonal(adjugate).argmax(1), :, np.arange(len(total))]
    lengths = np.linalg.norm(axes, axis=1)
    unclear = (lengths < 1e-6) | (total == 0)  # Points on a line, or in a ball, have no one such axis.
    axes /= np.where(unclear, 1, lengths)[:, None]
    axes[unclear] = np.linalg.eigh(scatter[unclear])[1][..., 0]
    return axes, np.where(total > 0, share.clip(0), 0)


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
        dropped = np.flatnonzero(nearest < 0)
        for rows in np.split(dropped, range(CHUNK, len(dropped), CHUNK)):
            nearest[rows] = self._tree.query((ticks[rows] - self.origin) * TICK, workers=-1)[1]
        return nearest

    @threaded_property
    def _tree(self) -> spatial.KDTree:
        return spatial.KDTree(self.xyz, balanced_tree=False)

    @threaded_property
    def surface(self) -> np.ndarray:
        """(M, 4): the unit normal around each point, and its roughness, from 0 (a plane) to 1 (a ball)."""
        return local_surface(self._tree, self.xyz, SURFACE_NEIGHBOURS)

    @threaded_property
    def inset(self) -> np.ndarray:
        """(M,): the distance from the outline of the floor plan, in metres."""
        plan = self.xyz[:, :2]
        inside = plan[((plan >= 0) & (plan <= self.extent[:2])).all(1)]
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        headings = np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        # The outline is the convex hull, as its support lines: that also exists for a degenerate plan.
        reach = np.max([(part @ headings).max(0, initial=-np.inf) for part in _parts(inside)], axis=0)
        return np.concatenate([(reach - part @ headings).min(1) for part in _parts(plan)]).clip(0)


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    """Runs of rows so short that their products with every heading stay in the processor's cache."""
    return np.split(rows, range(1024, len(rows), 1024))
