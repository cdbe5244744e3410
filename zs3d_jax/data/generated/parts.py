"""What varied rooms are built from: items made of rounded boxes.

Lengths are metres and angles radians. An item stands on z = 0, centred on x and y, with its back to -y.
"""

import dataclasses
import functools
import math
import random
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

Span = tuple[float, float]
Option = TypeVar("Option")


class Dice:
    """Seeded single draws. Python's `random()` is quicker at these than numpy, and the same in every version."""

    def __init__(self, seed: int) -> None:
        self._uniform = random.Random(seed).random
        self.arrays = np.random.default_rng(seed)

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self._uniform()

    def chance(self, probability: float) -> bool:
        return self._uniform() < probability

    def count(self, low: int, high: int) -> int:
        return low + int((high - low + 1) * self._uniform())

    def pick(self, *options: Option) -> Option:
        return options[self.count(0, len(options) - 1)]


class Part(NamedTuple):
    """A box. One with no thickness is a sheet, seen only from its + side."""

    x: Span
    y: Span
    z: Span
    round: float = 0  # 1 makes it a cylinder
    soft: float = 0  # 1 makes it an ellipsoid, and 0.3 a cushion
    taper: float = 0  # how much narrower the top is than the middle
    tilt: float = 0  # about its centre; a positive one leans the top backwards
    turn: float = 0  # about its centre, after the tilt
    axis: int = 2  # the one that `round` and `taper` are about
    void: float = 0  # 1 makes it a hollow in the parts before it
    tone: int = 0  # which of its item's three colours it has; -1 for one of its own


class Top(NamedTuple):
    """A level surface of an item, which small things may stand on."""

    tag: str
    x: Span
    y: Span
    z: float
    room: float = 1.2  # the height that is free over it


def around(half: float, centre: float = 0) -> Span:
    return centre - half, centre + half


def both_sides(half: float, thickness: float) -> tuple[Span, Span]:
    return (-half, thickness - half), (half - thickness, half)


def post(radius: float, z: Span, x: float = 0, y: float = 0, taper: float = 0) -> Part:
    return Part(around(radius, x), around(radius, y), z, round=1, taper=taper)


@dataclasses.dataclass(frozen=True)
class Item:
    """One object, and where it stands."""

    name: str
    parts: list[Part]
    x: float = 0
    y: float = 0
    z: float = 0
    heading: float = 0
    material: str = ""  # by default, that of its name
    host: str = ""  # the name of what it passes as a part of, as a pillow does of a bed
    tops: tuple[Top, ...] = ()

    @functools.cached_property
    def bounds(self) -> tuple[Span, Span, Span]:
        """Its spans in its own frame, taking no account of turned parts."""
        x, y, z = (
            (min(low for low, _ in spans), max(high for _, high in spans))
            for spans in zip(*(part[:3] for part in self.parts), strict=True)
        )
        return x, y, z

    def moved(self, x: float = 0, y: float = 0, z: float = 0, heading: float = 0) -> "Item":
        """Turned about the origin, then shifted."""
        cos, sin = math.cos(heading), math.sin(heading)
        x, y = x + cos * self.x - sin * self.y, y + sin * self.x + cos * self.y
        pose = x, y, z + self.z, heading + self.heading
        return Item(self.name, self.parts, *pose, self.material, self.host, self.tops)


def moved(items: Iterable[Item], x: float = 0, y: float = 0, z: float = 0, heading: float = 0) -> list[Item]:
    return [item.moved(x, y, z, heading) for item in items]
