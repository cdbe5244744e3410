"""Scans of generated rooms and buildings, with their true classes, objects and floor areas."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import scanner, shell
from zs3d_jax.data.generated.furnishing import ROOM_KINDS, add_openings, furnish
from zs3d_jax.data.generated.parts import Dice, Item, Samples, sample_surfaces
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.indoor import GEOMETRY_CLASSES

SHELL = ("ceiling", "floor", "wall", "beam", "column", "board", "picture", "door")  # flat and hard
WOOD, CLOTH = ((150, 105, 62), (186, 146, 98), (205, 176, 132)), ((62, 96, 150), (168, 66, 60), (74, 126, 98))
COLOURS = {
    "floor": ((176, 150, 116), (140, 140, 146)),
    "window": ((150, 196, 232),),
    "screen": ((40, 42, 48),),
    "plant": ((70, 130, 64),),
    **dict.fromkeys(("wall", "beam", "column"), ((224, 220, 208),)),
    **dict.fromkeys(("door", "table", "desk", "bookcase", "cabinet"), WOOD),
    **dict.fromkeys(("chair", "sofa", "bed", "curtain", "picture", "bin"), CLOTH),
    "clutter": (*WOOD, *CLOTH),
}
WHITE = ((242, 242, 238),)
PARTITION, SLAB = 0.14, 0.3  # how thick a building's inner walls and its floors are


class TrueStorey(NamedTuple):
    floor_height: float
    ceiling_height: float  # the ceiling's z, like the floor's
    floor_area: float  # inside the outer walls


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    cloud: Cloud  # metres, z up, with labels into GEOMETRY_CLASSES
    instances: np.ndarray  # (N,) a number for each object, wall, floor and ceiling
    storeys: tuple[TrueStorey, ...]


def make_scanned_room(
    seed: int, kind: str | None = None, handheld: bool | None = None, density: float | None = None
) -> Scene:
    """A room of one of `ROOM_KINDS` at any heading, with its floor at z = 0.

    A scan from a tripod covers the room; a `handheld` one is rougher and leaves parts out. `density` is in
    points to the square metre. The seed draws whatever is not given.
    """
    dice = Dice(seed)
    kind = kind or dice.pick("office", "office", "bathroom", "kitchen", *ROOM_KINDS)
    handheld = dice.chance(0.55) if handheld is None else handheld
    widths, depths, is_home, _ = ROOM_KINDS[kind]
    width, depth = dice(*widths), dice(*depths)
    height = dice(2.3, 2.9) if is_home else dice.pick(dice(2.5, 3.1), dice(2.5, 3.1), dice(3, 4.2))
    notch = (width * dice(0.15, 0.55), depth * dice(0.15, 0.5)) if depth > 2.6 and dice.chance(0.35) else None
    plan = Plan(dice, width, depth, height, notch)
    add_openings(plan, kind)
    items = furnish(plan, kind) + plan.beyond * handheld
    density = density or dice(220, min(1300, 400 + 9000 / plan.outline.area))
    scene = _scan(plan, items, handheld, density, dice(0.3, 1.2) if handheld else dice(0.05, 0.7))
    heading = dice(0, 2 * math.pi)
    cos, sin = math.cos(heading), math.sin(heading)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return dataclasses.replace(scene, cloud=dataclasses.replace(scene.cloud, xyz=scene.cloud.xyz @ turn))


def _scan(plan: Plan, items: list[Item], handheld: bool, density: float, roughness: float) -> Scene:
    dice, rng = plan.dice, plan.dice.arrays
    samples = sample_surfaces(items, density, rng)
    count = 2 + int(plan.outline.area * dice(0.05, 0.25)) + 4 * handheld
    stations = scanner.choose_stations(plan, count, (0.9, 1.8) if handheld else (1.3, 1.7))
    kept = scanner.visible(samples, stations, rng) & scanner.covered(samples.xyz, plan, handheld)
    samples = samples.only(kept)
    is_shell = np.array([item.name in SHELL for item in items])[samples.item]
    xyz = scanner.disturb(samples.xyz, is_shell, dice, handheld, roughness)
    labels = np.array([GEOMETRY_CLASSES.index(item.name) for item in items], np.int32)[samples.item]
    cloud = Cloud(xyz, shaded_colours(dice, items, samples), labels)
    return Scene(cloud, samples.item, (TrueStorey(0, plan.height, plan.outline.area),))


def shaded_colours(dice: Dice, items: list[Item], samples: Samples) -> np.ndarray:
    """(N, 3) uint8: a colour for each item, lit from above, and a little different on each part."""
    colours = np.array([dice.pick(*COLOURS.get(item.name, WHITE)) for item in items])[samples.item]
    light = 0.86 + samples.normals @ (0.06, 0.03, 0.08) + 0.04 * np.sin(samples.part)
    return (colours * light[:, None]).clip(0, 255).astype(np.uint8)


def make_building(seed: int = 0, bays: int = 3, density: float = 400) -> Scene:
    """Two storeys of rooms on both sides of a corridor, `bays` rooms long. The upper one lacks a corner room."""
    dice = Dice(seed)
    widths, depth, corridor, height = [dice(3.8, 5.4) for _ in range(bays)], 4.2, 1.8, 2.8
    starts = np.cumsum([0, *(width + PARTITION for width in widths)])
    uses = (("office", "meeting room", "lounge", "kitchen", "office"), ("bedroom", "living room", "office"))
    xyz, scenes, storeys = [], [], []
    for storey, kinds in enumerate(uses):
        level, hall = storey * (height + SLAB), Plan(dice, starts[-1] - PARTITION, corridor, height)
        placed = []
        for number in range(2 * bays - storey):
            bay, side = divmod(number, 2)
            plan, door = Plan(dice, widths[bay], depth, height), dice.pick(0.8, widths[bay] - 0.8)
            shell.add_door(plan, (plan.walls[0], door), "open")
            shell.add_window(plan, 0.3 * storey, plan.walls[2])
            # Rooms on the near side are turned half round, so that every door is on the corridor.
            sign, x, y = (
                (1, starts[bay], corridor + PARTITION)
                if side
                else (-1, starts[bay] + widths[bay], -PARTITION)
            )
            along = x + sign * door
            shell.add_door(
                hall, (hall.walls[2], hall.width - along) if side else (hall.walls[0], along), "away"
            )
            placed.append((plan, kinds[number % len(kinds)], sign, x, y))
        outlines = []
        for plan, kind, sign, x, y in [*placed, (hall, "corridor", 1, 0, 0)]:
            scenes.append(_scan(plan, furnish(plan, kind), False, density, 0.2))
            xyz.append(scenes[-1].cloud.xyz * (sign, sign, 1) + (x, y, level))
            outlines.append(shapely.box(x, y, x + sign * plan.width, y + sign * plan.depth))
        whole = shapely.union_all(shapely.buffer(outlines, PARTITION, join_style="mitre"))
        storeys.append(TrueStorey(level, level + height, whole.buffer(-PARTITION, join_style="mitre").area))
    firsts = np.cumsum([0, *(scene.instances.max() + 1 for scene in scenes[:-1])])
    instances = np.concatenate([scene.instances + first for scene, first in zip(scenes, firsts, strict=True)])
    rgb, labels = (
        np.concatenate([getattr(scene.cloud, field) for scene in scenes]) for field in ("rgb", "labels")
    )
    return Scene(Cloud(np.concatenate(xyz), rgb, labels), instances, tuple(storeys))
