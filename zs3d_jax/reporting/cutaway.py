"""Chooses the points to draw, and finds the shell that hides a room's contents."""

from typing import Any

import numpy as np

WALL_DEPTH = 0.4  # metres cut from the side that faces the camera
STRIP_WIDTH = 0.15


def drawn_points(xyz: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` finite rows of (N, 3) `xyz`, and their points, centred in float64."""
    rows = np.flatnonzero(np.isfinite(xyz).all(axis=1))
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    points = xyz[rows].astype(np.float64)
    if not len(rows):
        return rows, points
    # One stray point far away would shrink all the others to a dot.
    low, high = np.percentile(points, [1, 99], axis=0, method="nearest")
    near = (np.abs(points - (low + high) / 2) <= 3 * (high - low).max()).all(axis=1)
    points = points[near]
    return rows[near], points - (points.min(axis=0) + points.max(axis=0)) / 2


def room_shell(points: np.ndarray) -> dict[str, Any]:
    """The floor's height, a height just under the ceiling (the top if it has none), and how to cut walls."""
    z = points[:, 2]
    floor, top = np.percentile(z, [1, 99])
    is_room = 1.5 < top - floor < 8 and np.ptp(points[:, :2], axis=0).max() < 60
    cut = z.max()
    if is_room:
        counts, edges = np.histogram(z, np.arange(floor + 0.65 * (top - floor), top + 0.2, 0.1))
        if counts.max() > 0.07 * len(z):
            cut = edges[counts.argmax()] - 0.08
    shell = {"floor": float(floor) + 0.1, "cut": float(cut), "walls": bool(is_room)}
    return shell | {"depth": WALL_DEPTH, "strip": STRIP_WIDTH}


def opened(points: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """(N,) bool: all but the ceiling and the walls nearest a camera in direction (2,) `towards`."""
    shell = room_shell(points)
    depth, across = points[:, :2] @ towards, points[:, :2] @ [-towards[1], towards[0]]
    _, strips = np.unique(across // STRIP_WIDTH, return_inverse=True)
    nearest = np.full(strips.max() + 1, -np.inf)
    np.maximum.at(nearest, strips, depth)
    wall = (depth > nearest[strips] - WALL_DEPTH) & (points[:, 2] > shell["floor"]) & shell["walls"]
    return ~wall & (points[:, 2] <= shell["cut"])
