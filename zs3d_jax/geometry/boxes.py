"""Upright boxes around points, whichever way they face."""

from typing import NamedTuple

import numpy as np

HEADINGS = np.radians(np.arange(90.0))  # Those that are tried: a quarter turn more gives the same box.
# (180, 2) unit vectors: along each heading, and then across each.
DIRECTIONS = np.column_stack([turn(np.radians(np.arange(180.0))) for turn in (np.cos, np.sin)])
MAX_SAMPLE = 5000  # Points: enough to find a heading.


class Box(NamedTuple):
    centre: np.ndarray  # (3,)
    size: np.ndarray  # (3,): length, width and height. The length is the longer level side.
    heading: float  # of the length, in radians anticlockwise from x, from 0 to pi


def plan_axes(heading: float) -> np.ndarray:
    """(2, 2): a row (x, y) times this is its place along and across the heading."""
    return np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])


def upright_box(xyz: np.ndarray) -> Box:
    """The box with the shortest outline. The least area would lay a box diagonally over an L-shaped desk."""
    plan = xyz[:, :2] - xyz[0, :2]
    heading = _best_heading(plan[:: 1 + len(plan) // MAX_SAMPLE], np.add)
    local = np.vstack([plan_axes(heading).T @ plan.T, xyz[:, 2]])
    low, high = local.min(1), local.max(1)
    middle = (low + high) / 2
    centre = np.array([*(xyz[0, :2] + plan_axes(heading) @ middle[:2]), middle[2]])
    if high[0] - low[0] >= high[1] - low[1]:
        return Box(centre, high - low, heading)
    return Box(centre, (high - low)[[1, 0, 2]], heading + np.pi / 2)


def align(shapes: np.ndarray) -> np.ndarray:
    """Turns (M, N, 3) shapes about z so that the footprint of least area lies along the axes, long side on x."""
    return np.stack([_aligned(points) for points in shapes])


def box_sides(shapes: np.ndarray) -> np.ndarray:
    """(M, N, 3) -> (M, 3): length, width and height of the upright box of least area."""
    return np.ptp(align(shapes), axis=1)


def _aligned(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    cos, sin = plan_axes(_best_heading(points[:, :2], np.multiply))[:, 0].astype(np.float32)
    along, across = cos * x + sin * y, cos * y - sin * x
    return np.stack([along, across, z] if np.ptp(along) >= np.ptp(across) else [across, -along, z], -1)


def _best_heading(plan: np.ndarray, cost: np.ufunc) -> float:
    """The heading with the least `cost(length, width)` of the box around (N, 2) points."""
    directions = DIRECTIONS.astype(np.result_type(plan, np.float32), copy=False)
    return HEADINGS[cost(*np.ptp(directions @ plan.T, axis=1).reshape(2, -1)).argmin()]
