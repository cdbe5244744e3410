"""The demo's storage. Each function gives a main item, followed by what is on or in it."""

from zs3d_jax.data.generated import things
from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, around, both_sides


def bookcase(dice: Dice) -> list[Item]:
    x, y = dice.pick(dice(0.3, 0.6), dice(0.4, 1.4)), dice(0.13, 0.22)
    top = dice.pick(dice(0.75, 1.4), dice(1.5, 2.3), dice(1.7, 2.3))
    parts = [Part(side, around(y), (0, top)) for side in both_sides(x, 0.025) if dice.chance(0.9)]
    if dice.chance(0.7):
        parts.append(Part(around(x), (-y, 0.02 - y), (0, top)))
    if x > 0.6:
        parts.append(Part(around(0.015), around(y), (0, top)))
    rows, fullness = max(1, round(top / dice(0.3, 0.42))), dice(0.15, 1.1)
    gap, contents = (top - 0.06) / rows, []
    for level in (0.06 + row * gap for row in range(rows + 1)):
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


def cabinet(dice: Dice, style: str) -> list[Item]:
    # Every row draws its numbers, used or not, so removing one would change the shapes.
    x, y, top, rows = {
        "low": (dice(0.2, 0.9), dice(0.2, 0.3), dice(0.5, 1.1), dice.count(1, 4)),
        "bedside": (dice(0.19, 0.3), dice(0.18, 0.28), dice(0.45, 0.7), 2),
        "filing": (dice(0.19, 0.5), dice(0.22, 0.35), dice(0.65, 1.6), 4),
        "tall": (dice(0.4, 1.1), dice(0.22, 0.33), dice(1.7, 2.25), 1),
    }[style]
    on_top = things.scatter(dice, x, y, top, dice.count(0, 1 + int(5 * x)) * (top < 2))
    return [Item("cabinet", _case(dice, x, y, (0, top), rows)), *on_top]
