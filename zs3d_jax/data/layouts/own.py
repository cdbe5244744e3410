"""A user's own shapes (ModelNet's meshes lie the same way) and scans."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.holdout import seeded_share
from zs3d_jax.data.layouts.catalogue import about_shapes
from zs3d_jax.data.layouts.shape_files import number_classes
from zs3d_jax.data.layouts.source import (
    RoomSource,
    ShapeSource,
    cloud_files,
    entries,
    index_labels,
    own_test_rooms,
    stem,
)
from zs3d_jax.data.store import About
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import check_distinct, read_classes
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log

SIDES = ("train", "val", "test")
NAME_THE_LABELS = (
    "Labels count the lines of classes.txt from 0. "
    "To number them otherwise, start every line with its label, as in `255 unlabelled`."
)


def holds_shapes(folder: Path) -> bool:
    return len({name for name, _, _ in _shape_files(folder)}) > 1


def read_shapes(folder: Path) -> ShapeSource:
    names, sides, paths = zip(*_shape_files(folder), strict=True)
    classes, labels = number_classes(list(names))
    check_distinct(classes, folder)
    ids = [path.relative_to(folder).as_posix() for path in paths]
    is_test = np.array(sides) == ("test" if "test" in sides else "val")
    # A class that is not divided, such as one added later for testing, still needs test shapes.
    undivided = ~np.isin(labels, labels[np.array(sides) != ""]) if is_test.any() else np.ones(len(ids), bool)
    if undivided.any():
        log.warning(
            "%d classes have no test folder, so a fifth of each is held out.", len(set(labels[undivided]))
        )
        is_test |= undivided & seeded_share(ids, labels, 0.2)
    return ShapeSource(about_shapes(folder, classes, len(ids)), ids, labels, is_test, paths, "z")


def holds_scans(folder: Path) -> bool:
    return (folder / "classes.txt").exists() and bool(_sided_files(folder))


def read_scans(folder: Path) -> RoomSource:
    classes = read_classes(folder / "classes.txt")
    files = _sided_files(folder)
    ids = [f"{side}/{stem(path)}".lstrip("/") for side, path in files]
    if len({stem(path) for _, path in files}) == len(files):
        ids = [stem(path) for _, path in files]
    if twice := [name for name in ids if ids.count(name) > 1]:
        raise InputError(f"{folder} has the scan {twice[0]!r} in two formats. Keep one of them there.")
    rooms = {
        name: functools.partial(_read_scan, path, classes) for name, (_, path) in zip(ids, files, strict=True)
    }
    held_out = "test" if any(side == "test" for side, _ in files) else "val"
    test_rooms = [name for name, (side, _) in zip(ids, files, strict=True) if side == held_out]
    about = About(folder.name, None, False, tuple(classes.values()))
    paths = {name: [path] for name, (_, path) in zip(ids, files, strict=True)}
    return RoomSource(about, rooms, own_test_rooms(folder, test_rooms), paths, folder / "classes.txt")


def _read_scan(path: Path, classes: dict[int, str]) -> Cloud:
    cloud = read_cloud(path)
    if cloud.labels is None:
        log.warning("%s has no label property or column, so all its points are unlabelled.", path)
        return dataclasses.replace(cloud, labels=np.full(len(cloud.xyz), -1))
    labels = cloud.labels
    if cloud.model_labelled:
        log.warning("%s is model-labelled: a score on it measures agreement with that model.", path)
    if cloud.classes:
        labels = _labels_by_name(labels, cloud.classes, classes, path)
    elif np.array_equal(labels, cloud.attributes.get("classification", ())):
        # Classes 7 and 18 of LAS are then what classes.txt says, not noise.
        flags = cloud.attributes.get("withheld")
        cloud = dataclasses.replace(cloud, withheld=None if flags is None else flags.astype(bool))
    return dataclasses.replace(cloud, labels=index_labels(labels, classes, path, NAME_THE_LABELS))


def _labels_by_name(
    labels: np.ndarray, names: Sequence[str], classes: dict[int, str], path: Path
) -> np.ndarray:
    """The labels of a file that names its own classes, in the numbers of classes.txt."""
    numbers = {name_key(name): label for label, name in classes.items()}
    result = labels.copy()
    for label in np.unique(labels[(labels >= 0) & (labels < len(names))]):
        key = name_key(names[label])
        if key not in numbers and key != "other":
            last = max(classes)
            raise InputError(
                f"{path} has points of {names[label]!r}, which classes.txt lacks. Add it there as the others are "
                f"written: after a line `{classes[last]},{last}`, that is `{names[label]},{last + 1}`."
            )
        result[labels == label] = numbers.get(key, -1)
    if len(added := labels[labels >= len(names)]):
        raise InputError(f"{path} names {len(names)} classes, but has the label {added[0]}. Label it again.")
    return result


def _sided_files(folder: Path) -> list[tuple[str, Path]]:
    """The point files in the folder and in its train, val and test folders, each with that side or ''."""
    inside = [(sub.name.lower(), sub) for sub in entries(folder) if sub.name.lower() in SIDES]
    return [(side, path) for side, sub in [("", folder), *inside] for path in cloud_files(sub)]


def _shape_files(folder: Path) -> list[tuple[str, str, Path]]:
    """Class, side and path, from `class/`, `class/side/` or `side/class/`."""
    found = []
    for sub in entries(folder):
        if sub.name.lower() in SIDES:
            found += [
                (inner.name, sub.name.lower(), path) for inner in entries(sub) for path in cloud_files(inner)
            ]
        else:
            found += [(sub.name, side, path) for side, path in _sided_files(sub)]
    return found
