"""The faces of a building's walls, and a quick way to the points near one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.upright.building import Space
from zs3d_jax.geometry.lines import Line, sides_of

USUAL_HEIGHT = 2.7  # Metres, for a room that shows no ceiling.
THICKEST = 0.7  # Metres. Faces that are further apart are not those of one wall.
SLICE = 0.25  # Metres.


class Face(NamedTuple):
    """One side of a room, which lies to the left of its line."""

    line: Line
    room: int  # Its number, from 1.
    storey: int
    floor: float
    top: float


def faces_of(spaces: Sequence[Space]) -> list[Face]:
    """Room by room, and in order around each."""
    return [
        Face(edge, number, space.storey, space.floor_height, top_of(space))
        for number, space in enumerate(spaces, 1)
        for edge in sides_of(space.outline)
    ]


def top_of(space: Space) -> float:
    return space.floor_height + USUAL_HEIGHT if space.ceiling_height is None else space.ceiling_height


class Near(NamedTuple):
    """Points in a face's own frame."""

    rows: np.ndarray
    along: np.ndarray  # From its start.
    depth: np.ndarray  # Behind it; negative in the room.
    rise: np.ndarray  # Over the floor.

    def only(self, kept: np.ndarray) -> "Near":
        return Near(*(column[kept] for column in self))


class SlicedPoints:
    """(N, 3) points, sorted into slices across x."""

    def __init__(self, xyz: np.ndarray) -> None:
        self.left = xyz[:, 0].min()
        slices = ((xyz[:, 0] - self.left) / SLICE).astype(np.uint16)
        self.rows = np.argsort(slices, kind="stable")
        self.firsts = np.append(0, np.bincount(slices).cumsum())
        self.x, self.y, self.z = (axis[self.rows] for axis in xyz.T)

    def near(
        self, face: Face, beyond: float, depths: tuple[float, float], rises: tuple[float, float]
    ) -> Near:
        """Those within `beyond` of its ends, and between these depths and rises."""
        line = face.line
        left, front, right, back = (
            line.part(-beyond, line.length + beyond).strip(-depths[1], -depths[0]).bounds
        )
        slices = ((np.array([left, right + SLICE]) - self.left) / SLICE).clip(0, len(self.firsts) - 1)
        first, last = self.firsts[slices.astype(int)]
        y, z = self.y[first:last], self.z[first:last]
        own = first + np.flatnonzero(
            (y > front) & (y < back) & (z > face.floor + rises[0]) & (z < face.floor + rises[1])
        )
        local = line.local(self.x[own] + 1j * self.y[own])
        found = Near(self.rows[own], local.real, -local.imag, self.z[own] - face.floor)
        is_beside = np.abs(found.along - line.length / 2) < line.length / 2 + beyond
        return found.only(is_beside & (found.depth > depths[0]) & (found.depth < depths[1]))
