"""A shape's upright bounding box, whichever way the shape faces."""

import numpy as np

HEADINGS = np.radians(np.arange(0, 90, 1.0))


def align(shapes: np.ndarray) -> np.ndarray:
    """Turns (M, N, 3) shapes about z so that the tightest footprint lies along the axes, long side on x."""
    return np.stack([_align_one(points) for points in shapes])


def _align_one(points: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(HEADINGS, dtype=np.float32)[:, None], np.sin(HEADINGS, dtype=np.float32)[:, None]
    x, y, z = points.T
    along, across = cos * x + sin * y, cos * y - sin * x
    lengths, widths = np.ptp(along, axis=1), np.ptp(across, axis=1)
    best = np.argmin(lengths * widths)
    if lengths[best] >= widths[best]:
        return np.stack([along[best], across[best], z], -1)
    return np.stack([across[best], -along[best], z], -1)


def box_sides(shapes: np.ndarray) -> np.ndarray:
    """(M, N, 3) -> (M, 3): length, width and height of the tightest upright box."""
    return np.ptp(align(shapes), axis=1)
