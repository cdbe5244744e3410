"""PLY. trimesh rounds ASCII survey coordinates to float32 and refuses binary faces of mixed sizes."""

import dataclasses
import itertools
import struct
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import find_roles, named_columns, to_cloud
from zs3d_jax.data.files.polygons import fan, fan_triangles, read_faces, read_rows
from zs3d_jax.data.files.source import MAX_HEADER_BYTES, FormatError, bytes_left, check_promise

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
    list_sizes: dict[str, str] = dataclasses.field(default_factory=dict)  # The type of each list's length.

    @property
    def corner_list(self) -> str:
        return max(self.list_sizes, key=lambda name: name.startswith("vertex_ind"))


def read_ply(file: IO[bytes], path: Path) -> Cloud:
    order, elements = _read_header(file)
    lines = filter(bytes.strip, file)
    vertices = faces = None
    for element in elements:
        check_promise(element.count, bytes_left(file), f"{element.name} rows")
        if not element.count:
            continue
        if element.name == "vertex":
            vertices = _binary_scalars(file, element, order) if order else _text_scalars(lines, element)
        elif element.name == "face" and order:
            faces = _binary_faces(file, element, order)
        elif element.name == "face":
            faces = read_faces(lines, element.count, skip=list(element.types).index(element.corner_list))
        elif order:
            _binary_scalars(file, element, order)
        else:
            check_promise(element.count, sum(1 for _ in itertools.islice(lines, element.count)), "rows")
    return Cloud(np.empty((0, 3))) if vertices is None else to_cloud(named_columns(vertices), path, faces)


def _read_header(file: IO[bytes]) -> tuple[str, list[Element]]:
    if not file.readline(80).strip().lower().endswith(b"ply"):
        raise FormatError("does not start with `ply`. Give it the ending of its real format.")
    order, elements = "", []
    while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
        match line.decode(errors="replace").split():
            case ["format", encoding, *_]:
                order = BYTE_ORDERS[encoding]
            case ["element", name, count]:
                elements.append(Element(name, int(count)))
            case ["property", "list", size, kind, name]:
                elements[-1].types[name], elements[-1].list_sizes[name] = TYPES[kind], TYPES[size]
            case ["property", kind, *words]:
                name = " ".join(words)
                while name in elements[-1].types:  # CloudCompare can save two fields under one name.
                    name += "_"
                elements[-1].types[name] = TYPES[kind]
            case ["end_header"]:
                return order, elements
    raise FormatError("is cut short: its header has no end. Copy or export it again.")


def _text_scalars(lines: Iterator[bytes], element: Element) -> np.ndarray:
    names = list(itertools.takewhile(lambda name: name not in element.list_sizes, element.types))
    roles = find_roles(names).values()
    # Text keeps all its digits, whatever type the header declares; unused columns take one byte.
    kinds = [
        ("u1" if element.types[name] == "B" else "f8") if i in roles else "S1" for i, name in enumerate(names)
    ]
    return read_rows(lines, element.count, np.dtype(list(zip(names, kinds, strict=True))))


def _binary_scalars(file: IO[bytes], element: Element, order: str) -> np.ndarray:
    records = _uniform_records(file, element, order)
    if records is not None:
        return records
    names = [name for name in element.types if name not in element.list_sizes]
    rows = (_binary_row(file, element, order) for _ in range(element.count))
    fields = [(name, element.types[name]) for name in names]
    return np.fromiter((tuple(row[name][0] for name in names) for row in rows), fields)


def _binary_faces(file: IO[bytes], element: Element, order: str) -> np.ndarray:
    name = element.corner_list
    records = _uniform_records(file, element, order)
    if records is not None:
        return fan(records[f"{name} size"].astype(np.int64), records[name].ravel())
    return fan_triangles(_binary_row(file, element, order)[name] for _ in range(element.count))


def _uniform_records(file: IO[bytes], element: Element, order: str) -> np.ndarray | None:
    """All rows at once, or None if their lists differ in length."""
    start = file.tell()
    first = _binary_row(file, element, order)
    file.seek(start)
    fields: list[tuple] = []
    for name, kind in element.types.items():
        if name in element.list_sizes:
            fields += [
                (f"{name} size", order + element.list_sizes[name]),
                (name, order + kind, (len(first[name]),)),
            ]
        else:
            fields.append((name, order + kind))
    room = bytes_left(file) // np.dtype(fields).itemsize
    if not element.list_sizes:
        check_promise(element.count, room, f"{element.name} rows")
    if element.count <= room:
        records = np.fromfile(file, fields, element.count)
        if all((records[f"{name} size"] == len(first[name])).all() for name in element.list_sizes):
            return records
    file.seek(start)
    return None


def _binary_row(file: IO[bytes], element: Element, order: str) -> dict[str, tuple]:
    def take(count: int, kind: str) -> tuple:
        size = count * struct.calcsize(order + kind)
        if not 0 <= size <= MAX_HEADER_BYTES or len(content := file.read(size)) < size:
            raise FormatError(f"is cut short or damaged in its {element.name} rows. Copy or export it again.")
        return struct.unpack(f"{order}{count}{kind}", content)

    return {
        name: take(take(1, element.list_sizes[name])[0] if name in element.list_sizes else 1, kind)
        for name, kind in element.types.items()
    }


def write_ply(path: Path, vertices: np.ndarray, faces: np.ndarray | None, classes: Sequence[str]) -> None:
    """Little-endian `vertices` records as binary PLY, with a comment for each class."""
    type_names = {code: name for name, code in reversed(TYPES.items())}
    header = ["ply", "format binary_little_endian 1.0"]
    for index, name in enumerate(classes):
        # Readers have short line buffers, and some search the whole header for its last word.
        escaped = urllib.parse.quote(name, errors="replace").replace("end_header", "end%5Fheader")
        header.append(f"comment label {index} {escaped[:200]}")
    header.append(f"element vertex {len(vertices)}")
    header += [
        f"property {type_names[vertices[name].dtype.char]} {name}" for name in vertices.dtype.names or ()
    ]
    if faces is not None:
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    with open(path, "wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode("ascii"))
        vertices.tofile(file)
        if faces is not None:
            rows = np.empty(len(faces), [("size", "u1"), ("corners", "<i4", 3)])
            rows["size"], rows["corners"] = 3, faces
            rows.tofile(file)
