"""PLY's header and tables. trimesh rounds ASCII survey coordinates to float32, and refuses mixed polygons."""

import array
import dataclasses
import itertools
import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from zs3d_jax.data.files.columns import records
from zs3d_jax.data.files.ragged import Lists, spans, text_rows
from zs3d_jax.data.files.source import (
    MAX_HEADER_BYTES,
    bytes_left,
    check_promise,
    damaged,
    misnamed,
    unsupported,
)
from zs3d_jax.io.textfiles import decode, text_lines

BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
# Codes that numpy and struct share. The first name of each is the one that every reader knows.
TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "float": "f", "double": "d", "float16": "e", "float32": "f", "float64": "d", "int64": "q", "uint64": "Q",
}  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Element:
    name: str
    count: int
    types: dict[str, str] = dataclasses.field(default_factory=dict)
    size_types: dict[str, str] = dataclasses.field(default_factory=dict)  # The type of each list's length.

    @property
    def scalars(self) -> list[str]:
        return [name for name in self.types if name not in self.size_types]


@dataclasses.dataclass
class Header:
    order: str = ""  # Of the bytes; empty for text.
    elements: list[Element] = dataclasses.field(default_factory=list)
    comments: list[str] = dataclasses.field(default_factory=list)  # Whole lines, `obj_info` among them.
    lines: int = 0


class Table(NamedTuple):
    """The rows of one element."""

    scalars: np.ndarray  # (R,) records
    lists: dict[str, Lists]

    @property
    def names(self) -> tuple[str, ...]:
        return self.scalars.dtype.names or ()

    def rows(self, wanted: np.ndarray) -> "Table":
        return Table(self.scalars[wanted], {name: lists.rows(wanted) for name, lists in self.lists.items()})


def read_header(file: IO[bytes]) -> Header:
    """Leaves a binary file at its first row, and a text file at its start."""
    start = file.read(MAX_HEADER_BYTES)
    # A binary row may begin with a line feed, so only a header of CRLF lines ends in both.
    line_end = rb"[\r\n]" if re.match(rb"\s*ply *\r(?![\r\n])", start) else rb"\r*\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + line_end, start)
    lines = decode(start[: end.end()] if end else start).split("\n")
    if lines[0].strip().lower() != "ply":
        raise misnamed("does not start with `ply`")
    header = Header()
    for header.lines, line in enumerate(lines, 1):
        match line.split():
            case ["format", encoding, *_]:
                header.order = BYTE_ORDERS[encoding]
            case ["comment" | "obj_info", *_]:
                header.comments.append(line.strip())
            case ["element", name, count]:
                header.elements.append(Element(name, int(count)))
            case ["property", "list", size, kind, *words]:
                header.elements[-1].size_types[_add_property(header.elements[-1], words, kind)] = TYPES[size]
            case ["property", kind, *words]:
                _add_property(header.elements[-1], words, kind)
            case ["end_header"] if end or not header.order:
                file.seek(end.end() if end and header.order else 0)
                return header
    raise damaged("is cut short: its header has no end")


def _add_property(element: Element, words: list[str], kind: str) -> str:
    if kind not in TYPES:
        raise damaged(f"has a property of type {kind[:20]!r}, which PLY does not define")
    name = " ".join(words) or "unnamed"
    if name in element.types:  # CloudCompare can save two fields under one name.
        name += f"_{len(element.types)}"
    element.types[name] = TYPES[kind]
    return name


def read_tables(file: IO[bytes], header: Header) -> dict[str, Table]:
    """The elements that have rows, by name."""
    size, tables = bytes_left(file), {}
    lines = filter(str.strip, itertools.islice(text_lines(file), header.lines, None))
    for element in header.elements:
        check_promise(element.count, size, f"{element.name} rows")
        if element.count and element.types:
            if element.name in tables:
                raise unsupported(f"has two `{element.name}` elements", "Merge them.")
            tables[element.name] = (
                _binary_table(file, element, header.order) if header.order else _text_table(lines, element)
            )
    return tables


def _text_table(lines: Iterator[str], element: Element) -> Table:
    blocks: dict[str, list] = {name: [] for name in element.types}
    for rows in text_rows(lines, element.count, f"{element.name} rows"):
        for name, kind in element.types.items():
            if name in element.size_types:
                sizes, values = rows.counted_lists()
                blocks[name].append(Lists(sizes, _as_declared(values, kind)))
            else:
                blocks[name].append(_as_declared(rows.column(), kind))
    columns = {name: np.concatenate(blocks.pop(name)) for name in element.scalars}
    return Table(
        records(columns, element.count), {name: Lists.joined(lists) for name, lists in blocks.items()}
    )


def _as_declared(values: np.ndarray, kind: str) -> np.ndarray:
    """Text keeps all its digits: it takes the header's type only where nothing is lost by that."""
    declared = values.astype(kind)
    return declared if np.array_equal(declared, values, equal_nan=True) else values


def _binary_table(file: IO[bytes], element: Element, order: str) -> Table:
    if not element.size_types:
        fields = np.dtype([(name, order + kind) for name, kind in element.types.items()])
        check_promise(element.count, bytes_left(file) // fields.itemsize, f"{element.name} rows")
        return Table(np.fromfile(file, fields, element.count), {})
    start, content = file.tell(), file.read()
    try:
        # Most often all rows are as long as the first, which spares a loop over them.
        length = _row_starts(content, element, order, 2)[1]
        found = _gather(
            content, element, order, np.arange(min(element.count, len(content) // length)) * length
        )
    except IndexError:
        found = None
    try:
        if not found or len(found[1]) < element.count or (np.diff(found[1], prepend=0) != length).any():
            found = _gather(content, element, order, _row_starts(content, element, order, element.count))
    except IndexError:
        raise damaged(f"is cut short or damaged in its {element.name} rows") from None
    file.seek(start + int(found[1][-1]))
    return found[0]


def _row_starts(content: bytes, element: Element, order: str, count: int) -> np.ndarray:
    """Where the first `count` rows begin. Each row's lists tell where the next one does."""
    steps, gap = [], 0
    for name, kind in element.types.items():
        if name in element.size_types:
            steps.append((struct.Struct(f"{order}{gap}x{element.size_types[name]}"), np.dtype(kind).itemsize))
        gap = 0 if name in element.size_types else gap + np.dtype(kind).itemsize
    starts, position = array.array("q", [0]), 0
    for _ in range(count - 1):
        for size, value_bytes in steps:
            values = (
                int(size.unpack_from(content, position)[0]) if position + size.size <= len(content) else -1
            )
            if values < 0:
                raise IndexError
            position += size.size + values * value_bytes
        starts.append(position := position + gap)
    return np.asarray(starts)


def _gather(content: bytes, element: Element, order: str, starts: np.ndarray) -> tuple[Table, np.ndarray]:
    """The rows that begin at `starts`, and where each ends."""

    def take(kind: str, positions: np.ndarray) -> np.ndarray:
        places = max(0, len(content) - np.dtype(kind).itemsize + 1)
        return np.ndarray(places, order + kind, content, strides=(1,))[positions].astype(kind, copy=False)

    columns, lists, position = {}, {}, starts
    for name, kind in element.types.items():
        step = np.dtype(kind).itemsize
        if size_type := element.size_types.get(name):
            sizes = take(size_type, position).astype(np.int64)
            if (sizes < 0).any() or sizes.sum(dtype=float) * step > len(content):
                raise IndexError
            position = position + np.dtype(size_type).itemsize
            lists[name] = Lists(sizes, take(kind, spans(position, sizes, step)))
            position = position + sizes * step
        else:
            columns[name], position = take(kind, position), position + step
    return Table(records(columns, len(starts)), lists), position
