"""Two development shapes side by side, which have two tags."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.files.parts import joined
from zs3d_jax.experiments.development import SHAPE_FOLDERS, Development
from zs3d_jax.features.descriptions import ShapeDescription

PAIRED, PAIRS = ("psb", "library/restaurant"), 30  # Folders, and the pairs that are made of each.
GAP = 1.1  # Between the middles of a pair, in radii. They may touch.

Tagged = tuple[ShapeDescription, np.ndarray, list[str]]  # Shapes, their (M, K) true tags, and all the names.


def pairs_of(model: ShapeModel, data: Development, seed: int = 0) -> Iterator[Tagged]:
    random = np.random.default_rng(seed)
    for folder in PAIRED:
        files, names = data.shape_files(folder)
        chosen = random.choice(len(files), (2 * PAIRS, 2))
        chosen = chosen[names[chosen[:, 0]] != names[chosen[:, 1]]][:PAIRS]
        pairs = [
            _beside(*(figure_of(read_cloud(files[row]), SHAPE_FOLDERS[folder]) for row in two))
            for two in chosen
        ]
        yield model.describe(model.samples(pairs, "z", "Pairs")), names[chosen], np.unique(names).tolist()


def _beside(first: Cloud, second: Cloud) -> Cloud:
    """Both on one floor."""
    places = ([x, 0, -one.xyz[:, 2].min()] for x, one in ((0, first), (GAP, second)))
    return joined(
        [dataclasses.replace(one, xyz=one.xyz + at) for one, at in zip((first, second), places, strict=True)]
    )
