"""Cuts a room into small patches of surface, whatever its density and its heading."""

import numpy as np
from scipy import sparse

from zs3d_jax.geometry.boxes import plan_axes
from zs3d_jax.geometry.grid import facing_voxels, joint_keys, voxels
from zs3d_jax.geometry.groups import group_means, renumber
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.regions.regions import Points, Regions, outer

VOXEL = 0.05  # Points are merged to this grid. A room of 50,000 points still fills most of it.
NORMAL_NEIGHBOURS = 10  # The points that give each one its normal.
CELL = 0.18  # The side of a patch: a third of a chair. Flat patches are twice as wide.
# Of every grid. The floor lies inside a layer of cells, not between two.
CORNER = np.array([0, 0, -CELL / 3])
FLAT = 0.006  # The most that the points of a wide patch stray from its plane, as a root mean square.
MAX_BEND = 0.3  # The farthest that a floor is taken to stray from z = 0.
MIN_POINTS = 3  # A smaller patch joins the nearest one.
FLOOR_BANDS = (0.15, 0.08, 0.04, 0.02)  # Metres from the floor's last fit that each round trusts.


def cut_patches(xyz: np.ndarray) -> tuple[np.ndarray, Points, Regions]:
    """Each input point's voxel (N,), the voxels' means, and their patches, with the main walls along x and y.

    A patch is the points of one cell that face along the same axis. Its area, in square metres, is estimated from
    their spread, so that density has no effect. It has no colour and no links: `build_graph` finds its neighbours.
    """
    xyz = xyz - (*xyz[:, :2].min(0), 0)
    voxel = voxels(xyz, VOXEL, CORNER)
    xyz = group_means(xyz, voxel)
    points = Points.of(xyz, None, NORMAL_NEIGHBOURS)
    turn = _wall_rotation(points.normals)
    xyz, normals = xyz @ turn, points.normals @ turn
    xyz[:, 2] -= _floor_bend(xyz, normals)

    wide = facing_voxels(xyz, normals, 2 * CELL, CORNER)
    is_flat = np.linalg.eigvalsh(covariances(xyz, wide))[:, 0] < FLAT**2
    octant = np.where(is_flat[wide], 0, np.floor((xyz - CORNER) / CELL) % 2 @ (4, 2, 1))
    index = _absorb_small(xyz, renumber(joint_keys([wide, octant])))

    areas = np.sqrt(12 * np.linalg.eigvalsh(covariances(xyz, index))[:, 1:].clip(0) + VOXEL**2).prod(1)
    centres, slopes, count = group_means(xyz, index), group_means(outer(normals), index), len(areas)
    patches = Regions(index, areas, centres, slopes, np.zeros((count, 0)), sparse.csr_array((count, count)))
    return voxel, points._replace(xyz=xyz, normals=normals), patches


def covariances(xyz: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(G, 3, 3), of each group's points."""
    return group_means(outer(xyz - group_means(xyz, group)[group]), group)


def _wall_rotation(normals: np.ndarray) -> np.ndarray:
    """(3, 3): turns rows about z so that most upright surfaces face along x or y."""
    # The fourth power of a direction is the same for all four walls of a rectangle.
    turn = np.eye(3)
    turn[:2, :2] = plan_axes(np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4)
    return turn


def _floor_bend(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(M,): the floor's height under each point. A handheld scan's floor can sag by the height of a step."""
    x, y = (points[:, :2] - points[:, :2].mean(0)).T / 4
    terms = np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y, x**3, y**3])
    is_low = (np.abs(normals[:, 2]) > 0.9) & (np.abs(points[:, 2]) < MAX_BEND)
    known, z, fitted = terms[is_low], points[is_low, 2], np.zeros(terms.shape[1])
    # Each round trusts a narrower band around the last fit, which sheds boxes and low shelves.
    for band in FLOOR_BANDS:
        weighted = known.T / (1 + ((z - known @ fitted) / band) ** 2) ** 2
        fitted = np.linalg.solve(weighted @ known + 10 * np.eye(len(fitted)), weighted @ z)
    return (terms @ fitted).clip(-MAX_BEND, MAX_BEND)


def _absorb_small(xyz: np.ndarray, index: np.ndarray) -> np.ndarray:
    is_small = (np.bincount(index) < MIN_POINTS)[index]
    if not is_small.all():
        index[is_small] = index[~is_small][closest(xyz[~is_small], xyz[is_small])[1]]
    return renumber(index)
