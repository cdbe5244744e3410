"""A building's layout: rectangular bays on each storey. A room is one bay, or several with no wall between them."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import shapely

from zs3d_jax.data.generated.furnishing import ROOM_KINDS
from zs3d_jax.data.generated.parts import Dice, Item, Span, moved
from zs3d_jax.data.generated.plan import Plan

Rectangle = tuple[Span, Span]
MAX_WALL = 0.75  # Bays that are further apart are not neighbours.
MIN_BAY = 1.0


class Style(NamedTuple):
    width: Span
    depth: Span
    height: Span  # Of a storey's rooms.
    storeys: tuple[int, ...]  # To draw from.
    bay: Span  # A longer bay is divided.
    merging: float  # The probability that two neighbours are one room.
    open_ceiling: float  # That a storey's beams and ducts show.
    uses: tuple[str, ...]


HOMES = ("living room", "bedroom", "bedroom", "kitchen", "office", "dining room")
OFFICES = ("office", "office", "open office", "meeting room", "lounge", "store")
STYLES = {
    "home": Style((6, 15), (5, 11), (2.15, 3.3), (1, 1, 2, 2, 3), (3.5, 6.5), 0.15, 0.1, HOMES),
    "office": Style((10, 22), (6, 14), (2.5, 4.2), (1, 1, 2), (4.5, 9), 0.12, 0.3, OFFICES),
    "shell": Style((12, 34), (9, 24), (2.8, 5), (1, 1, 1, 2), (7, 16), 0.7, 0.8, ("empty", "empty", *OFFICES[2:3])),
    "hall": Style((12, 36), (8, 22), (5.5, 13), (1, 1, 1, 2), (22, 50), 0.3, 0.85, ("hall", "hall", "empty")),
    "works": Style((35, 75), (22, 55), (3, 10), (1, 1, 2), (16, 45), 0.5, 0.9, ("hall", "empty")),
    "core": Style((3, 7), (4.5, 8), (2.4, 3.8), (2, 3, 4, 6), (3, 6), 0.3, 0.05, ("empty", "corridor")),
    "suite": Style((3, 9), (2.6, 6), (2.2, 4), (1,), (4, 9), 0.2, 0.15, tuple(ROOM_KINDS)),
}  # fmt: skip


@dataclasses.dataclass(eq=False)
class Bay:
    """Its plan's origin is its lowest corner. Sides are numbered as the plan's walls: -y, +x, +y and -x."""

    x: Span
    y: Span
    storey: int
    floor: float
    use: str
    plan: Plan
    is_mezzanine: bool = False
    is_visited: bool = True  # Otherwise it is seen only through its doors.
    ceiling: str = "flat"
    is_open: bool = False  # Whether its beams and ducts show.
    spring: float = 0  # The height at which a ceiling that is not flat starts.
    joined_to: "Bay | None" = None
    floor_holes: list[Rectangle] = dataclasses.field(default_factory=list)  # In its plan's frame.

    @property
    def room(self) -> "Bay":
        """The bay that stands for all those of its room."""
        return self.joined_to.room if self.joined_to else self

    @property
    def top(self) -> float:
        return self.floor + self.plan.height

    @property
    def outline(self) -> shapely.Polygon:
        return shapely.box(self.x[0], self.y[0], self.x[1], self.y[1])

    def placed(self, items: list[Item]) -> list[Item]:
        """From its plan's frame to the building's."""
        return moved(items, self.x[0], self.y[0], self.floor)

    def along(self, side: int, place: float) -> float:
        """From the building's x or y to the distance along that side's wall."""
        low, high = (self.x, self.y)[side % 2]
        return place - low if side < 2 else high - place

    def place(self, side: int, along: float) -> float:
        low, high = (self.x, self.y)[side % 2]
        return low + along if side < 2 else high - along

    def strip(self, side: int, span: Span, out: Span) -> Rectangle:
        """What lies beyond a side: `span` is in the building's x or y, and `out` is from the wall's face."""
        face, sign = (self.y[0], self.x[1], self.y[1], self.x[0])[side], (-1, 1, 1, -1)[side]
        low, high = sorted(face + sign * distance for distance in out)
        return ((low, high), span) if side % 2 else (span, (low, high))


class Border(NamedTuple):
    """Where two bays of a storey face each other across a wall."""

    bay: Bay
    side: int
    other: Bay
    span: Span  # In the building's x or y.
    thickness: float

    @property
    def reverse(self) -> "Border":
        return self._replace(bay=self.other, side=(self.side + 2) % 4, other=self.bay)


def borders(bays: list[Bay]) -> Iterator[Border]:
    for bay, other in itertools.permutations(bays, 2):
        for side, gap, a, b in (
            (1, other.x[0] - bay.x[1], bay.y, other.y),
            (2, other.y[0] - bay.y[1], bay.x, other.x),
        ):
            span = max(a[0], b[0]), min(a[1], b[1])
            if bay.storey == other.storey and 0 < gap < MAX_WALL and span[1] > span[0]:
                yield Border(bay, side, other, span, gap)


def make_bays(dice: Dice, style: Style, use: str | None = None) -> list[Bay]:
    """Every storey has a block on each side of one stairwell. A `use` that is given is that of all rooms."""
    width, depth, count = dice(*style.width), dice(*style.depth), dice.pick(*style.storeys)
    usual = dice.pick(dice(0.07, 0.16), dice(0.07, 0.16), dice(0.15, 0.35))

    def thickness() -> float:
        return usual if dice.chance(0.85) else dice(0.1, 0.6)

    blocks, stairs = [((0.0, width), (0.0, depth))], []
    if count > 1 or (min(width, depth) > 5 and dice.chance(0.2)):
        across, length = dice.pick(dice(0.9, 1.4), dice(2, 2.9)), min(dice(4.2, 5.8), depth)
        start = dice.pick(0, max(width - across, 0) * dice(0, 1))
        stairs = [((start, start + across), (0.0, length))]
        blocks = [((0, start - usual), (0, depth)), ((start + across + usual, width), (0, depth))]
        blocks.append(((start, start + across), (length + usual, depth)))

    bays, floor, longest = list[Bay](), 0.0, dice(*style.bay)
    for storey in range(count):
        height, is_open = dice(*style.height), dice.chance(style.open_ceiling)
        # Over open joists there may be nothing but the boards of the next floor.
        is_boarded = storey < count - 1 and height < 3.4 and dice.chance(0.2)
        slab = dice(0.02, 0.1) if is_boarded else dice.pick(dice(0.15, 0.45), dice(0.3, 1.1))
        has_attic = storey == count - 1 and style.uses != OFFICES and dice.chance(0.2)
        kept = [block for block in blocks if storey == count // 2 or dice.chance(0.85)]
        for x, y in [
            *stairs,
            *(part for block in kept for part in _divided(dice, block, longest, thickness)),
        ]:
            is_stairs = (x, y) in stairs
            if not is_stairs and len(bays) > 1 and dice.chance(0.1):  # A shaft, a locked room or a yard.
                continue
            sides = x[1] - x[0], y[1] - y[0]
            step = (
                0 if is_stairs or dice.chance(0.92) else dice(0.12, 0.5) * (1 if storey else dice.pick(1, -1))
            )
            drop = 0 if is_stairs or is_boarded or dice.chance(0.7) else dice(0, 0.3) * height
            clear = max(height - step - drop, 2.1)
            if count == 1 and not stairs and bays and dice.chance(0.06):  # A split level.
                step, clear = dice(0.6, 1.5), height
            kind = "stairs" if is_stairs else use or _use(dice, style, *sorted(sides))
            bays.append(Bay(x, y, storey, floor + step, kind, Plan(dice, *sides, clear)))
            bays[-1].is_open = not is_stairs and (is_boarded or (is_open and dice.chance(0.8)))
            if not is_boarded:
                _shape_ceiling(dice, bays[-1], has_attic)
        floor = max([floor + height, *(bay.top for bay in bays)]) + slab
    return bays


def _divided(
    dice: Dice, block: Rectangle, longest: float, thickness: Callable[[], float]
) -> Iterator[Rectangle]:
    """Halves a block until its parts are room-sized. Some cuts leave a corridor or a closet."""
    sides = [high - low for low, high in block]
    if min(sides) < MIN_BAY:
        return
    if max(sides) < longest * dice(0.6, 1.3) or max(sides) < 2.5 * MIN_BAY or min(sides) < 1.9 * dice(0, 1.2):
        yield block
        return
    axis = int(sides[1] > sides[0]) if min(sides) < 4 or dice.chance(0.8) else dice.count(0, 1)
    (low, high), wall = block[axis], thickness()
    cut = low + dice.pick(*[sides[axis] * dice(0.3, 0.65)] * 4, dice(MIN_BAY, 2))
    spans = [(low, cut), (cut + wall, high)]
    if sides[axis] > 7 and dice.chance(0.35):
        end = cut + wall + dice(MIN_BAY, 2.2)
        spans[1:] = [(cut + wall, end), (end + wall, high)]
    for span in spans:
        yield from _divided(dice, (block[0], span) if axis else (span, block[1]), longest, thickness)


def _use(dice: Dice, style: Style, short: float, long: float) -> str:
    if short < 2.3 and long > 2 * short:
        return "corridor"
    return dice.pick("bathroom", "bathroom", "store", "empty") if short * long < 7 else dice.pick(*style.uses)


def _shape_ceiling(dice: Dice, bay: Bay, is_attic: bool) -> None:
    height = bay.plan.height
    if bay.use == "stairs":
        return
    if is_attic and min(bay.plan.width, bay.plan.depth) > 2.5:
        bay.ceiling, bay.spring = dice.pick("gable", "gable", "shed"), height * dice(0.25, 0.85)
    elif height > 2.6 and dice.chance(0.15):
        bay.ceiling = dice.pick("vault", "vault", "dome", "tray", "ribs")
        bay.spring = height - dice(0.1, 0.35) if bay.ceiling == "ribs" else max(2.05, height * dice(0.6, 0.9))
