"""Models of rooms, as CAD gives them. A bare one hardly shows its way up or its size."""

import numpy as np
import shapely

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import shell, structure
from zs3d_jax.data.generated.buildings import BUILDING_CLASSES, ScannedBuilding, TrueRoom
from zs3d_jax.data.generated.demo import make_room
from zs3d_jax.data.generated.furnishing import ROOM_KINDS, add_openings, furnish
from zs3d_jax.data.generated.parts import Dice, Item, Part, around
from zs3d_jax.data.generated.plan import Plan, uncut
from zs3d_jax.data.generated.surfaces import sample_surfaces

# Each side's range, in metres: a room, a corridor, a shaft and a hall.
SIZES = (
    ((2, 9), (2, 7), (2.2, 4)),
    ((6, 30), (1.2, 3.5), (2.2, 4.2)),
    ((2, 6), (2, 5), (4, 12)),
    ((9, 45), (7, 25), (3, 12)),
)
APART = 0.001  # Metres. Outlines that touched at a sheet would be one room in their union.


def make_plain_model(seed: int) -> ScannedBuilding:
    """Sampled on a grid, on every face. A hall may have stock or a deck, a room a partition, and a floor a ramp."""
    dice = Dice(seed)
    width, depth, height = (dice(*span) for span in dice.pick(*SIZES, SIZES[-1]))
    plan = Plan(dice, width, depth, height)
    if depth > 7 and dice.chance(0.75):
        structure.stock(plan)
    rooms = [TrueRoom(0, plan.outline, 0, height, True, False)]
    if height > 5 and width > 9 and dice.chance(0.4):
        rooms.append(_add_deck(plan))
    elif width > 4 and dice.chance(0.5):
        rooms = [rooms[0]._replace(outline=outline) for outline in _add_partition(plan)]
    floor, *others = shell.enclosure(plan)
    items = [floor, *(item for item in others if dice.chance(0.92)), *plan.items]
    area = 2 * (width * depth + (width + depth) * height)
    samples = sample_surfaces(items, dice(5000, 50_000) / area)
    xyz = samples.xyz + dice.arrays.normal(0, dice(0.001, 0.005), samples.xyz.shape)
    start, rise = dice(0, width / 3), dice(0.3, 1.5) * dice.chance(0.25 * (not plan.items and width > 6))
    ground = np.interp(xyz[:, 0], (start, width - start), (0, min(rise, height - 2)))
    xyz[:, 2] += ground * (samples.item == 0)
    kept = xyz[:, 2] > ground - 0.03
    labels = np.array([BUILDING_CLASSES.index(item.name) for item in items], np.int32)[samples.item[kept]]
    cloud = Cloud(xyz[kept], np.full((kept.sum(), 3), 200, np.uint8), labels)
    hosts, heights = np.full(kept.sum(), -1), (xyz[:, 2] - ground)[kept]
    return ScannedBuilding(cloud, samples.item[kept], hosts, heights, [0], rooms, [], [])


def _add_deck(plan: Plan) -> TrueRoom:
    """A mezzanine with no railing, stair or posts."""
    dice = plan.dice
    x, y = (0, plan.width * dice(0.15, 0.42)), (0, plan.depth * dice.pick(1, dice(0.5, 1)))
    top = dice(2.4, min(5, plan.height - 2.3))
    faces = ("floor", top), ("ceiling", top - dice(0.1, 0.4))
    plan.items += [Item(name, [Part(x, y, (z, z))]) for name, z in faces]
    return TrueRoom(0, shapely.box(0, 0, x[1], y[1]), top, plan.height - top, True, True)


def _add_partition(plan: Plan) -> list[shapely.Polygon]:
    """A wall across, which may be a mere sheet. Gives the rooms: a low wall or a wide gap leaves one."""
    dice = plan.dice
    x = around(dice.pick(0, dice(0.03, 0.1)), plan.width * dice(0.3, 0.7))
    gap = min(dice.pick(dice(0.7, 1.1), dice(1.1, 3.2)), plan.depth - 0.4)
    top, lintel = plan.height, min(dice(1.95, 2.6), plan.height - 0.2)
    if is_one := dice.chance(0.3):
        is_low = plan.depth < 2.5 or dice.chance(0.5)
        top, gap, lintel = (dice(0.8, 1.5), gap, top) if is_low else (top, plan.depth * dice(0.65, 0.9), top)
    hole = around(gap / 2, dice(gap / 2 + 0.1, plan.depth - gap / 2 - 0.1)), (0, lintel)
    plan.items.append(Item("wall", [Part(x, y, z) for y, z in uncut((0, plan.depth), (0, top), [hole])]))
    spans = [(0, plan.width)] if is_one else [(0, x[0] - APART), (x[1] + APART, plan.width)]
    return [shapely.box(start, 0, end, plan.depth) for start, end in spans]


def make_furnished_model(seed: int) -> np.ndarray:
    """(N, 3): a furnished room with every face sampled, seen or not, and with none of a scanner's faults."""
    dice = Dice(seed)
    if dice.chance(0.4):
        return make_room(dice.arrays, (dice(4.6, 7), dice(3.8, 5), dice(2.4, 3.2)), dice(0.04, 0.12)).xyz
    kind = dice.pick(*ROOM_KINDS)
    plan = Plan(dice, dice(*ROOM_KINDS[kind].width), dice(*ROOM_KINDS[kind].depth), dice(2.3, 3.3))
    add_openings(plan, kind)
    xyz = sample_surfaces(furnish(plan, kind), dice(80, 500), dice.pick(None, dice.arrays)).xyz
    return xyz + dice.arrays.normal(0, 0.002, xyz.shape)
