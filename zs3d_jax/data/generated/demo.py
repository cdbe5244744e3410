"""Clean shapes and rooms, with no scanner's faults, and small prepared datasets of them: for the demo and tests.

Their makers are apart from `kinds/`: the shipped picture reference and pose networks come from them, and must not
move with it.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import fittings, furniture, shell, things
from zs3d_jax.data.generated.parts import Dice, Item, Part, around
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.generated.surfaces import Samples, sample_surfaces
from zs3d_jax.data.geometry import normalise_shape
from zs3d_jax.data.store import About, save_rooms, save_shapes
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import first_rows

SHAPES: dict[str, Callable[[Dice], Item]] = {
    "bed": furniture.bed,
    "bench": lambda dice: furniture.plain_seat(dice, dice(0.6, 1.0), dice(0.7, 0.9)),
    "bookshelf": lambda dice: fittings.bookcase(dice)[0],
    "bottle": things.bottle,
    "bowl": things.bowl,
    "chair": lambda dice: furniture.plain_seat(dice, dice(0.2, 0.28), dice(0.8, 1.05)),
    "cup": things.cup,
    "desk": furniture.drawer_desk,
    "door": shell.flush_door,
    "dresser": lambda dice: fittings.cabinet(dice, "low")[0],
    "lamp": lambda dice: things.lamp(dice, dice(0.5, 1.7)),
    "monitor": lambda dice: things.screen(dice, dice(0.2, 0.32)),
    "sofa": furniture.sofa,
    "stool": furniture.stool,
    "table": lambda dice: furniture.plain_table(dice, dice(0.45, 0.75), dice(0.35, 0.48)),
    "wardrobe": lambda dice: fittings.cabinet(dice, "tall")[0],
}
SHAPE_CLASSES = tuple(SHAPES)
OPEN_VESSELS = ("bowl", "cup")  # Their first part has no lid.
ROOM_CLASSES = (
    *("ceiling", "floor", "wall", "door", "window", "chair"),
    *("desk", "bed", "bookshelf", "table", "sofa", "clutter"),
)
MIN_SIZE = (4.6, 3.8, 2.4)  # Of a room that holds all the furniture, in metres.
NOISE = 0.003  # Of a room's points, in metres.
WOOD, CLOTH = ((150, 105, 62), (186, 146, 98), (205, 176, 132)), ((62, 96, 150), (168, 66, 60), (74, 126, 98))
COLOURS = {
    "floor": ((176, 150, 116), (140, 140, 146)),
    "window": ((150, 196, 232),),
    "screen": ((40, 42, 48),),
    "plant": ((70, 130, 64),),
    **dict.fromkeys(("wall", "beam", "column"), ((224, 220, 208),)),
    **dict.fromkeys(("door", "table", "desk", "bookcase", "cabinet"), WOOD),
    **dict.fromkeys(("chair", "sofa", "bed", "curtain", "picture", "bin"), CLOTH),
    "clutter": (*WOOD, *CLOTH),
}
WHITE = ((242, 242, 238),)


def make_shape(name: str, rng: np.random.Generator, points: int = 512) -> np.ndarray:
    """(points, 3) float32: a new shape of that class, sampled by area, z up and normalised."""
    item, xyz, density = SHAPES[name](Dice(int(rng.integers(2**32)))), np.zeros((0, 3)), points / 8
    while len(xyz) < points:  # The area is not known beforehand.
        samples = sample_surfaces([item], density := 4 * density, rng)
        is_lid = (samples.part == 0) & (samples.normals[:, 2] > 0) & (name in OPEN_VESSELS)
        xyz = samples.xyz[~is_lid]
    return normalise_shape(rng.permutation(xyz)[:points] * rng.uniform(0.9, 1.1, 3)).astype(np.float32)


def make_room(
    rng: np.random.Generator, size: tuple[float, float, float] = (5.0, 4.0, 2.6), spacing: float = 0.04
) -> Cloud:
    """A room with every class of `ROOM_CLASSES`. One too small for its furniture is a scale model."""
    dice, built = Dice(int(rng.integers(2**32))), np.maximum(size, MIN_SIZE)
    while not _furnish(plan := Plan(dice, *built.tolist())):
        pass
    items, scale = shell.enclosure(plan) + plan.items, size / built
    samples = sample_surfaces(items, (scale.mean() / spacing) ** 2)
    xyz = samples.xyz.clip(0, built) * scale
    # One point a voxel, as in a thinned scan; thin boards would otherwise be twice as dense as walls.
    # The voxels are shifted, so that neither the walls nor the grid of points lie on their borders.
    order = rng.permutation(len(xyz))
    kept = order[first_rows(voxels(xyz[order], spacing, [-spacing / 4] * 3))]
    names = [item.name.replace("bookcase", "bookshelf") for item in items]
    labels = np.array([ROOM_CLASSES.index(n if n in ROOM_CLASSES else "clutter") for n in names], np.int32)
    rgb = _colours(dice, items, samples)[kept]
    return Cloud(xyz[kept] + rng.normal(0, NOISE, (len(kept), 3)), rgb, labels[samples.item[kept]])


def _colours(dice: Dice, items: list[Item], samples: Samples) -> np.ndarray:
    """(N, 3) uint8: a colour for each item, lit from above, and a little different on each part."""
    colours = np.array([dice.pick(*COLOURS.get(item.name, WHITE)) for item in items])[samples.item]
    light = 0.86 + samples.normals @ (0.06, 0.03, 0.08) + 0.04 * np.sin(samples.part)
    return (colours * light[:, None]).clip(0, 255).astype(np.uint8)


def _furnish(plan: Plan) -> bool:
    """Whether everything found a place. Each thing stands apart from the others, with what belongs to it."""
    dice = plan.dice
    x, sill, top = dice(0.45, 0.85), dice(0.95, 1.15), dice(1.95, 2.2)
    window = Item(
        "window", [*shell.lining(x, (sill, top), (0, 0.05), 0.05), Part(around(x), (0, 0), (sill, top))]
    )
    for fixture in (SHAPES["door"](dice), window):
        plan.on_wall([fixture], covers=True)
    chair, table, desk = (SHAPES[name](dice) for name in ("chair", "table", "desk"))
    pulled_up = [chair.moved(dice(-0.2, 0.2), -one.parts[0].y[1] - 0.15, 0) for one in (table, desk)]
    groups = [
        *([SHAPES[name](dice)] for name in ("bed", "sofa", "bookshelf")),
        [desk, pulled_up[1].moved(heading=np.pi), SHAPES["monitor"](dice).moved(0, -0.1, desk.bounds[2][1])],
        *([thing] for thing in (SHAPES["lamp"](dice), things.clutter(dice, 0.5))),
    ]
    seated = [table, pulled_up[0], pulled_up[0].moved(heading=np.pi)]
    return len(plan.items) == 2 and all(map(plan.against_wall, groups)) and plan.anywhere(seated, 0.45)


def write_shapes(path: str | Path, per_class: int, seed: int = 0, points: int = 512) -> None:
    """A prepared file with `per_class` shapes of each class, the last quarter of them for testing."""
    rng = np.random.default_rng(seed)
    labels, numbers = np.divmod(np.arange(len(SHAPE_CLASSES) * per_class), per_class)
    shapes = np.stack([make_shape(SHAPE_CLASSES[label], rng, points) for label in labels])
    ids = [f"{SHAPE_CLASSES[label]}_{number + 1:04d}" for label, number in zip(labels, numbers, strict=True)]
    about = About("generated shapes", "demo_shapes", True, SHAPE_CLASSES)
    save_shapes(path, about, shapes, labels, numbers >= _training_count(per_class), ids)


def write_rooms(
    path: str | Path,
    count: int,
    seed: int = 0,
    size: tuple[float, float, float] = (5.0, 4.0, 2.6),
    spacing: float = 0.04,
) -> None:
    """A prepared file with `count` rooms of about that size, the last quarter of them for testing."""
    rng = np.random.default_rng(seed)
    ids = [f"room_{number + 1}" for number in range(count)]
    rooms = ((name, make_room(rng, tuple(size * rng.uniform(0.94, 1.08, 3)), spacing)) for name in ids)
    save_rooms(
        path, About("generated rooms", "demo_rooms", True, ROOM_CLASSES), rooms, ids[_training_count(count) :]
    )


def _training_count(count: int) -> int:
    return count - max(1, count // 4)
