"""What a building has beyond its rooms: stairs, railings, mezzanines, steel, ducts, racks and shaped ceilings."""

import math

import numpy as np

from zs3d_jax.data.generated.furnishing import add_things
from zs3d_jax.data.generated.kinds import make_thing
from zs3d_jax.data.generated.layout import Bay
from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, around, moved, post
from zs3d_jax.data.generated.plan import Plan, uncut

LANDING = 1.0  # Of a stairwell's length, at the end where its flights start.


def flight(dice: Dice, width: float, rise: float, run: float, is_solid: bool) -> Item:
    """Steps that climb along y from the origin."""
    count = max(2, round(rise / dice(0.15, 0.21)))
    going, riser = run / count, rise / count
    tops = [(around(width / 2), (i * going, (i + 1) * going), (i + 1) * riser) for i in range(count)]
    depth = riser * (1.5 if is_solid else 0.2)
    return Item("stairs", [Part(x, y, (max(top - depth, 0), top)) for x, y, top in tops])


def railing(dice: Dice, run: float, rise: float = 0) -> Item:
    """Along y from the origin: a handrail on balusters, or on a few posts."""
    height, count = dice(0.85, 1.1), math.ceil(run / dice.pick(0.12, dice(0.6, 1.4)))
    posts = [
        post(0.015, (rise * i / count, rise * i / count + height), y=run * i / count)
        for i in range(count + 1)
    ]
    along, slope = around(math.hypot(run, rise) / 2, run / 2), math.atan2(rise, run)
    levels = dice.pick((1,), (1, 0.5))
    rails = [Part(around(0.025), along, around(0.025, rise / 2 + height * at), tilt=slope) for at in levels]
    return Item("railing", posts + rails)


def stairwell(dice: Dice, lower: Bay, upper: Bay | None) -> list[Item]:
    """Fills a bay with one flight, or two and a half landing. Without `upper`, they end out of sight."""
    plan, rise = lower.plan, (upper.floor if upper else lower.top + 0.3) - lower.floor
    width, depth, is_solid = plan.width, plan.depth, dice.chance(0.7)

    def railed(width: float, rise: float, run: float) -> list[Item]:
        rail = [railing(dice, run, rise).moved(width / 2 - 0.03)] * dice.chance(0.75)
        return [flight(dice, width, rise, run, is_solid), *rail]

    if width < 2:
        void = (0, width), (LANDING / 2, depth - LANDING / 2)
        items = moved(railed(width, rise, depth - LANDING), width / 2, LANDING / 2)
    else:
        void, run, half = ((0, width), (LANDING, depth)), depth - 2 * LANDING, width / 2 - dice(0.02, 0.15)
        items = moved(railed(half, rise / 2, run), half / 2, LANDING)
        items += moved(railed(half, rise / 2, run), width - half / 2, depth - LANDING, rise / 2, math.pi)
        items.append(
            Item("stairs", [Part((0, width), (depth - LANDING, depth), (rise / 2 - 0.18, rise / 2))])
        )
    plan.ceiling_cuts.append(void)
    if upper:
        upper.floor_holes.append(void)
        slab = plan.height, rise
        edges = [Part(around(0.001, x), void[1], slab) for x in void[0]]
        items.append(Item("wall", edges + [Part(void[0], around(0.001, y), slab) for y in void[1]]))
    return lower.placed(items)


def mezzanine(dice: Dice, hall: Bay) -> tuple[Bay, list[Item]]:
    """A deck across one end of a hall, on posts, with a railing and a stair."""
    plan, slab = hall.plan, dice.pick(0.04, dice(0.1, 0.45))
    rise = dice(2.4, min(5, plan.height - 2.3))
    width, depth = plan.width * dice(0.15, 0.42), plan.depth * dice.pick(1, dice(0.5, 1))
    x, y = (hall.x[0], hall.x[0] + width), (hall.y[0], hall.y[0] + depth)
    use = dice.pick("open office", "store", "lounge", "empty")
    deck = Bay(x, y, hall.storey, hall.floor + rise, use, Plan(dice, width, depth, plan.height - rise), True)
    under = rise - slab
    items = [
        Item("ceiling", [Part((0, width), (0, depth), (under, under), tilt=math.pi)]),
        Item("beam", [Part(around(0.02, width), (0, depth), (under, rise))]),
        Item("column", [post(0.08, (0, under), width - 0.1, at) for at in np.arange(0.3, depth, dice(3, 6))]),
        railing(dice, depth).moved(width, 0, rise),
        flight(dice, 1, rise, 1.4 * rise, False).moved(width + 1.4 * rise, 0.6, 0, math.pi / 2),
    ]
    return deck, hall.placed(items)


def open_ceiling(plan: Plan) -> list[Item]:
    """Joists, steel beams or trusses, with ducts and pipes under them."""
    dice, top, items = plan.dice, plan.height, []
    deepest = max(0.3, min(top - 2.2, 0.25 * top))
    is_joisted = top < 3.4 and dice.chance(0.7)
    depth, gap = dice(0.12, deepest), dice(0.35, 0.7) if is_joisted else dice(1.5, 6)
    for x in np.arange(dice(0.2, 1) * gap, plan.width, gap).tolist():
        web = [Part(around(0.02, x), (0, plan.depth), (top - depth, top))]
        if depth > 0.8:
            places = enumerate(np.arange(depth / 2, plan.depth, depth).tolist())
            spans = around(0.04, x), around(0.7 * depth, top - depth / 2)
            web = [Part(spans[0], around(0.04, y), spans[1], tilt=(-1) ** i * math.pi / 4) for i, y in places]
        flange = Part(around(0.02 if is_joisted else 0.12, x), (0, plan.depth), around(0.02, top - depth))
        items.append(Item("beam", [*web, flange]))
    for _ in range(dice.count(0, 5)):
        half, thick = dice.pick(0.03, 0.06, dice(0.1, 0.6)), dice(0.03, 0.25)
        z = around(min(half, thick), max(top - dice(0.15, 1.5) * deepest - thick, 2))
        across = around(half, dice(0, plan.depth)), around(half, dice(0, plan.width))
        ways = Part((0, plan.width), across[0], z), Part(across[1], (0, plan.depth), z)
        items.append(Item("duct", [dice.pick(*ways)]))
    return items


def columns(plan: Plan) -> None:
    dice = plan.dice
    gap, half, roundness = dice(4, 9), dice(0.1, 0.45), dice.pick(0, 0, 1)
    column = Item("column", [Part(around(half), around(half), (0, plan.height), round=roundness)])
    for x in np.arange(gap * dice(0.3, 1), plan.width, gap).tolist():
        for y in np.arange(gap / 2, plan.depth, gap).tolist():
            plan.put([column.moved(x, y)])


def stock(plan: Plan) -> None:
    """A hall's racks, crates, machines, pipes and trays."""
    dice = plan.dice
    if dice.chance(0.6):
        top, gap, half = plan.height * dice(0.3, 0.85), dice(0.8, 2.4), dice(0.4, 1.2)
        length = plan.width * dice(0.15, 0.42)
        levels, stands = np.arange(0.15, top, gap).tolist(), np.arange(-length, length, 2.7).tolist()
        parts = [Part(around(length), around(half), around(0.04, level)) for level in levels]
        parts += [post(0.04, (0, top), x, side * half) for x in stands for side in (-1, 1)]
        for x, level in ((x, level) for x in stands[:-1] for level in levels if dice.chance(0.35)):
            parts.append(
                Part((x + 0.2, x + dice(1, 2.5)), around(half), (level, level + gap * dice(0.3, 0.8)))
            )
        for y in np.arange(dice(1.5, 4), plan.depth * dice(0.4, 1), 2 * half + dice(2, 4)).tolist():
            plan.put([Item("rack", parts, plan.width / 2, y)])
    for _ in range(int(plan.outline.area * dice(0, 0.06))):
        sides = {"x": dice(0.3, 2), "y": dice(0.3, 1.2), "h": dice(0.6, 2.8)}
        plan.anywhere(make_thing(dice, "clutter", **sides).items, 0.2)
    stored = ("pallet", "barrel", "workbench", "cart", "locker", "ladder", "electrical panel", "pipe", "box")
    add_things(plan, [dice.pick(*stored) for _ in range(int(min(plan.outline.area, 400) * dice(0, 0.1)))])
    for _ in range(int(plan.outline.area * dice.pick(0, 0.03, dice(0, 0.12)))):
        halves = [dice(0.04, 0.5), dice(0.04, 0.5), dice(0.03, 0.3)]
        halves[dice.pick(0, 0, 1, 1, 2)] = dice(1, 6)
        middle = dice(0, plan.width), dice(0, plan.depth), dice(2.2, plan.height)
        ends = zip(halves, middle, (plan.width, plan.depth, plan.height), strict=True)
        x, y, z = ((max(at - half, 0), min(at + half, most)) for half, at, most in ends)
        plan.items.append(Item("duct", [Part(x, y, z)]))


def bulkhead(plan: Plan) -> Item:
    """A lowered part of the ceiling along one wall, as over kitchen units."""
    dice, wall = plan.dice, plan.some_wall()
    z = max(2.05, plan.height - dice(0.2, 0.8)), plan.height
    return wall.to_room([Item("ceiling", [Part((0, wall.length), (0, dice(0.3, 0.9)), z)])], 0)[0]


def floor_of(bay: Bay) -> Item:
    rectangles = uncut((0, bay.plan.width), (0, bay.plan.depth), bay.floor_holes)
    return Item("floor", [Part(x, y, (0, 0)) for x, y in rectangles])


def ceiling_heights(bay: Bay, xy: np.ndarray) -> np.ndarray:
    """(N, 2) in a bay's plan -> (N,): the height of its ceiling there."""
    sides = np.array([bay.plan.width, bay.plan.depth])
    across, along = (2 * xy / sides - 1).clip(-1, 1).T[np.argsort(sides)]
    shares = {
        "flat": lambda: np.ones(len(xy)),
        "gable": lambda: 1 - np.abs(across),
        "shed": lambda: (1 + across) / 2,
        "vault": lambda: np.sqrt(1 - across**2),
        "dome": lambda: np.sqrt(1 - across**2) * np.sqrt(1 - along**2),
        "tray": lambda: (4 - 4 * np.maximum(np.abs(across), np.abs(along))).clip(0, 1),
        "ribs": lambda: np.abs(np.sin(along * sides.max() * 0.8)),
    }
    return bay.spring + (bay.plan.height - bay.spring) * shares[bay.ceiling]()


def skin(bay: Bay, side: int, span: Span, thickness: float, base: float) -> Item:
    """The outer face of a wall, from `base` to over the ceiling, with the wall's own holes."""
    wall = bay.plan.walls[side]
    pieces = uncut((-thickness, span[1] - span[0] + thickness), (base, bay.plan.height + 0.3), wall.cut)
    parts = [Part(along, (-thickness, -thickness), up, turn=math.pi) for along, up in pieces]
    return bay.placed(wall.to_room([Item("wall", parts)], 0))[0]
