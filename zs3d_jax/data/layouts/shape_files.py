"""Published shape sets with one file a shape: resampled ModelNet, McGill and SHREC2015."""

from pathlib import Path

import numpy as np

from zs3d_jax.data.holdout import last_third, seeded_share
from zs3d_jax.data.layouts.catalogue import MCGILL, about_shapes, sized_name
from zs3d_jax.data.layouts.source import ShapeSource, cloud_files, matching, stem
from zs3d_jax.data.store import About
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_entries
from zs3d_jax.io.textfiles import read_text

MCGILL_FOLDERS = {name + ending: name for name in MCGILL for ending in ("", "s", "es")}
MCGILL_FOLDERS |= {"four": "quadruped", "fours": "quadruped", "teddies": "teddy"}


def number_classes(names: list[str]) -> tuple[list[str], np.ndarray]:
    """The distinct names in order, and each shape's label."""
    classes, labels = np.unique(names, return_inverse=True)
    return classes.tolist(), labels


def read_resampled(folder: Path) -> ShapeSource:
    # The archive has the lists of both ModelNet10 and ModelNet40.
    prefix = "modelnet40" if matching(folder, "modelnet40_t*.txt") else "modelnet10"
    train, test = (read_entries(folder / f"{prefix}_{side}.txt") for side in ("train", "test"))
    ids = train + test
    names = [shape.rpartition("_")[0] for shape in ids]
    classes, labels = number_classes(names)
    paths = [folder / name / f"{shape}.txt" for name, shape in zip(names, ids, strict=True)]
    is_test = np.arange(len(ids)) >= len(train)
    return ShapeSource(about_shapes(folder, classes, len(ids)), ids, labels, is_test, paths, "y")


def read_mcgill(folder: Path) -> ShapeSource:
    # The classes may be grouped under `articulated` and its siblings. A mesh unzipped in place is there twice.
    found = {
        f"{path.parts[-3]}/{stem(path)}": path
        for sub in matching(folder, "*/*Ply") + matching(folder, "*/*/*Ply")
        for path in cloud_files(sub)
    }
    ids, paths = list(found), list(found.values())
    classes, labels = number_classes(
        [MCGILL_FOLDERS.get(path.parts[-3].lower(), path.parts[-3]) for path in paths]
    )
    about = About(sized_name("McGill", len(ids), 457, "shapes"), "mcgill", False, tuple(classes))
    return ShapeSource(about, ids, labels, last_third(labels), paths, "y")


def read_shrec(folder: Path) -> ShapeSource:
    listing = folder / "test.cla" if (folder / "test.cla").exists() else matching(folder, "*.cla")[0]
    members = _read_cla(listing)
    meshes = {stem(path): path for path in matching(folder, "*/T*.off*") + matching(folder, "T*.off*")}
    if missing := [f"{shape}.off" for shape in members if shape not in meshes]:
        raise InputError(
            f"{listing} lists {len(missing)} meshes, such as {missing[0]}, that are not beside it."
        )
    ids = list(members)
    classes, labels = number_classes(list(members.values()))
    about = about_shapes(folder, classes, len(ids))
    if not about.default_split and "aligator" in map(str.lower, classes):
        about = About(sized_name("SHREC2015", len(ids), 1200, "shapes"), "shrec2015", False, about.classes)
    return ShapeSource(
        about, ids, labels, seeded_share(ids, labels, 0.25), [meshes[shape] for shape in ids], "y"
    )


def _read_cla(path: Path) -> dict[str, str]:
    """Each shape's class, from a Princeton Shape Benchmark classification file."""
    words = iter(read_text(path).split())
    members: dict[str, str] = {}
    try:
        mark, _, class_count, shape_count = (next(words), next(words), int(next(words)), int(next(words)))
        for _ in range(class_count):
            name, _, count = next(words), next(words), int(next(words))
            members |= {f"T{int(next(words))}": name for _ in range(count)}
        if mark == "PSB" and len(members) == shape_count:
            return members
    except (StopIteration, ValueError):
        pass
    raise InputError(
        f"{path} is cut short or not a classification file. It needs a PSB line, the numbers of classes and "
        "shapes, then `name parent count` and the ids of each class. Download it again."
    )
