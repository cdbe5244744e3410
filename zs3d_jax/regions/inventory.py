"""What a labelled building holds: its objects with their boxes, and its storeys with their floor areas."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import shapely

from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.boxes import Box, upright_box
from zs3d_jax.geometry.groups import group_rows
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.regions.objects import find_instances
from zs3d_jax.regions.outline import floor_outline

OUTLINE_POINTS = 3_000_000  # Of a storey: enough for its outline, and it bounds the memory.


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
    box: Box = dataclasses.field(repr=False)  # In the upright frame.


@dataclasses.dataclass(frozen=True, eq=False)
class MeasuredStorey:
    floor_height: float  # Metres up from the input's origin.
    ceiling_height: float | None  # The same; None if the scan has no ceiling.
    floor_area: float  # Square metres inside the outer walls.
    outline: shapely.Geometry = dataclasses.field(repr=False)  # In the upright frame.

    @property
    def room_height(self) -> float | None:
        return None if self.ceiling_height is None else self.ceiling_height - self.floor_height


@dataclasses.dataclass(frozen=True, eq=False)
class Inventory:
    instances: np.ndarray  # (N,) each input point's object, from 1; 0 for none
    point_storeys: np.ndarray  # (N,) each input point's storey; 0 for a point that is left out
    objects: list[FoundObject]
    storeys: list[MeasuredStorey]  # The lowest first.


def take_inventory(
    building: Building, labels: np.ndarray, confidence: np.ndarray, classes: Sequence[str]
) -> Inventory:
    """`labels` and `confidence` have a row for each of the rooms' points, laid end to end.

    A whole storey is grouped at once, so an object that two rooms share, such as a door, is counted once.
    """
    firsts = np.cumsum([0, *(len(room.cloud.xyz) for room in building.rooms)])
    instances, found, storeys = np.zeros(firsts[-1] + 1, np.int32), [], []
    for number, storey in enumerate(building.storeys):
        rooms = [
            (first, room)
            for first, room in zip(firsts, building.rooms, strict=False)
            if room.storey == number
        ]
        outline = shapely.Polygon()
        if rooms:
            rows = np.concatenate([first + np.arange(len(room.cloud.xyz)) for first, room in rooms])
            xyz = np.concatenate([room.to_upright(room.cloud.xyz) for _, room in rooms])
            # Heights above each room's own floor let ramps and sunken rooms count too.
            heights = np.concatenate([room.cloud.xyz[:, 2] for _, room in rooms]) + storey.floor_height
            some = some_rows(len(xyz), OUTLINE_POINTS)
            outline = floor_outline(
                np.column_stack([xyz[some, :2], heights[some]]), storey.floor_height, storey.ceiling_height
            )
            numbers = find_instances(xyz, labels[rows], classes)
            members = np.flatnonzero(numbers)
            for own in group_rows(numbers[members]):
                at = rows[members[own]]
                found.append(
                    (classes[labels[at[0]]], upright_box(xyz[members[own]]), number, confidence[at].mean())
                )
                instances[at] = len(found)
        storeys.append(MeasuredStorey(storey.floor_height, storey.ceiling_height, outline.area, outline))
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
            storey_number,
            float(mean),
            box,
        )
        for instance, (name, box, storey_number, mean) in enumerate(found, 1)
    ]
    point_storeys = building.gather(
        (np.full(len(room.cloud.xyz), room.storey, np.uint16) for room in building.rooms), 0
    )
    return Inventory(instances, point_storeys, objects, storeys)
