"""The demo's seats, beds and tables. Sizes are the usual ones of catalogues, with a wide margin."""

import itertools

from zs3d_jax.data.generated.parts import Dice, Item, Part, around, both_sides, post


def legs(dice: Dice, x: float, y: float, height: float, thickest: float = 0.05) -> list[Part]:
    side = dice(0.012, thickest)
    return [Part(a, b, (0, height)) for a, b in itertools.product(both_sides(x, side), both_sides(y, side))]


def round_legs(dice: Dice, x: float, y: float, height: float) -> list[Part]:
    radius = dice(0.015, 0.03)
    return [post(radius, (0, height), a * (x - radius), b * (y - radius)) for a in (-1, 1) for b in (-1, 1)]


def plain_seat(dice: Dice, x: float, top: float) -> Item:
    """Four legs, a flat seat and an upright back: a chair or, if it is wide, a bench."""
    y, seat = dice(0.2, 0.24 + x / 8), dice(0.4, 0.48)
    parts = [
        Part(around(x), around(y), (seat - dice(0.03, 0.1), seat)),
        Part(around(x), (-y, dice(0.03, 0.08) - y), (seat, top)),
    ]
    arms = [Part(side, around(y), around(0.02, seat + 0.19)) for side in both_sides(x, 0.05)]
    return Item("chair", parts + round_legs(dice, x, y, seat) + arms * dice.chance(0.4))


def plain_table(dice: Dice, x: float, y: float) -> Item:
    height = dice(0.68, 0.78)
    return Item(
        "table", [Part(around(x), around(y), (height - 0.04, height)), *round_legs(dice, x, y, height)]
    )


def drawer_desk(dice: Dice) -> Item:
    """A shallow table with a block of drawers under one end, and a panel at the back."""
    x, y = dice(0.55, 0.8), dice(0.28, 0.36)
    parts = plain_table(dice, x, y).parts
    z = (dice(0.05, 0.35), parts[0].z[0])
    drawers, panel = Part(dice.pick(*both_sides(x, 0.36)), around(y), z), Part(around(x), (-y, 0.02 - y), z)
    return Item("desk", [*parts, drawers, panel])


def stool(dice: Dice) -> Item:
    radius, height = dice(0.16, 0.22), dice(0.6, 0.8)
    under, half = height - dice(0.02, 0.06), radius * 0.7
    parts = [post(radius, (under, height))]
    if dice.pick("pedestal", "legs") == "pedestal":
        parts += [post(dice(0.03, 0.12), (0, under)), post(radius * dice(0.4, 0.6), (0, 0.04))]
    else:
        parts += legs(dice, half, half, under, 0.08)
        if dice.chance(0.4):  # an apron
            parts.append(Part(around(half), around(half), (under - dice(0.05, 0.12), under)))
    return Item("clutter", parts)


def _upholstered(dice: Dice, x: float, y: float) -> list[Part]:
    seat, foot = dice(0.38, 0.5), dice.pick(0.02, dice(0.05, 0.25))
    top, soft = dice(0.62, 1.0), dice(0.05, 0.4)
    arm = dice.pick(0.0, dice(0.05, 0.12), dice(0.1, 0.25), dice(0.1, 0.25)) * min(1, x / 0.6)
    back = dice(0.1, 0.28)
    parts = [*legs(dice, x, y, foot), Part(around(x), around(y - 0.02), (foot, seat - 0.1))]
    parts.append(
        Part(around(x), (-y, back - y), (foot, top - dice(0, 0.1)), soft=soft / 3, tilt=dice(0, 0.12))
    )
    count, lean = max(1, round(x / dice(0.28, 0.5))), dice(0.1, 0.4)
    for place in range(count):
        span = around((x - arm) / count, (x - arm) * ((2 * place + 1) / count - 1))
        parts.append(Part(span, (back - y, y), (seat - 0.16, seat), soft=soft))
        parts.append(Part(span, around(0.08, back - y), (seat - 0.03, top), soft=soft, tilt=lean))
    arm_top = min(top, seat + dice(0.1, 0.3))
    return parts + [Part(side, around(y), (foot, arm_top), soft=soft) for side in both_sides(x, arm) if arm]


def sofa(dice: Dice) -> Item:
    x, y = dice(0.65, 1.3), dice(0.36, 0.52)
    parts = _upholstered(dice, x, y)
    if x > 0.95 and dice.chance(0.35):  # a corner sofa
        side, reach = dice.pick(-1, 1), y + dice(0.5, 1.2)
        parts.append(Part(around(0.4, side * (x - 0.4)), (y - 0.1, reach), (0.04, 0.44), soft=0.15))
        if dice.chance(0.6):
            parts.append(Part(around(0.12, side * (x - 0.12)), (-y, reach), (0.04, 0.8), soft=0.15))
    return Item("sofa", parts)


def bed(dice: Dice) -> Item:
    x, y, top = dice(0.45, 0.8), dice(0.95, 1.08), dice(0.38, 0.58)
    foot = dice.pick(0.02, dice(0.05, top - 0.25))
    parts = [*legs(dice, x, y, foot), Part(around(x), around(y), (foot, top), soft=dice(0.03, 0.2))]
    for end, probability, rise in zip(both_sides(y + 0.05, 0.05), (0.7, 0.25), (0.7, 0.2), strict=True):
        if dice.chance(probability):
            parts.append(Part(around(x), end, (0, top + dice(0.05, rise))))
    for at in (-x / 2, x / 2) if x > 0.6 else (0,):
        pillow = around(dice(0.25, 0.35), at), around(0.2, 0.28 - y), (top - 0.02, top + dice(0.1, 0.2))
        parts.append(Part(*pillow, soft=0.6, tilt=-dice(0, 0.8)))
    for _ in range(dice.count(0, 7)):  # rumpled covers
        spans = around(dice(0.2, x * 0.7), dice(-x, x) * 0.4), around(dice(0.15, 0.5), dice(-y, y) * 0.5)
        parts.append(Part(*spans, around(dice(0.03, 0.14), top), soft=0.9, turn=dice(-0.7, 0.7)))
    return Item("bed", parts)
