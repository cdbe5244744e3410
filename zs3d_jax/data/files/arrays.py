"""NPY and NPZ: a table with a row a point, named fields, or several named arrays."""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import (
    AXES,
    CHANNELS,
    NORMALS,
    Columns,
    column_key,
    find_roles,
    named_columns,
    to_cloud,
    unused_name,
    with_roles,
)
from zs3d_jax.data.files.labelled import as_labelled
from zs3d_jax.data.files.source import (
    MAX_HEADER_BYTES,
    FormatError,
    bytes_left,
    check_expansion,
    check_promise,
)
from zs3d_jax.data.files.unnamed_columns import guess_columns

MAX_COLUMNS = 64  # A wider array is not taken for a table of points.
# After a labelled array, each of these starts a line of JSON.
ABOUT_MARK = b"\nabout: "
CLASSES_MARK = b"\nmodel-labelled by zs3d_jax; classes: "
# What an NPZ's arrays are usually called. Where it has several names for one role, the earliest wins.
ARRAY_NAMES = {
    "points": "xyz points point coord coords coordinates vertices verts positions pos pointcloud cloud pc pts",
    "colours": "rgb rgba colors colours color colour vertexcolors",
    "normals": "normals normal",
    "faces": "faces triangles",
}


def read_npy(file: IO[bytes], path: Path) -> Cloud:
    if (array := _read_array(file, bytes_left(file))) is None:
        raise FormatError("holds pickled objects, which are never loaded. Save a plain N x 3 array instead.")
    cloud = to_cloud(_table_columns(array), path)
    start = file.read(len(CLASSES_MARK))
    if not start.startswith((ABOUT_MARK, CLASSES_MARK)):
        return cloud
    about, _, classes = (start + file.read()).partition(CLASSES_MARK)
    return as_labelled(cloud, json.loads(classes), json.loads(about.removeprefix(ABOUT_MARK) or "{}"))


def read_npz(file: IO[bytes], path: Path) -> Cloud:
    """The points, and every other array that has a row for each of them."""
    arrays = _read_archive(file)
    keys = {column_key(name): name for name in arrays}
    named = {
        role: next((keys[alias] for alias in aliases.split() if alias in keys), "")
        for role, aliases in ARRAY_NAMES.items()
    }
    faces = arrays.pop(named["faces"], None)
    if faces is not None and (faces.dtype.kind not in "iu" or faces.shape[1:] != (3,)):
        raise FormatError(f"has faces of {faces.dtype} and shape {faces.shape}. Save them as F x 3 integers.")
    roles = find_roles(list(arrays))
    if not named["points"] and all(axis in roles for axis in AXES):
        columns, count = {}, len(list(arrays.values())[roles["x"]])
    else:
        columns = _table_columns(arrays.pop(named["points"] or _only_table(arrays, list(named.values()))))
        count = len(next(iter(columns.values())))
    for name, values in arrays.items():
        if values.shape[:1] != (count,):
            continue
        parts = {named["colours"]: CHANNELS, named["normals"]: NORMALS}.get(name)
        if parts and values.shape[1:] in ((3,), (4,)):
            columns |= zip((*parts, "alpha"), values.T, strict=False)
        else:
            columns[unused_name(name, columns)] = values[:, 0] if values.shape[1:] == (1,) else values
    return to_cloud(with_roles(columns), path, None if faces is None else faces.astype(np.int64))


def _read_archive(file: IO[bytes]) -> Columns:
    """The arrays that are not pickled."""
    size, arrays = bytes_left(file), {}
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_expansion(size, sum(member.file_size for member in members))
        for member in members:
            with archive.open(member) as content:
                if (array := _read_array(content, member.file_size)) is not None:
                    arrays[member.filename.removesuffix(".npy") or "unnamed"] = array
    return arrays


def _only_table(arrays: Columns, not_points: list[str]) -> str:
    """The name of the one array that could be the points. A pose or a camera has at most four rows."""
    tables = [name for name, array in arrays.items() if _is_table(array) and name not in not_points]
    tables = [name for name in tables if len(arrays[name]) > 4] or tables
    if len(tables) == 1:
        return tables[0]
    held = ", ".join(f"{name[:30]} {arrays[name].shape}" for name in (tables or list(arrays))[:5])
    problem = "is ambiguous: several arrays could be the points" if tables else "holds no array of points"
    raise FormatError(f"{problem} ({held or 'pickles are never loaded'}). Save them as `points`, N x 3.")


def _read_array(file: IO[bytes], size: int) -> np.ndarray | None:
    """None for pickled objects. A batch of one cloud loses its first axis."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    # numpy reads as much as the header says that it is long, and only then applies the limit.
    start = io.BytesIO(file.read(min(size, MAX_HEADER_BYTES)))
    shape, _, dtype = read_header(start, MAX_HEADER_BYTES)
    if dtype.hasobject:
        return None
    shape = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    if shape:
        check_promise(
            shape[0], (size - npy.MAGIC_LEN - start.tell()) // max(1, dtype.itemsize * math.prod(shape[1:]))
        )
    file.seek(0)
    return npy.read_array(file, max_header_size=MAX_HEADER_BYTES).reshape(shape)


def _is_table(array: np.ndarray) -> bool:
    if array.dtype.names:
        return array.ndim == 1
    return array.dtype.kind in "iuf" and array.ndim == 2 and 3 <= array.shape[1] <= MAX_COLUMNS


def _table_columns(array: np.ndarray) -> Columns:
    if not array.size:
        return dict.fromkeys(AXES, np.empty(0))
    if not _is_table(array):
        raise FormatError(
            f"holds {array.dtype} of shape {array.shape}. Save one point a row: N x 3, or more columns after xyz."
        )
    return named_columns(array) if array.dtype.names else guess_columns(list(array.T))
