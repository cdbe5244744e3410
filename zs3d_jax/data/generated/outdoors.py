"""What stands around a building: ground, terraces, trees, fences, cars and other buildings."""

import math

import numpy as np
import shapely

from zs3d_jax.data.generated import scanner, structure
from zs3d_jax.data.generated.layout import Bay
from zs3d_jax.data.generated.parts import Dice, Item, Part, around, moved, post
from zs3d_jax.data.generated.plan import footprint
from zs3d_jax.data.generated.surfaces import Samples, sample_surfaces


def surroundings(
    dice: Dice, built: shapely.Geometry, level: float, reach: float, density: float
) -> tuple[list[Item], Samples]:
    """All within `reach` of what is `built`, on ground at about `level`."""
    left, front, right, back = built.buffer(reach).bounds
    x, y, near = (left, right), (front, back), built.buffer(1.5)
    items = [Item("ground", [Part(x, y, (0, 0))])]
    makers = dice.pick((_tree,), (_tree, _tree, _house, _car, _fence), (_house, _house, _car, _fence))
    for _ in range(min(int((right - left) * (back - front) * dice(0, 0.015)), 150)):
        item = dice.pick(*makers)(dice).moved(dice(*x), dice(*y), 0, dice.pick(0, math.pi / 2, dice(0, 3)))
        if not near.dwithin(shapely.Point(item.x, item.y), item.bounds[0][1]):
            items.append(item)
    samples = sample_surfaces(items, density, dice.arrays)
    xyz, is_tree = samples.xyz, np.array([item.name == "tree" for item in items])[samples.item]
    xyz[is_tree] += dice.arrays.normal(0, 0.25, (is_tree.sum(), 3)) * (xyz[is_tree, 2:] > 1)
    relief = dice.pick(0, dice(0, 0.05), dice(0, 0.4)) * scanner.waves(
        xyz * (1, 1, 0), dice(4, 20), dice.arrays
    )
    xyz[:, 2] += level + relief + dice.pick(0, dice(-0.08, 0.08)) * (xyz[:, 0] - sum(x) / 2)
    # Ground that showed inside another building would make a room of it.
    houses = shapely.union_all([footprint(item, 0) for item in items if item.name == "facade"])
    is_hidden = (samples.item == 0) & shapely.contains_xy(houses, *xyz.T[:2])
    return items, samples.only(~is_hidden & ~shapely.contains_xy(built, *xyz.T[:2]))


def terrace(dice: Dice, bay: Bay, side: int, thickness: float) -> list[Item]:
    """A balcony or a patio beyond an outer wall, with a railing or a parapet, and perhaps a canopy."""
    wall, depth, drop = bay.plan.walls[side], dice(1, 4), dice(0, 0.2)
    along, out = (0, wall.length), (-thickness - depth, -thickness)
    parapet = Item("facade", [Part(along, around(0.06, out[0]), (0, dice(0.5, 1.2)))])
    rail = Item("facade", structure.railing(dice, wall.length).parts).moved(0, out[0], 0, -math.pi / 2)
    items = moved([Item("facade", [Part(along, out, (0, 0))]), *dice.pick([], [parapet], [rail])], z=-drop)
    if dice.chance(0.25):
        items.append(
            Item("roof", [Part(along, (-thickness - dice(0.4, 1.2), -thickness), around(0.05, 2.6))])
        )
    return bay.placed(wall.to_room(items, 0))


def _tree(dice: Dice) -> Item:
    radius, trunk = dice(0.4, 2.5), dice.pick(0, dice(1, 5))
    crown = Part(around(radius), around(radius), (trunk, trunk + radius * dice(1.2, 3)), soft=1)
    return Item("tree", [crown, post(dice(0.05, 0.3), (0, trunk + 0.1))])


def _house(dice: Dice) -> Item:
    x, y, top, pitch = dice(2, 8), dice(2, 6), dice(2.5, 12), dice.pick(0, dice(0.2, 0.8))
    ridge, slope = top + y / 2 * math.tan(pitch), y / 2 / math.cos(pitch)
    roof = [Part(around(x), around(slope, s * y / 2), (ridge, ridge), tilt=-s * pitch) for s in (-1, 1)]
    walls = [Part(around(x), around(0, s * y), (0, top)) for s in (-1, 1)]
    return Item("facade", [*roof, *walls, *(Part(around(0, s * x), around(y), (0, top)) for s in (-1, 1))])


def _car(dice: Dice) -> Item:
    body = Part(around(dice(1.9, 2.5)), around(0.9), (0.2, 0.9), soft=0.25)
    return Item("facade", [body, Part(around(1.2), around(0.8), (0.8, dice(1.3, 1.9)), soft=0.4)])


def _fence(dice: Dice) -> Item:
    return Item("facade", [Part(around(dice(1, 6)), around(dice(0.02, 0.3)), (0, dice(0.6, 2)))])
