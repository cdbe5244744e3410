"""Writes binary PLY, with whatever a PLY input held besides its vertices' columns."""

import dataclasses
import json
import re
import tempfile
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.labelled import as_labelled
from zs3d_jax.data.files.ply import CLASS_COMMENT, MODEL_LABELLED, TEXTURE_COMMENT, corner_list, read_ply
from zs3d_jax.data.files.ply_elements import TYPES, Table, read_header, read_tables
from zs3d_jax.data.files.ragged import BLOCK_ROWS, Lists, as_indices, spans

TYPE_NAMES = {np.dtype(code): name for name, code in reversed(TYPES.items())}
COMMENT_CHARACTERS = 200  # Some readers keep a header's line in 256 bytes.
ABOUT_COMMENT = "comment zs3d_jax_about "
EDGE_ENDS = ("vertex1", "vertex2")


class PlyContent(NamedTuple):
    comments: list[str]
    file: bytes  # Empty unless it has more than columns of vertices. Its tables would take more memory.


def read_ply_whole(file: IO[bytes], path: Path) -> Cloud:
    """The cloud, with what `write_ply` copies."""
    cloud = read_ply(file, path)
    file.seek(0)
    header = read_header(file)
    if cloud.model_labelled:
        pieces = (
            line.removeprefix(ABOUT_COMMENT) for line in header.comments if line.startswith(ABOUT_COMMENT)
        )
        cloud = as_labelled(cloud, cloud.classes, json.loads(urllib.parse.unquote("".join(pieces)) or "{}"))
    more = any(
        element.count and (element.name != "vertex" or element.size_types) for element in header.elements
    )
    file.seek(0)
    return dataclasses.replace(cloud, stored=PlyContent(header.comments, file.read() if more else b""))


def write_ply(
    path: Path,
    vertices: np.ndarray,
    faces: np.ndarray | None,
    classes: Sequence[str],
    about: Mapping[str, Any],
    stored: Any,
    keep: np.ndarray,
) -> None:
    """Writes `vertices` records and (F, 3) `faces` of them, with a comment for each class.

    If the cloud's `stored` is of a PLY, its comments and other elements are copied, and its own polygons replace
    `faces`. `keep` says which of its vertices are being written; faces and edges that lose one are left out.
    """
    comments, tables = _from_input(stored, keep) if isinstance(stored, PlyContent) else ([], {})
    for index, name in enumerate(classes):
        comments += _comments(f"comment label {index} ", name)
    comments += _comments(ABOUT_COMMENT, json.dumps(about, separators=(",", ":")), safe='{}[]":,')
    tables = {**tables, "vertex": Table(vertices, tables["vertex"].lists if "vertex" in tables else {})}
    if faces is not None and not tables.keys() & {"face", "tristrips"}:
        corners = Lists(np.full(len(faces), 3), faces.astype(np.int32).ravel())
        tables["face"] = Table(np.empty(len(faces), []), {"vertex_indices": corners})
    header = ["ply", "format binary_little_endian 1.0", MODEL_LABELLED, *comments]
    names = sorted(tables, key=lambda name: (name != "vertex", name != "face"))
    for name in names:
        header += _declarations(name, tables[name])
    with open(path, "wb") as file:
        # Some readers search the whole header for its last word.
        file.write("\n".join(header).replace("end_header", "end%5Fheader").encode() + b"\nend_header\n")
        for name in names:
            _write_rows(file, tables[name])


def _comments(prefix: str, text: str, safe: str = "/") -> list[str]:
    escaped = urllib.parse.quote(text, safe, errors="replace")
    return [
        prefix + escaped[start : start + COMMENT_CHARACTERS]
        for start in range(0, len(escaped), COMMENT_CHARACTERS)
    ]


def _from_input(content: PlyContent, keep: np.ndarray) -> tuple[list[str], dict[str, Table]]:
    tables = {}
    if content.file:
        with tempfile.TemporaryFile() as file, np.errstate(all="ignore"):  # The parser needs a real file.
            file.write(content.file)
            file.seek(0)
            tables = read_tables(file, read_header(file))
    # The old class names no longer name `label`, and a viewer would draw the texture over the classes.
    comments = [
        re.sub(r"^comment\s+", "comment original_", line)
        if CLASS_COMMENT.fullmatch(line) or TEXTURE_COMMENT.fullmatch(line)
        else line
        for line in content.comments
        if line != MODEL_LABELLED and not line.startswith(ABOUT_COMMENT)
    ]
    if not tables or "packed_position" in tables["vertex"].names:  # Those are written unpacked.
        return comments, {}
    if keep.all():
        return comments, tables
    if tables.pop("tristrips", None):  # Strips with holes are written as the triangles that are left.
        tables.pop("face", None)
    return comments, {name: _following(name, table, keep) for name, table in tables.items()}


def _following(name: str, table: Table, keep: np.ndarray) -> Table:
    """The rows whose vertices are all kept, with those renumbered."""
    if name == "vertex":
        return table.rows(keep)
    number = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1).astype(np.int32)

    def renumbered(old: np.ndarray) -> np.ndarray:
        return number[as_indices(old).clip(-1, len(keep))]

    whole, lists = np.ones(len(table.scalars), bool), dict(table.lists)
    scalars = table.scalars.copy()
    for end in set(EDGE_ENDS).intersection(table.names):
        whole &= (new := renumbered(scalars[end])) >= 0
        scalars[end] = new
    for key, (sizes, values) in table.lists.items():
        if key.startswith("vertex_ind") or (name == "face" and key == corner_list(table)):
            new = renumbered(values)
            rows_of_lost = np.repeat(np.arange(len(sizes)), sizes)[new < 0]
            if name == "range_grid":  # A cell of the scanner's grid stays in place, and is emptied.
                lists[key] = Lists(sizes - np.bincount(rows_of_lost, minlength=len(sizes)), new[new >= 0])
            else:
                lists[key], whole[rows_of_lost] = Lists(sizes, new), False
    return Table(scalars, lists).rows(whole)


def _size_type(lists: Lists) -> np.dtype:
    return np.dtype(np.uint8 if lists.sizes.max(initial=0) < 256 else np.int32)


def _declarations(name: str, table: Table) -> list[str]:
    """Lists come first: readers that assume a layout expect a face to start with its corners."""
    scalars = [
        f"property {TYPE_NAMES[table.scalars.dtype[key].newbyteorder('=')]} {key}" for key in table.names
    ]
    lists = [
        f"property list {TYPE_NAMES[_size_type(lists)]} {TYPE_NAMES[lists.values.dtype]} {key}"
        for key, lists in table.lists.items()
    ]
    return [f"element {name} {len(table.scalars)}", *lists, *scalars]


def _write_rows(file: IO[bytes], table: Table) -> None:
    fields = np.dtype([(name, table.scalars.dtype[name].newbyteorder("<")) for name in table.names])
    size_types = [_size_type(lists) for lists in table.lists.values()]
    written = [0] * len(table.lists)  # How many values of each list.
    for start in range(0, len(table.scalars), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        scalars = table.scalars[rows].astype(fields)
        one_each, pieces = np.ones(len(scalars), np.int64), []
        for index, (sizes, values) in enumerate(table.lists.values()):
            first, written[index] = written[index], written[index] + sizes[rows].sum()
            pieces.append(Lists(one_each, sizes[rows].astype(size_types[index])))
            pieces.append(Lists(sizes[rows], values[first : written[index]]))
        file.write(_interleaved([*pieces, Lists(one_each, scalars)]) if pieces else scalars.tobytes())


def _interleaved(pieces: list[Lists]) -> bytes:
    """The first row of every piece, then the second row of every piece, and so on."""
    lengths = np.column_stack([piece.sizes * piece.values.itemsize for piece in pieces])
    starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
    content = np.empty(lengths.sum(), np.uint8)
    for piece, start, length in zip(pieces, starts.T, lengths.T, strict=True):
        content[spans(start, length)] = np.frombuffer(piece.values.tobytes(), np.uint8)
    return content.tobytes()
