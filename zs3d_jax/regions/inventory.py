"""What a labelled building holds: its objects with their boxes, and its rooms with their areas."""

import dataclasses
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy import special

from zs3d_jax.data.upright import Building, Storey
from zs3d_jax.geometry.boxes import Box, upright_box
from zs3d_jax.geometry.groups import group_rows
from zs3d_jax.io.weights import fitted
from zs3d_jax.regions.objects import LabelledPoints, Tree, find_objects

# For a room: its points' labels, confidence and regions, and then the fields of its `Tree`.
Answers = tuple[np.ndarray, ...]
MIN_CONFIDENCE = 0.3  # A less likely object is not reported. The F1 is highest at about half its own value.


@dataclasses.dataclass(frozen=True, eq=False)
class FoundObject:
    instance: int  # What its points have in `instances`.
    name: str
    points: int  # How many of the input's points it has.
    centre: tuple[float, ...]  # Of its box, in the input's own axes and units.
    size: tuple[float, ...]  # Length, width and height, in metres.
    heading: float  # Of its length, in degrees anticlockwise from x as seen from above, from 0 to 180.
    storey: int  # An index of the storeys.
    confidence: float  # The probability that it is a whole object of that name.
    room: int  # The number of the room that has most of it; 0 for none.
    box: Box = dataclasses.field(repr=False)  # In the upright frame.

    @classmethod
    def of(
        cls,
        building: Building,
        box: Box,
        instance: int,
        name: str,
        points: int,
        storey: int,
        confidence: float,
        room: int,
    ) -> "FoundObject":
        centre, size = (tuple(one.tolist()) for one in (building.to_input(box.centre), box.size))
        heading = float(np.degrees(box.heading))
        return cls(instance, name, points, centre, size, heading, storey, float(confidence), room, box)


@dataclasses.dataclass(frozen=True, eq=False)
class FoundRoom:
    room: int  # Its number, from 1.
    storey: int
    area: float  # Net, in square metres.
    floor_height: float  # Metres up from the input's origin.
    room_height: float | None  # Clear, in metres; None if the scan shows no ceiling.
    outline: list[list[float]]  # Its corners in plan: the input's two level coordinates, in its own units.
    holes: list[list[list[float]]]  # The same, of what it encloses, such as a building's core.
    polygon: shapely.Polygon = dataclasses.field(repr=False)  # In the upright frame.


@dataclasses.dataclass(frozen=True, eq=False)
class Inventory:
    instances: np.ndarray  # (N,) each input point's object, from 1; 0 for none
    point_storeys: np.ndarray  # (N,) each input point's storey; 0 for a point that is left out
    point_rooms: np.ndarray  # (N,) each input point's room, from 1; 0 for none
    objects: list[FoundObject]
    storeys: list[Storey]  # The lowest first.
    rooms: list[FoundRoom]


class Grouping(NamedTuple):
    """For the rooms' points, laid end to end."""

    instances: np.ndarray  # Each one's object, from 1 with no gaps; 0 for none.
    confidence: np.ndarray  # That of its object.

    def members(self, among: np.ndarray | bool = True) -> list[np.ndarray]:
        """The rows of each object, in order."""
        held = np.flatnonzero((self.instances > 0) & among)
        return [held[part] for part in group_rows(self.instances[held])]


def group_objects(building: Building, answers: Sequence[Answers], classes: Sequence[str]) -> Grouping:
    found, count = Grouping(*(np.zeros(building.firsts[-1], kind) for kind in (np.int32, np.float32))), 0
    for rows, signs in possible_objects(building, answers, classes):
        confidence = special.expit(sum(fitted()["objects"][sign] * value for sign, value in signs.items()))
        if confidence > MIN_CONFIDENCE:
            count += 1
            found.instances[rows], found.confidence[rows] = count, confidence
    return found


def take_inventory(
    building: Building, grouping: Grouping, labels: np.ndarray, classes: Sequence[str]
) -> Inventory:
    """`labels` are those of the rooms' points."""
    instances = building.gather(np.split(grouping.instances, building.firsts[1:-1]), 0)
    counts = np.bincount(instances, minlength=grouping.instances.max() + 1)
    objects = [
        found_object(
            building,
            rows,
            instance,
            classes[labels[rows[0]]],
            int(counts[instance]),
            grouping.confidence[rows[0]],
        )
        for instance, rows in enumerate(grouping.members(), 1)
    ]
    storeys, rooms = (building.of_rooms(operator.attrgetter(field)) for field in ("storey", "space"))
    return Inventory(instances, storeys, rooms, objects, building.storeys, found_rooms(building))


def found_object(
    building: Building, rows: np.ndarray, instance: int, name: str, points: int, confidence: float
) -> FoundObject:
    """From its ascending rows among the rooms' points."""
    box, room = upright_box(building.points_at(rows)), building.room_of(rows)
    return FoundObject.of(building, box, instance, name, points, room.storey, confidence, room.space)


def possible_objects(
    building: Building, answers: Sequence[Answers], classes: Sequence[str]
) -> Iterator[tuple[np.ndarray, dict[str, float]]]:
    """Each one's rows among all the rooms' points laid end to end, and the signs that it is true.

    A whole storey is grouped at once, so an object that two rooms share, such as a door, is counted once.
    """
    for storey in range(len(building.storeys)):
        parts, first, regions, groups = [], 0, 0, 0
        for room, (labels, confidence, region, of_region, quality) in zip(
            building.rooms, answers, strict=True
        ):
            if room.storey == storey and not room.is_outside:
                xyz, rows = room.cloud.xyz, first + np.arange(len(labels))
                points = room.to_upright(xyz), xyz[:, 2], labels, confidence, regions + region
                parts.append((rows, groups + of_region, quality, *points))
                regions, groups = regions + len(of_region), groups + len(quality)
            first += len(labels)
        if parts:
            rows, of_region, quality, *columns = map(np.concatenate, zip(*parts, strict=True))
            found = LabelledPoints(*columns)
            for own, signs in find_objects(found, Tree(of_region, quality), classes):
                yield rows[own], signs


def found_rooms(building: Building) -> list[FoundRoom]:
    def in_input(ring: shapely.Geometry, floor: float) -> list[list[float]]:
        xyz = building.to_input(np.insert(shapely.get_coordinates(ring)[:-1], 2, floor, axis=1))
        return np.delete(xyz, "xyz".index(building.frame.up_axis[-1]), axis=1).tolist()

    rooms = []
    for number, (storey, polygon, floor, ceiling) in enumerate(building.spaces, 1):
        outline, *holes = (in_input(ring, floor) for ring in shapely.get_rings(polygon))
        height = None if ceiling is None else ceiling - floor
        rooms.append(FoundRoom(number, storey, polygon.area, floor, height, outline, holes, polygon))
    return rooms
