"""PCD, the format of the Point Cloud Library, from version .5 on."""

import itertools
import struct
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import CHANNELS, Columns, to_cloud, with_roles
from zs3d_jax.data.files.source import MAX_HEADER_BYTES, FormatError, bytes_left, check_promise, damaged
from zs3d_jax.data.files.table import LAYOUT_LINES, take_rows
from zs3d_jax.io.textfiles import decode, text_lines

MAX_VALUES = 4096  # A point's; PCL's longest descriptor has 1,980.
MAX_LZF_EXPANSION = 90  # LZF turns 3 bytes into at most 264.
DEFAULTS = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}
PADDING = "_"
PACKED_COLOURS = ("rgb", "rgba")
Field = tuple[str, np.dtype, int]  # Its name, type and number of values.


def read_pcd(file: IO[bytes], path: Path) -> Cloud:
    fields, count, encoding = _read_header(file)
    if not count:
        return Cloud(np.empty((0, 3)))
    readers = {"ascii": _read_text, "binary": _read_binary, "binary_compressed": _read_compressed}
    if encoding not in readers:
        raise FormatError(f"has data of the unknown kind {encoding[:30]!r}. Save it as ascii or binary.")
    tables = zip(fields, readers[encoding](file, fields, count), strict=True)
    named = {
        name: table[:, 0] if width == 1 else table for (name, _, width), table in tables if name != PADDING
    }
    colours: Columns = {}
    if packed := next((name for name in PACKED_COLOURS if name in named), None):
        bits = named.pop(packed).view("<u4")
        colours = {
            name: (bits >> shift).astype(np.uint8) for name, shift in zip(CHANNELS, (16, 8, 0), strict=True)
        }
    return to_cloud(with_roles(named) | colours, path)


def _read_header(file: IO[bytes]) -> tuple[list[Field], int, str]:
    header: dict[str, list[str]] = {}
    while "DATA" not in header:
        if file.tell() > MAX_HEADER_BYTES or not (line := file.readline(MAX_HEADER_BYTES)):
            raise damaged("has no DATA line, so it is cut short or is not PCD")
        if words := decode(line).split():
            header[words[0].upper()] = words[1:]
    # Old versions say COLUMNS for FIELDS, and may leave out the rest.
    names = header.get("FIELDS") or header["COLUMNS"]
    kinds, sizes, widths = (header.get(key, [usual] * len(names)) for key, usual in DEFAULTS.items())
    fields = [
        (name, np.dtype(f"<{kind.lower()}{int(size)}"), int(width))
        for name, kind, size, width in zip(names, kinds, sizes, widths, strict=True)
    ]
    if set(kinds) - set("FUI") or any(width < 0 for *_, width in fields):
        raise damaged("has a damaged TYPE or COUNT line")
    if sum(width for *_, width in fields) > MAX_VALUES:
        raise FormatError(f"has over {MAX_VALUES} values a point. Export it with fewer fields.")
    count = (
        int(header["POINTS"][0]) if "POINTS" in header else int(header["WIDTH"][0]) * int(header["HEIGHT"][0])
    )
    return fields, count, header["DATA"][0].lower()


def _read_text(file: IO[bytes], fields: list[Field], count: int) -> list[np.ndarray]:
    """Text keeps all its digits, whatever type the header declares."""
    check_promise(count, bytes_left(file))
    lines = filter(str.strip, text_lines(file))
    first = list(itertools.islice(lines, LAYOUT_LINES))
    rows = [line.split() for line in first[:count]]
    widths = [width for *_, width in fields]
    if rows and len(rows[0]) < sum(widths):  # PCL prints no padding.
        widths = [0 if name == PADDING else width for name, _, width in fields]
    table = take_rows(itertools.chain(first, lines), sum(widths), count)
    starts = np.cumsum([0, *widths])
    tables = np.split(table, starts[1:-1], axis=1)
    for index, (name, _, _) in enumerate(fields):
        # PCL packs a colour into the bits of a float32, and prints it as that float or as an integer.
        if name in PACKED_COLOURS:
            is_integer = all(row[starts[index]].isdecimal() for row in rows) and not (tables[index] % 1).any()
            tables[index] = tables[index].astype("<u4" if is_integer else "<f4")
    return tables


def _read_binary(file: IO[bytes], fields: list[Field], count: int) -> list[np.ndarray]:
    point = np.dtype([(str(i), kind, (width,)) for i, (_, kind, width) in enumerate(fields)])
    check_promise(count, bytes_left(file) // point.itemsize)
    records = np.fromfile(file, point, count)
    return [records[str(i)] for i in range(len(fields))]


def _read_compressed(file: IO[bytes], fields: list[Field], count: int) -> list[np.ndarray]:
    """The fields lie one after another, each for all the points."""
    import lzf

    packed_size, size = struct.unpack("<II", file.read(8))
    sizes = [count * kind.itemsize * width for _, kind, width in fields]
    if sum(sizes) > size:  # PCL stores no padding.
        sizes = [0 if name == PADDING else full for (name, _, _), full in zip(fields, sizes, strict=True)]
    is_sound = packed_size <= bytes_left(file) and sum(sizes) == size <= packed_size * MAX_LZF_EXPANSION
    check_promise(count, count if is_sound else 0)
    content = np.frombuffer(lzf.decompress(file.read(packed_size), size), np.uint8, size)
    parts = np.split(content, np.cumsum(sizes)[:-1])
    return [part.view(kind).reshape(count, -1) for part, (_, kind, _) in zip(parts, fields, strict=True)]
