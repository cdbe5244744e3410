"""What a labelled building holds: its objects with their boxes, and its rooms with their areas."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import shapely

from zs3d_jax.data.upright import Building, Storey
from zs3d_jax.geometry.boxes import Box, upright_box
from zs3d_jax.geometry.groups import group_rows
from zs3d_jax.regions.objects import find_instances


@dataclasses.dataclass(frozen=True, eq=False)
class FoundObject:
    instance: int  # What its points have in `instances`.
    name: str
    points: int  # How many of the input's points it has.
    centre: tuple[float, ...]  # Of its box, in the input's own axes and units.
    size: tuple[float, ...]  # Length, width and height, in metres.
    heading: float  # Of its length, in degrees anticlockwise from x as seen from above, from 0 to 180.
    storey: int  # An index of the storeys.
    confidence: float  # The mean over its points.
    room: int  # The number of the room that has most of it; 0 for none.
    box: Box = dataclasses.field(repr=False)  # In the upright frame.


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
    objects: list[FoundObject]
    storeys: list[Storey]  # The lowest first.
    rooms: list[FoundRoom]


def take_inventory(
    building: Building, labels: np.ndarray, confidence: np.ndarray, classes: Sequence[str]
) -> Inventory:
    """`labels` and `confidence` have a row for each of the rooms' points, laid end to end.

    A whole storey is grouped at once, so an object that two rooms share, such as a door, is counted once.
    """
    firsts = np.cumsum([0, *(len(room.cloud.xyz) for room in building.rooms)])
    instances, found = np.zeros(firsts[-1] + 1, np.int32), []
    for storey in range(len(building.storeys)):
        placed = zip(firsts, building.rooms, strict=False)
        if not (
            rooms := [
                (first, room) for first, room in placed if room.storey == storey and not room.is_outside
            ]
        ):
            continue
        rows = np.concatenate([first + np.arange(len(room.cloud.xyz)) for first, room in rooms])
        xyz = np.concatenate([room.to_upright(room.cloud.xyz) for _, room in rooms])
        numbers = find_instances(xyz, labels[rows], classes)
        members = np.flatnonzero(numbers)
        for own in group_rows(numbers[members]):
            at = rows[members[own]]
            room = building.rooms[np.bincount(np.searchsorted(firsts, at, "right") - 1).argmax()]
            found.append(
                (classes[labels[at[0]]], upright_box(xyz[members[own]]), room, confidence[at].mean())
            )
            instances[at] = len(found)
    instances = instances[building.index]  # -1, a point in no room, reads the spare 0 at the end
    counts = np.bincount(instances, minlength=len(found) + 1)
    objects = [
        FoundObject(
            instance,
            name,
            int(counts[instance]),
            tuple(building.to_input(box.centre).tolist()),
            tuple(box.size.tolist()),
            float(np.degrees(box.heading)),
            room.storey,
            float(mean),
            room.space,
            box,
        )
        for instance, (name, box, room, mean) in enumerate(found, 1)
    ]
    point_storeys = building.of_rooms(lambda room: room.storey)
    return Inventory(instances, point_storeys, objects, building.storeys, found_rooms(building))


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
