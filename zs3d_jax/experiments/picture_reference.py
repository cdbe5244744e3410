"""Writes features/picture_reference.npz, from generated shapes and the catalogue's names alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of
from zs3d_jax.data.generated import SHAPE_CLASSES, make_shape
from zs3d_jax.data.generated_solids import make_solid
from zs3d_jax.features.drawing.views import STYLES, PosedShape
from zs3d_jax.features.picture_reference import REFERENCE_FILE, VECTORS
from zs3d_jax.features.shape_pictures import MERGING
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.semantics.catalogue import catalogue

SOLIDS, FURNITURE_PER_CLASS = 36, 2


def generated_shapes() -> Iterator[PosedShape]:
    random = np.random.default_rng(0)
    for _ in range(SOLIDS):
        yield (solid := PosedShape(figure_of(make_solid(random), "z")))
        yield PosedShape(figure_of(Cloud(solid.points), "z"))
    random = np.random.default_rng(0)
    for name in SHAPE_CLASSES * FURNITURE_PER_CLASS:
        yield PosedShape(figure_of(Cloud(make_shape(name, random, 1024)), "z"))


def write_reference() -> None:
    model, names = load_siglip(), list(catalogue())
    pictures: dict[str, list[np.ndarray]] = {style: [] for style in STYLES}
    for shape in generated_shapes():
        views = (shape.views[0]._replace(planes=planes) for planes in (True, False))
        for style, view in {shape.style(view): view for view in views}.items():
            pictures[style].append(shape.picture(view))
    centres = np.array([model.embed_pictures(pictures[style], MERGING).mean(axis=0) for style in STYLES])
    vectors: dict[str, Any] = {
        array: model.embed_names(names, prompts).astype("<f2") for prompts, array in VECTORS.items()
    }
    np.savez_compressed(REFERENCE_FILE, names=names, centres=centres.astype("<f2"), **vectors)


if __name__ == "__main__":
    write_reference()
