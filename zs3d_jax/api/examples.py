"""Example shapes by class, from a folder or from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.layouts.source import cloud_files, entries, matching, stem
from zs3d_jax.io.errors import InputError

ExampleSource = str | os.PathLike | Mapping[str, Any] | None


def example_shapes(source: ExampleSource) -> dict[str, list[Any]]:
    """A folder has a folder of shapes for each class. A file directly in it is the one example of its own name."""
    if not source:
        return {}
    if isinstance(source, Mapping):
        found = {str(name).strip(): as_shapes(shapes) for name, shapes in source.items()}
    else:
        found = _from_folder(Path(source).expanduser())
    if empty := [name for name, shapes in found.items() if not (name and shapes)]:
        raise InputError(
            f"The examples of {empty[0]!r} hold no mesh or point file. Add one, or remove the class."
        )
    return found


def as_shapes(shapes: Any) -> list[Any]:
    return list(shapes) if is_many(shapes) or (isinstance(shapes, list) and not shapes) else [shapes]


def is_many(shapes: Any) -> bool:
    """Whether this is a list of shapes, and not one Cloud, array or path."""
    single = Cloud | str | os.PathLike
    if isinstance(shapes, single) or not hasattr(shapes, "__len__") or not len(shapes):
        return False
    return isinstance(shapes[0], single) or np.ndim(shapes[0]) == 2


def files_below(folder: Path) -> list[Path]:
    """The meshes and point files in a folder, at any depth."""
    return [
        path for below in (folder, *matching(folder, "**/*")) if below.is_dir() for path in cloud_files(below)
    ]


def _from_folder(folder: Path) -> dict[str, list[Any]]:
    fix = "Give --examples a folder with a folder of shapes for each class, as in examples/chair/a.obj."
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {fix}")
    found: dict[str, list[Any]] = {}
    for path in cloud_files(folder):
        found.setdefault(stem(path), []).append(path)
    has_loose = bool(found)
    for inner in filter(Path.is_dir, entries(folder)):
        files = files_below(inner)
        if files or not has_loose:  # Beside loose meshes, a folder with none holds their textures.
            found.setdefault(inner.name, []).extend(files)
    if not found:
        raise InputError(f"{folder} holds no examples. {fix}")
    return found
