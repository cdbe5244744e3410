"""Furnished, coloured rooms."""

import dataclasses

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated.demo_furniture import BUILDERS, Face, box

ROOM_CLASSES = (
    *("ceiling", "floor", "wall", "door", "window", "chair"),
    *("desk", "bed", "bookshelf", "table", "sofa", "clutter"),
)
FULL_SIZE = (4.6, 3.8, 2.4)  # the least that holds all the furniture
AGAINST_WALLS = ("bed", "sofa", "desk", "bookshelf", "door", "window", "lamp", "carton")
WOOD = ((150, 105, 62), (186, 146, 98), (112, 74, 48), (205, 176, 132))
CLOTH = ((62, 96, 150), (168, 66, 60), (74, 126, 98), (206, 160, 64), (122, 96, 148), (96, 104, 116))
PAINT = ((226, 220, 204), (204, 216, 222), (214, 222, 202), (230, 212, 198))
WHITE, DARK = ((240, 240, 236),), ((48, 50, 56),)
# Each object's main and trim colours.
PALETTES = {
    "ceiling": (WHITE, WHITE),
    "floor": (((176, 150, 116), (140, 140, 146), (160, 128, 96)), WOOD),
    "wall": (PAINT, PAINT),
    "door": (WOOD, WHITE),
    "window": (((150, 196, 232), (176, 212, 236)), WHITE),
    "monitor": (DARK, DARK),
    "lamp": (((248, 226, 160),), DARK),
    **dict.fromkeys(("chair", "bed", "sofa", "carton"), (CLOTH, WOOD)),
    **dict.fromkeys(("desk", "table", "bookshelf"), (WOOD, WOOD)),
}


@dataclasses.dataclass
class Item:
    name: str
    faces: list[Face]
    quarter_turns: int = 0
    position: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        u, v = np.tile([0, 0.25, 0.5, 0.75, 1], 2), np.repeat([0.0, 1.0], 5)
        outline = np.concatenate([face.place(u, v) for face in self.faces])
        self.corners = np.array([outline.min(axis=0), outline.max(axis=0)])

    def to_room(self, points: np.ndarray) -> np.ndarray:
        cos, sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[self.quarter_turns % 4]
        return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + self.position

    def bounds(self) -> np.ndarray:
        return np.sort(self.to_room(self.corners), axis=0)


def make_room(
    rng: np.random.Generator, size: tuple[float, float, float] = (5.0, 4.0, 2.6), spacing: float = 0.04
) -> Cloud:
    """A room with every class of `ROOM_CLASSES`. One too small for its furniture is a scale model."""
    built = np.maximum(size, FULL_SIZE)
    scale = np.array(size) / built
    items = None
    while items is None:
        items = _furnish(rng, built)
    *walls, floor, ceiling = box((0, built[0]), (0, built[1]), (0, built[2]))
    shell = [Item("ceiling", [ceiling]), Item("floor", [floor]), Item("wall", walls)]
    openings = [
        item.bounds() + np.array([[-0.02], [0.02]]) for item in items if item.name in ("door", "window")
    ]
    parts = []
    for item in shell + items:
        xyz, rgb = _scan(item, rng, spacing / scale.mean())
        visible = np.ones(len(xyz), bool)
        for low, high in openings if item.name == "wall" else ():
            visible &= ((xyz < low) | (xyz > high)).any(axis=1)
        label = ROOM_CLASSES.index(item.name if item.name in ROOM_CLASSES else "clutter")
        parts.append((xyz[visible] * scale, rgb[visible], np.full(visible.sum(), label, np.int32)))
    xyz, rgb, labels = map(np.concatenate, zip(*parts, strict=True))
    # One point a voxel, as in a thinned scan; thin boards would otherwise be twice as dense as walls.
    voxels = np.rint(xyz / spacing).astype(int).clip(0)
    order = rng.permutation(len(xyz))
    keep = order[
        np.unique(np.ravel_multi_index(voxels[order].T, voxels.max(axis=0) + 1), return_index=True)[1]
    ]
    return Cloud(xyz[keep] + rng.normal(0, 0.003, (len(keep), 3)), rgb[keep], labels[keep])


def _furnish(rng: np.random.Generator, size: np.ndarray) -> list[Item] | None:
    """Places each group where it meets no other; None if one finds no place."""
    placed: list[Item] = []
    for name in ("table", *AGAINST_WALLS):
        item = Item(name, BUILDERS[name](rng.uniform))
        others = _companions(item, rng)
        taken = np.array([other.bounds() for other in placed]).reshape(-1, 2, 3)
        for _ in range(40):
            item.quarter_turns = int(rng.integers(4))
            item.position = np.array([*rng.uniform(0.3, 0.7, 2) * size[:2], 0])
            if name != "table":
                axis, far = (item.quarter_turns + 1) % 2, item.quarter_turns in (1, 2)
                item.position[1 - axis] = rng.uniform(0, size[1 - axis])
                depth = -item.corners[0, 1] + (0 if name in ("door", "window") else 0.06)
                item.position[axis] = size[axis] - depth if far else depth
            for other, offset, turns in others:
                other.position, other.quarter_turns = item.to_room(offset), item.quarter_turns + turns
            group = [item, *(other for other, _, _ in others)]
            if all(_fits(member.bounds(), taken, size) for member in group):
                placed += group
                break
        else:
            return None
    return placed


def _companions(item: Item, rng: np.random.Generator) -> list[tuple[Item, np.ndarray, int]]:
    """What stands by or on an item, with its offset and its quarter turns from the item."""
    _, front, top = item.corners[1]
    wanted = {
        "desk": [("chair", (0, front + 0.2, 0), 2), ("monitor", (0, -0.1, top), 0)],
        "table": [("chair", (0, front + 0.15, 0), 2), ("chair", (0, -front - 0.15, 0), 0)],
    }.get(item.name, [])
    return [
        (Item(name, BUILDERS[name](rng.uniform)), np.add(offset, (rng.uniform(-0.2, 0.2), 0, 0)), turns)
        for name, offset, turns in wanted
    ]


def _fits(bounds: np.ndarray, taken: np.ndarray, size: np.ndarray, gap: float = 0.12) -> bool:
    inside = (bounds[0] > -1e-6).all() and (bounds[1] < size + 1e-6).all()
    return bool(
        inside and ((bounds[1] + gap < taken[:, 0]) | (bounds[0] - gap > taken[:, 1])).any(axis=1).all()
    )


def _scan(item: Item, rng: np.random.Generator, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Points on a grid over each face, and their colours, shaded by face and height."""
    colours = [rng.choice(palette) + rng.normal(0, 6, 3) for palette in PALETTES[item.name]]
    xyz, rgb = [], []
    for face in item.faces:
        steps = (int(np.ceil(side / spacing)) for side in face.sides)
        u, v = np.meshgrid(*((np.arange(count) + 0.5) / count for count in steps))
        xyz.append(item.to_room(face.place(u.ravel(), v.ravel())))
        rgb.append(colours[face.trim] * rng.uniform(0.88, 1.0) * (0.92 + 0.04 * xyz[-1][:, 2:]))
    shaded = np.concatenate(rgb)
    return np.concatenate(xyz), (shaded + rng.normal(0, 3, shaded.shape)).clip(0, 255).astype(np.uint8)
