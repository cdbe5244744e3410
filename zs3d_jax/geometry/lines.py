"""Straight lines in plan. A place is a complex number, x + iy, so that turning is multiplying."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import shapely

from zs3d_jax.geometry.boxes import Box


class Line(NamedTuple):
    """A segment. Its own frame has x along it from its start, and y to its left."""

    start: complex
    end: complex

    @property
    def length(self) -> float:
        return abs(self.end - self.start)

    @property
    def way(self) -> complex:
        return (self.end - self.start) / self.length

    @property
    def middle(self) -> complex:
        return (self.start + self.end) / 2

    def local(self, places: np.ndarray | complex) -> np.ndarray:
        return (np.asarray(places) - self.start) * self.way.conjugate()

    def distance(self, places: np.ndarray | complex) -> np.ndarray:
        """To its nearest point, which may be an end."""
        local = self.local(places)
        return np.abs(local - local.real.clip(0, self.length))

    def at(self, local: complex) -> complex:
        return self.start + self.way * local

    def part(self, first: float, last: float, left: float = 0) -> "Line":
        return Line(self.at(first + 1j * left), self.at(last + 1j * left))

    def strip(self, right: float, left: float) -> shapely.Polygon:
        """The rectangle between two offsets from it."""
        corners = np.array([1j * right, self.length + 1j * right, self.length + 1j * left, 1j * left])
        return shapely.Polygon(as_rows(self.start + self.way * corners))

    def crossing(self, other: "Line") -> complex:
        """Where they would meet. They must not be parallel."""
        first, last = self.local(np.array(other))
        return self.at(first.real - first.imag * (last - first).real / (last - first).imag)


def as_places(rows: np.ndarray) -> np.ndarray:
    """(..., 2 or 3) -> (...,)."""
    return rows[..., 0] + 1j * rows[..., 1]


def as_rows(places: np.ndarray | list[complex] | Line) -> np.ndarray:
    """(...,) -> (..., 2)."""
    return np.stack([np.real(places), np.imag(places)], -1)


def rings_of(area: shapely.Geometry) -> list[np.ndarray]:
    """Each one's corners, the first again at the end. The area lies to their left."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area)))
    return [as_places(shapely.get_coordinates(ring)) for ring in rings]


def mitred(area: Any, distance: float, mitre_limit: float = 5) -> Any:
    """An area, or each of several, grown by a distance with its corners kept sharp."""
    # At the tip of a hair that rounding left, GEOS divides by zero and then bevels it. Numpy would warn of that.
    with np.errstate(divide="ignore", invalid="ignore"):
        return shapely.buffer(area, distance, join_style="mitre", mitre_limit=mitre_limit)


def box_outline(box: Box) -> shapely.Polygon:
    """Seen from above. A flat box gets a centimetre."""
    length, width = box.size[:2].clip(0.01) / 2
    middle, half = complex(*box.centre[:2]), np.exp(1j * box.heading) * length
    return Line(middle - half, middle + half).strip(-width, width)


def edges_of(ring: np.ndarray) -> list[Line]:
    return [Line(start, end) for start, end in itertools.pairwise(ring.tolist()) if abs(end - start) > 1e-6]


def sides_of(area: shapely.Geometry) -> list[Line]:
    """The edges of all its rings, in order around each."""
    return [edge for ring in rings_of(area) for edge in edges_of(ring)]


def main_way(lines: list[Line]) -> complex:
    """The direction, within 45 degrees of x, that most of their length runs along or across."""
    turns, lengths = np.array([line.way**4 for line in lines]), np.array([line.length for line in lines])
    if not len(turns):
        return 1
    is_near = np.abs(turns[:, None] - turns[np.argsort(-lengths)[:200]]) < 0.1
    return complex(np.exp(0.25j * np.angle((lengths * turns) @ is_near[:, (lengths @ is_near).argmax()])))
