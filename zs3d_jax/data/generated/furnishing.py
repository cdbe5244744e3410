"""The kinds of room, and how their things find a place."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.generated import shell
from zs3d_jax.data.generated.kinds import Thing, kinds, make_thing
from zs3d_jax.data.generated.parts import Item, Part, Span, around, moved
from zs3d_jax.data.generated.plan import ATTEMPTS, Plan, footprint

# The mean number of each kind in a room where it does not belong, if it is fixed or large, and if it is loose.
ANYWHERE, LOOSE_ANYWHERE = 0.009, 0.045
MISPLACED = 0.25  # The share of loose things that stand on any top, and not on their usual ones.
MIXED_USE = 0.3  # The share of rooms that also hold some of another kind of room's things.
FIRST = ("along", "beneath", "ceiling", "against", "floor", "wall")  # Then come things that stand on others.


class RoomKind(NamedTuple):
    width: Span
    depth: Span
    tags: tuple[str, ...]  # Those that the kinds of thing name it by.


ROOM_KINDS = {
    "office": RoomKind((3, 6.5), (2.6, 4.2), ("office", "work")),
    "open office": RoomKind((5.5, 9), (4.5, 7), ("open", "work")),
    "meeting room": RoomKind((4, 8), (3.2, 5.5), ("meeting", "work")),
    "classroom": RoomKind((5.5, 8.5), (4.5, 7), ("classroom", "work")),
    "lounge": RoomKind((4, 8), (3.5, 6), ("lounge", "work")),
    "corridor": RoomKind((3.5, 10), (1.4, 2.8), ("corridor",)),
    "store": RoomKind((2.5, 6), (2.2, 4), ("store",)),
    "workshop": RoomKind((4, 8), (3, 6), ("workshop",)),
    "gym": RoomKind((4, 7), (3.5, 5.5), ("gym",)),
    "restroom": RoomKind((2.6, 5), (2, 3.5), ("restroom",)),
    "living room": RoomKind((3.8, 7), (3.2, 5.5), ("living", "home")),
    "dining room": RoomKind((3.2, 5.5), (2.8, 4.5), ("dining", "home")),
    "bedroom": RoomKind((3, 5.5), (2.8, 4.5), ("bedroom", "home")),
    "nursery": RoomKind((3, 4.8), (2.6, 4), ("nursery", "home")),
    "kitchen": RoomKind((2.8, 6), (2.2, 4.2), ("kitchen", "home")),
    "laundry": RoomKind((2, 4.2), (1.7, 3), ("laundry", "home")),
    "bathroom": RoomKind((2, 3.6), (1.6, 2.8), ("bathroom", "home")),
}


def is_home(kind: str) -> bool:
    """Homes have lower ceilings, more curtains, and fewer beams and columns."""
    return "home" in ROOM_KINDS[kind].tags


def add_openings(plan: Plan, kind: str) -> None:
    dice = plan.dice
    for _ in range(dice.count(2, 5) if kind == "corridor" else dice.pick(1, 1, 1, 2)):
        shell.add_door(plan)
    is_inner = kind in ("corridor", "bathroom", "restroom", "store", "laundry")
    for _ in range(dice.pick(0, 0, 1) if is_inner else dice.pick(0, 1, 1, 2)):
        shell.add_window(plan, curtains=0.5 if is_home(kind) else 0.1)


def furnish(plan: Plan, kind: str) -> list[Item]:
    """Every item of a room that already has its doors and windows."""
    dice, (width, depth, tags) = plan.dice, ROOM_KINDS[kind]
    for _ in range(dice.count(1, 3) * dice.chance(0.1 if is_home(kind) else 0.5)):
        shell.add_column(plan)
    if plan.height > 2.4 and dice.chance(0.12 if is_home(kind) else 0.5):
        shell.add_beams(plan)
    for _ in range(dice.count(1, 2)):
        shell.add_relief(plan)
    shell.add_trim(plan)
    if dice.chance(0.25 if is_home(kind) else 0.8):
        shell.add_lights(plan)
    shares = dict.fromkeys(("any", *tags), 1.0)
    if plan.outline.area > 12 and dice.chance(MIXED_USE):
        shares[dice.pick("office", "living", "kitchen", "dining", "bedroom", "store")] = 0.6
    crowding = dice(0.8, 1.9) * min(4 * plan.outline.area / (sum(width) * sum(depth)), 6) ** 0.6
    mess, names = dice.pick(dice(0.1, 1.2), dice(0.8, 2), dice(1.2, 3.5)), []
    for name, one in kinds().items():
        mean = sum(share * one.counts.get(tag, 0) for tag, share in shares.items())
        mean = (mean + LOOSE_ANYWHERE) * mess if set(one.on) - {*FIRST, "window"} else mean + ANYWHERE
        names += [name] * int(mean * crowding + dice(0, 1)) * bool(one.on)
    add_things(plan, names)
    return shell.enclosure(plan) + plan.items


def add_things(plan: Plan, names: list[str]) -> None:
    """The largest come first, and what finds no place is left out."""
    dice, room = plan.dice, {"H": plan.height, "W": max(plan.width, plan.depth, 4)}
    made = [(dice.pick(*kinds()[name].on), make_thing(dice, name, **room)) for name in names]
    made.sort(key=lambda pair: -pair[1].variables["x"] * pair[1].variables["y"] * dice(0.6, 1.4))
    for on, thing in made:
        if on in FIRST and not _place(plan, on, thing):
            _place(plan, on, make_thing(dice, thing.items[0].name, **room))
    boxes = [_box(item) for item in plan.items]
    for on, thing in made:
        if on not in FIRST:
            if on != "window" and dice.chance(MISPLACED):
                on = dice.pick("table", "desk", "top", "shelf")
            boxes += map(_box, _stand(plan, on, thing, np.reshape(boxes, (-1, 2, 3))))


def _place(plan: Plan, on: str, thing: Thing) -> bool:
    dice, (items, variables) = plan.dice, thing
    x, y, height = (variables[side] for side in "xyh")
    if on == "along":
        wall = plan.some_wall()
        items, variables = make_thing(dice, items[0].name, H=plan.height, L=wall.length / 2)
        out = variables["y"] + variables["stands_off"]
        plan.items += wall.to_room(moved(items, z=variables["z"]), wall.length / 2, out)
    elif on in ("ceiling", "beneath"):
        along, out = (
            dice(half, side - half) if 2 * half < side else side / 2
            for half, side in ((x, plan.width), (y, plan.depth))
        )
        items = moved(items, along, out, plan.height - height if on == "ceiling" else 0)
        if not plan.outline.contains(footprint(items[0], -0.02)):
            return False
        plan.items += items
    elif on == "wall":
        back, z = -y - variables.get("stands_off", 0), variables["z"]
        outline = Item("", [Part(around(x), (back, y), (z, z + height))])
        return plan.on_wall([outline, *moved(items, z=z)], count=variables.get("row", 1))
    else:
        _, (back, front), _ = items[0].bounds
        spans = around(x), (max(back, -y - 0.12), max(front, y))
        if variables.get("sideways"):
            items, spans = moved(items, heading=dice.pick(-1, 1) * math.pi / 2), (around(y + 0.05), around(x))
        group = [Item("", [Part(*spans, (0, min(height, plan.height)))]), *items]
        if on == "floor":
            return plan.anywhere(group, variables.get("margin", 0.1 * (x > 0.4)))
        return plan.against_wall(group, variables.get("row", 1))
    return True


def _stand(plan: Plan, tag: str, thing: Thing, boxes: np.ndarray) -> list[Item]:
    """Puts a thing on a top with that tag, clear of the items' (I, 2, 3) boxes. Returns what it added."""
    dice, (items, variables) = plan.dice, thing
    x, y, height = (variables[side] for side in "xyh")
    tops = [
        (number, item, top)
        for number, item in enumerate(plan.items)
        for top in item.tops
        if top.tag == tag and top.x[1] - top.x[0] > 1.7 * x and top.y[1] - top.y[0] > 1.5 * y - 0.03
        if height < min(top.room, plan.height - item.z - top.z)
    ]
    for _ in range(ATTEMPTS // 4 * bool(tops)):
        number, host, top = dice.pick(*tops)
        is_aligned = variables.get("is_aligned") or tag in ("shelf", "sill", "basin")
        along, out = (
            dice(min(low + half, (low + high) / 2), max(high - half, (low + high) / 2))
            for half, (low, high) in ((x, top.x), (y, top.y))
        )
        out = min(out, top.y[0] + y) if dice.chance(0.5) else out
        turn = 0 if is_aligned else dice.pick(dice(-0.15, 0.15), dice(-0.6, 0.6), dice(-3, 3))
        group = moved(moved(items, along, out, top.z, turn), host.x, host.y, host.z, host.heading)
        low, high = _box(group[0]) + np.array([[0.02], [-0.02]])
        meets = ((boxes[:, 0] < high) & (boxes[:, 1] > low)).all(1)
        if not np.delete(meets, number).any():
            group = [dataclasses.replace(item, host=host.name if tag == "shelf" else "") for item in group]
            plan.items += group
            return group
    return []


def _box(item: Item) -> np.ndarray:
    """(2, 3): the lowest and the highest corner of its bounds in the room. Walls and runs of pipe have none."""
    left, front, right, back = footprint(item, 0).bounds
    low, high = item.bounds[2]
    return np.array([(left, front, item.z + low), (right, back, item.z + high)]) * (
        item.name not in shell.RUNS
    )
