"""An input's other columns, made fit to be written beside the results."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import Columns, column_key, unused_name
from zs3d_jax.io.progress import log

MAX_NAME_CHARACTERS = 32  # LAS allows no more.


def names_beside(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """`names`, with `original_` before any that a reader could mistake for a `taken` one."""
    keys, result = set(map(column_key, taken)), list[str]()
    for name in names:
        if column_key(name) in keys:
            name = f"original_{name}"
        if name in result or len(name.encode()) > MAX_NAME_CHARACTERS:
            name = unused_name(ascii_name(name)[: MAX_NAME_CHARACTERS - 4], result)
        result.append(name)
    return result


def kept_attributes(cloud: Cloud, taken: Iterable[str], path: Path) -> Columns:
    """The attributes as (N,) numbers with plain names, as PLY and LAS need them. Those hold no text."""
    names, columns = [], []
    for name, values in cloud.attributes.items():
        if values.dtype.kind not in "biuf":
            log.warning("A %s file cannot hold the text of %r. Write .npy to keep it.", path.suffix, name)
        elif values.ndim == 1:
            names.append(ascii_name(name))
            columns.append(values)
        else:
            parts = values.reshape(len(values), -1).T
            names += [f"{ascii_name(name)}_{index}" for index in range(len(parts))]
            columns += list(parts)
    return dict(zip(names_beside(names, taken), map(_common_type, columns), strict=True))


def ascii_name(name: str, otherwise: str = "column") -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"[^A-Za-z0-9_]+", "_", plain).strip("_") or otherwise


def _common_type(values: np.ndarray) -> np.ndarray:
    """The same values in a type that every reader knows, of 32 bits if they fit."""
    if values.dtype.itemsize == 8:
        with np.errstate(over="ignore", invalid="ignore"):
            narrow = (values.astype(kind) for kind in ("<i4", "<f4"))
            exact = (column for column in narrow if np.array_equal(column, values, equal_nan=True))
            return next(exact, values.astype("<f8", copy=False))
    wider = {"?": "u1", "e": "<f4", "g": "<f8"}
    return values.astype(wider.get(values.dtype.char, values.dtype.newbyteorder("<")), copy=False)
