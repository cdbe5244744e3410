"""Scans of generated rooms, with their true classes and objects."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import scanner, wear
from zs3d_jax.data.generated.furnishing import ROOM_KINDS, add_openings, furnish, is_home
from zs3d_jax.data.generated.kinds import kinds
from zs3d_jax.data.generated.parts import Dice, Item
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.generated.surfaces import outer_surfaces

FABRIC = ("ceiling", "floor", "wall", "beam", "column", "window", "door", "blinds", "skirting board")
GEOMETRY_CLASSES = (*FABRIC, *kinds())  # Each is a name of the catalogue.
# Drawn more often.
COMMON_ROOMS = ("office", "office", "living room", "bedroom", "bedroom", "kitchen", "bathroom")


class TrueStorey(NamedTuple):
    floor_height: float
    ceiling_height: float  # the ceiling's z, like the floor's
    floor_area: float  # inside the outer walls


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    cloud: Cloud  # metres, z up, with labels into GEOMETRY_CLASSES
    instances: np.ndarray  # (N,) a number for each object, wall, floor and ceiling
    hosts: np.ndarray  # (N,) the class that each point also passes for, as a pillow does for a bed; else -1
    storeys: tuple[TrueStorey, ...]


def make_scanned_room(
    seed: int,
    kind: str | None = None,
    handheld: bool | None = None,
    density: float | None = None,
    worn: bool = False,
) -> Scene:
    """A room of one of `ROOM_KINDS` at any heading, with its floor at z = 0.

    A scan from a tripod covers the room; a `handheld` one is rougher and leaves parts out. `density` is in
    points to the square metre. The seed draws whatever is not given.
    A `worn` room is less like its recipes, as a real one is.
    """
    dice = Dice(seed)
    kind = kind or dice.pick(*COMMON_ROOMS, *COMMON_ROOMS[1:], *ROOM_KINDS)
    handheld = dice.chance(0.66) if handheld is None else handheld
    width, depth = (dice(*side) for side in ROOM_KINDS[kind][:2])
    height = dice(2.3, 2.9) if is_home(kind) else dice.pick(dice(2.5, 3.1), dice(2.5, 3.1), dice(3, 4.2))
    notch = (width * dice(0.15, 0.55), depth * dice(0.15, 0.5)) if depth > 2.6 and dice.chance(0.35) else None
    plan = Plan(dice, width, depth, height, notch)
    add_openings(plan, kind)
    items = furnish(plan, kind) + plan.beyond * handheld
    items = wear.varied(dice, items) + wear.joists(plan) if worn else items
    density = density or dice(170, min(1400, 400 + 9000 / plan.outline.area))
    scene, heading = scan_room(plan, items, handheld, density, worn), dice(0, 2 * math.pi)
    cos, sin = math.cos(heading), math.sin(heading)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return dataclasses.replace(scene, cloud=dataclasses.replace(scene.cloud, xyz=scene.cloud.xyz @ turn))


def scan_room(plan: Plan, items: list[Item], handheld: bool, density: float, worn: bool = False) -> Scene:
    dice, rng = plan.dice, plan.dice.arrays
    samples = outer_surfaces(items, density, dice.pick(rng, rng, None))
    count = 2 + int(plan.outline.area * dice(0.05, 0.25)) + 4 * handheld
    stations = scanner.choose_stations(plan, count, (0.9, 1.8) if handheld else (1.3, 1.7))
    samples = samples.only(
        scanner.visible(samples, stations, rng) & scanner.covered(samples.xyz, plan, handheld)
    )
    roughness = dice(0.35, 1.55) if handheld else dice(0.05, 0.7)
    rows, xyz, rgb = scanner.measured(dice, items, samples, handheld, roughness)
    if worn:
        xyz, kept = wear.reconstructed(dice, xyz, samples.normals[rows], roughness, density)
        rows, rgb = rows[kept], rgb[kept]
    labels, hosts = class_numbers(items, GEOMETRY_CLASSES)[:, samples.item[rows]]
    return Scene(
        Cloud(xyz, rgb, labels), samples.item[rows], hosts, (TrueStorey(0, plan.height, plan.outline.area),)
    )


def class_numbers(items: list[Item], classes: tuple[str, ...]) -> np.ndarray:
    """(2, I): the class of each item, and that of its host or -1."""
    numbers = {name: number for number, name in enumerate(classes)} | {"": -1}
    return np.array([(numbers[item.name], numbers[item.host]) for item in items], np.int32).T
