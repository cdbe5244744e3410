"""Chooses the points to draw, and finds the shell that hides a room's contents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from zs3d_jax.geometry.lines import mitred
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.regions.inventory import FoundRoom

# Lengths are in metres. These decide only what a page draws, and never a label.
LINING, THICKNESS = 0.2, 0.6  # What lies so far inside a room's outline, or outside it, goes with its wall.
INSET = 0.05  # The outline is marked this far inside, so that two faces of a wall have their own.
MARK_STEP = 0.1
HEADINGS = 255  # A byte holds the way that a wall faces, with 0 for no wall.
FLOOR_MARGIN = 0.1  # Points this near the floor stay when a wall is cut away.
MIN_ROOM_HEIGHT, MAX_ROOM_HEIGHT, MAX_ROOM_SIDE = 1.5, 8, 60  # Only a scan of this size is opened.
# The ceiling is the fullest slice above this share of the height, if it has this share of the points.
MIN_CEILING_HEIGHT, MIN_CEILING_SHARE = 0.65, 0.07
SLICE, BELOW_CEILING = 0.1, 0.08  # The thickness of a slice, and how far under the ceiling's the cut is.
MAX_STRAY_DISTANCE = 3  # In lengths of the scan. A point farther from its middle is not drawn.


def drawn_points(xyz: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` finite rows of (N, 3) `xyz`, in a random order, and their points, centred in float64."""
    rows = np.flatnonzero(np.isfinite(xyz).all(axis=1))
    rows = np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False)
    points = xyz[rows].astype(np.float64)
    if not len(rows):
        return rows, points
    # One stray point far away would shrink all the others to a dot.
    low, high = np.percentile(points, [1, 99], axis=0, method="nearest")
    near = (np.abs(points - (low + high) / 2) <= MAX_STRAY_DISTANCE * (high - low).max()).all(axis=1)
    points = points[near]
    return rows[near], points - (points.min(axis=0) + points.max(axis=0)) / 2


def room_shell(points: np.ndarray) -> dict[str, Any]:
    """The floor's height, a height just under the ceiling (the top if it has none), and whether it is a room."""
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
    return {"floor": float(floor), "cut": float(cut), "walls": bool(is_room)}


class Walls(NamedTuple):
    """Marks along the rooms' outlines. A wall that is seen from behind is left out, as in a doll's house."""

    # Each storey's floor, and its (K, 4) marks: x, y, floor and heading.
    levels: list[tuple[float, np.ndarray]]

    @classmethod
    def of(cls, rooms: Sequence[FoundRoom], origin: np.ndarray) -> "Walls":
        """For points that are measured from `origin` (3,)."""
        storeys = dict[int, list[np.ndarray]]()
        for room in rooms:
            storeys.setdefault(room.storey, []).append(_marks(room.polygon, room.floor_height) - (*origin, 0))
        levels = (np.vstack(own) for _, own in sorted(storeys.items()))
        return cls([(float(marks[:, 2].min()), marks) for marks in levels if len(marks)])

    @classmethod
    def around(cls, points: np.ndarray) -> "Walls":
        """For one room whose outline is not known."""
        shell = room_shell(points)
        hull = shapely.multipoints(points[some_rows(len(points), 20_000), :2]).convex_hull
        return cls([(shell["floor"], _marks(hull, shell["floor"]))] * shell["walls"])

    def facing(self, points: np.ndarray) -> np.ndarray:
        """(N,) uint8: for a point of a wall, the heading into its room, from 1 to `HEADINGS`."""
        facing = np.zeros(len(points), np.uint8)
        for floor, marks in self.levels:
            rows = np.flatnonzero(points[:, 2] > floor)
            distances, nearest = closest(marks[:, :2], points[rows, :2], THICKNESS)
            facing[rows], rows = 0, rows[np.isfinite(distances)]
            *place, low, heading = marks[nearest[np.isfinite(distances)]].T
            x, y, z = (points[rows] - np.column_stack([*place, low])).T
            is_wall = (x * np.cos(heading) + y * np.sin(heading) < LINING - INSET) & (z > FLOOR_MARGIN)
            facing[rows] = is_wall * (1 + np.rint(heading / (2 * np.pi) * HEADINGS) % HEADINGS)
        return facing


def is_near_wall(points: np.ndarray, facing: np.ndarray, eye: np.ndarray) -> np.ndarray:
    """(N,) bool: the points of the walls that an eye sees from behind."""
    heading, (x, y) = (facing - 1.0) * (2 * np.pi / HEADINGS), (eye[:2] - points[:, :2]).T
    return (facing > 0) & (x * np.cos(heading) + y * np.sin(heading) < 0)


def opened(points: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """(N,) bool: all but the ceiling and the walls nearest a far camera in direction (2,) `towards`."""
    is_wall = is_near_wall(points, Walls.around(points).facing(points), 1e4 * towards)
    return ~is_wall & (points[:, 2] <= room_shell(points)["cut"])


def _marks(outline: shapely.Geometry, floor: float) -> np.ndarray:
    inner = shapely.orient_polygons(mitred(outline, -INSET)).segmentize(MARK_STEP)
    places, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(inner)), return_index=True)
    steps, middles = (
        one[np.diff(ring) == 0] for one in (np.diff(places, axis=0), (places[1:] + places[:-1]) / 2)
    )
    return np.column_stack([middles, np.full(len(steps), floor), np.arctan2(steps[:, 0], -steps[:, 1])])
