"""OFF and STL. trimesh loses the colours of both, and OFF's vertex order and signs of damage."""

import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud, to_rgb8
from zs3d_jax.data.files.parts import joined, painted, with_paints
from zs3d_jax.data.files.polygons import polygon_of, triangulate
from zs3d_jax.data.files.ragged import Lists, as_indices, text_rows
from zs3d_jax.data.files.source import bytes_left, check_promise, damaged, misnamed, unsupported
from zs3d_jax.data.paint import UNCOLOURED, Paint
from zs3d_jax.io.textfiles import decode, text_blocks

# ModelNet glues the counts to the keyword.
OFF_HEADER = re.compile(
    r"(?:ST)?(?P<colours>C?)(?P<normals>N?)(?P<dimensions>4?n?)OFF\s*(?P<counts>.*)", re.IGNORECASE
)
STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


def read_off(file: IO[bytes], path: Path) -> Cloud:
    size, lines = bytes_left(file), _content_lines(file)
    if not (header := OFF_HEADER.fullmatch(next(lines, ""))):
        raise misnamed("does not start with `OFF`")
    if header["dimensions"] or header["counts"].upper().startswith("BINARY"):
        raise unsupported(f"is {header[0][:20]}", "Export it as text in three dimensions.")
    vertex_count, face_count = map(int, (header["counts"] or next(lines, "")).split()[:2])
    check_promise(vertex_count, size, "vertices")
    check_promise(face_count, size, "faces")
    width = 3 * (1 + bool(header["normals"]) + bool(header["colours"]))
    blocks = [
        np.column_stack([rows.column() for _ in range(width)])
        for rows in text_rows(lines, vertex_count, "vertices")
    ]
    table = np.concatenate([np.empty((0, width)), *blocks])
    xyz, rgb = np.ascontiguousarray(table[:, :3]), table[:, -3:] if header["colours"] else None
    if not face_count:
        return Cloud(xyz, rgb)
    polygons, colours = _off_faces(lines, face_count)
    corners = as_indices(polygons.values)
    triangles = triangulate(xyz, polygons.sizes, corners)
    mesh = Cloud(xyz, rgb, faces=corners[triangles])
    if not colours.sizes.any():
        return mesh
    polygon = polygon_of(triangles, polygons.sizes)
    coloured = np.flatnonzero(colours.sizes[polygon])
    face_rgb = to_rgb8(colours.values.reshape(-1, 3))[np.cumsum(colours.sizes > 0)[polygon[coloured]] - 1]
    return with_paints(mesh, [(coloured, Paint.of(len(coloured), face_rgb[:, None]))])


def _content_lines(file: IO[bytes]) -> Iterator[str]:
    blocks = (re.sub("#.*", "", block) if "#" in block else block for block in text_blocks(file))
    return filter(None, map(str.strip, itertools.chain.from_iterable(block.split("\n") for block in blocks)))


def _off_faces(lines: Iterator[str], count: int) -> tuple[Lists, Lists]:
    """Each face's corners, and its colour if it has one. A lone number there indexes a viewer's own palette."""
    blocks = [
        (rows.counted_lists(), rows.lists(np.where(rows.left >= 3, 3, 0)))
        for rows in text_rows(lines, count, "faces")
    ]
    return Lists.joined([block[0] for block in blocks]), Lists.joined([block[1] for block in blocks])


def read_stl(file: IO[bytes], path: Path) -> Cloud:
    size, start = bytes_left(file), file.read(84)
    count = int.from_bytes(start[80:], "little")
    if size != 84 + 50 * count and "\0" not in decode(start) and "solid" in decode(start).lower():
        return _text_stl(decode(start + file.read()))
    check_promise(count, (size - 84) // 50, "triangles")
    triangles = np.frombuffer(file.read(50 * count), STL_TRIANGLE)
    mesh = Cloud(triangles["corners"].reshape(-1, 3), faces=np.arange(3 * count).reshape(-1, 3))
    rgb = _stl_colours(start[:80], triangles["colour"])
    return mesh if rgb is None else painted(mesh, Paint.of(count, rgb[:, None]))


def _text_stl(text: str) -> Cloud:
    from trimesh.exchange import stl

    if "endsolid" not in text[-1024:].lower():
        raise damaged("is cut short: `endsolid` is missing")
    loaded = stl.load_stl_ascii(io.BytesIO(text.encode()))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    return joined([Cloud(solid["vertices"], faces=solid["faces"]) for solid in solids])


def _stl_colours(header: bytes, packed: np.ndarray) -> np.ndarray | None:
    """(F, 3) colours from each triangle's two spare bytes: five bits a channel, and a flag on top."""
    channels = ((packed[:, None] >> np.array([0, 5, 10], np.uint16) & 31) * 255 + 15) // 31
    flagged = packed[:, None] >= 2**15
    # Materialise Magics: red comes first, and the flag picks the header's colour.
    if whole := re.search(rb"COLOR=(...)", header, re.DOTALL):
        return np.where(flagged | ~packed.any(), list(whole[1]), channels)
    # VisCAM and SolidView: blue comes first, and the flag says that there is a colour. Others pad with ones.
    if flagged.any() and (packed != 0xFFFF).any():
        return np.where(flagged, channels[:, ::-1], UNCOLOURED)
    return None
