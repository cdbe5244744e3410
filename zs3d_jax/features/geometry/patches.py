"""Cuts a room into small patches of surface, whatever its density and its heading."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, spatial

VOXEL = 0.05  # Points are merged to this grid. A room of 50,000 points still fills most of it.
NORMAL_NEIGHBOURS = 10
CELL = 0.18  # The side of a patch: a third of a chair. Flat patches are twice as wide.
FLAT = 0.006  # The most that the points of a wide patch stray from its plane, as a root mean square.
MAX_BEND = 0.3  # The farthest that a floor is taken to stray from z = 0.
MIN_POINTS = 3  # A smaller patch joins the nearest one.


class Patches(NamedTuple):
    """In a frame where the main walls lie along x and y."""

    points: np.ndarray  # (M, 3) the mean of each occupied voxel
    point_normals: np.ndarray  # (M, 3) of either sign
    member: np.ndarray  # (M,) the patch of each of those points
    of_input: np.ndarray  # (N,) the patch of each input point
    centres: np.ndarray  # (P, 3)
    normals: np.ndarray  # (P, 3) of either sign
    covariances: np.ndarray  # (P, 3, 3)
    areas: np.ndarray  # (P,) square metres, estimated from the spread, so that density has no effect


def number_rows(cells: np.ndarray) -> np.ndarray:
    """(N, K) integers -> (N,): 0, 1, 2 ... for each distinct row."""
    cells = cells - cells.min(0)
    return np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), return_inverse=True)[1]


def group_means(values: np.ndarray, group: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """(N, ...) -> (G, ...), where every group from 0 to G - 1 has a member."""
    weights = np.ones(len(group)) if weights is None else weights
    shares = sparse.coo_array((weights / np.bincount(group, weights)[group], (group, np.arange(len(group)))))
    return (shares @ values.reshape(len(group), -1)).reshape(-1, *values.shape[1:])


def outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None, :]


def grid_cells(xyz: np.ndarray, side: float) -> np.ndarray:
    """(N, 3) integers. The floor lies inside a layer of cells, not between two."""
    return np.floor((xyz + np.array([0, 0, CELL / 3])) / side).astype(np.int64)


def nearest(points: np.ndarray, count: int) -> np.ndarray:
    """(N, count): each point's neighbours, itself first. With too few points, some are repeated."""
    ranks = np.minimum(np.arange(count), len(points) - 1) + 1
    return spatial.KDTree(points, balanced_tree=False).query(points, ranks)[1]


def cut_patches(xyz: np.ndarray) -> Patches:
    """A patch is the points of one grid cell that face along the same axis."""
    xyz = xyz - (*xyz[:, :2].min(0), 0)
    voxel = number_rows(grid_cells(xyz, VOXEL))
    points = group_means(xyz, voxel)
    around = points[nearest(points, NORMAL_NEIGHBOURS)].astype(np.float32)
    around -= around.mean(1, keepdims=True)
    normals = np.linalg.eigh(around.swapaxes(1, 2) @ around)[1][..., 0]
    turn = _wall_rotation(normals)
    points, normals = points @ turn, normals @ turn
    points[:, 2] -= _floor_bend(points, normals)

    facing = np.abs(normals).argmax(1)
    wide = number_rows(np.column_stack([grid_cells(points, 2 * CELL), facing]))
    is_flat = np.linalg.eigvalsh(_moments(points, wide)[1])[:, 0] < FLAT**2
    octant = np.where(is_flat[wide], 0, grid_cells(points, CELL) % 2 @ (4, 2, 1))
    member = _absorb_small(points, number_rows(np.column_stack([wide, octant])))

    centres, covariances = _moments(points, member)
    # A patch of a few points in a row has no plane of its own, so its points' normals break the tie.
    planes = np.linalg.eigh(covariances - 2e-4 * group_means(outer(normals), member))[1][..., 0]
    sides = np.sqrt(12 * np.linalg.eigvalsh(covariances)[:, 1:].clip(0) + VOXEL**2)
    return Patches(points, normals, member, member[voxel], centres, planes, covariances, sides.prod(1))


def _wall_rotation(normals: np.ndarray) -> np.ndarray:
    """(3, 3): turns rows about z so that most upright surfaces face along x or y."""
    # The fourth power of a direction is the same for all four walls of a rectangle.
    heading = np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4
    cos, sin = np.cos(heading), np.sin(heading)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _floor_bend(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(M,): the floor's height under each point. A handheld scan's floor can sag by the height of a step."""
    x, y = (points[:, :2] - points[:, :2].mean(0)).T / 4
    terms = np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y, x**3, y**3])
    is_low = (np.abs(normals[:, 2]) > 0.9) & (np.abs(points[:, 2]) < MAX_BEND)
    known, z, fitted = terms[is_low], points[is_low, 2], np.zeros(terms.shape[1])
    # Each round trusts a narrower band around the last fit, which sheds boxes and low shelves.
    for band in (0.15, 0.08, 0.04, 0.02):
        weighted = known.T / (1 + ((z - known @ fitted) / band) ** 2) ** 2
        fitted = np.linalg.solve(weighted @ known + 10 * np.eye(len(fitted)), weighted @ z)
    return (terms @ fitted).clip(-MAX_BEND, MAX_BEND)


def _moments(points: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centres = group_means(points, group)
    return centres, group_means(outer(points - centres[group]), group)


def _absorb_small(points: np.ndarray, member: np.ndarray) -> np.ndarray:
    is_small = (np.bincount(member) < MIN_POINTS)[member]
    if is_small.all():
        return member
    closest = spatial.KDTree(points[~is_small], balanced_tree=False).query(points[is_small])[1]
    member = member.copy()
    member[is_small] = member[~is_small][closest]
    return np.unique(member, return_inverse=True)[1]
