"""Models of rooms, as CAD gives them. A bare one hardly shows its way up or its size."""

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import shell, structure
from zs3d_jax.data.generated.buildings import BUILDING_CLASSES, ScannedBuilding, TrueRoom
from zs3d_jax.data.generated.demo import make_room
from zs3d_jax.data.generated.furnishing import ROOM_KINDS, add_openings, furnish
from zs3d_jax.data.generated.parts import Dice
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.generated.surfaces import sample_surfaces

# Each side's range, in metres: a room, a corridor, a shaft and a hall.
SIZES = (
    ((2, 9), (2, 7), (2.2, 4)),
    ((6, 30), (1.2, 3.5), (2.2, 4.2)),
    ((2, 6), (2, 5), (4, 12)),
    ((9, 45), (7, 25), (3, 12)),
)


def make_plain_model(seed: int) -> ScannedBuilding:
    """Sampled on a grid, on every face. A hall may have stock, and a floor may be a ramp."""
    dice = Dice(seed)
    width, depth, height = (dice(*span) for span in dice.pick(*SIZES, SIZES[-1]))
    plan = Plan(dice, width, depth, height)
    if depth > 7 and dice.chance(0.75):
        structure.stock(plan)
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
    room = TrueRoom(0, plan.outline, 0, height, True, False)
    hosts, heights = np.full(kept.sum(), -1), (xyz[:, 2] - ground)[kept]
    return ScannedBuilding(cloud, samples.item[kept], hosts, heights, [0], [room], [], [])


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
