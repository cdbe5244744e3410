"""Seats, beds and tables, in many styles. Sizes are the usual ones of catalogues, with a wide margin."""

import itertools
import math

from zs3d_jax.data.generated.parts import Dice, Item, Part, around, both_sides, post


def legs(dice: Dice, x: float, y: float, height: float, thickest: float = 0.05) -> list[Part]:
    side = dice(0.012, thickest)
    return [Part(a, b, (0, height)) for a, b in itertools.product(both_sides(x, side), both_sides(y, side))]


def round_legs(dice: Dice, x: float, y: float, height: float) -> list[Part]:
    radius = dice(0.015, 0.03)
    return [post(radius, (0, height), a * (x - radius), b * (y - radius)) for a in (-1, 1) for b in (-1, 1)]


def chair(dice: Dice, style: str | None = None) -> Item:
    style = style or dice.pick("swivel", "swivel", "plain", "plain", "plain", "armchair")
    if style == "armchair" and dice.chance(0.3):
        return Item("chair", _tub(dice, dice(0.3, 0.48)))
    if style == "armchair":
        return Item("chair", _upholstered(dice, dice(0.28, 0.5), dice(0.3, 0.47)))
    x, y, seat, soft = dice(0.2, 0.28), dice(0.2, 0.27), dice(0.42, 0.54), dice(0.1, 0.7)
    top, lean = dice(0.76, 1.2 if style == "swivel" else 1.0), dice(0.02, 0.3)
    parts = [Part(around(x), around(y), (seat - dice(0.03, 0.11), seat), soft=soft, tilt=dice(-0.03, 0.1))]
    low, behind = seat + dice.pick(0, dice(0, 0.2)), -y - lean * (top - seat) / 2
    back = around(dice(0.015, 0.05), behind)
    if style == "plain" and dice.chance(0.25):  # slats under a rail
        parts += [Part(around(0.02, x * at), back, (seat, top), tilt=lean) for at in (-0.9, -0.3, 0.3, 0.9)]
        parts.append(Part(around(x), around(0.015, 2 * behind + y), (top - 0.1, top)))
    else:
        wing, width = dice(0, 0.45), x * dice(0.85, 1.1)
        parts.append(Part(around(width * 0.6), back, (low, top), soft=soft / 2, tilt=lean))
        for side in (-1, 1):  # a back curves round the sitter
            span, depth = around(width * 0.3, side * width * 0.7), around(0.025, behind + wing * width * 0.3)
            parts.append(Part(span, depth, (low, top - 0.02), soft=soft, tilt=lean, turn=side * wing))
        parts.append(Part(around(0.03), around(0.02, -y), (seat - 0.05, low + 0.05)))
    if dice.chance(0.7 if style == "swivel" else 0.35):
        arm = seat + dice(0.16, 0.25)
        for span in both_sides(x + 0.05, dice(0.03, 0.08)):
            parts.append(Part(span, (-y * dice(0.5, 1), y * 0.7), (arm - 0.04, arm), soft=0.3))
            parts.append(Part(span, around(0.02, y * 0.3), (seat - 0.05, arm)))
    if style == "swivel":
        parts.append(post(0.03, (0.08, seat - 0.05)))
        for angle in (0.3 + 2 * math.pi * spoke / 5 for spoke in range(5)):
            across, along = around(0.15, 0.16 * math.cos(angle)), around(0.022, 0.16 * math.sin(angle))
            parts.append(Part(across, along, (0.04, 0.11), turn=angle))
    elif dice.chance(0.8):  # scanners often miss thin legs
        parts += legs(dice, x, y, seat - 0.03, 0.04)
    return Item("chair", parts)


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
    radius = dice(0.16, 0.22)
    return Item("clutter", table(dice, radius, radius, dice(0.6, 0.8), is_round=True).parts)


def _tub(dice: Dice, radius: float) -> list[Part]:
    """A round seat, with a back that wraps around it and falls towards the front."""
    foot, seat, top, fall = dice(0.03, 0.3), dice(0.4, 0.48), dice(0.7, 0.9), dice(0, 0.08)
    parts = [Part(around(radius), around(radius), (foot, seat), round=1, soft=0.15), post(0.05, (0, foot))]
    for angle in (0.5 * step for step in range(-4, 5)):
        x, y = (radius - 0.04) * math.sin(angle), (0.04 - radius) * math.cos(angle)
        parts.append(
            Part(around(0.3 * radius, x), around(0.04, y), (foot, top - fall * abs(angle)), turn=angle)
        )
    return parts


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


def bed(dice: Dice, max_width: float = 2.0, max_height: float = 0.8) -> Item:
    x, y, top = dice(0.45, max_width / 2), dice(0.95, 1.08), dice(0.38, max_height)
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


def table(dice: Dice, x: float, y: float, height: float, is_round: bool = False) -> Item:
    under = height - dice(0.02, 0.06)
    parts = [Part(around(x), around(y), (under, height), round=1 if is_round else dice.pick(0, 0, 0, 0.5))]
    if height < 0.6 and not is_round and dice.chance(0.15):  # a scanner sees only the frame of a glass top
        parts = [Part(side, around(y), (under, height)) for side in both_sides(x, 0.05)]
        parts += [Part(around(x), side, (under, height)) for side in both_sides(y, 0.05)]
    style = (
        dice.pick("pedestal", "legs") if is_round else dice.pick("legs", "legs", "legs", "pedestal", "panels")
    )
    if style == "pedestal":
        for at in (-x * 0.6, x * 0.6) if x > 1.4 * y else (0,):
            parts += [post(dice(0.03, 0.12), (0, under), at), post(y * dice(0.4, 0.6), (0, 0.04), at)]
    elif style == "panels":
        parts += [Part(side, around(y * 0.85), (0, under)) for side in both_sides(x * dice(0.7, 1), 0.04)]
    else:
        inset = 0.7 if is_round else dice(0.85, 1)
        parts += legs(dice, x * inset, y * inset, under, 0.08)
        if dice.chance(0.4):  # an apron
            parts.append(Part(around(x * inset), around(y * inset), (under - dice(0.05, 0.12), under)))
    if height < 0.6 and dice.chance(0.3):
        parts.append(Part(around(x * 0.9), around(y * 0.9), (0.12, 0.15), round=is_round))
    return Item("table", parts)


def desk(dice: Dice, x: float) -> Item:
    y, height = dice(0.28, 0.43), dice(0.7, 0.79) if dice.chance(0.95) else dice(0.9, 1.1)
    under, style = height - dice(0.025, 0.05), dice.pick("legs", "panels", "feet", "bare")
    parts = [Part(around(x), around(y), (under, height))]
    if style == "legs":
        parts += legs(dice, x, y, under, 0.06)
    for side in both_sides(x - 0.02, 0.04):
        if style == "panels":
            parts.append(Part(side, around(y), (0, under)))
        elif style == "feet":
            parts += [Part(side, around(0.04), (0, under)), Part(side, around(y), (0, 0.04))]
    if dice.chance(0.3):
        parts.append(Part(around(x), (-y, 0.02 - y), (dice(0, 0.4), under)))
    if dice.chance(0.3):
        parts.append(Part(dice.pick(*both_sides(x, 0.4)), around(y - 0.02), (dice(0.02, 0.45), under)))
    if x > 0.7 and dice.chance(0.3):  # a side wing
        wing, reach = dice.pick(*both_sides(x, dice(0.5, 0.75))), y + dice(0.5, 1.2)
        parts += [
            Part(wing, (y, reach), (under, height)),
            Part(wing, (reach - 0.03, reach), (dice(0, 0.7), under)),
        ]
    return Item("desk", parts)
