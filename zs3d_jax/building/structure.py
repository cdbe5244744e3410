"""A labelled building as a surveyor hands it over: its walls, openings, stairs, slabs and objects."""

import dataclasses
import functools

import numpy as np
import shapely

from zs3d_jax.building import openings
from zs3d_jax.building.openings import WALL, WINDOW, Labelled, class_kinds
from zs3d_jax.building.partitions import find_partitions
from zs3d_jax.building.schedule import FoundOpening, schedule
from zs3d_jax.building.shell import Shell, shell_of
from zs3d_jax.building.slabs import Slab, find_slabs
from zs3d_jax.building.stairs import Tread, find_treads
from zs3d_jax.building.walls import Wall, wall_fit
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.groups import renumber
from zs3d_jax.geometry.lines import as_rows
from zs3d_jax.regions.inventory import FoundObject, Grouping, Inventory, take_inventory
from zs3d_jax.semantics.catalogue import things_named

MAX_POINTS = 100_000  # Of a room's walls: enough to find a partition.


@dataclasses.dataclass(frozen=True, eq=False)
class FoundWall:
    wall: int  # Its number, from 1.
    storey: int
    start: tuple[float, ...]  # Of its middle line, at its foot, in the input's own axes and units.
    end: tuple[float, ...]
    length: float  # In metres.
    height: float
    thickness: float
    measured: bool  # Whether both faces were seen. If not, the thickness is assumed.
    distance: float | None  # The mean from its faces to their points, in metres; None if it has none.
    seen: float  # The share of its faces that has points, openings aside.
    shape: Wall = dataclasses.field(repr=False)  # In the upright frame.


@dataclasses.dataclass(frozen=True, eq=False)
class Structure:
    """Each part is worked out when it is first asked for."""

    building: Building
    labelled: Labelled

    @classmethod
    def unlabelled(cls, building: Building) -> "Structure":
        """What its shape alone shows."""
        nothing = np.zeros(building.firsts[-1], np.int32)
        return cls(building, Labelled(nothing - 1, nothing, Grouping(nothing, nothing), []))

    @property
    def shell(self) -> Shell:
        return shell_of(self.building)

    @functools.cached_property
    def openings(self) -> list[FoundOpening]:
        found = openings.chosen(openings.candidates(self.building, self.shell, self.labelled))
        return list(schedule(self.building, self.wall_shapes, self.labelled, found))

    @functools.cached_property
    def wall_shapes(self) -> list[Wall]:
        """Those between rooms, and then those inside them."""
        building, found = self.building, list(self.shell.walls)
        is_wall = np.split(
            (class_kinds(self.labelled.classes) == WALL)[self.labelled.labels], building.firsts[1:-1]
        )
        for room, own in zip(building.rooms, is_wall, strict=True):
            if room.space:
                rows = np.flatnonzero(own)
                xyz = room.to_upright(room.cloud.xyz[rows[:: 1 + len(rows) // MAX_POINTS]])
                found += find_partitions(building.spaces[room.space - 1], room.space, xyz)
        return found

    @functools.cached_property
    def walls(self) -> list[FoundWall]:
        kinds, found = class_kinds(self.labelled.classes), []
        is_wall = (kinds == WALL)[self.labelled.labels] if WALL in kinds else None
        for number, wall in enumerate(self.wall_shapes, 1):
            holes = [one.candidate.gap for one in self.openings if one.wall == number]
            start, end = (
                tuple(end)
                for end in self.building.to_input(np.insert(as_rows(wall.line), 2, wall.floor, 1)).tolist()
            )
            sizes = wall.line.length, wall.top - wall.floor, wall.thickness, wall.is_measured
            fit = wall_fit(wall, holes, self.shell.points, is_wall)
            found.append(FoundWall(number, wall.storey, start, end, *sizes, *fit, wall))
        return found

    @functools.cached_property
    def inventory(self) -> Inventory:
        """The doors and windows among its objects are the openings."""
        labels, _, (instances, ratings), classes = self.labelled
        is_other = class_kinds(classes) > WINDOW
        kept = renumber(np.append(0, np.where(is_other[labels], instances, 0)))[1:]
        others = take_inventory(self.building, Grouping(kept, ratings), labels, classes)
        found = [] if is_other.all() else [one for one in self.openings if one.label >= 0]
        for instance, one in enumerate(found, len(others.objects) + 1):
            kept[one.rows] = instance
        instances = np.append(kept, 0).astype(np.int32)[self.building.index]
        counts = np.bincount(instances, minlength=len(others.objects) + len(found) + 1).tolist()
        objects = [self.as_object(one, n, counts[n]) for n, one in enumerate(found, len(others.objects) + 1)]
        return dataclasses.replace(others, instances=instances, objects=others.objects + objects)

    def as_object(self, one: FoundOpening, instance: int, points: int) -> FoundObject:
        name = self.labelled.classes[one.label]
        room = self.building.room_of(one.rows).space if len(one.rows) else one.candidate.gap.face.room
        return FoundObject.of(
            self.building, one.box, instance, name, points, one.storey, one.confidence, room
        )

    @functools.cached_property
    def stairs(self) -> dict[int, list[Tread]]:
        """By the instance of their object."""
        names = [*self.labelled.classes, ""]
        is_stairs = np.array([any(thing.is_a("stairs") for thing in things_named(name)) for name in names])
        objects = [one for one in self.inventory.objects if is_stairs[names.index(one.name)]]
        flights = self.labelled.grouping.members(is_stairs[self.labelled.labels])
        return {
            one.instance: find_treads(self.building.points_at(rows))
            for one, rows in zip(objects, flights, strict=True)
        }

    @property
    def slabs(self) -> list[Slab]:
        wells = [
            (shapely.union_all([tread.outline for tread in treads]).oriented_envelope, treads[-1].height)
            for treads in self.stairs.values()
            if len(treads) > 3
        ]
        return find_slabs(self.building.spaces, self.shell.walls, wells)
