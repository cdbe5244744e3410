"""A z-buffer of triangles in numpy. The work is linear in the faces and in the pixels that they cover."""

import numpy as np

PIXELS_PER_PASS = 2**21  # Bounds the memory of a mesh with many layers.
FACE_BITS, DEPTH_LEVELS = 32, 2**24  # A face and a depth share one 64-bit integer.


def nearest_faces(screen: np.ndarray, faces: np.ndarray, size: int) -> np.ndarray:
    """(size, size): the face that is nearest at each pixel's centre, or -1.

    `screen` is (N, 3): each vertex's column, row and nearness, which is linear across the picture.
    """
    nearness = screen[:, 2] - screen[:, 2].min()
    x, y, z = screen[:, 0] - 0.5, screen[:, 1] - 0.5, nearness * (DEPTH_LEVELS / (nearness.max() or 1))
    heights, widths = (
        _lines_crossed(np.ceil(along).clip(0, size).astype(np.int32), faces) for along in (y, x)
    )
    shown = np.flatnonzero(heights * widths)
    work = np.cumsum(heights[shown] * widths[shown].astype(np.int64))
    # Nearness is in the high bits and the face in the low ones, so one maximum finds both.
    buffer = np.full(size * size, -1, np.int64)
    for batch in np.split(shown, np.flatnonzero(np.diff(work // PIXELS_PER_PASS)) + 1):
        corners = np.take_along_axis(faces[batch], y[faces[batch]].argsort(axis=1), axis=1).T
        owner, pixel, level = _fragments(x[corners], y[corners], z[corners], size)
        np.maximum.at(buffer, pixel, level.clip(0, DEPTH_LEVELS).astype(np.int64) << FACE_BITS | batch[owner])
    return np.where(buffer < 0, -1, buffer & (2**FACE_BITS - 1)).reshape(size, size)


def barycentric(corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(S, 3, 2) triangles and a (S, 2) point in each -> (S, 3) weights of the corners."""
    x, y = np.moveaxis(corners - points[:, None], 2, 0)
    areas = np.abs(x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - x[:, [2, 0, 1]] * y[:, [1, 2, 0]]) + 1e-12
    return areas / (areas @ np.ones(3, areas.dtype))[:, None]


def _lines_crossed(line: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = line[faces.T]
    return np.maximum(np.maximum(a, b), c) - np.minimum(np.minimum(a, b), c)


def _fragments(x: np.ndarray, y: np.ndarray, z: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """(3, F) corners, the top one first -> the triangle, pixel and nearness of each pixel covered."""
    owner, row = _whole_numbers(y[0], y[2], size)
    x, y, z = x[:, owner], y[:, owner], z[:, owner]
    # A row runs from the edge between the top and bottom corners to one of the other two edges.
    rows, below = np.arange(len(row)), (row >= y[1]).astype(np.intp)
    ends = []
    for top, bottom in ((0, 2), ((below, rows), (below + 1, rows))):
        share = (row - y[top]) / (y[bottom] - y[top])
        ends.append((x[top] + share * (x[bottom] - x[top]), z[top] + share * (z[bottom] - z[top])))
    (x0, z0), (x1, z1) = ends
    span, column = _whole_numbers(np.minimum(x0, x1), np.maximum(x0, x1), size)
    slope = (z1 - z0) / np.where(x0 == x1, 1, x1 - x0)
    return owner[span], (row * size)[span] + column, z0[span] + slope[span] * (column - x0[span])


def _whole_numbers(low: np.ndarray, high: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each whole number of 0 to size in each range [low, high): which range it is of, and the number."""
    first, last = (np.ceil(bound).clip(0, size).astype(np.intp) for bound in (low, high))
    counts = last - first
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (last - counts.cumsum())[owner]
