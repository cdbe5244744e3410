"""The points that the page has. Of a large scan, it gets more of those that it is looking at."""

import numpy as np

from zs3d_jax.live.requests import Request, numbers
from zs3d_jax.live.scans.labels import ScanLabels
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.live.scans.selecting import projected, shown

MAX_POINTS = 500_000  # At rest, the page draws so many in a moment, without a graphics card.
OVERVIEW = 0.25  # The share of those that is spread over the whole scan, so that a turn shows no gap.
MARGIN = 0.1  # Of the screen, beyond each of its edges.


def drawn_rows(points: ScanPoints, sheet: ScanLabels, view: Request | None) -> np.ndarray:
    """In a random order, so that the first ones can stand for all while the camera moves."""
    lots = np.random.default_rng(0).random(len(points), np.float32)
    rows = np.flatnonzero(points.in_rooms >= 0)
    if len(rows) > MAX_POINTS:
        turns = lots.copy()
        if view:
            places, size = projected(points.xyz, view), numbers(view, "size", 2)
            is_on_screen = (np.abs(places[:, :2] / size.clip(1) - 0.5) < 0.5 + MARGIN).all(1)
            seen = shown(points, sheet, np.flatnonzero(is_on_screen & np.isfinite(places[:, 2])), view)
            # Each part of the screen gets about as many points, so a near thing gets more than a far one.
            depths = places[seen, 2]
            turns[seen] = lots[seen] * (depths / depths.max(initial=1)) ** 2 - 1
            turns[lots < OVERVIEW * MAX_POINTS / len(rows)] = -2
        rows = rows[np.argpartition(turns[rows], MAX_POINTS)[:MAX_POINTS]]
    return rows[np.argsort(lots[rows], kind="stable")]
