"""What varied rooms are built from: items made of rounded boxes, and points on their surfaces.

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


def around(half: float, centre: float = 0) -> Span:
    return centre - half, centre + half


def both_sides(half: float, thickness: float) -> tuple[Span, Span]:
    return (-half, thickness - half), (half - thickness, half)


def post(radius: float, z: Span, x: float = 0, y: float = 0, taper: float = 0) -> Part:
    return Part(around(radius, x), around(radius, y), z, round=1, taper=taper)


@dataclasses.dataclass(frozen=True)
class Item:
    """One object of a class of `GEOMETRY_CLASSES`, and where it stands."""

    name: str
    parts: list[Part]
    x: float = 0
    y: float = 0
    z: float = 0
    heading: float = 0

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
        return Item(self.name, self.parts, x, y, z + self.z, heading + self.heading)


def moved(items: Iterable[Item], x: float = 0, y: float = 0, z: float = 0, heading: float = 0) -> list[Item]:
    return [item.moved(x, y, z, heading) for item in items]


class Samples(NamedTuple):
    xyz: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3) pointing outwards; only roughly right on rounded parts
    item: np.ndarray  # (N,) which of the items
    part: np.ndarray  # (N,) which of all their parts

    def only(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))


def sample_surfaces(items: list[Item], density: float, rng: np.random.Generator | None = None) -> Samples:
    """Points on every face of every part, `density` to the square metre: random ones, or without `rng` a grid."""
    owner = np.repeat(np.arange(len(items)), [len(item.parts) for item in items])
    table = np.array([(*p.x, *p.y, *p.z, *p[3:]) for item in items for p in item.parts], np.float32)
    low, high = table[:, 0:6:2], table[:, 1:6:2]
    half = np.abs(high - low) / 2
    steps = 2 * half if rng else np.ceil(2 * half * density**0.5).astype(int)
    areas = np.roll(steps, 1, 1) * np.roll(steps, 2, 1)
    counts = np.concatenate([areas, areas * (half > 0)], 1)
    counts = rng.poisson(density * counts) if rng else counts
    part, face = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 6)

    # Points on the cube from -1 to 1, which is then rounded, stretched, turned and moved.
    normals = np.concatenate([np.eye(3), -np.eye(3)]).astype(np.float32)[face]
    places = rng.random(normals.shape, np.float32) if rng else _grid_places(steps[part], face, counts.ravel())
    cube = np.where(normals != 0, normals, 2 * places - 1)
    roundness, softness, taper = table[part, 6:9].T
    plan = np.abs(cube[:, :2]).max(1) / (np.hypot(cube[:, 0], cube[:, 1]) + 1e-6)
    cube[:, :2] *= ((1 + roundness * (plan - 1)) * (1 - taper * cube[:, 2]))[:, None]
    cube *= (1 + softness * (1.1 / np.linalg.norm(cube, axis=1) - 1))[:, None]

    poses = np.array([(item.x, item.y, item.z, item.heading) for item in items], np.float32)[owner]
    centres = (
        np.einsum("pij,pj->pi", _rotations(poses[:, 3], 0 * poses[:, 3]), (low + high) / 2) + poses[:, :3]
    )
    rotations = _rotations(poses[:, 3] + table[:, 10], table[:, 9])[part]
    xyz = np.einsum("nij,nj->ni", rotations, cube * half[part]) + centres[part]
    return Samples(xyz, np.einsum("nij,nj->ni", rotations, normals), owner[part], part)


def _grid_places(steps: np.ndarray, face: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(N, 3) from 0 to 1: the centres of each face's cells in turn. `steps` (N, 3) counts them along each axis."""
    rows, cells = np.arange(len(face)), np.zeros(steps.shape, np.float32)
    within = rows - np.repeat(counts.cumsum() - counts, counts)
    cells[rows, (face + 1) % 3], cells[rows, (face + 2) % 3] = np.divmod(within, steps[rows, (face + 2) % 3])
    return (cells + 0.5) / steps.clip(1).astype(np.float32)


def _rotations(turn: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """(P, 3, 3): about x by `tilt`, then about z by `turn`."""
    c, s, a, b = np.cos(turn), np.sin(turn), np.cos(tilt), np.sin(tilt)
    return np.stack([c, -s * a, s * b, s, c * a, -c * b, 0 * c, b, a], 1).reshape(-1, 3, 3)
