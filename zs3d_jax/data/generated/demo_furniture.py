"""Furniture made of boxes and round parts, in metres: on the floor, centred on z, its back towards -y."""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np

Draw = Callable[[float, float], float]  # a uniform draw between two bounds
Span = tuple[float, float]


@dataclasses.dataclass(frozen=True)
class Face:
    """A surface, as a map from the unit square to space."""

    sides: tuple[float, float]
    place: Callable[[np.ndarray, np.ndarray], np.ndarray]
    trim: bool = False  # has the object's second colour


def panel(corner: np.ndarray, along: np.ndarray, across: np.ndarray, trim: bool = False) -> Face:
    sides = (float(np.abs(along).max()), float(np.abs(across).max()))
    return Face(sides, lambda u, v: corner + u[:, None] * along + v[:, None] * across, trim)


def box(x: Span, y: Span, z: Span, trim: bool = False) -> list[Face]:
    low, high = np.array([x, y, z], float).T
    edges = np.diag(high - low)
    return [
        panel(corner, edges[axis - 1], edges[axis - 2], trim)
        for axis in range(3)
        for corner in (low, low + edges[axis])
    ]


def turned(*profile: Span, x: float = 0, y: float = 0, trim: bool = False) -> list[Face]:
    """A profile of (radius, height) points turned about a vertical axis: cylinders, cones and discs."""

    def band(r0: float, z0: float, r1: float, z1: float) -> Face:
        def place(u: np.ndarray, v: np.ndarray) -> np.ndarray:
            radius = np.sqrt(r0**2 + v * (r1**2 - r0**2))  # even by area
            z = z0 + (z1 - z0) * (v if r0 == r1 else (radius - r0) / (r1 - r0))
            return np.column_stack(
                [x + radius * np.cos(2 * np.pi * u), y + radius * np.sin(2 * np.pi * u), z]
            )

        return Face((np.pi * (r0 + r1), np.hypot(r1 - r0, z1 - z0)), place, trim)

    return [band(*start, *end) for start, end in itertools.pairwise(profile)]


def _legs(draw: Draw, x: float, y: float, height: float) -> list[Face]:
    radius = draw(0.015, 0.03)
    corners = itertools.product((radius - x, x - radius), (radius - y, y - radius))
    return [face for a, b in corners for face in turned((radius, 0), (radius, height), x=a, y=b, trim=True)]


def _seat(draw: Draw, x: float, y: float, back: float) -> list[Face]:
    """Legs, a seat and a back, with arms on some."""
    height = draw(0.4, 0.48)
    faces = _legs(draw, x, y, height) + box((-x, x), (-y, y), (height - draw(0.03, 0.1), height))
    faces += box((-x, x), (-y, draw(0.03, 0.08) - y), (height, back))
    if draw(0, 1) < 0.4:
        for side in ((-x, 0.05 - x), (x - 0.05, x)):
            faces += box(side, (-y, y), (height + 0.17, height + 0.21), trim=True)
    return faces


def _case(draw: Draw, x: float, y: float, height: float, rows: int, columns: int) -> list[Face]:
    """A closed case whose front is a grid of drawers or doors, each with a handle."""
    foot = draw(0.02, 0.12)
    faces = _legs(draw, x, y, foot) + box((-x, x), (-y, y), (foot, height))
    for row, column in itertools.product(range(rows), range(columns)):
        a, z = x * ((2 * column + 1) / columns - 1), foot + (height - foot) * (row + 0.5) / rows
        faces += box((a - 0.06, a + 0.06), (y, y + 0.03), (z - 0.015, z + 0.015), trim=True)
    return faces


def chair(draw: Draw) -> list[Face]:
    return _seat(draw, draw(0.2, 0.28), draw(0.2, 0.27), draw(0.8, 1.05))


def bench(draw: Draw) -> list[Face]:
    return _seat(draw, draw(0.6, 1.0), draw(0.2, 0.32), draw(0.7, 0.9))


def stool(draw: Draw) -> list[Face]:
    radius, height = draw(0.16, 0.22), draw(0.45, 0.8)
    seat = turned((0, height), (radius, height), (radius, height - 0.05), (0, height - 0.05))
    if draw(0, 1) < 0.5:
        return seat + _legs(draw, 0.7 * radius, 0.7 * radius, height)
    return seat + turned((radius, 0), (0.025, 0.04), (0.025, height), trim=True)


def sofa(draw: Draw) -> list[Face]:
    x, y, seat, arm = draw(0.75, 1.05), draw(0.38, 0.46), draw(0.38, 0.46), draw(0.1, 0.2)
    faces = _legs(draw, x, y, 0.1) + box((arm - x, x - arm), (0.2 - y, y), (0.1, seat))
    faces += box((-x, x), (-y, 0.2 - y), (0.1, draw(0.75, 0.95)))
    top = seat + draw(0.12, 0.22)
    return faces + box((-x, arm - x), (0.2 - y, y), (0.1, top)) + box((x - arm, x), (0.2 - y, y), (0.1, top))


def bed(draw: Draw) -> list[Face]:
    x, y, top = draw(0.45, 0.8), draw(0.95, 1.05), draw(0.42, 0.58)
    faces = _legs(draw, x, y, 0.15) + box((-x, x), (-y, y), (0.15, top))
    faces += box((-x, x), (-y - 0.05, -y), (0, draw(0.75, 1.1)), trim=True)
    return faces + box((-0.7 * x, 0.7 * x), (0.05 - y, 0.45 - y), (top, top + 0.1))


def table(draw: Draw) -> list[Face]:
    x, y, height = draw(0.45, 0.75), draw(0.35, 0.48), draw(0.68, 0.78)
    if draw(0, 1) < 0.25:
        top = turned((0, height), (y + 0.1, height), (y + 0.1, height - 0.04), (0, height - 0.04))
        return top + turned((0.28, 0), (0.04, 0.05), (0.04, height - 0.04), trim=True)
    return box((-x, x), (-y, y), (height - 0.04, height)) + _legs(draw, x - 0.04, y - 0.04, height - 0.04)


def desk(draw: Draw) -> list[Face]:
    x, y, height = draw(0.55, 0.8), draw(0.28, 0.38), draw(0.68, 0.74)
    faces = box((-x, x), (-y, y), (height, height + 0.04)) + _legs(draw, x, y, height)
    drawers = (x - 0.36, x) if draw(0, 1) < 0.5 else (-x, 0.36 - x)
    return faces + box(drawers, (-y, y), (draw(0.05, 0.5), height))


def bookshelf(draw: Draw) -> list[Face]:
    x, y, height = draw(0.35, 0.6), draw(0.14, 0.2), draw(1.3, 2.0)
    faces = box((-x, x), (-y, 0.02 - y), (0, height), trim=True)
    faces += box((-x, 0.02 - x), (-y, y), (0, height)) + box((x - 0.02, x), (-y, y), (0, height))
    for z in np.linspace(0.05, height, round(height / draw(0.3, 0.42)) + 1):
        faces += box((-x, x), (-y, y), (z - 0.02, z))
    return faces


def dresser(draw: Draw) -> list[Face]:
    return _case(draw, draw(0.35, 0.7), draw(0.2, 0.28), draw(0.75, 1.3), int(draw(3, 6)), int(draw(1, 3)))


def wardrobe(draw: Draw) -> list[Face]:
    return _case(draw, draw(0.45, 0.8), draw(0.26, 0.33), draw(1.7, 2.2), 1, int(draw(2, 4)))


def door(draw: Draw) -> list[Face]:
    x, height = draw(0.38, 0.5), draw(1.95, 2.15)
    faces = box((-x, x), (-0.02, 0.02), (0, height)) + _frame(x, 0, height)
    return faces + box((x - 0.2, x - 0.06), (0.02, 0.08), (1.0, 1.03), trim=True)


def window(draw: Draw) -> list[Face]:
    x, sill, top = draw(0.45, 0.85), draw(0.95, 1.15), draw(1.95, 2.2)
    faces = box((-x, x), (-0.02, -0.01), (sill, top)) + _frame(x, sill, top)
    faces += box((-0.02, 0.02), (0, 0.03), (sill, top), trim=True)
    return faces + box((-x, x), (-0.02, 0.1), (sill - 0.04, sill), trim=True)


def _frame(x: float, low: float, high: float) -> list[Face]:
    bars = [
        ((-x - 0.05, -x), (low, high)),
        ((x, x + 0.05), (low, high)),
        ((-x - 0.05, x + 0.05), (high, high + 0.05)),
    ]
    return [face for across, up in bars for face in box(across, (-0.02, 0.04), up, trim=True)]


def monitor(draw: Draw) -> list[Face]:
    x, low = draw(0.2, 0.32), draw(0.06, 0.16)
    screen = box((-x, x), (0, draw(0.02, 0.06)), (low, low + x * draw(1.1, 1.55)))
    return screen + turned((draw(0.08, 0.13), 0), (0.02, 0.015), (0.02, low + 0.1), y=-0.02, trim=True)


def lamp(draw: Draw) -> list[Face]:
    height, radius = draw(0.3, 1.5), draw(0.12, 0.24)
    shade = turned((radius, height), (radius * draw(0.4, 1), height + draw(0.15, 0.3)))
    return shade + turned((draw(0.08, 0.16), 0), (0.015, 0.03), (0.015, height + 0.1), trim=True)


def bottle(draw: Draw) -> list[Face]:
    radius, neck, body = draw(0.03, 0.05), draw(0.01, 0.02), draw(0.1, 0.2)
    shoulder = body + draw(0.02, 0.06)
    return turned((0, 0), (radius, 0), (radius, body), (neck, shoulder), (neck, shoulder + draw(0.02, 0.08)))


def bowl(draw: Draw) -> list[Face]:
    radius, height, foot = draw(0.07, 0.12), draw(0.05, 0.1), draw(0.35, 0.6)
    return turned((0, 0), (foot * radius, 0), (draw(0.8, 0.95) * radius, height / 2), (radius, height))


def cup(draw: Draw) -> list[Face]:
    radius, height = draw(0.036, 0.05), draw(0.06, 0.11)
    faces = turned((0, 0), (radius * draw(0.7, 1), 0), (radius, height))
    if draw(0, 1) < 0.7:
        reach, width = radius + 0.025, (-0.005, 0.005)
        faces += box((reach - 0.006, reach), width, (0.3 * height, 0.8 * height))
        for z in (0.3 * height, 0.8 * height):
            faces += box((0.85 * radius, reach), width, (z - 0.003, z + 0.003))
    return faces


def carton(draw: Draw) -> list[Face]:
    x, y = draw(0.1, 0.22), draw(0.1, 0.18)
    return box((-x, x), (-y, y), (0, draw(0.15, 0.4)))


BUILDERS: dict[str, Callable[[Draw], list[Face]]] = {
    build.__name__: build
    for build in (
        *(bed, bench, bookshelf, bottle, bowl, carton, chair, cup, desk),
        *(door, dresser, lamp, monitor, sofa, stool, table, wardrobe, window),
    )
}
