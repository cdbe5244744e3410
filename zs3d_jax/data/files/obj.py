"""Wavefront OBJ and its materials. trimesh reorders the vertices and fails on negative indices."""

import array
import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud, has_placeholder_colour, to_rgb8
from zs3d_jax.data.files.linked import linked_file, load_image
from zs3d_jax.data.files.parts import (
    UNSURE_OPACITY,
    Placed,
    check_corners,
    rows_by_value,
    with_paints,
    without_hidden,
)
from zs3d_jax.data.files.polygons import polygon_of, triangulate
from zs3d_jax.data.files.source import FormatError, damaged
from zs3d_jax.data.paint import UNCOLOURED, WHITE, Paint, Texture, to_bytes
from zs3d_jax.io.progress import log
from zs3d_jax.io.textfiles import text_lines

NO_UV = -(2**62)  # For a corner without a texture coordinate; no index counts back this far.
NO_MATERIAL = ("", "None", "(null)", "default")  # What exporters write for a face that has none.
ROOTED = re.compile(r"[/\\]|[a-z]+:", re.IGNORECASE)  # A name that starts at a root, a drive or a scheme.
REFRACTING = (6, 7)  # Values of `illum`.
# An option before a texture's name: up to three numbers, or else one word.
MAP_OPTION = re.compile(r"-(\w+)((?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?(?=\s)){1,3}|\s+\w+)\s+")


@dataclasses.dataclass
class Material:
    colour: np.ndarray | None = None  # Kd, as (3,) uint8
    image: str = ""  # map_Kd
    options: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    statements: dict[str, str] = dataclasses.field(default_factory=dict)  # The others, by keyword.

    def number(self, keyword: str) -> float | None:
        found = re.search(
            r"[\d.]*\d(e[-+]?\d+)?", self.statements.get(keyword, "").replace(",", "."), re.IGNORECASE
        )
        return float(found[0]) if found and found[0].count(".") < 2 else None

    def opacity(self, trusts_tr: bool) -> float:
        """`d` is opacity, and `Tr` its opposite. Exporters also write `d 0` for cut-out textures and clear glass."""
        opacity, transparency = self.number("d"), self.number("tr")
        if opacity is None:
            opacity = 1 - transparency if trusts_tr and transparency else 1
        if opacity == 0 and (self.image or "map_d" in self.statements or transparency == 0):
            return UNSURE_OPACITY
        return UNSURE_OPACITY if self.number("illum") in REFRACTING and opacity < 1 else opacity


class Statements:
    """What the lines of an OBJ say, in compact arrays."""

    def __init__(self, file: IO[bytes]) -> None:
        self.xyz, self.uv, self.rgb = array.array("d"), array.array("f"), array.array("f")
        self.coloured = array.array("q")  # The vertices that `rgb` is for.
        self.sizes, self.material = array.array("q"), array.array("q")  # For each polygon.
        self.corners, self.uv_corners = array.array("q"), array.array("q")
        self.libraries: list[str] = []
        self.materials = {"": 0}  # Each name's number.
        material = 0
        for keyword, rest in _statements(file):
            if keyword == "v":
                self._add_vertex(_values(keyword, rest, 3))
            elif keyword == "f":
                self._add_face(_values(keyword, rest, 3), material)
            elif keyword == "vt":
                self.uv.extend(map(float, [*_values(keyword, rest, 1), "0"][:2]))
            elif keyword == "usemtl":
                material = self.materials.setdefault(rest, len(self.materials))
            elif keyword == "mtllib":
                self.libraries.append(rest)
            elif keyword == "surf":
                raise FormatError(
                    "holds free-form (NURBS) surfaces, which are not supported. Export polygons."
                )

    def _add_vertex(self, values: list[str]) -> None:
        if len(values) >= 6:
            self.coloured.append(len(self.xyz) // 3)
            self.rgb.extend(map(float, values[3:6]))
        self.xyz.extend(map(float, values[:3]))

    def _add_face(self, values: list[str], material: int) -> None:
        # A negative index counts back from the vertices so far.
        vertices, uvs = len(self.xyz) // 3, len(self.uv) // 2
        for value in values:
            vertex, _, rest = value.partition("/")
            self.corners.append(index - 1 if (index := int(vertex)) >= 0 else index + vertices)
            index = int(rest.partition("/")[0] or 0)
            self.uv_corners.append(index - 1 if index > 0 else index + uvs if index else NO_UV)
        self.sizes.append(len(values))
        self.material.append(material)


def _statements(file: IO[bytes]) -> Iterator[tuple[str, str]]:
    """Each line's keyword, and the rest. Names keep their `#`, as in 3ds Max's `Material #25`."""
    lines = map(str.strip, text_lines(file))
    for line in lines:
        if line.endswith("\\") and line.startswith(("v", "f")):
            pieces = [line]
            while pieces[-1].endswith("\\"):
                pieces.append(next(lines, ""))
            line = " ".join(piece.removesuffix("\\") for piece in pieces)
        if words := line.split(None, 1):
            yield words[0], words[1] if len(words) > 1 else ""


def _values(keyword: str, rest: str, least: int) -> list[str]:
    if len(values := rest.partition("#")[0].split()) < least:
        raise damaged(f"is cut short or damaged at {f'{keyword} {rest}'[:80]!r}")
    return values


def read_obj(file: IO[bytes], path: Path) -> Cloud:
    said = Statements(file)
    xyz, sizes, corners = np.reshape(said.xyz, (-1, 3)), np.asarray(said.sizes), np.asarray(said.corners)
    rgb = None
    if said.coloured:
        rgb = np.full(xyz.shape, UNCOLOURED, np.uint8)
        rgb[said.coloured] = to_rgb8(np.reshape(said.rgb, (-1, 3)))
    triangles = triangulate(xyz, sizes, corners)
    mesh = Cloud(xyz, rgb, faces=corners[triangles])
    if not said.libraries or not len(triangles):
        return mesh
    materials, names = _read_libraries(path, said.libraries), list(said.materials)
    if len(materials) == 1 and len(names) == 1:  # Some scanners name no material when there is only one.
        names = list(materials)
    unknown = [name for name in names if name not in materials and name not in NO_MATERIAL]
    if materials and unknown:
        log.warning("%s is read without the material %r, which its libraries lack", path, unknown[0][:80])
    # Scans that colour their vertices often name a plain grey material too.
    vertices_win = rgb is not None and not has_placeholder_colour(mesh)
    image = functools.cache(load_image)
    uv, groups = np.reshape(said.uv, (-1, 2)), []
    opacity = np.full(len(triangles), np.nan)
    # As many exporters write `Tr 1` for a solid as `Tr 0`.
    trusts_tr = any(one.number("tr") == 0 for one in materials.values())
    for number, faces in rows_by_value(np.asarray(said.material)[polygon_of(triangles, sizes)]).items():
        material = materials.get(names[number], Material())
        if names[number] in materials:
            opacity[faces] = material.opacity(trusts_tr)
        uv_corners = np.asarray(said.uv_corners)[triangles[faces]]
        mapped = (uv_corners != NO_UV).all(axis=1)
        if material.colour is not None and not vertices_win:
            groups.append((faces, Paint.of(len(faces), material.colour)))
        if material.image and mapped.any() and (pixels := image(path, material.image)) is not None:
            check_corners(uv_corners[mapped], len(uv), "texture coordinates")
            groups.append((faces[mapped], _textured(material, pixels, uv[uv_corners[mapped]])))
    return without_hidden([Placed(with_paints(mesh, groups), np.eye(4), opacity)])[0].part


def _textured(material: Material, pixels: np.ndarray, uv: np.ndarray) -> Paint:
    scale, offset = (
        np.array([*material.options.get(option, ()), rest, rest][:2], np.float32)
        for option, rest in (("s", 1), ("o", 0))
    )
    wrap = "clamp" if material.options.get("clamp") == ["on"] else "repeat"
    # Kd tints the texture, but Maya writes black to mean that the texture replaces it.
    tint = material.colour if material.colour is not None and material.colour.any() else WHITE
    return Paint.of(len(uv), tint, Texture(pixels, (wrap, wrap)), uv * scale + offset)


def _read_libraries(path: Path, statements: list[str]) -> dict[str, Material]:
    materials: dict[str, Material] = {}
    # One statement may list several files, and a name may have spaces.
    names = [name for rest in statements for name in re.split(r"(?i)(?<=\.mtl)\s+", rest.replace('"', ""))]
    for name in dict.fromkeys(name for name in names if name and not name.startswith("#")):
        try:
            with open(linked_file(path, name, is_image=False), "rb") as file:
                materials = _read_library(file, name) | materials
        except FormatError as error:
            log.warning("%s %s It is read without those materials.", path, error)
        except (OSError, ValueError):
            log.warning("%s is read without the materials in %r, which cannot be read.", path, name[:200])
    return materials


def _read_library(file: IO[bytes], name: str) -> dict[str, Material]:
    materials, material = {}, Material()
    folder = re.sub(r"[^/\\]*$", "", name)  # A library names its images from where it lies.
    for keyword, rest in _statements(file):
        keyword = keyword.lower()
        if keyword == "newmtl":
            materials[rest] = material = Material()
        elif keyword == "kd" and not rest.startswith(("spectral", "xyz")):
            material.colour = to_bytes(np.resize(np.array(_values(keyword, rest, 1)[:3], float), 3))
        elif keyword == "map_kd":
            while option := MAP_OPTION.match(rest):
                material.options[option[1]], rest = option[2].split(), rest[option.end() :]
            image = rest.strip('"')
            material.image = image if not image or ROOTED.match(image) else folder + image
        else:
            material.statements[keyword] = rest
    return materials
