"""Storage, kitchens and bathrooms. Each function gives a main item, followed by what is on or in it."""

from zs3d_jax.data.generated import things
from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, around, both_sides, post


def bookcase(dice: Dice, hanging: bool = False) -> list[Item]:
    x, y = dice.pick(dice(0.3, 0.6), dice(0.4, 1.4)), dice(0.13, 0.22)
    low = dice(1.1, 1.5) if hanging else 0
    top = low + dice(0.4, 1) if hanging else dice.pick(dice(0.75, 1.4), dice(1.5, 2.3), dice(1.7, 2.3))
    parts = [Part(side, around(y), (low, top)) for side in both_sides(x, 0.025) if dice.chance(0.9)]
    if dice.chance(0.7):
        parts.append(Part(around(x), (-y, 0.02 - y), (low, top)))
    if x > 0.6:
        parts.append(Part(around(0.015), around(y), (low, top)))
    rows, fullness = max(1, round((top - low) / dice(0.3, 0.42))), dice(0.15, 1.1)
    gap, contents = (top - low - 0.06) / rows, []
    for level in (low + 0.06 + row * gap for row in range(rows + 1)):
        parts.append(Part(around(x), around(y), (level - 0.03, level)))
        at = 0.03 - x
        while at < x - 0.15 and level < top - 0.1:
            end = min(at + dice(0.08, 0.45), x - 0.03)
            if dice.chance(fullness):  # a run of books, which counts as part of the bookcase
                parts.append(
                    Part((at, end), (0.02 - y, y - dice(0, 0.12)), (level, level + gap * dice(0.45, 0.88)))
                )
            elif dice.chance(0.15):
                contents.append(things.clutter(dice, 0.18).moved((at + end) / 2, 0, level))
            at = end
    return [
        Item("bookcase", parts),
        *contents,
        *things.scatter(dice, x, y, top, dice.count(0, 3) * (top < 2.1)),
    ]


def _case(dice: Dice, x: float, y: float, z: Span, rows: int) -> list[Part]:
    """A closed case, fronted by doors or drawers with handles."""
    columns, foot, relief = max(1, round(x / dice(0.2, 0.3))), dice(0, 0.1) * (z[0] == 0), dice(0.003, 0.02)
    parts = [
        Part(around(x), around(y), (z[0] + foot, z[1])),
        Part(around(x), (-y, y - 0.05), (z[0], z[0] + foot)),
    ]
    for row in range(rows):
        for column in range(columns):
            at, level = x * ((2 * column + 1) / columns - 1), z[0] + (z[1] - z[0]) * (row + 0.6) / rows
            parts.append(Part(around(0.06, at), (y, y + 2 * relief), around(0.012, level)))
    return parts


def cabinet(dice: Dice, style: str | None = None) -> list[Item]:
    x, y, top, rows = {
        "low": (dice(0.2, 0.9), dice(0.2, 0.3), dice(0.5, 1.1), dice.count(1, 4)),
        "bedside": (dice(0.19, 0.3), dice(0.18, 0.28), dice(0.45, 0.7), 2),
        "filing": (dice(0.19, 0.5), dice(0.22, 0.35), dice(0.65, 1.6), 4),
        "tall": (dice(0.4, 1.1), dice(0.22, 0.33), dice(1.7, 2.25), 1),
    }[style or dice.pick("low", "filing", "tall")]
    on_top = things.scatter(dice, x, y, top, dice.count(0, 1 + int(5 * x)) * (top < 2))
    return [Item("cabinet", _case(dice, x, y, (0, top), rows)), *on_top]


def refrigerator(dice: Dice) -> list[Item]:
    x, y, top = dice(0.28, 0.45), dice(0.3, 0.4), dice(1.45, 1.9) if dice.chance(0.85) else dice(0.8, 0.9)
    split, parts = top * dice(0.3, 0.72), [Part(around(x), (-y, y - 0.06), (0.02, top))]
    for z in ((0.06, split - 0.01), (split + 0.01, top)):
        parts.append(Part(around(x), (y - 0.06, y), z, soft=dice(0, 0.12)))
        parts.append(Part(around(0.015, x - 0.06), (y, y + 0.05), around(0.15, sum(z) / 2)))
    return [Item("refrigerator", parts), *things.scatter(dice, x, y, top, dice.count(0, 2))]


def counter(dice: Dice, x: float, kitchen: bool, hung: bool = True) -> list[Item]:
    """A worktop over cabinets, often with a sink; in a kitchen, with cabinets `hung` above."""
    y, top = dice(0.26, 0.33), dice(0.85, 0.95) if kitchen else dice(0.78, 0.9)
    slab, edge = (top - dice(0.03, 0.06), top), (-y, y + 0.03)
    items, tops = [Item("cabinet", _case(dice, x, y, (0, top - 0.2), 1))], [Part(around(x), edge, slab)]
    items[0].parts.extend(Part(side, around(y), (top - 0.2, slab[0])) for side in both_sides(x, 0.02))
    items[0].parts.append(Part(around(x), (y - 0.02, y), (top - 0.2, slab[0])))
    if not kitchen or dice.chance(0.65):
        half = min(dice(0.2, 0.4), x - 0.04)
        at = dice(-1, 1) * (x - half - 0.04)
        bowl = [
            *things.basin(half, 0.21, (top - dice(0.13, 0.19), top), 0.03),
            post(0.02, (top, top + 0.22), y=-0.22),
        ]
        items.append(Item("sink", bowl).moved(at))
        tops = [Part(span, edge, slab) for span in ((-x, at - half), (at + half, x))]
        tops += [Part(around(half, at), span, slab) for span in ((-y, -0.21), (0.21, edge[1]))]
    tops.append(Part(around(x), (-y, 0.02 - y), (top, top + dice(0, 0.12))))
    items += [
        Item("counter", tops),
        *things.scatter(dice, x, y - 0.08, top, dice.count(0, int(6 * x)), 0.45 if kitchen else 0.2),
    ]
    if kitchen and hung and dice.chance(0.8):
        depth, low = dice(0.15, 0.2), dice(1.35, 1.55)
        items.append(
            Item("cabinet", _case(dice, x * dice(0.6, 1), depth, (low, low + dice(0.55, 0.85)), 1)).moved(
                y=depth - y
            )
        )
    return items


def washbasin(dice: Dice) -> list[Item]:
    x, y, top = dice(0.22, 0.35), dice(0.2, 0.26), dice(0.8, 0.9)
    parts = [*things.basin(x, y, (top - 0.18, top), 0.07, 0.3), post(0.02, (top, top + 0.15), y=0.04 - y)]
    return [Item("sink", [*parts, post(dice(0.03, 0.1), (dice.pick(0, 0.45), top - 0.15), y=-0.05)])]


def toilet(dice: Dice) -> list[Item]:
    x, y, seat = dice(0.17, 0.21), dice(0.32, 0.38), dice(0.38, 0.46)
    parts = [Part(around(x * 0.75), (0.1 - y, y - 0.08), (0, seat - 0.1), round=0.8, taper=-0.2)]
    if dice.chance(0.5):
        parts.append(Part(around(x), (0.2 - y, y), (seat - 0.14, seat), round=1, soft=0.2))
    else:  # the lid is up
        rim = things.basin(x, y - 0.11, (seat - 0.18, seat), 0.07, 0.5)
        parts += [part._replace(y=(part.y[0] + 0.1, part.y[1] + 0.1)) for part in rim]
        parts.append(Part(around(x), around(0.015, 0.22 - y), (seat, seat + 0.4), soft=0.5, tilt=0.1))
    if dice.chance(0.8):
        parts.append(Part(around(x + dice(0, 0.05)), (-y, 0.2 - y), (seat - 0.05, dice(0.7, 0.85)), soft=0.2))
    return [Item("toilet", parts)]


def bathtub(dice: Dice) -> list[Item]:
    x, y, top = dice(0.7, 0.88), dice(0.35, 0.42), dice(0.36, 0.6)
    items = [Item("bathtub", things.basin(x, y, (0, top), dice(0.07, 0.14), dice(0, 0.12)))]
    if dice.chance(0.65):
        drawn = (-x, dice(0.4 - x, x))
        items.append(
            things.curtain(dice, "shower curtain", drawn, (dice(0.1, top), dice(1.8, 2.05))).moved(y=y + 0.04)
        )
    return items
