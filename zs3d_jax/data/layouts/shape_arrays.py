"""Shapes already sampled into HDF5 files: ModelNet's layout and ScanObjectNN's."""

import json
import re
from pathlib import Path

import numpy as np

from zs3d_jax.data.layouts.catalogue import SCANOBJECTNN, about_shapes
from zs3d_jax.data.layouts.source import ShapeSource, index_labels, listed_files, matching, open_hdf5
from zs3d_jax.data.store import About
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_classes
from zs3d_jax.io.textfiles import read_text


def read_modelnet(folder: Path) -> ShapeSource:
    classes = read_classes(folder / "shape_names.txt")
    sides = []
    for side in ("train", "test"):
        listing = folder / f"{side}_files.txt"
        sides.append(listed_files(listing) if listing.exists() else matching(folder, f"ply_data_{side}*.h5"))
    fix = "Check shape_names.txt: labels count its lines from 0."
    ids, labels, is_test, points = _read_files(sides[0], sides[1], list(classes), fix)
    return ShapeSource(
        about_shapes(folder, list(classes.values()), len(ids)), ids, labels, is_test, points, "y"
    )


def read_scanobjectnn(folder: Path) -> ShapeSource:
    """The folder's plainest variant: the others hold the same objects, perturbed. Background points stay."""
    variant = min((path.stem.partition("_")[2] for path in matching(folder, "*_objectdataset*.h5")), key=len)
    train, test = (matching(folder, f"{side}_{variant}.h5") for side in ("training", "test"))
    known = list(range(len(SCANOBJECTNN)))
    ids, labels, is_test, points = _read_files(train, test, known, "Download it again.")
    name = f"ScanObjectNN ({folder.name}/{variant}, {len(ids):,} shapes)"
    return ShapeSource(About(name, "scanobjectnn", False, SCANOBJECTNN), ids, labels, is_test, points, "y")


def _read_files(
    train: list[Path], test: list[Path], known: list[int], fix: str
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    ids, labels, is_test, points = [], [], [], []
    for path in train + test:
        with open_hdf5(path) as file:
            data, label = file["data"], file["label"][:].ravel()
            if data.ndim != 3 or data.shape[2] < 3 or len(data) != len(label) or (label < 0).any():
                raise InputError(
                    f"{path} has `data` of shape {data.shape} and {(label >= 0).sum()} labels. "
                    "It should hold shapes x points x 3, and a label for each shape."
                )
            points.append(data[:, :, :3])
        labels.append(index_labels(label, known, path, fix))
        ids += _ids(path, len(label))
        is_test += [path in test] * len(label)
    if len(counts := {array.shape[1] for array in points}) != 1:
        raise InputError(
            f"The HDF5 files should have one number of points a shape, and have {sorted(counts)}."
        )
    return ids, np.concatenate(labels), np.array(is_test), np.concatenate(points)


def _ids(path: Path, count: int) -> list[str]:
    """The names of the meshes, where the archive kept them."""
    index = path.with_name(re.sub(r"(\d*)$", r"_\1_id2file.json", path.stem, count=1))
    if not index.exists():
        return [f"{path.stem}/{row}" for row in range(count)]
    try:
        names = [name.rsplit(".", 1)[0] for name in json.loads(read_text(index))]
    except (ValueError, TypeError, AttributeError):
        names = []
    if len(names) != count:
        raise InputError(f"{index} does not list the {count} shapes of {path.name}. Restore or delete it.")
    return names
