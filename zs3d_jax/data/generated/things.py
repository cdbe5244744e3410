"""The demo's small things."""

import math

from zs3d_jax.data.generated.parts import Dice, Item, Part, around, post


def clutter(dice: Dice, size: float) -> Item:
    """A box, a bottle, a bag or a heap, up to about `size` across."""
    parts, level = [], 0.0
    for _ in range(dice.pick(1, 1, 2, 3)):
        x, y, height = size * dice(0.2, 0.55), size * dice(0.15, 0.45), size * dice(0.08, 0.9)
        spans = (
            around(x, size * dice(-0.15, 0.15)),
            around(y, size * dice(-0.15, 0.15)),
            (level, level + height),
        )
        box = Part(*spans, turn=dice(-0.4, 0.4))
        parts.append(
            dice.pick(box, box, box._replace(round=1), box._replace(soft=dice(0.4, 1), tilt=dice(-0.5, 0.5)))
        )
        level += height * dice.pick(0.3, 1)
        size *= 0.85
    return Item("clutter", parts)


def screen(dice: Dice, x: float) -> Item:
    low = dice(0.05, 0.2)
    panel = Part(around(x), (0, dice(0.03, 0.08)), (low, low + x * dice(1.1, 1.5)), tilt=dice(0, 0.15))
    parts = [panel, post(0.1, (0, 0.02)), post(0.03, (0, low + 0.1), y=-0.03)]
    return Item("screen", parts)


def lamp(dice: Dice, height: float) -> Item:
    radius = dice(0.1, 0.22)
    shade = post(radius, (height - dice(0.12, 0.3), height), taper=dice(-0.2, 0.35))
    return Item("lamp", [shade, post(dice(0.012, 0.04), (0, height - 0.1)), post(radius * 0.7, (0, 0.03))])


def plant(dice: Dice, height: float) -> Item:
    radius = height * dice(0.15, 0.3)
    parts = [post(radius * 0.55, (0, height * 0.25), taper=-0.15)]
    for _ in range(dice.count(15, 45)):
        leaf = [around(dice(0.03, 0.1), dice(-radius, radius)) for _ in "xy"]
        level = around(0.003, height * dice(0.35, 1))
        parts.append(Part(leaf[0], leaf[1], level, round=1, tilt=dice(-1.3, 1.3), turn=dice(0, math.pi)))
    return Item("plant", parts)


def bottle(dice: Dice) -> Item:
    radius, neck, body, shoulder = dice(0.03, 0.05), dice(0.01, 0.02), dice(0.1, 0.2), dice(0.02, 0.06)
    cone = post((radius + neck) / 2, (body, body + shoulder), taper=(radius - neck) / (radius + neck))
    return Item(
        "clutter", [post(radius, (0, body)), cone, post(neck, (body, body + shoulder + dice(0.02, 0.08)))]
    )


def bowl(dice: Dice) -> Item:
    return Item("clutter", [post(dice(0.06, 0.1), (0, dice(0.05, 0.1)), taper=-dice(0.25, 0.45))])


def cup(dice: Dice) -> Item:
    radius, height, width = dice(0.036, 0.05), dice(0.055, 0.09), around(0.005)
    handle = [Part((radius, radius + 0.025), width, around(0.003, share * height)) for share in (0.3, 0.8)]
    handle.append(Part(around(0.003, radius + 0.025), width, (0.3 * height, 0.8 * height)))
    return Item("clutter", [post(radius, (0, height), taper=-dice(0.08, 0.2)), *handle * dice.chance(0.7)])


def scatter(dice: Dice, x: float, y: float, level: float, count: int, size: float = 0.35) -> list[Item]:
    """Things on a surface that reaches `x` and `y` from its centre."""
    x, y = max(x - 0.1, 0), max(y - 0.1, 0)
    things = [
        dice.pick(lamp, plant)(dice, dice(0.35, 0.6)) if dice.chance(0.06) else clutter(dice, dice(0.1, size))
        for _ in range(count)
    ]
    return [thing.moved(dice(-x, x), dice(-y, y), level) for thing in things]
