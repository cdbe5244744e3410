"""The real data on which the pretrained model is developed. docs/fitting.md has the layout of its folder."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.api.examples import example_shapes
from zs3d_jax.api.functions import load_dataset, load_split
from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.data.store import Shapes
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import plain_name
from zs3d_jax.methods.method import Description

# Folders with a folder for each name, and the axis that is up in them where their files name none.
SHAPE_FOLDERS = {
    "psb": "y",
    "library/mechanical": "z",
    "library/electronic": "z",
    "library/restaurant": "y",
    "library/gazebo": "z",
    "library/aerial": "z",
}
MODELNET_SHAPES_PER_CLASS = 8


class NamedShapes(NamedTuple):
    description: Description
    names: np.ndarray  # (M,) the true one of each


@dataclasses.dataclass(frozen=True)
class Development:
    root: Path

    def path(self, name: str) -> Path:
        if not (self.root / name).is_dir():
            raise InputError(f"{self.root} has no folder {name}. See docs/fitting.md for what it must hold.")
        return self.root / name

    def shapes(self, model: ShapeModel, folder: str, up_axis: str | None = None) -> NamedShapes:
        files = example_shapes(self.path(folder))
        samples = model.samples([file for own in files.values() for file in own], up_axis, folder)
        names = [plain_name(name) for name, own in files.items() for _ in own]
        return NamedShapes(model.describe(samples), np.array(names))

    def modelnet(self, model: ShapeModel) -> NamedShapes:
        """A few training shapes of each of the 30 seen classes."""
        data, rows, names = self.modelnet_rows
        return NamedShapes(model.predictor.describe(model.predictor.samples_of(data, rows)), names)

    @functools.cached_property
    def modelnet_rows(self) -> tuple[Any, np.ndarray, np.ndarray]:
        data, random = load_dataset(self.path("modelnet40")), np.random.default_rng(0)
        assert isinstance(data, Shapes)
        words = {name.label: name.words for name in load_split(data).seen}
        classes = (label for label, name in enumerate(data.classes) if name in words)
        members = (np.flatnonzero((data.labels == label) & ~data.is_test) for label in classes)
        rows = np.concatenate(
            [random.choice(own, MODELNET_SHAPES_PER_CLASS, replace=False) for own in members]
        )
        return data, rows, np.array([words[data.classes[label]] for label in data.labels[rows]])
