"""The fabric of a room: doors, windows, columns, beams, lights, and the surfaces that enclose it."""

import itertools
import math

from zs3d_jax.data.generated.kinds import make_thing
from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, Top, around, both_sides, post
from zs3d_jax.data.generated.plan import Hole, Plan, Wall, uncut

# Other things may cross them.
RUNS = ("wall", "skirting board", "pipe", "duct", "cable tray", "beam", "rug", "mat")


def lining(half: float, up: Span, y: Span, width: float) -> list[Part]:
    """The sides and the top of an opening."""
    sides = [Part(side, y, up) for side in both_sides(half + width, width)]
    return [*sides, Part(around(half + width), y, (up[1], up[1] + width))]


def flush_door(dice: Dice) -> Item:
    """A shut door in its frame, with a handle."""
    half, up = dice(0.38, 0.5), (0, dice(1.95, 2.15))
    handle = Part(around(0.07, half - 0.13), (0.04, 0.1), around(0.015, 1))
    return Item("door", [Part(around(half), (0, 0.04), up), *lining(half, up, (0, 0.06), 0.05), handle])


def cut_open(wall: Wall, along: float, half: float, up: Span, border: float = 0) -> None:
    for spans in (wall.cut, wall.taken):
        spans.append((around(half + border, along), (up[0], up[1] + border)))


def add_door(
    plan: Plan, place: tuple[Wall, float] | None = None, state: str | None = None, width: float = 0
) -> Hole | None:
    """A door that is shut, open into the room, or swung out of sight; `place` is a wall and a distance along it."""
    dice = plan.dice
    half, top, frame = dice(0.38, 0.52), min(dice(1.98, 2.25), plan.height - 0.12), dice(0.04, 0.1)
    state = state or dice.pick("shut", "shut", "open", "open", "away")
    half = width / 2 or half * (1.8 if state == "shut" and not place and dice.chance(0.15) else 1)
    place = place or plan.find_wall(half + frame + dice(0, 0.2), (0, top))
    if not place:
        return None
    wall, along = place
    depth, recess = dice(0.06, 0.2), dice.pick(dice(0, 0.03), dice(0.03, 0.15))
    parts = lining(half, (0, top), (-max(depth, recess), dice(0.005, 0.03)), frame)
    side = 1 if along > wall.length / 2 else -1  # a door opens towards the nearer corner
    if state == "shut":
        parts.append(Part(around(half), (-recess, -recess), (0, top)))
        parts.append(Part(around(0.06, side * (0.1 - half)), (-recess, 0.06 - recess), around(0.02, 1)))
    elif state == "open":
        angle = dice.pick(dice(1.2, 1.7), dice(1.2, 1.7), dice(0.3, 1.6))
        x, y = side * half * (1 - math.cos(angle)), half * math.sin(angle)
        parts.append(Part(around(half, x), around(0.022, y), (0.01, top), turn=-side * angle))
        parts.append(Part(around(0.06, 2 * x - side * half), around(0.06, 1.85 * y), around(0.02, 1)))
    cut_open(wall, along, half, (0, top), frame)
    panel = around(dice(0.1, 0.3), -side * (half + frame))
    if dice.chance(0.15) and wall.is_free(around(0.15, along - side * (half + frame + 0.16)), (0, top)):
        parts.append(Part(panel, (-0.03, -0.03), (0, top)))  # a fixed panel beside the door
        cut_open(wall, along + sum(panel) / 2, (panel[1] - panel[0]) / 2, (0, top))
    plan.items += wall.to_room([Item("door", parts)], along)
    if state != "shut":
        far = -dice(1.1, 1.8)
        outside = [
            Item("floor", [Part(around(1.1), (far, 0), (0, 0))]),
            Item("wall", [Part(around(1.1), (far, far), (0, top))]),
        ]
        plan.beyond += wall.to_room(outside[: dice.count(0, 2)], along)
    plan.keep_clear(wall, along, half, 2 * half if state == "open" else 0.5)
    return Hole(around(half, along), (0, top))


def add_window(
    plan: Plan, curtains: float, wall: Wall | None = None, hole: Hole | None = None, is_clear: bool = False
) -> Hole | None:
    """A window whose glass a scanner sees whole, in part or not at all. `curtains` is their probability.

    On a given `wall`, it is in the middle, unless its `hole` is given. Glass that `is_clear` is a hole.
    """
    dice = plan.dice
    half = dice.pick(dice(0.35, 0.8), dice(0.6, 1.5), dice(0.8, 2.2))
    up = (dice.pick(dice(0.7, 1.2), dice(0.7, 1.0), dice(0.1, 0.9)), plan.height - dice(0.1, 0.6))
    length = (wall or plan.some_wall()).length
    half, middle = min(half, length / 2 - dice(0.12, 0.4)), length / 2
    if hole:
        half, middle, up = (hole.along[1] - hole.along[0]) / 2, sum(hole.along) / 2, hole.up
    place = (wall, middle) if wall else plan.find_wall(half + 0.05, up)
    if not place or half < 0.25:
        return None
    wall, along = place
    depth, bar = dice.pick(dice(0.04, 0.12), dice(0.06, 0.3)), dice(0.02, 0.04)
    parts = [*lining(half, up, (-depth, dice(0, 0.02)), 0.03)]
    parts.append(Part(around(half), (-depth, dice(0, 0.08)), (up[0] - 0.03, up[0])))
    panes = max(1, round(half / dice(0.3, 1)))
    parts += [
        Part(around(bar, half * (2 * i / panes - 1)), (-depth, 0.04 - depth), up) for i in range(panes + 1)
    ]
    if dice.chance(0.4):
        parts.append(Part(around(half), (-depth, 0.04 - depth), around(bar, dice(up[0] + 0.3, up[1] - 0.2))))
    # How far down the glass or a blind is seen.
    drawn = dice.pick(up[0], up[0], up[0], dice(*up), up[1] - 0.1)
    drawn = up[1] if is_clear else drawn
    blinds = []
    if dice.chance(0.3):
        slant, slats = dice(0, 0.6), range(int((up[1] - drawn) / 0.07))
        blinds = [
            Part(around(half), around(0, -depth / 2), around(0.04, drawn + 0.07 * i), tilt=slant)
            for i in slats
        ]
    else:
        parts.append(Part(around(half), (-depth, -depth), (drawn, up[1]), tilt=dice(-0.015, 0.015), tone=2))
    if dice.chance(0.3):  # glass that gives only scraps of wrong depth
        for _ in range(int(12 * half)):
            spans = (
                around(0.2, dice(0.2 - half, half - 0.2)),
                around(0, dice(-0.06, 0.03) - depth),
                around(0.2, dice(up[0] + 0.2, up[1] - 0.2)),
            )
            parts.append(Part(*spans, tilt=dice(-0.2, 0.2), turn=dice(-0.2, 0.2), tone=2))
    tops = (
        Top("sill", around(half), (-depth, 0.06), up[0]),
        Top("window", around(half), (0.03, 0.2), 0.12, up[0] - 0.16),
    )
    group = [Item("window", parts, tops=tops), *[Item("blinds", blinds, host="window")] * bool(blinds)]
    if dice.chance(curtains):
        z = dice.pick(0.05, up[0] - 0.1), min(up[1] + 0.15, plan.height)
        gap = half * dice.pick(0, dice(0.2, 0.9))
        ends = max(-half - 0.25, 0.05 - along), min(half + 0.25, wall.length - along - 0.1)
        group += [
            make_thing(dice, "curtain", x=(x[1] - x[0]) / 2, h=z[1] - z[0])
            .items[0]
            .moved(sum(x) / 2, 0.13, z[0])
            for x in ((ends[0], -gap), (gap, ends[1]))
            if x[0] < x[1]
        ]
        plan.keep_clear(wall, along, half, 0.2)
    cut_open(wall, along, half, up)
    plan.items += wall.to_room(group, along)
    return Hole(around(half, along), up)


def add_column(plan: Plan) -> None:
    dice, z = plan.dice, (0, plan.height)
    x, y = dice(0.1, 0.35), dice(0.05, 0.25)
    if plan.outline.area > 30 and dice.chance(0.4):
        plan.anywhere(
            [Item("column", [Part(around(x + 0.05), around(x + 0.05), z, round=dice.pick(0, 1))])], 0.3
        )
    elif place := plan.find_wall(x, z):
        wall, along = place
        if plan.put(wall.to_room([Item("column", [Part(around(x), around(y), z)])], along, y)):
            cut_open(wall, along, x, z)


def add_beams(plan: Plan) -> None:
    """A beam along the top of a wall, or a row of them across the room."""
    dice = plan.dice
    z = (max(plan.height - dice(0.2, 0.7), 2.08), plan.height)
    if dice.chance(0.7):
        wall = dice.pick(*plan.walls)
        plan.items += wall.to_room([Item("beam", [Part((0, wall.length), (0, dice(0.12, 0.6)), z)])], 0)
        wall.cut.append(((0, wall.length), z))
        return
    (x, y), count, half = plan.rectangles[0], dice.count(1, 1 + int(plan.width / 3)), dice(0.08, 0.25)
    plan.items += [
        Item("beam", [Part(around(half, x[1] * (i + 1) / (count + 1)), y, z)]) for i in range(count)
    ]


def add_relief(plan: Plan) -> None:
    """What belongs to a wall but stands out from it: a ledge, a boxed pipe or a chimney breast."""
    dice = plan.dice
    out, half = dice.pick(dice(0.02, 0.1), dice(0.06, 0.45), dice(0.3, 0.9)), dice(0.4, 1.2)
    up = dice.pick((0, plan.height), (0, plan.height), (0, dice(0.5, 1.3)))
    if dice.chance(0.3):
        plan.against_wall([Item("wall", [Part(around(half), around(out / 2), up)])])


def add_trim(plan: Plan) -> None:
    """What runs along the walls: a skirting board, and tiles, panels, a rail or a cornice in another colour."""
    dice = plan.dice
    level = dice.pick(dice(0.7, 1.3), dice(1.3, 2.1), plan.height - 0.1)
    bands = [("skirting board", dice(0.01, 0.03), (0.0, dice(0.06, 0.16)))] * dice.chance(0.45)
    bands += [("wall", dice(0.003, 0.03), dice.pick((0, level), around(0.05, level)))] * dice.chance(0.25)
    for name, out, up in bands:
        material = dice.pick("wood", "stone", "white", "any") * (name == "wall")
        for wall in (wall for wall in plan.walls if name != "wall" or dice.chance(0.7)):
            parts = [Part(along, (0, out), z) for along, z in uncut((0, wall.length), up, wall.cut)]
            plan.items += wall.to_room([Item(name, parts, material=material)] * bool(parts), 0)


def add_lights(plan: Plan) -> None:
    """Lights that hang from the ceiling or are sunk into it."""
    dice, top = plan.dice, plan.height
    x, y, drop = dice(0.15, 0.65), dice(0.08, 0.32), dice.pick(0, dice(0.1, 0.7) * (top > 2.7))
    body = Part(around(x), around(y), (top - drop - dice(0.04, 0.14), top - drop), round=dice.pick(0, 0, 1))
    is_sunk, hollow = dice.chance(0.4), (top, top + dice(0.06, 0.14))
    parts = [body, post(0.008, (top - drop, top))]
    if is_sunk:
        parts = [
            Part(around(x), around(y), (hollow[1], hollow[1]), tilt=math.pi),
            *(Part(side, around(y), hollow) for side in both_sides(x, 0.02)),
            *(Part(around(x), side, hollow) for side in both_sides(y, 0.02)),
        ]
    (_, width), (_, depth) = plan.rectangles[0]
    columns, rows = (max(1, round(side / dice(1.6, 3))) for side in (width, depth))
    for column, row in itertools.product(range(columns), range(rows)):
        at = width * (column + 0.5) / columns, depth * (row + 0.5) / rows
        plan.items.append(Item("ceiling light", parts, *at))
        plan.ceiling_cuts += [(around(x, at[0]), around(y, at[1]))] * is_sunk


def enclosure(plan: Plan) -> list[Item]:
    """The floor, the ceiling and the walls. Call it last, once the walls have their openings."""
    floor = Item("floor", [Part(x, y, (0, 0)) for x, y in plan.rectangles])
    panels = (panel for x, y in plan.rectangles for panel in uncut(x, y, plan.ceiling_cuts))
    ceiling = Item("ceiling", [Part(x, y, (plan.height, plan.height), tilt=math.pi) for x, y in panels])
    return [floor, ceiling, *(wall.surface(plan.height) for wall in plan.walls)]
