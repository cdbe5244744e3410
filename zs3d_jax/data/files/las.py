"""LAS and LAZ, a million points at a time."""

import copy
import json
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import AXES, CHANNELS, find_roles, to_cloud
from zs3d_jax.data.files.source import FormatError, bytes_left, check_limit, check_promise, open_source
from zs3d_jax.io.errors import InputError

CHUNK_POINTS = 1_000_000
RESULT_TYPES = {"label": "i4", "confidence": "f4"}
OUR_RECORDS = "zs3d_jax"
MAX_RECORD_BYTES = 65535


def _open(file: IO[bytes]) -> Any:
    import laspy

    size, start = bytes_left(file), file.read(247)
    if not start.startswith(b"LASF"):
        raise FormatError("does not start with `LASF`. Give it the ending of its real format.")
    # laspy trusts the offset of the points and the counts of (extended) variable-length records.
    offset, records = struct.unpack_from("<II", start, 96)
    extended_records = struct.unpack_from("<I", start, 243)[0] if start[25] >= 4 else 0
    if max(offset, 54 * (records + extended_records)) > size:
        raise FormatError("is cut short or has a damaged header. Copy or export it again.")
    file.seek(0)
    reader = laspy.open(file, closefd=False)
    header = reader.header
    check_limit(header.point_count)
    if not header.are_points_compressed:
        check_promise(header.point_count, (size - offset) // header.point_format.size)
    return reader


def read_las(file: IO[bytes], path: Path) -> Cloud:
    with _open(file) as reader:
        names = [*AXES, *reader.header.point_format.dimension_names]
        dimensions = {role: names[position] for role, position in find_roles(names).items()}
        chunks = [
            {role: np.array(points[name]) for role, name in dimensions.items()}
            for points in reader.chunk_iterator(CHUNK_POINTS)
        ]
        check_promise(reader.header.point_count, sum(len(chunk["x"]) for chunk in chunks))
    if not chunks:
        return Cloud(np.empty((0, 3)))
    columns = {role: np.concatenate([chunk.pop(role) for chunk in chunks]) for role in dimensions}
    # The format has these fields whether or not anything filled them.
    if dimensions["label"] == "classification" and not columns["label"].any():
        del columns["label"]
    if "red" in columns and not any(columns[channel].any() for channel in CHANNELS):
        del columns["red"]
    return to_cloud(columns, path)


def write_las(path: Path, cloud: Cloud, added: dict[str, np.ndarray], classes: Sequence[str]) -> None:
    """A new file, at the finest decimal step whose 32-bit integers span the cloud."""
    import laspy

    finite = np.isfinite(cloud.xyz).all(axis=1)
    low, high = (
        (cloud.xyz[finite].min(axis=0), cloud.xyz[finite].max(axis=0)) if finite.any() else np.zeros((2, 3))
    )
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.global_encoding.wkt = True  # Required of this point format.
    header.offsets = ((low + high) / 2).round()
    header.scales = 10.0 ** np.ceil(np.log10(((high - low) / 2 + 1) / 2e9))

    def chunk(start: int) -> Any:
        rows = slice(start, start + CHUNK_POINTS)
        points = laspy.ScaleAwarePointRecord.zeros(len(finite[rows]), header=header)
        # LAS has no NaN: such a point keeps its row, at a corner of the bounds, marked as withheld.
        xyz = np.where(finite[rows, None], cloud.xyz[rows], low)
        points.X, points.Y, points.Z = ((xyz - header.offsets) / header.scales).round().astype(np.int32).T
        points.withheld = ~finite[rows]
        points.return_number = points.number_of_returns = np.ones(len(xyz), np.uint8)
        return points

    _write(path, header, map(chunk, range(0, len(finite), CHUNK_POINTS)), added, classes)


def extend_las(path: Path, source: Path, added: dict[str, np.ndarray], classes: Sequence[str]) -> None:
    """A copy of `source`, with its scale, offset, coordinate system and dimensions."""
    with open_source(source) as file, _open(file) as reader:
        if reader.header.point_count != len(added["label"]):
            raise InputError(f"{source} has changed since it was read. Run the command again.")
        _write(path, reader.header, reader.chunk_iterator(CHUNK_POINTS), added, classes)


def _write(
    path: Path, template: Any, chunks: Iterable[Any], added: dict[str, np.ndarray], classes: Sequence[str]
) -> None:
    import laspy

    # A COPC index describes the source's bytes, and would be wrong for the copy.
    stale = ("copc", OUR_RECORDS)
    extended_records = [record for record in template.evlrs or () if record.user_id not in stale]
    header = copy.deepcopy(template)
    header.vlrs = [record for record in header.vlrs if record.user_id not in stale]
    header.remove_extra_dims(
        [name for name in header.point_format.extra_dimension_names if name in RESULT_TYPES]
    )
    header.add_extra_dims([laspy.ExtraBytesParams(name, kind) for name, kind in RESULT_TYPES.items()])
    if len(names := json.dumps(list(classes)).encode()) <= MAX_RECORD_BYTES:
        header.vlrs.append(laspy.VLR(OUR_RECORDS, 1, "Class names, as JSON", names))
    added = {
        name: values for name, values in added.items() if name in set(header.point_format.dimension_names)
    }
    with laspy.open(path, "w", header=header, do_compress=path.suffix.lower() == ".laz") as writer:
        start = 0
        for chunk in chunks:
            points = laspy.ScaleAwarePointRecord.zeros(len(chunk), header=header)
            for name in set(chunk.array.dtype.names) - set(added):
                points.array[name] = chunk.array[name]
            for name, values in added.items():
                points.array[name] = values[start : start + len(chunk)]
            writer.write_points(points)
            start += len(chunk)
        if extended_records:
            writer.write_evlrs(laspy.vlrs.vlrlist.VLRList(extended_records))
