"""Problems that any sound zero-shot method can solve: a class's vector is what sets it apart."""

import numpy as np

from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud

# Each new class lies halfway between two seen ones.
TRAITS = {
    **{"a": (1, 0, 0), "b": (0, 1, 0), "c": (0, 0, 1), "d": (0, 0, 0), "e": (1, 1, 1), "f": (1, 1, 0)},
    **{"new_a": (0.5, 0, 0.5), "new_b": (0.5, 1, 0)},
}
ABOUT = store.About("easy", None, True, tuple(TRAITS))
TABLE = np.array(list(TRAITS.values()), float)
UNSEEN = "new_a,new_b"


def write_words(path):
    path.write_text(
        "".join(f"{name} {' '.join(str(t - 0.5) for t in traits)} 0.1\n" for name, traits in TRAITS.items())
    )
    return path


def shapes(per_class=32):
    """A post with three rings, whose radii are the class's traits."""
    random, labels = np.random.default_rng(0), np.repeat(np.arange(len(TRAITS)), per_class)
    ring, angle = np.arange(64) % 4, random.uniform(0, 2 * np.pi, (len(labels), 64))
    radii = np.column_stack([0.1 + 0.5 * TABLE[labels], np.zeros(len(labels))])[:, ring]
    heights = np.where(ring < 3, 0.5 * ring - 0.5, np.linspace(-1, 1, 64)) + 0 * angle
    points = np.stack([radii * np.cos(angle), radii * np.sin(angle), heights], -1)
    return (points + random.normal(0, 0.01, points.shape)).astype(np.float32), labels


def write_shapes(path):
    points, labels = shapes()
    numbers = np.arange(len(labels))
    store.save_shapes(path, ABOUT, points, labels, numbers % 4 == 0, [f"shape_{n}" for n in numbers])
    return path


def room(seed):
    """A floor and a ceiling of tiles, whose colours are their classes' traits."""
    random = np.random.default_rng(seed)
    xyz = np.mgrid[0.06:4:0.12, 0.06:4:0.12, 0:3:2.5].reshape(3, -1).T
    tiles = np.stack([random.permutation(16) % len(TRAITS) for _ in range(2)], 1).reshape(4, 4, 2)
    labels = tiles[tuple((xyz // [1, 1, 2]).astype(int).T)]
    rgb = 40 + 170 * TABLE[labels] + random.normal(0, 8, xyz.shape)
    return Cloud(xyz + random.normal(0, 0.002, xyz.shape), rgb.astype(np.uint8), labels)


def write_rooms(path):
    store.save_rooms(path, ABOUT, [(f"room_{seed}", room(seed)) for seed in range(6)], ["room_5"])
    return path
