"""Flat faces in sparse points, drawn with straight edges. Manufactured things are mostly such faces."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage, spatial

from zs3d_jax.features.drawing.symmetry import point_spacing
from zs3d_jax.geometry.groups import group_rows
from zs3d_jax.geometry.neighbours import closest, connected, nearest

TOLERANCE = 0.002  # Of a point from its plane, in radii: a few times the error of half precision.
# A face's minimum share of the points, and its minimum width. They are higher for a slanted face than for one
# square with the axes, or curves would be drawn as facets. Lengths from here on are in spacings, set by eye.
MIN_SQUARE, MIN_SLANTED = 0.012, 0.03
MIN_WIDTH_SQUARE, MIN_WIDTH_SLANTED = 0.3, 3.0
MIN_POINTS = 10  # On one face.
MAX_GAP = 3.5  # Between the points of one face.
BEVEL = 0.35  # Points this near a face's plane count towards its outline.
MAX_THICKNESS = 2.5  # Two parallel faces this near each other are drawn as one board.
SEEDS, NEIGHBOURS = 400, 24  # The points where a plane is tried, and those that vote for it.
GRID = 48  # Cells along each side of a face's outline.
HOLE_POINTS = 12  # A rectangle with no point is a hole if it would have held this many.
HOLE_ASPECTS = (1 / 3, 1, 3)  # The proportions of the rectangles that are tried.


def flat_faces(points: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """(T, 3, 3) triangles that cover the flat faces, and (N,) which points lie on them."""
    triangles, flat = [np.zeros((0, 3, 3))], np.zeros(len(points), bool)
    for members, frame in _planes(points):
        local, is_square = points @ frame.T, np.abs(frame[2]).max() > 0.999
        min_points = max(MIN_POINTS, (MIN_SQUARE if is_square else MIN_SLANTED) * len(points))
        min_width = (MIN_WIDTH_SQUARE if is_square else MIN_WIDTH_SLANTED) * spacing
        for part in group_rows(connected(local[members, :2], MAX_GAP * spacing)):
            face = local[members[part]]
            if len(face) >= min_points and _width(face[:, :2]) >= min_width:
                board, on_board = _board(face, local, spacing)
                triangles.append(board @ frame)
                flat |= on_board
    return np.concatenate(triangles), flat


def _width(points: np.ndarray) -> float:
    """The width of an evenly filled strip that has the points' variance across it."""
    return np.sqrt(12 * np.linalg.eigvalsh(np.cov(points.T))[0].clip(0))


def _board(face: np.ndarray, points: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """In the face's frame: (T, 3, 3) triangles of the board that it is a side of, and (N,) the points on that."""
    # Where a shape has several layers, each is sparser than the whole.
    own = np.clip(point_spacing(face[:, :2]), spacing, 1.5 * spacing)
    level = face[:, 2].mean()
    heights = points[:, 2] - level
    over = closest(face[:, :2], points[:, :2], own)[0] < own
    # Points just off the plane, of a bevel or the next face, show how far the face reaches.
    close = over & (np.abs(heights) < BEVEL * spacing)
    back = _back(heights[over], len(face), spacing)
    within = over & (np.abs(heights - back / 2) < abs(back) / 2)
    return _prisms(_cover(points[close, :2], own), level, level + back), close | within


def _planes(points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The points of each plane, largest first, and its frame: two axes within it and its normal."""
    seeds = np.arange(0, len(points), -(-len(points) // SEEDS))
    near = nearest(points, points[seeds], min(NEIGHBOURS, len(points)))[1]
    offsets = points[near[:, 1:]] - points[seeds, None]
    first, second = np.triu_indices(min(8, offsets.shape[1]), 1)
    normals = np.cross(offsets[:, first], offsets[:, second])
    normals = np.concatenate([np.broadcast_to(np.eye(3), (len(seeds), 3, 3)), normals + 1e-12], axis=1)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    support = (np.abs(normals @ offsets.swapaxes(1, 2)) < TOLERANCE).sum(axis=2)
    support[:, 3:] -= 4  # A plane through two neighbours holds those two, and is the best of many tries.
    normals = normals[np.arange(len(seeds)), support.argmax(axis=1)]
    inside = np.abs(normals @ points.T - (normals * points[seeds]).sum(1, keepdims=True)) < TOLERANCE
    counts, free = inside.sum(axis=1), np.ones(len(points), bool)
    while counts.max() >= max(MIN_POINTS, MIN_SQUARE * len(points)):
        normal, members = normals[counts.argmax()], inside[counts.argmax()] & free
        if np.abs(normal).max() < 1:
            normal = np.linalg.eigh(np.cov(points[members].T))[1][:, 0]
        taken = members | free & (np.abs((points - points[members].mean(axis=0)) @ normal) < TOLERANCE)
        yield np.flatnonzero(taken), _frame(normal)
        counts -= inside[:, taken].sum(axis=1)
        free &= ~taken


def _frame(normal: np.ndarray) -> np.ndarray:
    along = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    along /= np.linalg.norm(along)
    return np.stack([along, np.cross(normal, along), normal])


def _back(heights: np.ndarray, count: int, spacing: float) -> float:
    """The height of a board's other side above a face of `count` points, or 0 if it has none."""
    heights = np.sort(
        heights[(np.abs(heights) > 2 * TOLERANCE) & (np.abs(heights) < MAX_THICKNESS * spacing)]
    )
    level_with = np.searchsorted(heights, heights + 2 * TOLERANCE) - np.arange(len(heights))
    return heights[level_with.argmax()] + TOLERANCE if level_with.max(initial=0) > 0.5 * count else 0.0


def _cover(points: np.ndarray, spacing: float) -> np.ndarray:
    """(Q, 4, 2) quadrilaterals: the points' bounding rectangle, less what is too empty to be so by chance."""
    low, sides = points.min(axis=0), np.ptp(points, axis=0)
    triangles = points[spatial.Delaunay(points, qhull_options="QJ Qbb").simplices]
    areas = np.abs(np.linalg.det(triangles[:, 1:] - triangles[:, :1])) / 2
    # The hull of n points in a rectangle misses about 8/3 ln(n) / n of it. One that misses more is rounded.
    is_rounded = areas.sum() / sides.prod() < 0.95 - 4 * np.log(len(points)) / len(points)
    if is_rounded and areas.max() < HOLE_POINTS / 2 * spacing**2:
        return triangles[:, [0, 1, 2, 2]]
    occupied = np.zeros((GRID, GRID), bool)
    occupied[tuple(((points - low) / sides * GRID).astype(int).clip(max=GRID - 1).T)] = True
    solid = np.ones_like(occupied)
    for aspect in HOLE_ASPECTS:
        window = np.sqrt(HOLE_POINTS * np.array([aspect, 1 / aspect])) * spacing / sides * GRID
        window = 2 * (window // 2).astype(int) + 1
        if window.max() < GRID:
            near_a_point = ndimage.maximum_filter(occupied, window, mode="constant", cval=1)
            solid &= ndimage.minimum_filter(near_a_point, window, mode="constant", cval=1)
    steps = np.diff(solid.astype(int), axis=1, prepend=0, append=0)
    (row, start), (_, end) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    cells = np.stack([[row, start], [row + 1, start], [row + 1, end], [row, end]]).transpose(2, 0, 1)
    return low + cells * sides / GRID


def _prisms(quads: np.ndarray, level: float, other: float) -> np.ndarray:
    """(Q, 4, 2) -> (T, 3, 3): the quadrilaterals at one height, and their walls up to another."""
    corners = np.concatenate([np.insert(quads, 2, height, axis=2) for height in (level, other)], axis=1)
    sides = np.array([[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]])
    # The walls stop just short of both caps, or those between two strips would show through.
    walls = corners + np.repeat([0.1, -0.1], 4)[:, None] * [0, 0, other - level]
    corners, sides[2:] = np.concatenate([corners, walls], axis=1), sides[2:] + 8
    sides = sides[:1] if level == other else sides
    return corners[:, sides[:, [[0, 1, 2], [0, 2, 3]]]].reshape(-1, 3, 3)
