"""Reads LAS and LAZ, in chunks."""

import contextlib
import dataclasses
import functools
import re
import shutil
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.chunked import Chunked
from zs3d_jax.data.files.columns import AXES, CHANNELS, Columns, to_cloud, with_roles
from zs3d_jax.data.files.labelled import SCAN_CHANNELS, as_labelled
from zs3d_jax.data.files.las_crs import stated_frame
from zs3d_jax.data.files.las_extra_bytes import DESCRIPTOR, EXTRA_BYTES_RECORD
from zs3d_jax.data.files.las_noise import noise_rows
from zs3d_jax.data.files.las_records import (
    ABOUT_RECORDS,
    CLASS_RECORDS,
    UNCLASSIFIED,
    WAVEFORM_RECORD,
    read_json,
)
from zs3d_jax.data.files.source import FormatError, bytes_left, check_limit, check_promise, damaged, misnamed
from zs3d_jax.io.textfiles import decode

CHUNK_POINTS = 250_000  # Few enough to stay in the processor's cache, and five of LAZ's usual chunks.
ORIGINAL_CLASSIFICATION = "original_classification"
EXTENDED_RECORD = "<2x16sHQ32s"  # The header of a record that follows the points.
# How many layers each of LAZ 1.4's items has: the point, its colour without and with infrared, and its wave packet.
LAYERS, EXTRA_BYTES_ITEM = {10: 9, 11: 1, 12: 2, 13: 1}, 14  # Each extra byte is a layer.
DAMAGED_HEADER = "is cut short or has a damaged header. Copy or export it again."


@dataclasses.dataclass(frozen=True, eq=False)
class LasContent:
    """All of a file but its coordinates. Only colours and scaled dimensions are not also a Cloud's attributes."""

    header: Any
    standard: Columns  # Those that are not all zero.
    extra: Columns  # As stored, before their scales.
    classification: np.ndarray | None  # None if there is none but our own codes.
    waveforms: tuple[Path, int] | None = None  # The file beside it that holds them, and its time of change.


def read_las(file: IO[bytes], path: Path) -> Cloud:
    with open_las(file) as reader:
        header, frame = reader.header, stated_frame(reader.header)
        if not header.point_count:
            return Cloud(np.empty((0, 3)))
        columns, extra = _columns(reader.chunk_iterator(CHUNK_POINTS), header)
        check_promise(header.point_count, len(columns["x"]))
    content = LasContent(header, {}, extra, None, _waveforms(file, path, header))
    return _as_cloud(columns, content, frame, path, with_noise=True)


@contextlib.contextmanager
def chunked_las(file: IO[bytes], path: Path, limit: int) -> Iterator[Chunked]:
    import laspy

    def points_of(records: np.ndarray) -> Any:
        return laspy.ScaleAwarePointRecord(records, header.point_format, header.scales, header.offsets)

    def places(records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Noise must not stand for a surface, nor a class that a user has changed for one that we wrote."""
        points, marks = points_of(records), np.zeros(len(records), np.int64)
        for name in marked:
            marks = marks << 16 | np.array(points[name], np.uint16)
        return np.array([points.x, points.y, points.z]).T, marks

    def cloud(records: np.ndarray, with_noise: bool) -> Cloud:
        starts = range(0, len(records), CHUNK_POINTS)
        columns, extra = _columns((points_of(records[start:][:CHUNK_POINTS]) for start in starts), header)
        return _as_cloud(columns, LasContent(header, {}, extra, None, waveforms), frame(), path, with_noise)

    def chunks(size: int) -> Iterator[np.ndarray]:
        return (points.array for points in reader.chunk_iterator(size) if len(points))

    with open_las(file, limit) as reader:
        header, position = reader.header, file.tell()
        waveforms = _waveforms(file, path, header)
        frame = functools.cache(lambda: stated_frame(header))  # Lazy, since a small file is read anew.
        file.seek(position)
        ours = {ORIGINAL_CLASSIFICATION, "label"} if read_json(header, ABOUT_RECORDS) else set()
        marked = ["withheld", "classification", *sorted(ours & {*header.point_format.dimension_names})]
        yield Chunked(header.point_count, chunks, places, cloud)


def _as_cloud(
    columns: Columns, content: LasContent, frame: dict[str, Any], path: Path, with_noise: bool
) -> Cloud:
    """Fills in the `standard` dimensions and the `classification` of `content`."""
    header, extra = content.header, content.extra
    classes, about = read_json(header, CLASS_RECORDS), read_json(header, ABOUT_RECORDS) or {}
    withheld, classification = columns["withheld"].astype(bool), columns["classification"]
    # The format has its standard fields whether or not anything filled them.
    has_colour = any(columns[channel].any() for channel in CHANNELS if channel in columns)
    standard = {}
    for name in filter(columns.__contains__, header.point_format.standard_dimension_names):
        if has_colour if name in CHANNELS else columns[name].any():
            standard[name] = columns[name]
        else:
            del columns[name]
    cloud = dataclasses.replace(to_cloud(with_roles(columns), path), **frame)
    if with_noise:
        given = extra.get(ORIGINAL_CLASSIFICATION, classification) if about else classification
        withheld |= noise_rows(cloud.xyz, given)
    is_ours = False
    if classes and ("label" in extra or about):
        codes = np.array([*about.get("codes", ()), UNCLASSIFIED])
        labels = cloud.labels if "label" in extra else _labels_by_code(classification, codes)
        if about and labels is not None:
            is_ours = np.array_equal(codes[labels.clip(-1, len(codes) - 1)], classification)
        cloud = as_labelled(dataclasses.replace(cloud, labels=labels), classes, about)
        if cloud.rgb is None:
            standard = {name: values for name, values in standard.items() if name not in CHANNELS}
        if about and extra.keys() >= set(SCAN_CHANNELS):
            standard |= zip(CHANNELS, map(extra.pop, SCAN_CHANNELS), strict=True)
    content = dataclasses.replace(
        content, standard=standard, classification=None if is_ours else classification
    )
    return dataclasses.replace(cloud, withheld=withheld if withheld.any() else None, stored=content)


def _columns(chunks: Iterable[Any], header: Any) -> tuple[Columns, Columns]:
    """Every dimension's values, and the extra ones as they are stored."""
    fields = header.point_format
    names = [*AXES, *(name for name in fields.dimension_names if name not in ("X", "Y", "Z"))]
    scaled = [dimension.name for dimension in fields.extra_dimensions if dimension.is_scaled]
    parts, stored = ({name: list[np.ndarray]() for name in group} for group in (names, scaled))
    for points in chunks:
        for name in parts:
            parts[name].append(np.array(points[name]))
        for name in stored:
            stored[name].append(points.array[name].copy())
    columns = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    return columns, {
        name: np.concatenate(stored[name]) if name in stored else columns[name]
        for name in fields.extra_dimension_names
    }


def _labels_by_code(classification: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For a copy that lost its extra dimensions. The last code, and any that several classes share, is no label."""
    labels = np.full(256, -1)
    labels[codes[:-1]] = np.arange(len(codes) - 1)
    labels[np.bincount(codes[:-1], minlength=256) > 1] = -1
    return labels[classification]


def _waveforms(file: IO[bytes], path: Path, header: Any) -> tuple[Path, int] | None:
    """The file that holds them, if there is one. Those inside LAS 1.3, which laspy skips, join the header's records."""
    import laspy

    start = header.start_of_waveform_data_packet_record
    if header.version.minor == 3 and header.global_encoding.waveform_data_packets_internal and start:
        file.seek(0)
        file.seek(min(start + struct.calcsize(EXTENDED_RECORD), bytes_left(file)))
        header.evlrs = [laspy.VLR(*WAVEFORM_RECORD, "Waveform data packets", file.read())]
    beside = path.with_name(path.name.removesuffix(".gz")).with_suffix(".wdp")
    is_beside = header.global_encoding.waveform_data_packets_external and beside.is_file()
    return (beside.absolute(), beside.stat().st_mtime_ns) if is_beside else None


@contextlib.contextmanager
def open_las(file: IO[bytes], limit: int = 0) -> Iterator[Any]:
    """A laspy reader, after checking the counts and offsets that laspy takes on trust."""
    import laspy

    size = bytes_left(file)
    if file.read(4) != b"LASF":
        raise misnamed("does not start with `LASF`")
    with contextlib.ExitStack() as stack:
        if repairs := dict(_text_repairs(file, size)):
            original, file = file, stack.enter_context(tempfile.TemporaryFile())
            original.seek(0)
            shutil.copyfileobj(original, file)
            for position, text in repairs.items():
                file.seek(position)
                file.write(text)
        file.seek(0)
        reader = stack.enter_context(laspy.open(file, closefd=False))
        header = reader.header
        check_limit(header.point_count, limit=limit)
        if header.are_points_compressed:
            reader.laz_backend = _laz_backend(file, header, size)
        else:
            room = (size - header.offset_to_point_data) // header.point_format.size
            check_promise(header.point_count, room, limit=limit)
        yield reader


def _laz_backend(file: IO[bytes], header: Any, size: int) -> Any:
    """The parallel decoder if the file has a sound table of chunks. On a wrong one it would end the process."""
    import laspy

    compressor, chunk_points = struct.unpack_from("<H10xI", header.vlrs.get("LasZipVlr")[0].record_data)
    if compressor == 1:  # Before LASzip 2.0 there were no chunks.
        return laspy.LazBackend.Laszip
    (table,) = _unpack_at(file, header.offset_to_point_data, "<q")
    if table == -1:  # A writer that could not seek put the table's place last.
        (table,) = _unpack_at(file, size - 8, "<q")
    is_sound = header.offset_to_point_data < table <= size - 8 and _unpack_at(file, table + 4, "<I")[0] < size
    if not is_sound:
        raise damaged("is cut short: the index at its end is missing")
    _check_chunks(file, header, table)
    file.seek(header.offset_to_point_data)
    has_huge_chunks = CHUNK_POINTS < chunk_points < 2**32 - 1  # The last value means that their sizes vary.
    return laspy.LazBackend.Lazrs if has_huge_chunks else laspy.LazBackend.LazrsParallel


def _check_chunks(file: IO[bytes], header: Any, end: int) -> None:
    """The decoder sets aside as much memory as a chunk or one of its layers claims, before it looks."""
    import lazrs

    record, start = header.vlrs.get("LasZipVlr")[0].record_data, header.offset_to_point_data + 8
    items = list(struct.iter_unpack("<HHH", record[34:][: 6 * record[32]]))
    layers = sum(size if kind == EXTRA_BYTES_ITEM else LAYERS.get(kind, 0) for kind, size, _ in items)
    file.seek(header.offset_to_point_data)
    for count, length in lazrs.read_chunk_table(file, lazrs.LazVlr(record)):
        # After its first point and a count, a chunk has the length of each layer.
        lengths = (
            _unpack_at(file, start + sum(item[1] for item in items) + 4, f"<{layers}I")
            if layers and count and length
            else ()
        )
        if sum(lengths) > length or (start := start + length) > end:
            raise damaged("is damaged: its chunks are not as long as they say")


def _text_repairs(file: IO[bytes], size: int) -> Iterator[tuple[int, bytes]]:
    """Positions and ASCII stand-ins for the few texts in which laspy cannot take an accent."""
    (minor,), (header_size, points_start, count) = _unpack_at(file, 25, "B"), _unpack_at(file, 94, "<HII")
    extended = _unpack_at(file, 235, "<QI") if minor >= 4 else (0, 0)
    if points_start > size:
        raise FormatError(DAMAGED_HEADER)
    for (position, records), form in ((header_size, count), "<2x16sHH32s"), (extended, EXTENDED_RECORD):
        for _ in range(records):
            user, kind, length, description = _unpack_at(file, position, form)
            content = position + struct.calcsize(form)
            if content + length > size:
                raise FormatError(DAMAGED_HEADER)
            texts = {position + 2: user} | ({content - 32: description} if "Q" in form else {})
            if (decode(user.partition(b"\0")[0]), kind) == EXTRA_BYTES_RECORD:
                for start in range(content, content + length, DESCRIPTOR.itemsize):
                    places = {place: _unpack_at(file, place, "32s")[0] for place in (start + 4, start + 160)}
                    texts |= {place: text for place, text in places.items() if "\ufffd" in decode(text)}
            for place, text in texts.items():
                if not text.partition(b"\0")[0].isascii():
                    yield place, re.sub(rb"[\x80-\xff]", b"_", text)
            position = content + length


def _unpack_at(file: IO[bytes], position: int, form: str) -> tuple:
    file.seek(0)
    if position + struct.calcsize(form) > bytes_left(file):
        raise FormatError(DAMAGED_HEADER)
    file.seek(position)
    return struct.unpack(form, file.read(struct.calcsize(form)))
