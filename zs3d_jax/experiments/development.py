"""The real data on which the pretrained model is developed. docs/scores.md has the layout of its folder."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.api.examples import example_shapes
from zs3d_jax.api.functions import load_dataset, load_split
from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.features.geometry.labelling import GEOMETRY_CLASSES
from zs3d_jax.features.meanings import meanings
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import plain_name
from zs3d_jax.semantics.catalogue import catalogue

# Folders with a folder for each name, and the axis that is up in them where their files name none.
SHAPE_FOLDERS = {
    "psb": "y",
    "library/mechanical": "z",
    "library/electronic": "z",
    "library/restaurant": "y",
    "library/gazebo": "z",
    "library/aerial": "z",
}
# For the files that state no unit.
SHAPE_UNITS = {"library/mechanical": "mm", "library/electronic": "mm", "library/aerial": "m"}
WRONG_UNITS = (1e-3, 1e-2, 0.1, 10, 1e2, 1e3)  # The factors by which a simulated unit is out.
MODELNET_SHAPES_PER_CLASS = 8

ROOM_FOLDERS = ("s3dis_rooms", "scannet", "named_rooms")
# Of the training rooms, every n-th is used. Those of S3DIS are nearly all offices that look alike.
ROOM_STRIDES = {"s3dis_rooms": 3}
# A room of `named_rooms` is asked only about names that mean something, and that have enough points to score.
VAGUE_NAMES = ("object", "otherfurniture")
MIN_POINTS_PER_NAME = 100
# What datasets of rooms usually label, with all their kinds. Other names are scored apart.
BASIC = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa", "bookcase"),
    *("whiteboard", "bed", "cabinet", "curtain", "refrigerator", "toilet", "sink", "bathtub", "picture"),
    *("monitor", "television", "lamp", "plant", "trash can"),
)


class NamedShapes(NamedTuple):
    description: ShapeDescription
    names: np.ndarray  # (M,) the true one of each


class NamedRoom(NamedTuple):
    cloud: Cloud  # In metres, with z up.
    truth: np.ndarray  # (N,) indices of `names`; -1 for clutter or no label
    names: list[str]
    instances: np.ndarray | None = None  # (N,) each point's object, from 1; 0 for none


@dataclasses.dataclass(frozen=True)
class Development:
    root: Path

    def path(self, name: str) -> Path:
        if not (self.root / name).is_dir():
            raise InputError(f"{self.root} has no folder {name}. See docs/scores.md for what it must hold.")
        return self.root / name

    def shape_files(self, *folders: str) -> tuple[list[Path], np.ndarray]:
        """The files of folders that have a folder for each name, and each file's name."""
        classes = [pair for folder in folders for pair in example_shapes(self.path(folder)).items()]
        names = [plain_name(name) for name, files in classes for _ in files]
        return [file for _, files in classes for file in files], np.array(names)

    def shapes(self, model: ShapeModel, folder: str, up_axis: str | None = None) -> NamedShapes:
        files, names = self.shape_files(folder)
        return NamedShapes(
            model.describe(model.samples(files, up_axis, folder, SHAPE_UNITS.get(folder))), names
        )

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

    def rooms(
        self, folder: str, test: bool = False, outside: str = "", every: bool = False
    ) -> Iterator[NamedRoom]:
        """The development rooms of one of `ROOM_FOLDERS`, or its test rooms. `named_rooms` has none of those.

        A room whose id starts with `outside` is left out. Unless `every` is asked for, `ROOM_STRIDES` thins them.
        """
        if folder == "named_rooms":
            yield from map(_named_room, [] if test else sorted(self.path(folder).glob("*.npz")))
            return
        data = load_dataset(self.path(folder))
        if not isinstance(data, Rooms):
            raise InputError(f"{self.path(folder)} holds shapes. See docs/scores.md for what it must hold.")
        scored = EvaluationSet.of(data, load_split(data))
        training = np.setdiff1d(np.arange(len(data.ids)), scored.items)[
            :: 1 if every else ROOM_STRIDES.get(folder, 1)
        ]
        for index in scored.items if test else training:
            if outside and data.ids[index].startswith(outside):
                continue
            cloud = data.read(index)
            truth = scored.table[cloud.labels]
            instances = next(map(np.load, self.path(folder).rglob(f"{data.ids[index]}_instances.npy")), None)
            yield NamedRoom(
                Cloud(cloud.xyz, cloud.rgb), truth, [name.words for name in scored.names], instances
            )


def _named_room(path: Path) -> NamedRoom:
    with np.load(path) as file:
        cloud, labels, names = Cloud(file["xyz"], file.get("rgb")), file["label"], file["names"]
        instances = file["instance"].clip(0) if "instance" in file else None
    counts = np.bincount(labels[labels >= 0], minlength=len(names))
    is_asked = (counts >= MIN_POINTS_PER_NAME) & ~np.isin(names, VAGUE_NAMES)
    places = np.append(np.where(is_asked, is_asked.cumsum() - 1, -1), -1)
    return NamedRoom(cloud, places[labels], names[is_asked].tolist(), instances)


def is_basic(name: str) -> bool:
    return any(thing.is_a(*BASIC) for thing in meanings(load_siglip(), (name,))[0].things)


def classes_of(name: str) -> frozenset[str]:
    """The geometry network's classes that the name means, or that are kinds of it."""
    meant = [thing.name for thing in meanings(load_siglip(), (name,))[0].things]
    return frozenset(one for one in GEOMETRY_CLASSES if catalogue()[one].is_a(*meant))


def hidden_classes(names: Sequence[str]) -> frozenset[str]:
    """Without these, the network has a class for none of the names but the basic ones."""
    return frozenset(
        one for name in names if not is_basic(name) for one in classes_of(name) if not is_basic(one)
    )
