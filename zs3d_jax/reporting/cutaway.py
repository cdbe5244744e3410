"""Chooses the points to draw, and finds the shell that hides a room's contents."""

from typing import Any

import numpy as np

# Lengths are in metres. These decide only what a page draws, and never a label.
WALL_DEPTH, STRIP_WIDTH = 0.4, 0.15  # Each strip along the line of sight loses this much of its near end.
FLOOR_MARGIN = 0.1  # Points this near the floor stay when a wall is cut away.
MIN_ROOM_HEIGHT, MAX_ROOM_HEIGHT, MAX_ROOM_SIDE = 1.5, 8, 60  # Only a scan of this size is opened.
# The ceiling is the fullest slice above this share of the height, if it has this share of the points.
MIN_CEILING_HEIGHT, MIN_CEILING_SHARE = 0.65, 0.07
SLICE, BELOW_CEILING = 0.1, 0.08  # The thickness of a slice, and how far under the ceiling's the cut is.
MAX_STRAY_DISTANCE = 3  # In lengths of the scan. A point farther from its middle is not drawn.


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
    near = (np.abs(points - (low + high) / 2) <= MAX_STRAY_DISTANCE * (high - low).max()).all(axis=1)
    points = points[near]
    return rows[near], points - (points.min(axis=0) + points.max(axis=0)) / 2


def room_shell(points: np.ndarray) -> dict[str, Any]:
    """The floor's height, a height just under the ceiling (the top if it has none), and how to cut walls."""
    z = points[:, 2]
    floor, top = np.percentile(z, [1, 99])
    is_room = (
        MIN_ROOM_HEIGHT < top - floor < MAX_ROOM_HEIGHT
        and np.ptp(points[:, :2], axis=0).max() < MAX_ROOM_SIDE
    )
    cut = z.max()
    if is_room:
        lowest = floor + MIN_CEILING_HEIGHT * (top - floor)
        counts, edges = np.histogram(z, np.arange(lowest, top + 2 * SLICE, SLICE))
        if counts.max() > MIN_CEILING_SHARE * len(z):
            cut = edges[counts.argmax()] - BELOW_CEILING
    shell = {"floor": float(floor) + FLOOR_MARGIN, "cut": float(cut), "walls": bool(is_room)}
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
