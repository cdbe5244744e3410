"""FBX scenes, read by Assimp (the `fbx` extra)."""

import functools
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.isolation import isolated, time_limit
from zs3d_jax.data.files.linked import load_image
from zs3d_jax.data.files.parts import UNSURE_OPACITY, Placed, assembled, painted
from zs3d_jax.data.files.scenes import Size, walk
from zs3d_jax.data.files.source import check_extra
from zs3d_jax.data.paint import WHITE, Paint, Texture, to_bytes

# Damage can make the library wait forever. A sound file takes a small fraction of this time.
READING_SECONDS, READ_BYTES_PER_SECOND = 15, 500_000
# In a binary file, an embedded image follows its name, and each follows its length. The binding leaves them out.
EMBEDDED = re.compile(rb"\x10RelativeFilenameS(....)(.{13,1024}?)\x07ContentR(....)", re.DOTALL)


def read_fbx(file: IO[bytes], path: Path) -> Cloud:
    check_extra("FBX", "fbx", "assimp_py")
    # The library opens files by name, and chooses its reader by the ending.
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "scene.fbx")).write_bytes(file.read())
        return isolated(_read_scene, copy, path.absolute())


def _read_scene(copy: Path, path: Path) -> Cloud:
    import assimp_py

    content = copy.read_bytes()
    steps = assimp_py.Process_Triangulate | assimp_py.Process_SortByPType | assimp_py.Process_GlobalScale
    with time_limit(READING_SECONDS + len(content) / READ_BYTES_PER_SECOND):
        scene = assimp_py.import_file(str(copy), steps)
    embedded = _embedded_images(content)

    @functools.cache
    def image(name: str) -> np.ndarray | None:
        return load_image(path, name, (lambda: embedded[name]) if name in embedded else None)

    @functools.cache
    def part(index: int) -> tuple[Cloud, float]:
        mesh = scene.meshes[index]
        return _part(mesh, scene.materials[mesh.material_index], image)

    def surfaces(node: Any) -> list[int]:
        meshes = ((index, scene.meshes[index]) for index in node.mesh_indices or ())
        return [index for index, mesh in meshes if mesh.num_indices == 3 * mesh.num_faces]

    nodes = walk(
        [scene.root_node],
        lambda node: node.children or (),
        lambda node: np.array(node.transformation),
        lambda node: Size(sum(scene.meshes[index].num_vertices for index in surfaces(node))),
        len(content),
    )
    placed = [Placed(part(i)[0], matrix, part(i)[1]) for node, matrix in nodes for i in surfaces(node)]
    # The library has converted the file's own axes and unit.
    return assembled(placed, len(content), "y", "m")


def _embedded_images(content: bytes) -> dict[str, bytes]:
    images = {}
    for match in EMBEDDED.finditer(content):
        name_bytes, size = (int.from_bytes(match[group], "little") for group in (1, 3))
        if size:  # An image that is used twice is stored once.
            images[match[2][:name_bytes].decode(errors="replace")] = content[match.end() : match.end() + size]
    return images


def _part(
    mesh: Any, material: dict[str, Any], image: Callable[[str], np.ndarray | None]
) -> tuple[Cloud, float]:
    """With its opacity. A texture comes first, then vertex colours, then the material's colour."""
    xyz, faces = np.reshape(mesh.vertices, (-1, 3)), np.reshape(mesh.indices, (-1, 3)).astype(np.int64)
    part, name, opacity = Cloud(xyz, faces=faces), material.get("TEXTURE_BASE"), material.get("OPACITY", 1.0)
    if name and mesh.texcoords and (pixels := image(name)) is not None:
        uv = np.reshape(mesh.texcoords[0], (len(xyz), -1))[faces, :2]
        shift_u, shift_v, *scale, _ = material.get("UVTRANSFORM_BASE", (0, 0, 1, 1, 0))
        paint = Paint.of(len(faces), WHITE, Texture(pixels), uv * scale + (shift_u, shift_v))
        return painted(part, paint), max(opacity, UNSURE_OPACITY)
    # All white is what exporters write for a layer of colours that was never painted.
    if mesh.colors and (rgb := to_bytes(np.reshape(mesh.colors[0], (len(xyz), -1))[:, :3])).min() < 255:
        return Cloud(xyz, rgb, faces=faces), opacity
    if material.get("NAME") == "DefaultMaterial":  # The library's own.
        return part, np.nan
    colour = None if name else material.get("COLOR_DIFFUSE")
    return painted(part, colour and Paint.of(len(faces), to_bytes(colour[:3]))), opacity
