"""A room's floor plan, which keeps track of where things may still be put."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import shapely

from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, around, moved

ATTEMPTS = 24  # to find a free place, before an item is left out
# These hang over what they come with, and take that part of the wall too.
HUNG_ABOVE = ("wall cabinet", "range hood", "mirror", "television", "shower curtain")


class Hole(NamedTuple):
    """A clear opening in a wall."""

    along: Span
    up: Span


@dataclasses.dataclass
class Wall:
    """Its own frame has x along it from its start, and y into the room."""

    x: float
    y: float
    heading: float
    length: float
    taken: list[tuple[Span, Span]] = dataclasses.field(default_factory=list)  # along it, and up it
    cut: list[tuple[Span, Span]] = dataclasses.field(default_factory=list)  # where it is open or covered

    def to_room(self, items: list[Item], along: float, out: float = 0) -> list[Item]:
        return moved(moved(items, along, out), self.x, self.y, 0, self.heading)

    def is_free(self, along: Span, up: Span) -> bool:
        inside = along[0] >= -1e-6 and along[1] <= self.length + 1e-6
        return inside and not any(_overlap(along, a) and _overlap(up, b) for a, b in self.taken)

    def surface(self, height: float) -> Item:
        """What is left of the wall around its cuts."""
        parts = [Part(along, (0, 0), up) for along, up in uncut((0, self.length), (0, height), self.cut)]
        return Item("wall", parts, self.x, self.y, 0, self.heading)


def uncut(along: Span, up: Span, cuts: list[tuple[Span, Span]]) -> Iterator[tuple[Span, Span]]:
    """Rectangles that cover what the cuts leave of a rectangle."""
    stops = sorted({*along, *(min(max(end, along[0]), along[1]) for span, _ in cuts for end in span)})
    for strip in itertools.pairwise(stops):
        level, crossed = up[0], sorted(b for a, b in cuts if _overlap(strip, a) and _overlap(up, b))
        for low, high in [*crossed, (up[1], up[1])]:
            if low > level:
                yield strip, (level, low)
            level = max(level, high)


def _overlap(a: Span, b: Span) -> bool:
    return a[0] < b[1] - 1e-6 and b[0] < a[1] - 1e-6


class Plan:
    """A rectangle from the origin to (width, depth), less a `notch` at the far corner if it is L-shaped."""

    def __init__(
        self, dice: Dice, width: float, depth: float, height: float, notch: Span | None = None
    ) -> None:
        self.dice, self.width, self.depth, self.height = dice, width, depth, height
        x, y = (width - notch[0], depth - notch[1]) if notch else (width, depth)
        far = [(width, y), (x, y), (x, depth)] if notch else [(width, depth)]
        corners = [(0.0, 0.0), (width, 0.0), *far, (0.0, depth)]
        self.outline = shapely.Polygon(corners)
        self.rectangles = [((0.0, width), (0.0, y))] + [((0.0, x), (y, depth))] * bool(notch)
        self.walls = [
            Wall(*a, math.atan2(b[1] - a[1], b[0] - a[0]), math.dist(a, b))
            for a, b in itertools.pairwise([*corners, corners[0]])
        ]
        self.items: list[Item] = []
        self.footprints: list[shapely.Polygon] = []
        self.ceiling_cuts: list[tuple[Span, Span]] = []
        self.beyond: list[Item] = []  # what shows through open doors

    def some_wall(self) -> Wall:
        """A wall, drawn by length."""
        left = self.dice(0, self.outline.length)
        return next((wall for wall in self.walls if (left := left - wall.length) < 0), self.walls[-1])

    def find_wall(self, half: float, up: Span) -> tuple[Wall, float] | None:
        """A free stretch of wall, as the wall and the distance along it of the stretch's middle."""
        for _ in range(ATTEMPTS):
            wall = self.some_wall()
            # Things tend to stand in corners and next to each other.
            beside = [half, wall.length - half, *(a[1] + half + 0.01 for a, _ in wall.taken)]
            along = self.dice.pick(*beside) if self.dice.chance(0.5) else self.dice(half, wall.length - half)
            if wall.is_free((along - half, along + half), up):
                return wall, along
        return None

    def put(self, group: list[Item], margin: float = 0) -> bool:
        """Adds items where they are, if the first, perhaps a nameless outline, is in the room and meets nothing."""
        wanted, own = (footprint(group[0], margin * share) for share in (1, 0.5))
        if not self.outline.contains(wanted) or shapely.intersects(wanted, self.footprints).any():
            return False
        is_outlined = not group[0].name
        # A chair that is pushed out from a desk may end up in a cupboard, or beyond a wall.
        if is_outlined:
            group = [
                item for item in group[1:] if not shapely.intersects_xy(self.footprints, item.x, item.y).any()
            ]
        self.items += [item for item in group if shapely.intersects_xy(self.outline, item.x, item.y)]
        self.footprints.append(own)
        self.footprints += [footprint(item, -0.03) for item in group[1:] if is_outlined and not item.z]
        return True

    def against_wall(self, group: list[Item], count: int = 1) -> bool:
        """Stands up to `count` copies in a row."""
        (_, half), (back, _), up = group[0].bounds
        above = [(item.z, item.z + item.bounds[2][1]) for item in group if item.name in HUNG_ABOVE]
        for _ in range(ATTEMPTS // 3):
            if place := self.find_wall(half, up):
                wall, start = place
                out, placed = self.dice.pick(0.01, self.dice(0.01, 0.15)) - back, False
                for along in self._row(wall, start, half, up, count):
                    if not self.put(wall.to_room(group, along, out)):
                        break
                    wall.taken += [(around(half, along), span) for span in (up, *above)]
                    placed = True
                if placed:
                    return True
        return False

    def on_wall(self, group: list[Item], covers: bool = False, count: int = 1) -> bool:
        """Hangs items at their own height. One that `covers` the wall takes the place of the part behind it."""
        (_, half), (back, _), up = group[0].bounds
        if up[1] >= self.height or not (place := self.find_wall(half + 0.03, up)):
            return False
        wall, start = place
        for along in self._row(wall, start, half + 0.02, up, count):
            self.items += [item for item in wall.to_room(group, along, -back) if item.name]
            for spans in (wall.taken, wall.cut) if covers else (wall.taken,):
                spans.append((around(half, along), up))
        return True

    def _row(self, wall: Wall, start: float, half: float, up: Span, count: int) -> Iterator[float]:
        """Places side by side, towards the wall's middle, for as long as it is free."""
        gap = self.dice.pick(0.002, self.dice(0.002, 0.2)) if count > 1 else 0
        places = (start + math.copysign(i * (2 * half + gap), wall.length / 2 - start) for i in range(count))
        return itertools.takewhile(lambda along: wall.is_free(around(half, along), up), places)

    def anywhere(self, group: list[Item], margin: float = 0) -> bool:
        dice = self.dice
        for _ in range(ATTEMPTS):
            heading = dice.count(0, 3) * math.pi / 2 + dice.pick(0, 0, dice(-0.8, 0.8))
            if self.put(
                moved(group, dice(0.1, 0.9) * self.width, dice(0.1, 0.9) * self.depth, 0, heading), margin
            ):
                return True
        return False

    def keep_clear(self, wall: Wall, along: float, half: float, out: float) -> None:
        space = Item("floor", [Part((-half, half), (0, out), (0, 0))])
        self.footprints.append(footprint(wall.to_room([space], along)[0], 0))


def footprint(item: Item, margin: float) -> shapely.Polygon:
    (left, right), (back, front), _ = item.bounds
    margin -= 0.005  # so that things may touch
    left, right, back, front = left - margin, right + margin, back - margin, front + margin
    cos, sin = math.cos(item.heading), math.sin(item.heading)
    corners = ((left, back), (right, back), (right, front), (left, front))
    return shapely.polygons([(item.x + cos * x - sin * y, item.y + sin * x + cos * y) for x, y in corners])
