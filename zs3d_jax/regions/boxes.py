"""The upright box around some points."""

from typing import NamedTuple

import numpy as np

HEADINGS = np.radians(np.arange(90.0))
# Along each heading, and then across each.
DIRECTIONS = np.column_stack([turn(np.radians(np.arange(180.0))) for turn in (np.cos, np.sin)])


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
    sample = plan[:: 1 + len(plan) // 5000]  # enough to find the heading
    heading = HEADINGS[np.ptp(DIRECTIONS @ sample.T, axis=1).reshape(2, -1).sum(0).argmin()]
    local = np.vstack([plan_axes(heading).T @ plan.T, xyz[:, 2]])
    low, high = local.min(1), local.max(1)
    middle, size = (low + high) / 2, high - low
    centre = np.array([*(xyz[0, :2] + plan_axes(heading) @ middle[:2]), middle[2]])
    return (
        Box(centre, size, heading)
        if size[0] >= size[1]
        else Box(centre, size[[1, 0, 2]], heading + np.pi / 2)
    )
