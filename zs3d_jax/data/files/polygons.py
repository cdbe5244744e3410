"""Faces of any number of corners, as triangles."""

import array
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from zs3d_jax.data.files.source import FormatError, check_promise


def fan_triangles(polygons: Iterable[Sequence[int]]) -> np.ndarray:
    sizes, corners = array.array("q"), array.array("q")
    for polygon in polygons:
        sizes.append(len(polygon))
        corners.extend(polygon)
    return fan(np.asarray(sizes), np.asarray(corners))


def fan(sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(F, 3) triangles around each polygon's first corner. `corners` holds the polygons end to end."""
    if (sizes == 3).all():
        return corners.reshape(-1, 3).astype(np.int64)
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    last = np.flatnonzero(np.arange(len(corners)) - first >= 2)
    return corners[np.stack([first[last], last - 1, last], axis=1)].astype(np.int64)


def read_rows(lines: Iterable[bytes], count: int, fields: np.dtype) -> np.ndarray:
    """The next `count` lines as records; values beyond the fields are passed over."""
    rows = itertools.islice(lines, count)
    if (first := next(rows, None)) is None:
        check_promise(count, 0, "vertices")
        return np.empty(0, fields)
    used = range(len(fields.names or ()))
    records = np.loadtxt(itertools.chain([first], rows), fields, usecols=used, ndmin=1)
    check_promise(count, len(records), "vertices")
    return records


def read_faces(lines: Iterable[bytes], count: int, skip: int = 0) -> np.ndarray:
    """Triangles from the next `count` lines: `skip` other values, a size, and that many corners."""
    rows = list(itertools.islice(lines, count))
    check_promise(count, len(rows), "faces")
    try:
        table = np.loadtxt(rows, np.int64, usecols=range(skip, skip + 4), ndmin=2) if rows else None
        if table is not None and (table[:, 0] == 3).all():
            return table[:, 1:].copy()
    except ValueError:
        pass  # Some face has under three corners, or is broken: the slow way tells which.
    return fan_triangles(_corners(row.split()[skip:]) for row in rows)


def _corners(values: list[bytes]) -> list[int]:
    size = int(values[0])
    if not 0 <= size < len(values):
        raise FormatError(
            f"is cut short or damaged: a face lacks some of its {size} corners. Export it again."
        )
    return [int(value) for value in values[1 : size + 1]]
