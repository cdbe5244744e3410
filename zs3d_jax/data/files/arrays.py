"""NPY: a table with a row a point, or named fields."""

import dataclasses
import json
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import named_columns, to_cloud
from zs3d_jax.data.files.source import MAX_HEADER_BYTES, FormatError, bytes_left, check_promise
from zs3d_jax.data.files.unnamed_columns import guess_columns

MAX_COLUMNS = 64
CLASSES_MARK = (
    b"\nmodel-labelled by zs3d_jax; classes: "  # Follows a labelled array, before its names in JSON.
)


def read_npy(file: IO[bytes], path: Path) -> Cloud:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file, MAX_HEADER_BYTES)
    if dtype.hasobject:
        raise FormatError("holds pickled objects, which are never loaded. Save a plain N x 3 array instead.")
    if 0 in shape:
        return Cloud(np.empty((0, 3)))
    shape = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    is_table = dtype.kind in "iuf" and len(shape) == 2 and 3 <= shape[1] <= MAX_COLUMNS
    if not is_table and not (dtype.names and len(shape) == 1):
        raise FormatError(
            f"holds {dtype} of shape {shape}. Save one point a row: N x 3, or more columns after xyz."
        )
    check_promise(shape[0], bytes_left(file) // (dtype.itemsize * (shape[1] if is_table else 1)))
    file.seek(0)
    array = npy.read_array(file, max_header_size=MAX_HEADER_BYTES).reshape(shape)
    cloud = to_cloud(guess_columns(list(array.T)) if is_table else named_columns(array), path)
    if file.read(len(CLASSES_MARK)) == CLASSES_MARK:
        return dataclasses.replace(cloud, classes=tuple(map(str, json.load(file))), model_labelled=True)
    return cloud
