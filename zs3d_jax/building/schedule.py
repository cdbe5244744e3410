"""The door and window schedule: each opening measured in its wall, with the rooms that it joins."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.building.elevations import NAMES
from zs3d_jax.building.faces import THICKEST
from zs3d_jax.building.gaps import PARALLEL, Gap
from zs3d_jax.building.openings import DOOR, IN_WALL, WINDOW, Candidate, Labelled, class_kinds, in_reach
from zs3d_jax.building.walls import Wall
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.boxes import Box
from zs3d_jax.geometry.lines import Line, as_places, as_rows

LEAF, WIDEST_LEAF = 0.05, 1.3  # Metres. An opening that is in no wall is as thick as a leaf.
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
    label: int = dataclasses.field(repr=False)  # Its class as an object; -1 if none fits.
    rows: np.ndarray = dataclasses.field(repr=False)  # Its labelled points, among those of the rooms.
    candidate: Candidate = dataclasses.field(repr=False)

    @property
    def tag(self) -> str:
        """What the plan and the model call it, such as `D3`."""
        return f"{self.name[0].upper()}{self.opening}"


def schedule(
    building: Building, walls: list[Wall], labelled: Labelled, chosen: list[Candidate]
) -> Iterator[FoundOpening]:
    kinds = class_kinds(labelled.classes)
    for number, (one, (rows, xyz)) in enumerate(zip(chosen, _shares(chosen), strict=True), 1):
        gap, wall = one.gap, _host(one.gap, walls)
        axis, thickness = (walls[wall - 1].line, walls[wall - 1].thickness) if wall else (gap.line, LEAF)
        line, height = axis.part(*np.sort(axis.local(np.array(gap.line)).real)), float(gap.high - gap.low)
        centre = np.append(as_rows([line.middle]), gap.low + height / 2)
        swing = None if one.kind == WINDOW else _swing(line, thickness, xyz)
        classes = np.flatnonzero(kinds == (WINDOW if one.kind == WINDOW else DOOR))
        counts = np.bincount(labelled.labels[rows], minlength=len(kinds))
        label = int(classes[counts[classes].argmax()]) if len(classes) else -1
        yield FoundOpening(
            opening=number,
            name=NAMES[DOOR if swing else one.kind],
            centre=tuple(building.to_input(centre).tolist()),
            width=float(line.length),
            height=height,
            sill=float(gap.low - gap.face.floor),
            wall=wall,
            rooms=_rooms(building, gap, line, thickness),
            confidence=one.confidence,
            storey=gap.face.storey,
            box=Box(centre, np.array([line.length, thickness, height]), np.angle(line.way) % np.pi),
            line=line,
            swing=swing,
            label=label,
            rows=np.sort(rows[labelled.labels[rows] == label]),
            candidate=one,
        )


def _rooms(building: Building, gap: Gap, line: Line, thickness: float) -> tuple[int, ...]:
    """On each side, the room with the highest floor that is under it."""
    under = [
        (space.floor_height, number, space.outline)
        for number, space in enumerate(building.spaces, 1)
        if space.storey == gap.face.storey and space.floor_height < gap.high - IN_WALL
    ]
    rooms = {gap.face.room}
    for side in (1j, -1j):
        place = line.at(line.length / 2 + side * (thickness + IN_WALL) / 2)
        holding = (own for *own, outline in under if shapely.contains_xy(outline, place.real, place.imag))
        rooms.add(int(max(holding, default=[0, 0])[1]))
    return tuple(sorted(rooms - {0}))


def _shares(found: list[Candidate]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each one's labelled rows and their points. One that two could have goes to the nearer."""
    for one in found:
        rows, xyz = [np.zeros(0, int)], [np.zeros((0, 3))]
        for own in one.objects:
            rivals = [other for other in found if any(own is theirs for theirs in other.objects)]
            nearest = np.argmin([np.abs(as_places(own.xyz) - other.gap.line.middle) for other in rivals], 0)
            is_mine = (nearest == rivals.index(one)) & in_reach(one.gap, own.xyz, own.kind)
            rows, xyz = [*rows, own.rows[is_mine]], [*xyz, own.xyz[is_mine]]
        yield np.concatenate(rows), np.concatenate(xyz)


def _host(gap: Gap, walls: list[Wall]) -> int:
    """The number of the nearest wall that runs its way, or 0."""
    distances = {0: THICKEST / 2}
    for number, wall in enumerate(walls, 1):
        if wall.storey == gap.face.storey and abs((wall.line.way / gap.line.way).real) > PARALLEL:
            distances[number] = float(wall.line.distance(gap.line.middle)) - wall.thickness / 2
    return min(distances, key=distances.__getitem__)


def _swing(line: Line, thickness: float, xyz: np.ndarray) -> Swing | None:
    """From a door's labelled points. The hinge is the jamb that its leaf points at."""
    local = line.local(as_places(xyz))
    leaf = local[np.abs(local.imag) > thickness / 2 + IN_WALL / 2]
    if len(leaf) <= MIN_LEAF * len(local) or line.length > WIDEST_LEAF:
        return None
    side = 1j * np.sign(np.median(leaf.imag))
    hinge, latch = sorted(
        np.array([0, line.length]) + side * thickness / 2,
        key=lambda jamb: np.angle((leaf - jamb) / side).std(),
    )
    return Swing(line.at(hinge), line.at(latch), line.at(hinge + side * line.length))
