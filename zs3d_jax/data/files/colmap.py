"""COLMAP's `points3D.txt` and `points3D.bin`. Each point ends in a list of the photos that show it."""

import struct
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import AXES, CHANNELS, named_columns, to_cloud
from zs3d_jax.data.files.source import bytes_left, check_promise, damaged
from zs3d_jax.data.files.table import take_rows
from zs3d_jax.io.textfiles import text_lines

POINT = np.dtype(
    [("point_id", "<u8"), *((a, "<f8") for a in AXES), *((c, "u1") for c in CHANNELS), ("error", "<f8")]
)
COUNT = struct.Struct("<Q")
SIGHTING_BYTES = 8  # The number of a photo, and of a feature in it.


def is_colmap_text(file: IO[bytes], path: Path) -> bool:
    file.seek(0)
    start = file.read(1000)
    return b"POINT3D_ID, X, Y, Z" in start or (path.name.startswith("points3D.txt") and start[:1].isdigit())


def read_colmap_text(file: IO[bytes], path: Path) -> Cloud:
    file.seek(0)
    table = take_rows((line for line in text_lines(file) if line.strip()[:1] not in "#"), len(POINT.descr))
    return to_cloud(named_columns(np.rec.fromarrays(table.T, POINT)), path)


def read_colmap_binary(file: IO[bytes], path: Path) -> Cloud:
    (count,) = COUNT.unpack(file.read(COUNT.size))
    size, points = bytes_left(file) + COUNT.size, bytearray()
    check_promise(count, bytes_left(file) // (POINT.itemsize + COUNT.size))
    for _ in range(count):
        points += file.read(POINT.itemsize)
        (sightings,) = COUNT.unpack(file.read(COUNT.size))
        if file.seek(SIGHTING_BYTES * sightings, 1) > size:
            raise damaged("is cut short")
    return to_cloud(named_columns(np.frombuffer(points, POINT)), path)
