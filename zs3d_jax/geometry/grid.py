"""Points on a grid: voxels, and the tiles of a floor plan."""

from collections.abc import Iterable, Iterator

import numpy as np

from zs3d_jax.geometry.groups import group_means, renumber


def joint_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """(N,) columns of whole numbers -> (N,) int64 keys, equal for equal rows, that sort as the rows do."""
    keys, span = np.zeros(1, np.int64), 1
    for column in columns:
        offsets = column.astype(np.int64)
        offsets -= offsets.min()
        width = int(offsets.max()) + 1
        if span * width >= 2**63:  # Far strays leave most keys unused, so closing the gaps makes room.
            keys, offsets = (renumber(np.broadcast_to(part, len(column))) for part in (keys, offsets))
            span, width = int(keys.max()) + 1, int(offsets.max()) + 1
        offsets += keys * width
        keys, span = offsets, span * width
    return keys


def voxel_keys(points: np.ndarray, side: float, corner: Iterable[float] | None = None) -> np.ndarray:
    """(N, K) -> (N,): a key for each point's voxel. One voxel starts at `corner`, by default the points' lowest."""
    starts = (axis.min() for axis in points.T) if corner is None else corner
    return joint_keys(np.floor((axis - start) / side) for axis, start in zip(points.T, starts, strict=True))


def voxels(points: np.ndarray, side: float, corner: Iterable[float] | None = None) -> np.ndarray:
    """As `voxel_keys`, with the occupied voxels numbered from 0, in order of x, then y, then z."""
    return renumber(voxel_keys(points, side, corner))


def facing_voxels(xyz: np.ndarray, normals: np.ndarray, side: float, corner: Iterable[float]) -> np.ndarray:
    """As `voxels`, but a voxel's points are parted by the axis that their normals are nearest to."""
    return renumber(joint_keys([voxel_keys(xyz, side, corner), np.abs(normals).argmax(1)]))


def voxel_means(
    voxel: np.ndarray, xyz: np.ndarray, rgb: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean position and uint8 colour in each voxel."""
    return group_means(xyz, voxel), None if rgb is None else np.rint(group_means(rgb, voxel)).astype(np.uint8)


def tiles(xyz: np.ndarray, side: float, margin: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halves the plan until each part fits `side`. Yields a part's rows with its margin, and which are its own."""
    waiting = [(np.arange(len(xyz)), np.ones(len(xyz), bool))]
    while waiting:
        rows, is_own = waiting.pop()
        plan = np.stack([xyz[rows, 0], xyz[rows, 1]])
        low, high = np.array([(axis.min(), axis.max()) for axis in plan.compress(is_own, 1)]).T
        near = ((plan >= low[:, None] - margin) & (plan <= high[:, None] + margin)).all(0)
        axis = (high - low).argmax()
        rows, is_own, is_first = rows[near], is_own[near], plan[axis, near] < (low[axis] + high[axis]) / 2
        if high[axis] - low[axis] <= side:
            yield rows, is_own
        else:
            waiting += [(rows, is_own & ~is_first), (rows, is_own & is_first)]
