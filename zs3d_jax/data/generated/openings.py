"""The ways between a building's bays, and to the outside: doors, arches, windows, and walls that are left out."""

import dataclasses
import math
from typing import NamedTuple

from zs3d_jax.data.generated import shell, structure
from zs3d_jax.data.generated.layout import Bay, Border, Rectangle, Style, borders
from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, around
from zs3d_jax.data.generated.plan import Hole

DOOR_WIDTH, DOOR_HEIGHT = 0.85, 2.05  # The least that a wall must offer to a door with its frame.
FRAME = 0.12  # Of wall that stays beside a door or a window.


class Opening(NamedTuple):
    name: str  # `door`, `window`, or `opening` for a doorway with no leaf.
    bay: Bay
    side: int
    span: Span  # In the building's x or y.
    z: Span
    beyond: Bay | None  # None for the outside.
    is_clear: bool  # Whether a scanner sees through it.


@dataclasses.dataclass
class Fabric:
    """What lies between the bays, in the building's frame."""

    dice: Dice
    bays: list[Bay]
    items: list[Item] = dataclasses.field(default_factory=list)
    openings: list[Opening] = dataclasses.field(default_factory=list)
    walls: list[tuple[Bay, int, Span, float]] = dataclasses.field(default_factory=list)  # With thicknesses.
    outer_walls: list[tuple[Bay, int, Span, float]] = dataclasses.field(default_factory=list)
    links: list[tuple[Bay, Rectangle]] = dataclasses.field(default_factory=list)  # Where a wall is left out.

    def connect(self, style: Style) -> None:
        """Gives every bay a way in, if a wall is long enough for one."""
        dice, reached = self.dice, {bay: {bay} for bay in self.bays}
        for border in sorted(borders(self.bays), key=lambda border: dice(0, 1) - _is_corridor(border)):
            border = border if border.bay.floor >= border.other.floor else border.reverse
            bay, _, other, (start, end), _ = border
            is_new = other not in reached[bay]
            if bay.room is other.room or (dice.chance(style.merging) and end - start > 1.4):
                self._leave_out(border)
            else:
                self.walls.append((bay, border.side, border.span, border.thickness))
                if not (is_new or dice.chance(0.25)) or not self._pierce(border):
                    continue
            for member in (group := reached[bay] | reached[other]):
                reached[member] = group

    def glaze(self, thickness: float, clear: float, curtain_wall: bool, curtains: float) -> None:
        """Windows and doors in the outer walls. `clear` and `curtains` are probabilities, for each window."""
        dice, inner = self.dice, {(b.bay, b.side) for a in borders(self.bays) for b in (a, a.reverse)}
        for bay, side in ((bay, side) for bay in self.bays for side in range(4) if (bay, side) not in inner):
            wall = bay.plan.walls[side]
            self.outer_walls.append((bay, side, (bay.x, bay.y)[side % 2], thickness))
            if curtain_wall and dice.chance(0.8):
                self._curtain_wall(bay, side, (0.05, wall.length - 0.05), None)
                continue
            count = math.ceil(wall.length / dice(2.5, 5))
            for span in ((wall.length * i / count, wall.length * (i + 1) / count) for i in range(count)):
                is_clear, hole, name = dice.chance(clear), None, "window"
                if dice.chance(0.5):
                    wanted = _window_hole(dice, span, bay.plan.height)
                    hole = shell.add_window(bay.plan, curtains, wall, wanted, is_clear)
                elif span[1] - span[0] > DOOR_WIDTH and dice.chance(0.3):
                    is_clear, name = dice.chance(0.25), "door"
                    width, middle = _door_span(dice, span, is_clear)
                    hole = shell.add_door(bay.plan, (wall, middle), "open" if is_clear else "shut", width)
                if hole:
                    self._record(name, bay, side, hole, None, is_clear, thickness * dice(0.3, 1) * is_clear)

    def _leave_out(self, border: Border) -> None:
        """Makes two bays one room. A beam may span the gap, and stubs of wall may stay at its ends."""
        dice, (bay, side, other, (start, end), thickness) = self.dice, border
        if end - start > 3 and dice.chance(0.25):
            start, end = start + dice(0, 0.3), end - dice(0, 0.3)
        top = min(bay.top, other.top)
        top = max(top - dice(0.1, 0.5), min(top, bay.floor + 2.3)) if dice.chance(0.2) else top
        for one in (border, border.reverse):
            _cut(one.bay, one.side, (start, end), (bay.floor, top), out=0.3)
        self._reveal(bay, side, (start, end), (bay.floor, top), thickness, lid="ceiling")
        self.links.append((bay, bay.strip(side, (start, end), (0, thickness))))
        if bay.room is not other.room:
            bay.room.joined_to = other.room

    def _pierce(self, border: Border) -> bool:
        """A door, an arch or a glass partition. The first bay has the higher floor, and the door's leaf."""
        dice, (bay, side, other, (start, end), thickness) = self.dice, border
        room, headroom = end - start, min(bay.top, other.top) - bay.floor
        if room < DOOR_WIDTH or headroom < DOOR_HEIGHT:
            return False
        kind, state = (
            dice.pick(*["door"] * 6, "arch", "arch", "glass"),
            dice.pick("open", "open", "away", "shut"),
        )
        if kind == "door" or room < 1.2:
            width, middle = _door_span(dice, (start, end), state == "open")
            hole = shell.add_door(bay.plan, (bay.plan.walls[side], bay.along(side, middle)), state, width)
            assert hole
            span, z = self._record("door", bay, side, hole, other, state != "shut", thickness)
            if state == "shut":
                leaf = Part(*bay.strip(side, span, around(0.01, thickness * dice(0.2, 0.9))), z)
                self.items.append(Item("door", [leaf]))
        elif kind == "glass" and room > 2.5 and bay.use != "stairs" and dice.chance(0.5):
            along = sorted(bay.along(side, place) for place in (start + 0.1, end - 0.1))
            span, z = self._curtain_wall(bay, side, (along[0], along[1]), border)
        else:
            width = min(dice.pick(dice(0.6, 1.1), dice(0.8, 2), dice(1.2, 3.2)), room - dice(0.15, 0.6))
            # Only a gap as narrow as a door divides two rooms without a lintel.
            is_slot = width < 1.2 < room / 2 and dice.chance(0.2)
            top = headroom if is_slot else min(dice.pick(dice(1.95, 2.2), dice(2, 2.9)), headroom - 0.12)
            middle = bay.along(side, dice(start + width / 2 + 0.05, end - width / 2 - 0.05))
            hole = Hole(around(width / 2, middle), (0, top))
            span, z = self._record("opening", bay, side, hole, other, True, thickness)
            _cut(bay, side, span, z)
        _cut(other, (side + 2) % 4, span, z)
        if (rise := bay.floor - other.floor) > 0.25:
            steps = structure.flight(dice, span[1] - span[0], rise, 1.4 * rise, is_solid=True)
            wall = other.plan.walls[(side + 2) % 4]
            steps = steps.moved(y=-1.4 * rise).moved(heading=math.pi)
            other.plan.items += wall.to_room([steps], other.along((side + 2) % 4, sum(span) / 2))
        return True

    def _curtain_wall(self, bay: Bay, side: int, along: Span, border: Border | None) -> tuple[Span, Span]:
        """Glass from end to end, of which a scanner sees only the mullions."""
        dice, other = self.dice, border.other if border else None
        top = min(bay.top, (other or bay).top) - bay.floor
        up = dice.pick(0.05, dice(0.05, 0.9)), top - dice.pick(0.05, dice(0.05, 0.3) * top)
        count, bar = math.ceil((along[1] - along[0]) / dice(0.9, 2)), dice(0.02, 0.06)
        places = (along[0] + (along[1] - along[0]) * i / count for i in range(count + 1))
        bars = [Part(around(bar, place), (-0.08, 0), up) for place in places]
        bay.plan.items += bay.plan.walls[side].to_room([Item("window", bars)], 0)
        depth = border.thickness if border else 0.1
        span, z = self._record("window", bay, side, Hole(along, up), other, True, depth)
        _cut(bay, side, span, z, out=0)
        return span, z

    def _record(
        self, name: str, bay: Bay, side: int, hole: Hole, beyond: Bay | None, is_clear: bool, depth: float
    ) -> tuple[Span, Span]:
        start, end = sorted(bay.place(side, along) for along in hole.along)
        z = bay.floor + hole.up[0], bay.floor + hole.up[1]
        self.openings.append(Opening(name, bay, side, (start, end), z, beyond, is_clear))
        if depth:
            self._reveal(bay, side, (start, end), z, depth, lid="wall")
        return (start, end), z

    def _reveal(self, bay: Bay, side: int, span: Span, z: Span, depth: float, lid: str) -> None:
        """The four faces of a hole through a wall."""
        x, y = bay.strip(side, span, (0, depth))
        jambs = [Part(*bay.strip(side, around(0.001, end), (0, depth)), z) for end in span]
        sill = Item("floor" if z[0] == bay.floor else "wall", [Part(x, y, (z[0], z[0]))])
        self.items += [Item("wall", jambs), sill, Item(lid, [Part(x, y, (z[1], z[1]), tilt=math.pi)])]


def _door_span(dice: Dice, span: Span, has_one_leaf: bool) -> tuple[float, float]:
    """The width and the middle of a usual, a narrow or a double door. Many are in a corner."""
    double = dice(0.7, 1.05) if has_one_leaf else dice(1.2, 1.9)
    width = min(
        dice.pick(*[dice(0.7, 1.05)] * 5, dice(0.55, 0.75), dice(0.55, 0.75), double),
        span[1] - span[0] - 2 * FRAME,
    )
    first, last = span[0] + width / 2 + FRAME, span[1] - width / 2 - FRAME
    return width, dice.pick(first, last, dice(first, last))


def _window_hole(dice: Dice, span: Span, height: float) -> Hole:
    """A window up to the ceiling, one whose head is a door's, or a small high one, as in a cellar or a toilet."""
    top, head = height - dice(0.1, 0.6), min(dice(1.95, 2.4), height - dice(0.03, 0.2))
    width, up = dice.pick(
        *[(dice.pick(dice(0.7, 1.6), dice(1.2, 4.4)), (dice.pick(dice(0.7, 1.2), dice(0.1, 0.9)), top))] * 3,
        *[(dice(0.6, 2.4), (dice(0.6, 1.35), head))] * 3,
        (dice(0.5, 1.2), (head - dice(0.3, 0.7), head)),
    )
    half = min(width, span[1] - span[0] - 2 * dice(FRAME, 0.4)) / 2
    middle = dice.pick(sum(span) / 2, dice(span[0] + half + FRAME, span[1] - half - FRAME))
    return Hole(around(half, middle), up)


def _is_corridor(border: Border) -> bool:
    return "corridor" in (border.bay.use, border.other.use)


def _cut(bay: Bay, side: int, span: Span, z: Span, out: float = 0.6) -> None:
    """Opens a wall, and keeps furniture `out` from the hole."""
    wall, (start, end) = bay.plan.walls[side], sorted(bay.along(side, place) for place in span)
    shell.cut_open(wall, (start + end) / 2, (end - start) / 2, (z[0] - bay.floor, z[1] - bay.floor))
    if out:
        bay.plan.keep_clear(wall, (start + end) / 2, (end - start) / 2, out)
