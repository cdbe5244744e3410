"""A labelled building as a surveyor hands it over: its walls, openings, stairs, slabs and objects."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.building import openings
from zs3d_jax.building.elevations import NAMES
from zs3d_jax.building.faces import THICKEST
from zs3d_jax.building.gaps import PARALLEL, Gap
from zs3d_jax.building.openings import DOOR, IN_WALL, WALL, WINDOW, Candidate, Labelled, class_kinds
from zs3d_jax.building.partitions import find_partitions
from zs3d_jax.building.shell import Shell, shell_of
from zs3d_jax.building.slabs import Slab, find_slabs
from zs3d_jax.building.stairs import Tread, find_treads
from zs3d_jax.building.walls import Wall, wall_fit
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.boxes import Box
from zs3d_jax.geometry.groups import renumber
from zs3d_jax.geometry.lines import Line, as_places, as_rows
from zs3d_jax.regions.inventory import FoundObject, Grouping, Inventory, take_inventory
from zs3d_jax.semantics.catalogue import things_named

LEAF = 0.05  # Metres: the thickness of an opening that is in no wall.
MAX_POINTS = 100_000  # Of a room's walls: enough to find a partition.
MIN_LEAF = 0.3  # Of a door's points. So many must stand out from its wall, to show which way it swings.


class Swing(NamedTuple):
    hinge: complex
    latch: complex  # Where the leaf ends when it is shut.
    tip: complex  # And when it is open.


@dataclasses.dataclass(frozen=True, eq=False)
class FoundOpening:
    opening: int  # Its number, from 1.
    name: str  # `door`, `window`, or `opening` for a doorway with no leaf.
    centre: tuple[float, ...]  # Midway through its wall, in the input's own axes and units.
    width: float  # Clear, in metres.
    height: float
    sill: float  # Over the floor.
    wall: int  # The number of its wall; 0 for none.
    rooms: tuple[int, ...]  # Those that it joins. One that leads outside has one.
    confidence: float
    storey: int
    box: Box = dataclasses.field(repr=False)  # In the upright frame.
    line: Line = dataclasses.field(repr=False)  # Across its width.
    swing: Swing | None = dataclasses.field(repr=False)  # If its leaf was seen open.
    label: int = dataclasses.field(
        repr=False
    )  # Its class as an object; -1 if no class is a door or a window.
    rows: np.ndarray = dataclasses.field(repr=False)  # Its labelled points, among those of the rooms.
    candidate: Candidate = dataclasses.field(repr=False)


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
        return [
            self._opening(number, *pair)
            for number, pair in enumerate(zip(found, _shares(found), strict=True), 1)
        ]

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
        kept = renumber(np.append(0, np.where((class_kinds(classes) > WINDOW)[labels], instances, 0)))[1:]
        others = take_inventory(self.building, Grouping(kept, ratings), labels, classes)
        found = [one for one in self.openings if one.label >= 0]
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

    def _opening(self, number: int, one: Candidate, own: tuple[np.ndarray, np.ndarray]) -> FoundOpening:
        gap, (rows, xyz), wall = one.gap, own, _host(one.gap, self.wall_shapes)
        line, thickness = gap.line, LEAF
        if wall:
            host = self.wall_shapes[wall - 1]
            line, thickness = (
                host.line.part(*np.sort(host.line.local(np.array(gap.line)).real)),
                host.thickness,
            )
        size = np.array([line.length, thickness, gap.high - gap.low])
        box = Box(np.append(as_rows([line.middle]), gap.low + size[2] / 2), size, np.angle(line.way) % np.pi)
        swing = None if one.kind == WINDOW else _swing(line, thickness, xyz)
        classes = np.flatnonzero(
            class_kinds(self.labelled.classes) == (WINDOW if one.kind == WINDOW else DOOR)
        )
        counts = np.bincount(self.labelled.labels[rows], minlength=len(self.labelled.classes))
        label = int(classes[counts[classes].argmax()]) if len(classes) else -1
        return FoundOpening(
            number,
            NAMES[DOOR if swing else one.kind],
            tuple(self.building.to_input(box.centre).tolist()),
            line.length,
            float(size[2]),
            float(gap.low - gap.face.floor),
            wall,
            tuple(sorted(set(self._rooms(gap, line, thickness)))),
            one.confidence,
            gap.face.storey,
            box,
            line,
            swing,
            label,
            np.sort(rows[self.labelled.labels[rows] == label]),
            one,
        )

    def _rooms(self, gap: Gap, line: Line, thickness: float) -> Iterator[int]:
        """On each side, the room with the highest floor that is under it."""
        for side in (1j, -1j):
            x, y = as_rows([line.at(line.length / 2 + side * (thickness / 2 + IN_WALL / 2))])[0]
            yield from [
                number
                for _, number in sorted(
                    (-space.floor_height, number)
                    for number, space in enumerate(self.building.spaces, 1)
                    if space.storey == gap.face.storey
                    and space.floor_height < gap.high - IN_WALL
                    and shapely.contains_xy(space.outline, x, y)
                )
            ][:1]
        yield from filter(None, [gap.face.room])


def _shares(found: list[Candidate]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each one's labelled rows and their points. One that two could have goes to the nearer."""
    for one in found:
        rows, xyz = [np.zeros(0, int)], [np.zeros((0, 3))]
        for own in one.objects:
            rivals = [other for other in found if any(own is theirs for theirs in other.objects)]
            nearest = np.argmin([np.abs(as_places(own.xyz) - other.gap.line.middle) for other in rivals], 0)
            is_mine = (nearest == rivals.index(one)) & openings.in_reach(one.gap, own.xyz, own.kind)
            rows, xyz = [*rows, own.rows[is_mine]], [*xyz, own.xyz[is_mine]]
        yield np.concatenate(rows), np.concatenate(xyz)


def _host(gap: Gap, walls: list[Wall]) -> int:
    """The number of the nearest wall that runs its way, or 0."""
    distances = {0: THICKEST / 2}
    for number, wall in enumerate(walls, 1):
        if wall.storey == gap.face.storey and abs((wall.line.way / gap.line.way).real) > PARALLEL:
            local = wall.line.local(gap.line.middle)
            distances[number] = abs(local - local.real.clip(0, wall.line.length)) - wall.thickness / 2
    return min(distances, key=distances.__getitem__)


def _swing(line: Line, thickness: float, xyz: np.ndarray) -> Swing | None:
    """From a door's labelled points. The hinge is the jamb that its leaf points at."""
    local = line.local(as_places(xyz))
    leaf = local[np.abs(local.imag) > thickness / 2 + IN_WALL / 2]
    if len(leaf) <= MIN_LEAF * len(local) or not line.length < 1.3:
        return None
    side = 1j * np.sign(np.median(leaf.imag))
    hinge, latch = sorted(
        np.array([0, line.length]) + side * thickness / 2,
        key=lambda jamb: np.angle((leaf - jamb) / side).std(),
    )
    return Swing(line.at(hinge), line.at(latch), line.at(hinge + side * line.length))
