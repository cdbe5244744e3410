"""The kinds of room, and what stands where in each."""

import math
from collections.abc import Callable
from typing import NamedTuple

from zs3d_jax.data.generated import fittings, furniture, shell, things
from zs3d_jax.data.generated.parts import Dice, Item, Part, Span, around, moved
from zs3d_jax.data.generated.plan import Plan


def _workplace(dice: Dice) -> list[Item]:
    """A desk with its chairs, its screens, and things on and under it."""
    x = dice.pick(dice(0.5, 0.9), dice(0.7, 1.3), dice(1, 2))
    desk = furniture.desk(dice, x)
    _, (_, y), (_, top) = desk.parts[0][:3]
    group = [desk, *things.scatter(dice, x, y, top, dice.count(0, int(12 * x)), dice(0.2, 0.5))]
    places = max(1, int(x / 0.7))
    for at in (x * ((2 * place + 1) / places - 1) for place in range(places)):
        if dice.chance(0.85):
            seat = furniture.chair(dice, dice.pick("swivel", "swivel", "plain"))
            group.append(
                seat.moved(at + dice(-0.2, 0.2), y + dice(-0.05, 0.55), 0, math.pi + dice(-1, 1) * dice(0, 2))
            )
        for side in dice.pick((), (0,), (0,), (-0.28, 0.28)):
            group.append(
                things.screen(dice, dice(0.2, 0.32)).moved(at + side, 0.18 - y, top, side + dice(-0.3, 0.3))
            )
        if dice.chance(0.5):
            below = fittings.cabinet(dice, "bedside")[0] if dice.chance(0.4) else things.clutter(dice, 0.45)
            group.append(below.moved(at + dice.pick(-1, 1) * (x / places - 0.25)))
    if dice.chance(0.12):  # a partition
        group.append(Item("clutter", [Part(around(x), around(0.025, -y), (0, dice(1.1, 1.6)))]))
    return group


def _seated_table(dice: Dice, x: float) -> list[Item]:
    """A table with matching chairs around it, some pushed in and some touching."""
    is_round = x < 0.7 and dice.chance(0.45)
    y, top = x if is_round else min(x, dice(0.35, 0.7)), dice(0.7, 0.78)
    seat = furniture.chair(dice, dice.pick("swivel", "plain", "plain"))
    count, present = max(1, int(x / (seat.bounds[0][1] + dice(0.01, 0.15)))), dice(0.5, 1.2)
    places = [(x * ((2 * i + 1) / count - 1), y, turn) for i in range(count) for turn in (0, math.pi)]
    places += [(0, x, turn) for turn in (-math.pi / 2, math.pi / 2) if y > 0.42]
    group = [
        furniture.table(dice, x, y, top, is_round),
        *things.scatter(dice, x * 0.8, y * 0.8, top, dice.count(0, 4)),
    ]
    for along, out, turn in places:
        if dice.chance(present):
            group.append(seat.moved(along, -out - dice(-0.12, 0.3), 0, dice(-0.3, 0.3)).moved(heading=turn))
    return group


def _low_table(dice: Dice, x: float) -> list[Item]:
    y, top = min(x, dice(0.22, 0.4)), dice(0.35, 0.6)
    table = furniture.table(dice, x, y, top, x == y and dice.chance(0.5))
    return [table, *things.scatter(dice, x, y, top, dice.count(0, 3), 0.25)]


def _sofa(dice: Dice) -> list[Item]:
    sofa = furniture.sofa(dice)
    (_, x), (back, _), _ = sofa.bounds
    cushion = Item("clutter", [Part(around(0.2), around(0.08), (0.45, 0.8), soft=0.6, tilt=0.4)])
    group = [sofa, *(cushion.moved(dice(-0.8, 0.8) * x, back + 0.42) for _ in range(dice.pick(0, 0, 1, 2)))]
    return group + moved(_low_table(dice, dice(0.35, 0.6)), 0, dice(0.65, 0.9) - back) * dice.chance(0.45)


def _chair_row(plan: Plan) -> None:
    dice, wall = plan.dice, plan.some_wall()
    seat = furniture.chair(dice, dice.pick("plain", "armchair"))
    (_, half), (back, _), _ = seat.bounds
    start, step = dice(0.3, wall.length / 2), 2 * half + dice.pick(0.01, dice(0, 0.25))
    for place in range(dice.count(2, 5)):
        plan.put(wall.to_room([seat], start + place * step, 0.12 - back))


def _television(dice: Dice) -> list[Item]:
    stand = fittings.cabinet(dice, "low")[0]
    return [stand, things.screen(dice, dice(0.35, 0.65)).moved(z=stand.bounds[2][1])]


# How each thing is made and where it goes.
PLACERS: dict[str, Callable[[Plan, Dice], object]] = {
    "desk": lambda plan, dice: plan.against_wall(_workplace(dice)) or plan.against_wall(_workplace(dice)),
    "free desk": lambda plan, dice: plan.anywhere(_workplace(dice), 0.2),
    "long table": lambda plan, dice: plan.anywhere(
        _seated_table(dice, dice(0.8, max(0.9, plan.width / 3))), 0.45
    ),
    "table": lambda plan, dice: plan.anywhere(_seated_table(dice, dice(0.38, 0.9)), 0.35),
    "wall table": lambda plan, dice: plan.against_wall(_seated_table(dice, dice(0.4, 1))),
    "side table": lambda plan, dice: plan.against_wall(_low_table(dice, dice(0.22, 0.5))),
    "chair": lambda plan, dice: dice.pick(plan.anywhere, plan.against_wall)([furniture.chair(dice)]),
    "armchair": lambda plan, dice: dice.pick(plan.anywhere, plan.against_wall)(
        [furniture.chair(dice, "armchair")]
    ),
    "chair row": lambda plan, dice: _chair_row(plan),
    "sofa": lambda plan, dice: dice.pick(plan.anywhere, plan.against_wall, plan.against_wall)(_sofa(dice)),
    "bed": lambda plan, dice: (
        plan.against_wall([furniture.bed(dice)]) or plan.anywhere([furniture.bed(dice)])
    ),
    "bedside": lambda plan, dice: plan.against_wall(fittings.cabinet(dice, "bedside")),
    "bookcase": lambda plan, dice: plan.against_wall(fittings.bookcase(dice)),
    "shelves": lambda plan, dice: plan.on_wall(fittings.bookcase(dice, hanging=True)),
    "cabinet": lambda plan, dice: plan.against_wall(fittings.cabinet(dice)),
    "television": lambda plan, dice: plan.against_wall(_television(dice)),
    "counter": lambda plan, dice: plan.against_wall(fittings.counter(dice, dice(0.5, 1.7), kitchen=True)),
    "island": lambda plan, dice: plan.anywhere(
        fittings.counter(dice, dice(0.6, 1.2), kitchen=True, hung=False), 0.4
    ),
    "vanity": lambda plan, dice: plan.against_wall(
        fittings.counter(dice, dice(0.3, 0.8), kitchen=False)
        if dice.chance(0.6)
        else fittings.washbasin(dice)
    ),
    "refrigerator": lambda plan, dice: plan.against_wall(fittings.refrigerator(dice)),
    "toilet": lambda plan, dice: plan.against_wall(fittings.toilet(dice)),
    "bathtub": lambda plan, dice: plan.against_wall(fittings.bathtub(dice)),
    "bin": lambda plan, dice: plan.against_wall([things.waste_bin(dice)]),
    "lamp": lambda plan, dice: plan.against_wall([things.lamp(dice, dice(1.2, 1.8))]),
    "plant": lambda plan, dice: plan.against_wall([things.plant(dice, dice(0.7, 1.8))]),
    "odd": lambda plan, dice: plan.against_wall([things.odd_furniture(dice)]),
    "heap": lambda plan, dice: dice.pick(plan.anywhere, plan.against_wall)(
        [things.clutter(dice, dice(0.25, 0.65))]
    ),
    "board": lambda plan, dice: shell.add_hanging(plan, "board"),
    "picture": lambda plan, dice: shell.add_hanging(plan, "picture"),
    "screen": lambda plan, dice: shell.add_hanging(plan, "screen"),
    "hanging": lambda plan, dice: shell.add_hanging(plan, "clutter"),
}


class Kind(NamedTuple):
    width: Span
    depth: Span
    is_home: bool  # homes have lower ceilings, more curtains, and fewer beams and columns
    # The mean number of each thing in a room of middling size, in order of placing.
    contents: dict[str, float]


EVERYWHERE = {"bin": 0.7, "odd": 1, "heap": 2, "hanging": 1.3, "plant": 0.2}  # In every kind of room.
# fmt: off
ROOM_KINDS = {
    "office": Kind((3, 6.5), (2.6, 4.2), False, {
        "desk": 1.8, "bookcase": 1.6, "board": 0.9, "cabinet": 0.8, "table": 0.3, "sofa": 0.2, "free desk": 0.3,
        "chair": 1, "shelves": 0.4, "picture": 0.4, "heap": 2}),
    "open office": Kind((5.5, 9), (4.5, 7), False, {
        "desk": 3, "free desk": 3, "bookcase": 1.5, "cabinet": 2, "board": 1.5, "table": 0.7, "chair": 1}),
    "meeting room": Kind((4, 8), (3.2, 5.5), False, {
        "long table": 1.3, "wall table": 0.4, "table": 0.8, "board": 1.5, "screen": 0.5, "chair row": 0.6,
        "cabinet": 0.5, "bookcase": 0.3, "picture": 0.4}),
    "lounge": Kind((4, 8), (3.5, 6), False, {
        "sofa": 1.5, "armchair": 2.5, "chair row": 1.3, "table": 1.2, "side table": 1.5, "picture": 1, "bookcase": 0.4,
        "lamp": 0.4, "counter": 0.2}),
    "corridor": Kind((4, 12), (1.4, 2.8), False, {
        "board": 0.4, "picture": 0.8, "chair row": 0.2, "cabinet": 0.4, "bookcase": 0.2}),
    "store": Kind((2.5, 6), (2.2, 4), False, {"bookcase": 4, "cabinet": 1.5, "odd": 2, "heap": 3, "shelves": 0.7}),
    "living room": Kind((3.8, 7), (3.2, 5.5), True, {
        "sofa": 1.4, "television": 0.7, "armchair": 1, "bookcase": 0.8, "table": 0.5, "side table": 1,
        "cabinet": 0.7, "lamp": 0.8, "picture": 2, "desk": 0.2, "counter": 0.2, "refrigerator": 0.15}),
    "bedroom": Kind((3, 5.5), (2.8, 4.5), True, {
        "bed": 1.2, "bedside": 1.2, "cabinet": 1.3, "desk": 0.6, "bookcase": 0.4, "chair": 0.4, "television": 0.2,
        "picture": 1.2, "lamp": 0.3}),
    "kitchen": Kind((2.8, 6), (2.2, 4.2), True, {
        "refrigerator": 1, "counter": 2.2, "table": 0.6, "wall table": 0.3, "island": 0.3,
        "cabinet": 0.5, "picture": 0.4}),
    "bathroom": Kind((2, 3.6), (1.6, 2.8), True, {"bathtub": 0.8, "toilet": 1.1, "vanity": 1.1, "hanging": 1.5}),
}
# fmt: on


def add_openings(plan: Plan, kind: str) -> None:
    dice = plan.dice
    for _ in range(dice.count(2, 5) if kind == "corridor" else dice.pick(1, 1, 1, 2)):
        shell.add_door(plan)
    for _ in range(
        dice.pick(0, 0, 1) if kind in ("corridor", "bathroom", "store") else dice.pick(0, 1, 1, 2)
    ):
        shell.add_window(plan, curtains=0.5 if ROOM_KINDS[kind].is_home else 0.06)


def furnish(plan: Plan, kind: str) -> list[Item]:
    """Every item of a room that already has its doors and windows."""
    dice, (width, depth, is_home, contents) = plan.dice, ROOM_KINDS[kind]
    for _ in range(dice.count(1, 3) * dice.chance(0.1 if is_home else 0.5)):
        shell.add_column(plan)
    if plan.height > 2.4 and dice.chance(0.12 if is_home else 0.5):
        shell.add_beams(plan)
    shell.add_relief(plan)
    shell.add_services(plan)
    crowding = dice(0.8, 1.7) * math.sqrt(4 * plan.outline.area / (sum(width) * sum(depth)))
    for name, mean in [*contents.items(), *EVERYWHERE.items()]:
        for _ in range(int(mean * crowding + dice(0, 1))):
            PLACERS[name](plan, dice)
    return shell.enclosure(plan) + plan.items
