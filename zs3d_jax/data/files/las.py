"""Reads LAS and LAZ, in chunks."""

import contextlib
import dataclasses
import json
import re
import shutil
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import AXES, CHANNELS, to_cloud, with_roles
from zs3d_jax.data.files.las_crs import stated_frame
from zs3d_jax.data.files.las_extra_bytes import DESCRIPTOR, EXTRA_BYTES_RECORD
from zs3d_jax.data.files.las_noise import noise_rows
from zs3d_jax.data.files.source import FormatError, bytes_left, check_limit, check_promise
from zs3d_jax.io.textfiles import decode

CHUNK_POINTS = 250_000  # Few enough to stay in the processor's cache, and five of LAZ's usual chunks.
OUR_RECORDS = "zs3d_jax"  # They hold the class names, and mark the labels as a model's.
DAMAGED_HEADER = "is cut short or has a damaged header. Copy or export it again."


def read_las(file: IO[bytes], path: Path) -> Cloud:
    with open_las(file) as reader:
        header = reader.header
        frame = stated_frame(header)
        names = [
            *AXES,
            *(name for name in header.point_format.dimension_names if name not in ("X", "Y", "Z")),
        ]
        chunks = [
            {name: np.array(points[name]) for name in names} for points in reader.chunk_iterator(CHUNK_POINTS)
        ]
        check_promise(header.point_count, sum(len(chunk["x"]) for chunk in chunks))
    if not chunks:
        return Cloud(np.empty((0, 3)))
    columns = {name: np.concatenate([chunk.pop(name) for chunk in chunks]) for name in names}
    withheld = columns["withheld"].astype(bool)
    classification = columns["classification"]
    # The format has its standard fields whether or not anything filled them.
    has_colour = any(columns[channel].any() for channel in CHANNELS if channel in columns)
    for name in header.point_format.standard_dimension_names:
        if name in columns and not (has_colour if name in CHANNELS else columns[name].any()):
            del columns[name]
    cloud = to_cloud(with_roles(columns), path)
    withheld |= noise_rows(cloud.xyz, classification)
    ours = b"".join(record.record_data for record in header.vlrs if record.user_id == OUR_RECORDS)
    return dataclasses.replace(
        cloud,
        **frame,
        withheld=withheld if withheld.any() else None,
        classes=tuple(map(str, json.loads(ours))) if ours else None,
        model_labelled=bool(ours),
    )


@contextlib.contextmanager
def open_las(file: IO[bytes]) -> Iterator[Any]:
    """A laspy reader, after checking the counts and offsets that laspy takes on trust."""
    import laspy

    size = bytes_left(file)
    if file.read(4) != b"LASF":
        raise FormatError("does not start with `LASF`. Give it the ending of its real format.")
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
        check_limit(header.point_count)
        if header.are_points_compressed:
            reader.laz_backend = _laz_backend(file, header, size)
        else:
            check_promise(
                header.point_count, (size - header.offset_to_point_data) // header.point_format.size
            )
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
        raise FormatError("is cut short: the index at its end is missing. Copy or export it again.")
    file.seek(header.offset_to_point_data)
    has_huge_chunks = CHUNK_POINTS < chunk_points < 2**32 - 1  # The last value means that their sizes vary.
    return laspy.LazBackend.Lazrs if has_huge_chunks else laspy.LazBackend.LazrsParallel


def _text_repairs(file: IO[bytes], size: int) -> Iterator[tuple[int, bytes]]:
    """Positions and ASCII stand-ins for the few texts in which laspy cannot take an accent."""
    (minor,), (header_size, points_start, count) = _unpack_at(file, 25, "B"), _unpack_at(file, 94, "<HII")
    extended = _unpack_at(file, 235, "<QI") if minor >= 4 else (0, 0)
    if points_start > size:
        raise FormatError(DAMAGED_HEADER)
    for (position, records), form in ((header_size, count), "<2x16sHH32s"), (extended, "<2x16sHQ32s"):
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
