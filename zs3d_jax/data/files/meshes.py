"""OFF, OBJ, STL and GLB. For the first two, trimesh loses colours, vertex order and signs of damage."""

import array
import codecs
import io
import itertools
import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import AXES, CHANNELS, named_columns, to_cloud
from zs3d_jax.data.files.polygons import fan, read_faces, read_rows
from zs3d_jax.data.files.source import FormatError, bytes_left, check_limit, check_promise

# ModelNet glues the counts to the keyword.
OFF_HEADER = re.compile(rb"(?:ST)?(?P<colours>C?)(?P<normals>N?)OFF\s*(?P<counts>.*)", re.IGNORECASE)
COMPRESSED_GLB = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def _content_lines(file: IO[bytes]) -> Iterator[bytes]:
    if file.read(3) != codecs.BOM_UTF8:
        file.seek(0)
    blocks = iter(lambda: file.read(2**20) + file.readline(), b"")
    lines = itertools.chain.from_iterable(map(bytes.splitlines, blocks))
    return (content for line in lines if (content := line.partition(b"#")[0].strip()))


def read_off(file: IO[bytes], path: Path) -> Cloud:
    size, lines = bytes_left(file), _content_lines(file)
    if not (header := OFF_HEADER.fullmatch(next(lines, b""))):
        raise FormatError("does not start with `OFF`. Give it the ending of its real format.")
    vertex_count, face_count = map(int, (header["counts"] or next(lines, b"")).split()[:2])
    check_promise(vertex_count, size, "vertices")
    check_promise(face_count, size, "faces")
    names = AXES + (("nx", "ny", "nz") if header["normals"] else ()) + (CHANNELS if header["colours"] else ())
    vertices = read_rows(lines, vertex_count, np.dtype([(name, "f8") for name in names]))
    return to_cloud(named_columns(vertices), path, read_faces(lines, face_count))


def read_obj(file: IO[bytes], path: Path) -> Cloud:
    xyz, rgb, sizes, corners = array.array("d"), array.array("f"), array.array("q"), array.array("q")
    lines = _content_lines(file)
    for line in lines:
        while line.endswith(b"\\") and line.startswith((b"v", b"f")):
            line = line[:-1] + b" " + next(lines, b"")
        keyword, *values = line.split()
        if keyword in (b"v", b"f") and len(values) < 3:
            raise FormatError(
                f"is cut short or damaged at {line.decode(errors='replace')!r}. Export it again."
            )
        if keyword == b"v":
            xyz.extend(map(float, values[:3]))
            rgb.extend(map(float, values[3:6] if len(values) >= 6 else ()))
        elif keyword == b"f":
            indices = [int(value.partition(b"/")[0]) for value in values]
            # A negative index counts back from the vertices so far.
            corners.extend(index - 1 if index >= 0 else index + len(xyz) // 3 for index in indices)
            sizes.append(len(indices))
    colours = np.reshape(rgb, (-1, 3)) if len(rgb) == len(xyz) else None
    return Cloud(np.reshape(xyz, (-1, 3)), colours, faces=fan(np.asarray(sizes), np.asarray(corners)))


def read_stl(file: IO[bytes], path: Path) -> Cloud:
    from trimesh.exchange import stl

    size, start = bytes_left(file), file.read(84)
    count = int.from_bytes(start[80:], "little")
    if size != 84 + 50 * count and b"\0" not in start and b"solid" in start.lower():
        file.seek(max(0, size - 1024))
        if b"endsolid" not in file.read().lower():
            raise FormatError("is cut short: `endsolid` is missing. Copy or export it again.")
        file.seek(0)
        loaded = stl.load_stl_ascii(file)
    else:
        check_promise(count, (size - 84) // 50, "triangles")
        loaded = stl.load_stl_binary(io.BytesIO(start + file.read(50 * count)))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    return _joined([Cloud(solid["vertices"], faces=solid["faces"]) for solid in solids])


def read_glb(file: IO[bytes], path: Path) -> Cloud:
    import trimesh

    _check_glb(file)
    file.seek(0)
    # A stream without a name gives trimesh no folder to look for other files in.
    scene = trimesh.load_scene(io.BytesIO(file.read()), "glb", skip_materials=True, process=False)
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    check_limit(sum(len(scene.geometry[name].vertices) for _, name in placed))
    check_limit(sum(len(getattr(scene.geometry[name], "faces", ())) for _, name in placed), "faces")
    parts = []
    for matrix, name in placed:
        part = scene.geometry[name]
        if isinstance(part, trimesh.Trimesh | trimesh.PointCloud):
            coloured = getattr(part.visual, "kind", None) == "vertex"
            rgb = getattr(part.visual, "vertex_colors", None) if coloured else None
            xyz = part.vertices @ matrix[:3, :3].T + matrix[:3, 3]
            parts.append(Cloud(xyz, None if rgb is None else rgb[:, :3], faces=getattr(part, "faces", None)))
    return _joined(parts)


def _check_glb(file: IO[bytes]) -> None:
    size = bytes_left(file)
    magic, _, promised_size, json_size, _ = struct.unpack("<4sIII4s", file.read(20))
    if magic != b"glTF" or max(promised_size, json_size) > size:
        raise FormatError("is cut short, or is not binary glTF. Copy or export it again.")
    tree = json.loads(file.read(json_size))
    if COMPRESSED_GLB.intersection(tree.get("extensionsRequired", ())):
        raise FormatError("holds a compressed mesh. Export it without Draco or meshopt compression.")
    if any(
        "uri" in buffer and not re.match("data:.*base64,", buffer["uri"])
        for buffer in tree.get("buffers", ())
    ):
        raise FormatError("keeps its data in another file, which is never opened. Export it as one GLB file.")
    # trimesh allocates zeros for an accessor without data, however long it claims to be.
    check_limit(
        sum(accessor["count"] for accessor in tree.get("accessors", ()) if "bufferView" not in accessor)
    )
    for accessor in tree.get("accessors", ()):
        check_promise(accessor["count"], size, "values")


def _joined(parts: list[Cloud]) -> Cloud:
    if not parts:
        return Cloud(np.empty((0, 3)))
    offsets = itertools.accumulate((len(part.xyz) for part in parts), initial=0)
    faces = [
        part.faces + offset for part, offset in zip(parts, offsets, strict=False) if part.faces is not None
    ]
    colours = [part.rgb for part in parts if part.rgb is not None]
    return Cloud(
        np.concatenate([part.xyz for part in parts]),
        np.concatenate(colours) if len(colours) == len(parts) else None,
        faces=np.concatenate(faces) if faces else None,
    )
