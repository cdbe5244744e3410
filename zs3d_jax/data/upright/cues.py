"""What speaks for and against a scan being upright and in metres. Each cue is from about -1 to 1.

The heights are those of ordinary buildings. The other limits were set on training rooms, whole and
cut down: see docs/upright.md.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from zs3d_jax.data.upright.doors import count_doors
from zs3d_jax.data.upright.storeys import BENEATH, Levels, find_storeys, storey_of
from zs3d_jax.data.upright.surfels import LEVEL, Surfels

# Heights in metres: too low, usual from, usual to, too high.
TABLE, COUNTER = (0.64, 0.69, 0.78, 0.82), (0.82, 0.87, 0.93, 0.98)
SEATS = (0.4, 0.56)
FURNITURE, HEADS = (0.3, 1.1), (1.3, 2.05)  # Furniture fills the first band, and people need the second.


class Cues(NamedTuple):
    height: float
    tables: float
    seating: float
    clutter: float
    doors: float
    furniture: float
    headroom: float
    ceiling: float
    floor: float
    turning: float
    light: float
    tilt: float


@dataclasses.dataclass(frozen=True, eq=False)
class Pose:
    """A scan's largest storey, taken to be z up and in metres, with its floor at z = 0."""

    surfels: Surfels
    ceiling: float | None

    @classmethod
    def of(cls, surfels: Surfels) -> "Pose":
        storeys = find_storeys(surfels)
        storey = storey_of(surfels.z, storeys)
        largest = np.bincount(storey).argmax()
        floor, ceiling = dataclasses.astuple(storeys[largest])
        part = surfels.part((storey == largest) & (surfels.z > floor - BENEATH))
        part = dataclasses.replace(part, xyz=part.xyz - [0, 0, floor])
        return cls(part, None if ceiling is None else ceiling - floor)

    @functools.cached_property
    def height(self) -> float:
        return self.ceiling or max(float(np.percentile(self.surfels.z, 99)), 0.01)

    @functools.cached_property
    def footprint(self) -> np.ndarray:
        return self.surfels.plan()

    @functools.cached_property
    def inner(self) -> np.ndarray:
        """The plan, less about 0.4 m along its outline."""
        margin = 1 + max(1, round(0.3 / self.surfels.cell_side))
        return ndimage.binary_erosion(ndimage.binary_fill_holes(self.footprint), iterations=margin)

    @property
    def plan_area(self) -> float:
        return self.footprint.sum() * self.surfels.cell_side**2

    def band(self, low: float, high: float) -> np.ndarray:
        return (self.surfels.z > low) & (self.surfels.z < high)

    def cover(self, chosen: np.ndarray) -> float:
        """The share of the plan in which there is a chosen surfel."""
        return self.surfels.plan(chosen).sum() / self.footprint.sum()

    def cues(self, tilt: float) -> Cues:
        """`tilt` is the levelling that this pose took, in degrees."""
        furniture = self.band(*FURNITURE)
        seats = _ramp(self.cover(self.surfels.level & self.band(*SEATS)), 0.003, 0.015)
        return Cues(
            height=_height(self),
            tables=_tables(self, FURNITURE[0]),
            seating=min(seats, _tables(self, SEATS[1])),
            clutter=_ramp(np.sum(furniture & ~self.surfels.flat) / (furniture.sum() + 1), 0.15, 0.3),
            doors=min(1.0, 0.7 * count_doors(self.surfels)),
            furniture=_furniture(self),
            headroom=_headroom(self),
            ceiling=_ceiling(self),
            floor=_floor(self),
            turning=_turning(self.surfels),
            light=_light(self),
            tilt=-_ramp(tilt, 12, 25),
        )


def _ramp(value: float, start: float, end: float) -> float:
    return float(np.interp(value, [start, end], [0, 1]))


def _height(pose: Pose) -> float:
    """Rooms are 2.3 to 3.4 m high. A scan may stop short of the ceiling, and a hall is high but also wide."""
    height, surfels = pose.height, pose.surfels
    if pose.ceiling is None:
        usual = np.interp(height, [0.6, 1.2, 1.9, 3.2, 4.5], [-1, 0, 0.8, 0.8, 0])
    else:
        usual = np.interp(height, [1.9, 2.3, 3.4, 4.5], [-0.5, 1, 1, 0])
    walls = np.sum(~surfels.level & pose.band(0.6 * height, 0.85 * height)) * surfels.area
    width = height * pose.plan_area / (walls + 1e-9)  # Four times the area, over the length of the walls.
    narrow = (1 - _ramp(width / height, 1.3, 2.0)) * _ramp(height, 4.5, 6)
    return float(usual - narrow - _ramp(height, 12, 30))


def _tables(pose: Pose, lowest: float) -> float:
    """The commonest level from `lowest` to the heads is that of a table or a counter. Racks have several alike."""
    # Not only flat surfels: a top that was scanned from above and below looks rough.
    levels = Levels.of(pose.surfels.z[np.abs(pose.surfels.normal[:, 2]) > LEVEL])
    in_reach = (levels.heights > lowest) & (levels.heights < max(HEADS[1], 0.7 * pose.height))
    areas = levels.counts * pose.surfels.area * in_reach
    fits = np.interp(levels.heights, TABLE, [0, 1, 1, 0]) + 0.7 * np.interp(
        levels.heights, COUNTER, [0, 1, 1, 0]
    )
    large = np.interp(areas, [0.15, 0.7], [0, 1]) * np.interp(areas / pose.plan_area, [0.005, 0.02], [0, 1])
    leads = np.interp(areas / (areas.sum() + 1e-9), [0.1, 0.4], [0, 1])
    return float((fits * large * leads).max(initial=0))


def _furniture(pose: Pose) -> float:
    """Away from the walls, things stand on the floor and leave the space at head height clear."""
    low, high = (np.sum(pose.surfels.plan(pose.band(*band)) & pose.inner) for band in (FURNITURE, HEADS))
    return float((low - high) / (low + high + 0.1 * pose.inner.sum() + 1e-9))


def _headroom(pose: Pose) -> float:
    """In a room on its side, the table tops stand like screens at head height."""
    screens = pose.surfels.plan(pose.surfels.vertical & pose.band(*HEADS)) & pose.inner
    return -_ramp(screens.sum() / (pose.inner.sum() + 1), 0, 0.08)


def _floor(pose: Pose) -> float:
    """A floor is one broad plane. A wall has doors, boards and shelves just off its own."""
    level, off = pose.surfels.level, np.abs(pose.surfels.z)
    broad = _ramp(pose.cover(level & (off < 0.15)), 0.03, 0.25)
    return max(-1, broad - 1 - _ramp(pose.cover(level & (off > 0.035) & (off < 0.35)), 0, 0.15))


def _ceiling(pose: Pose) -> float:
    """Nothing hides a ceiling, so a scan has all of it or was not aimed at it. Floors and walls have gaps."""
    overhead = pose.surfels.z > max(0.7 * pose.height, pose.height - 0.7)
    covered = pose.cover(overhead & ~pose.surfels.vertical)
    return float(np.interp(covered, [0.1, 0.35, 0.88, 0.98], [1, 0, 0, 1]))


def _turning(surfels: Surfels) -> float:
    """Things are turned about the vertical more often than they are tipped over."""
    facing, rise = surfels.facing / surfels.heading, np.abs(surfels.normal[:, 2])
    askew = surfels.flat & (np.max([np.abs(facing.real), np.abs(facing.imag), rise], axis=0) < 0.95)
    return _ramp(np.sum(askew & (rise < 0.2)) / (askew.sum() + 0.005 * len(rise)), 0.15, 0.5)


def _light(pose: Pose) -> float:
    """The top of a room is brighter than the bottom, and its walls are brighter than its floor."""
    surfels, height = pose.surfels, pose.height

    def lead(bright: np.ndarray, dark: np.ndarray, average: Callable) -> float:
        if not (bright.any() and dark.any()):
            return 0
        return float(
            np.clip((average(surfels.brightness[bright]) - average(surfels.brightness[dark])) / 0.15, -1, 1)
        )

    top = lead(pose.band(0.65 * height, 1.1 * height), pose.band(-0.1 * height, 0.35 * height), np.mean)
    walls = lead(surfels.vertical & pose.band(*HEADS), surfels.level & pose.band(-0.1, 0.1), np.median)
    return 0.7 * top + 0.3 * walls


def is_inside(pose: Pose) -> bool:
    """Whether a flat roof covers the ground, or walls of a room's height stand around it."""
    if pose.plan_area < 1.5:
        return False
    surfels = pose.surfels
    ground = surfels.plan(pose.band(-0.3, FURNITURE[1]))
    roof = surfels.plan(surfels.flat & ~surfels.vertical & (surfels.z > HEADS[1]))
    if np.sum(ground & roof) > 0.4 * pose.footprint.sum():
        return True
    walls = np.sum(surfels.vertical & (surfels.z > FURNITURE[0])) * surfels.area
    # One wall along one side is enough, as in a quick scan of a corner.
    enough = 0.5 * np.sqrt(pose.plan_area) * (pose.height - FURNITURE[0])
    return bool(1.1 < pose.height < 6 and walls > enough)
