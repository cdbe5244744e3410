"""Small prepared datasets of simple shapes and rooms, for the demo and the tests."""

from pathlib import Path

import numpy as np

from zs3d_jax.data.generated.demo_furniture import BUILDERS
from zs3d_jax.data.generated.demo_rooms import ROOM_CLASSES, make_room
from zs3d_jax.data.geometry import normalise_shape
from zs3d_jax.data.store import About, save_rooms, save_shapes

SHAPE_CLASSES = (
    *("bed", "bench", "bookshelf", "bottle", "bowl", "chair", "cup", "desk"),
    *("door", "dresser", "lamp", "monitor", "sofa", "stool", "table", "wardrobe"),
)


def make_shape(name: str, rng: np.random.Generator, points: int = 512) -> np.ndarray:
    """(points, 3) float32: a new shape of that class, sampled by area, z up and normalised."""
    faces = BUILDERS[name](rng.uniform)
    areas = np.array([face.sides[0] * face.sides[1] for face in faces])
    counts = rng.multinomial(points, areas / areas.sum())
    xyz = np.concatenate(
        [face.place(*rng.random((2, n))) for face, n in zip(faces, counts, strict=True) if n]
    )
    return normalise_shape(rng.permutation(xyz) * rng.uniform(0.9, 1.1, 3)).astype(np.float32)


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
