"""Writes LAS and LAZ: a copy of a LAS input with the results added, or a new file."""

import contextlib
import copy
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import las
from zs3d_jax.data.files.attributes import kept_attributes, names_beside
from zs3d_jax.data.files.columns import AXES, CHANNELS, Columns, column_key
from zs3d_jax.data.files.las_crs import local_wkt
from zs3d_jax.data.files.las_extra_bytes import (
    DESCRIPTOR,
    EXTRA_BYTES_RECORD,
    descriptors_of,
    set_range,
    stored_range,
)
from zs3d_jax.data.files.source import open_source
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.tables import METRES

MAX_RECORD_BYTES = 65535
MAX_EXTRA_DIMENSIONS = MAX_RECORD_BYTES // DESCRIPTOR.itemsize
NEW_POINT_FORMAT = 7  # The smallest of LAS 1.4's own that has colours.


def write_las(
    path: Path, cloud: Cloud, results: Columns, rgb: np.ndarray, classes: Sequence[str], keep: np.ndarray
) -> None:
    """A new file, at the finest decimal step whose 32-bit integers span the cloud."""
    import laspy

    finite = np.isfinite(cloud.xyz).all(axis=1)
    xyz = cloud.xyz[finite] if finite.any() else np.zeros((1, 3))
    low, high = xyz.min(axis=0), xyz.max(axis=0)
    header = laspy.LasHeader(version="1.4", point_format=NEW_POINT_FORMAT)
    header.global_encoding.wkt = True  # Required of this point format.
    header.offsets = ((low + high) / 2).round()
    header.scales = 10.0 ** np.ceil(np.log10(((high - low) / 2 + 1) / 2e9))
    if cloud.units:
        metres = METRES[cloud.units] if isinstance(cloud.units, str) else float(cloud.units)
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(local_wkt(metres)))
    attributes = kept_attributes(cloud, results, path)
    standard = _take_standard(header, attributes)
    names = names_beside(
        attributes, [*AXES, *header.point_format.dimension_names, *header.point_format.dtype().names]
    )
    added = dict(zip(names, attributes.values(), strict=True)) | results
    withheld = ~finite if cloud.withheld is None else ~finite | cloud.withheld

    def chunk(start: int) -> np.ndarray:
        rows = slice(start, start + las.CHUNK_POINTS)
        points = laspy.ScaleAwarePointRecord.zeros(len(finite[rows]), header=header)
        # LAS has no NaN: such a point keeps its row, at a corner of the bounds, marked as withheld.
        xyz = np.where(finite[rows, None], cloud.xyz[rows], low)
        points.X, points.Y, points.Z = ((xyz - header.offsets) / header.scales).round().astype(np.int32).T
        points.withheld = withheld[rows]
        points.return_number = points.number_of_returns = np.ones(len(xyz), np.uint8)
        for name, values in standard.items():
            points[name] = values[rows]
        return points.array

    with open(path, "wb") as file:
        chunks = map(chunk, range(0, len(finite), las.CHUNK_POINTS))
        _write(file, path, header, chunks, added, rgb, classes, keep)


def extend_las(
    path: Path,
    source: Path,
    results: Columns,
    rgb: np.ndarray | None,
    classes: Sequence[str],
    keep: np.ndarray,
) -> None:
    """A copy of `source`, with its scale, offset, records and dimensions. `rgb` fills colours that are all zero."""
    with contextlib.closing(_header_and_chunks(source)) as parts, open(path, "wb") as file:
        header = next(parts)
        if header.point_count != len(keep):
            raise InputError(f"{source} has changed since it was read. Run the command again.")
        _write(file, path, header, parts, results, rgb, classes, keep)


def check_extension(path: Path, source: Path, results: Columns) -> None:
    """Does all that `extend_las` does but for the points, in memory."""
    with contextlib.closing(_header_and_chunks(source)) as parts:
        header = next(parts)
    try:
        _write(io.BytesIO(), path, header, [], results, None, [], np.empty(0, bool))
    except InputError:
        raise
    except Exception as error:  # laspy and its backends have no common kind of error.
        raise InputError(
            f"Cannot write {path} with the header of {source} ({error}). Write PLY or NPY."
        ) from None


def check_room(path: Path, dimensions: int) -> None:
    if dimensions > MAX_EXTRA_DIMENSIONS:
        raise InputError(
            f"A {path.suffix} file would need {dimensions} extra dimensions, and LAS holds {MAX_EXTRA_DIMENSIONS}. "
            "Write PLY or NPY."
        )


def _header_and_chunks(source: Path) -> Any:
    """A generator, so that a failure to write is never blamed on the source."""
    with open_source(source) as file, las.open_las(file) as reader:
        yield reader.header
        for points in reader.chunk_iterator(las.CHUNK_POINTS):
            yield points.array


def _take_standard(header: Any, attributes: Columns) -> Columns:
    """Moves out of `attributes` those that a standard dimension of the same name can hold exactly."""
    free = {column_key(dimension.name): dimension for dimension in header.point_format.dimensions}
    standard = {}
    for name, values in list(attributes.items()):
        if (key := column_key(name)) in free and key not in (*AXES, *CHANNELS):
            dimension = free.pop(key)
            in_range = dimension.min <= values.min() and values.max() <= dimension.max
            if dimension.name == "gps_time" or (in_range and not (values % 1).any()):
                standard[dimension.name] = attributes.pop(name).astype(dimension.dtype or np.uint8)
    return standard


def _write(
    file: IO[bytes],
    path: Path,
    template: Any,
    chunks: Iterable[np.ndarray],
    added: Columns,
    rgb: np.ndarray | None,
    classes: Sequence[str],
    keep: np.ndarray,
) -> None:
    import laspy

    header, descriptors = _output_header(path, template, added, classes)
    channels = [name for name in CHANNELS if name in header.point_format.dimension_names]
    ranges: dict[str, list[np.ndarray]] = {name: [] for name in header.point_format.extra_dimension_names}
    # The error handler lets accented bytes in the header through as they are.
    options = {"do_compress": path.suffix.lower() == ".laz", "closefd": False, "encoding_errors": "ignore"}
    with laspy.LasWriter(file, header, **options) as writer:
        start = 0
        for chunk in chunks:
            rows, start = slice(start, start + len(chunk)), start + len(chunk)
            points = np.zeros(len(chunk), header.point_format.dtype())
            # The input's dimensions come first and in their order, though some have new names.
            for name, old_name in zip(points.dtype.names or (), chunk.dtype.names or (), strict=False):
                points[name] = chunk[old_name]
            for name, values in added.items():
                points[name] = values[rows]
            if rgb is not None and not any(points[name].any() for name in channels):
                for name, values in zip(channels, rgb[rows].T, strict=False):
                    points[name] = values.astype(np.uint16) * 257
            points = points[keep[rows]]
            for descriptor, (name, found) in zip(descriptors, ranges.items(), strict=True):
                found.extend(stored_range(points[name], descriptor))
            writer.write_points(laspy.PackedPointRecord(points, header.point_format))
        for descriptor, found in zip(descriptors, ranges.values(), strict=True):
            set_range(descriptor, found)
        writer.header.vlrs.get_by_id(EXTRA_BYTES_RECORD[0], [4])[0].record_data = descriptors.tobytes()
        if extended := [record for record in template.evlrs or () if _still_holds(record)]:
            writer.write_evlrs(laspy.vlrs.vlrlist.VLRList(extended))


def _output_header(
    path: Path, template: Any, added: Columns, classes: Sequence[str]
) -> tuple[Any, np.ndarray]:
    """The header, and a descriptor for each of its extra dimensions."""
    import laspy
    from laspy.point.dims import VERSION_TO_POINT_FMT

    old = list(template.point_format.extra_dimensions)
    check_room(path, len(old) + len(added))
    names = [*names_beside([dimension.name for dimension in old], added), *added]
    types = [*(dimension.dtype for dimension in old), *(values.dtype for values in added.values())]
    header = copy.deepcopy(template)
    # laspy cannot write LAS 1.0, of which 1.1 is a superset, nor a point format that is newer than the version.
    needed = min(name for name, formats in VERSION_TO_POINT_FMT.items() if header.point_format.id in formats)
    header.version = max(header.version, laspy.header.Version.from_str(needed))
    header.remove_extra_dims([dimension.name for dimension in old])
    header.add_extra_dims(list(map(laspy.ExtraBytesParams, names, types)))
    # A plain record takes the place of laspy's, which it would rewrite.
    descriptors = descriptors_of(header).copy()
    described = {descriptor["name"]: descriptor for descriptor in descriptors_of(template)}
    for index, dimension in enumerate(old):
        descriptors[index] = described.get(dimension.name.encode(), descriptors[index])
    descriptors["name"] = [name.encode() for name in names]
    header.vlrs[:] = [
        *filter(_still_holds, header.vlrs),
        laspy.VLR(*EXTRA_BYTES_RECORD, "Extra bytes", descriptors.tobytes()),
        *_class_records(classes),
    ]
    return header, descriptors


def _still_holds(record: Any) -> bool:
    """A COPC index describes the source's bytes, and would be wrong for the copy."""
    is_replaced = (
        record.user_id == las.OUR_RECORDS or (record.user_id, record.record_id) == EXTRA_BYTES_RECORD
    )
    return not is_replaced and record.user_id != "copc"


def _class_records(classes: Sequence[str]) -> Iterator[Any]:
    import laspy

    names = json.dumps(list(classes)).encode()
    for start in range(0, len(names), MAX_RECORD_BYTES):
        yield laspy.VLR(
            las.OUR_RECORDS, 1, "Model-labelled classes, as JSON", names[start:][:MAX_RECORD_BYTES]
        )
