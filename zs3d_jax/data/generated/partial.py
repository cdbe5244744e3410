"""Generated scans as people hand them in: of a room or a building, whole, cropped or cut, thinned, with reflections."""

import dataclasses
import math
import operator
from typing import Any

import numpy as np
import shapely

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated.buildings import BUILDING_CLASSES, ScannedBuilding, make_scanned_building
from zs3d_jax.data.generated.parts import Dice
from zs3d_jax.data.generated.plain import make_plain_model
from zs3d_jax.data.generated.scenes import make_scanned_room

CUTS = ("half", "floor", "ceiling", "lower part", "one room", "crop", "corner")
MIN_POINTS = 3000  # A cut that would leave fewer is not made.
MIN_STOREY = 2.3  # Metres, over a room whose top was not scanned.
OF_POINTS = ("instances", "hosts", "heights")


def make_any_scan(seed: int) -> ScannedBuilding:
    """A building, a bare model, or a single furnished room, whose outline is then not known."""
    if seed % 5 < 3:
        return make_scanned_building(seed)
    return make_plain_model(seed) if seed % 15 == 14 else _furnished_room(seed)


def make_stacked_rooms(seed: int) -> ScannedBuilding:
    """One room or bare model over another, with a thin floor between them, which may rest on open joists."""
    dice = Dice(seed)
    lower, upper = (
        dice.pick(make_plain_model, _furnished_room)(dice.count(0, 2**31) + seed) for _ in range(2)
    )
    slab = dice(0.1, 0.6)
    if dice.chance(0.4):
        lower, slab = _with_joists(lower, dice), dice(0.02, 0.12)
    if dice.chance(0.6):
        upper = cut(upper, "floor", dice)
        # What filters a floor out also takes some of the walls' feet.
        is_wall = upper.cloud.labels == BUILDING_CLASSES.index("wall")
        upper = only(upper, ~is_wall | (upper.heights > dice(-0.02, 0.05)))
    for room in (lower, upper):
        room.cloud.xyz[:, :2] -= np.median(room.cloud.xyz[:, :2], axis=0)
    floor = max(np.percentile(lower.cloud.xyz[:, 2], 99.5), MIN_STOREY) + slab
    upper.cloud.xyz[:, 2] += floor
    return dataclasses.replace(_joined(lower, upper), floors=[0, floor], rooms=[])


def _with_joists(room: ScannedBuilding, dice: Dice) -> ScannedBuilding:
    """Strips of its ceiling, drawn down."""
    is_strip = room.cloud.xyz[:, 0] % dice(0.3, 0.7) < dice(0.05, 0.12)
    rows = np.flatnonzero(is_strip & (room.cloud.labels == BUILDING_CLASSES.index("ceiling")))
    joists = only(room, rows.repeat(dice.count(3, 10)))
    joists.cloud.xyz[:, 2] -= dice(0.12, 0.35) * dice.arrays.uniform(0, 1.2, len(joists.heights)).clip(max=1)
    np.asarray(joists.cloud.labels)[:] = BUILDING_CLASSES.index("beam")
    return _joined(room, joists)


def _joined(first: ScannedBuilding, second: ScannedBuilding) -> ScannedBuilding:
    def both(name: str) -> Any:
        return np.concatenate(list(map(operator.attrgetter(name), (first, second))))

    cloud = Cloud(both("cloud.xyz"), both("cloud.rgb"), both("cloud.labels"))
    return dataclasses.replace(first, cloud=cloud, **{name: both(name) for name in OF_POINTS})


def _furnished_room(seed: int) -> ScannedBuilding:
    scene = make_scanned_room(seed)
    heights = scene.cloud.xyz[:, 2].copy()
    return ScannedBuilding(scene.cloud, scene.instances, scene.hosts, heights, [0], [], [], [])


def cut(scan: ScannedBuilding, how: str, dice: Dice) -> ScannedBuilding:
    """One of `CUTS`. The rooms' outlines are cut too; walls and openings stay as they were built."""
    xyz, labels, rooms = scan.cloud.xyz, np.asarray(scan.cloud.labels), scan.rooms
    if how == "floor":
        kept = labels != BUILDING_CLASSES.index("floor")
    elif how == "ceiling":
        kept = ~(scan.heights > dice(1.5, 2.4)) & (labels != BUILDING_CLASSES.index("ceiling"))
    elif how == "lower part":
        kept = xyz[:, 2] > scan.floors[0] + dice(0.5, 1.3)
    elif how == "one room" and rooms:
        rooms = [dice.pick(*rooms)]
        rise = xyz[:, 2] - rooms[0].floor_height
        kept = shapely.contains_xy(rooms[0].outline.buffer(dice(0.04, 0.3)), *xyz.T[:2])
        kept &= (rise > -0.1) & (rise < rooms[0].clear_height + 0.1)
    else:
        window = _window(xyz[np.isfinite(scan.heights), :2], how, dice)
        kept = shapely.contains_xy(window, *xyz.T[:2])
        if how == "corner":  # As one scans a piece of furniture with a phone.
            kept &= (xyz[:, 2] < scan.floors[0] + dice(1.2, 2.6)) & np.isfinite(scan.heights)
        rooms = [
            room._replace(outline=room.outline & window) for room in rooms if room.outline.intersects(window)
        ]
    is_enough = np.sum(kept & np.isfinite(scan.heights)) > MIN_POINTS
    return dataclasses.replace(only(scan, kept), rooms=rooms) if is_enough else scan


def only(scan: ScannedBuilding, rows: np.ndarray) -> ScannedBuilding:
    cloud = Cloud(*(np.asarray(field)[rows] for field in (scan.cloud.xyz, scan.cloud.rgb, scan.cloud.labels)))
    columns = {name: getattr(scan, name)[rows] for name in OF_POINTS}
    return dataclasses.replace(scan, cloud=cloud, **columns)


def handed_in(scan: ScannedBuilding, dice: Dice, cuts: int) -> ScannedBuilding:
    """With that many random cuts. Some scans are also thinned, or mirrored in a shiny floor."""
    for _ in range(cuts):
        scan = cut(scan, dice.pick(*CUTS, "one room", "crop"), dice)
    count = len(scan.heights)
    if dice.chance(0.25):
        scan = only(scan, dice.arrays.random(count) < max(dice(0.1, 0.6), 2 * MIN_POINTS / count))
    if dice.chance(0.08):
        count = len(scan.heights)
        images = np.flatnonzero((dice.arrays.random(count) < dice(0.01, 0.12)) & (scan.heights > 0.2))
        scan = only(scan, np.append(np.arange(count), images))
        scan.cloud.xyz[count:, 2] = 2 * scan.floors[0] - scan.cloud.xyz[count:, 2]
        scan.heights[count:], np.asarray(scan.cloud.labels)[count:] = np.nan, BUILDING_CLASSES.index("facade")
    return scan


def _window(plan: np.ndarray, how: str, dice: Dice) -> shapely.Geometry:
    """Of (N, 2) places: a disc about a corner, or a half plane or a ragged or square patch through the middle."""
    low, high = np.percentile(plan, [2, 98], axis=0)
    reach, turn = math.dist(low, high), dice(0, 2 * math.pi)
    if how == "corner":
        return shapely.Point(plan[np.argmax(plan @ (math.cos(turn), math.sin(turn)))]).buffer(dice(2.5, 5))
    if how == "half":
        ring = reach * np.array([-1j, 1 - 1j, 1 + 1j, 1j]) + dice(-0.2, 0.05) * reach
    else:
        sides = dice.pick(4, 24)
        radii = reach * dice(0.25, 0.5) * (1 + (sides > 4) * dice.arrays.uniform(-0.12, 0.12, sides))
        ring = radii * np.exp(2j * np.pi * np.arange(sides) / sides) + dice(0, 0.25) * reach
    ring = ring * np.exp(1j * turn)
    return shapely.Polygon(np.column_stack([ring.real, ring.imag]) + (low + high) / 2)
