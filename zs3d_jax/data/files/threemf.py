"""3MF: the objects of its build, with their components and colours. trimesh reads none of the colours."""

import array
import collections
import dataclasses
import functools
import urllib.parse
import zipfile
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.linked import load_image, open_archive
from zs3d_jax.data.files.parts import Placed, assembled, check_corners, rows_by_value, with_paints
from zs3d_jax.data.files.scenes import Size, walk
from zs3d_jax.data.files.source import bytes_left, damaged, unsupported
from zs3d_jax.data.files.threemf_slicers import CURA_MARKS, SETTINGS_PARTS, Roles
from zs3d_jax.data.paint import WHITE, Paint, Texture
from zs3d_jax.io.progress import log

UNITS: dict[str, str | float] = {
    "micron": 1e-6, "millimeter": "mm", "centimeter": "cm", "inch": "in", "foot": "ft", "meter": "m",
}  # fmt: skip
KNOWN_EXTENSIONS = ("/core/", "/material/", "/production/", "/trianglesets/")  # Parts of their namespaces.
OTHER_SHAPES = ("beamlattice", "booleanshape", "displacementmesh", "levelset")
PART_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
WRAPS = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}
HIDDEN_TYPES = ("support", "solidsupport", "other")  # Of objects that are no part of the product.


class Use(NamedTuple):
    """An object, as one item or component places it."""

    part: str
    number: int
    transform: str
    is_hidden: bool


@dataclasses.dataclass
class Resource:
    """An object, a group of colours or of texture coordinates, an image, or the build."""

    kind: str
    attributes: dict[str, str]
    numbers: array.array = dataclasses.field(default_factory=lambda: array.array("d"))  # xyz, rgb or uv
    # v1 v2 v3 pid p1 p2 p3
    triangles: array.array = dataclasses.field(default_factory=lambda: array.array("q"))
    # Components, or the build's items.
    children: list[dict[str, str]] = dataclasses.field(default_factory=list)
    alphas: list[float] = dataclasses.field(default_factory=list)  # Of base materials.
    is_marked: bool = False  # By Cura, as a mesh that only steers the print.


class Model:
    """One XML part. The parser calls `start` for each element, so no tree of millions of vertices is built."""

    def __init__(self) -> None:
        self.unit, self.resources, self.namespaces = "millimeter", dict[int, Resource](), dict[str, str]()
        self.build = self.current = Resource("build", {})
        # The parser hands all text to `data`. Only that of Cura's marks is needed, once the next element starts.
        self.text, self.in_mark = collections.deque[str](maxlen=8), False
        self.data = self.text.append

    def start_ns(self, prefix: str, namespace: str) -> None:
        self.namespaces[prefix] = namespace

    def start(self, tag: str, given: dict[str, str]) -> None:
        tag, current = tag.rpartition("}")[2], self.current
        if self.in_mark:
            current.is_marked |= "".join(self.text).strip().lower() in ("true", "1")
            self.in_mark = False
        if tag == "vertex":
            current.numbers.extend((float(given["x"]), float(given["y"]), float(given["z"])))
        elif tag == "triangle":
            group = given.get("pid", current.attributes.get("pid", "-1"))
            first = given.get("p1", current.attributes.get("pindex", "0"))
            colours = first, given.get("p2", first), given.get("p3", first)
            current.triangles.extend(map(int, (given["v1"], given["v2"], given["v3"], group, *colours)))
        elif tag == "tex2coord":
            current.numbers.extend((float(given["u"]), float(given["v"])))
        elif tag in ("base", "color"):
            digits = given.get("color") or given["displaycolor"]
            current.numbers.extend(int(digits[i : i + 2], 16) for i in (1, 3, 5))
            if tag == "base":
                current.alphas.append(int(digits[7:9].strip() or "ff", 16) / 255)
        elif tag in ("metadata", "setting"):
            self.in_mark = given.get("name", given.get("key", "")).removeprefix("cura:") in CURA_MARKS
            self.text.clear()
        elif tag == "build":
            self.current = self.build
        elif tag in ("component", "item"):
            (current if tag == "component" else self.build).children.append(given)
        elif tag in OTHER_SHAPES:
            raise unsupported(f"holds a {tag}", "Export it as triangles.")
        elif tag == "model":
            self.unit = given.get("unit", self.unit)
            for prefix in given.get("requiredextensions", "").split():
                namespace = self.namespaces.get(prefix, prefix)
                if not any(known in namespace for known in KNOWN_EXTENSIONS):
                    raise unsupported(f"needs the 3MF extension {namespace[:200]}", "Export it without that.")
        elif given.get("id", "").isdecimal():
            self.current = self.resources[int(given["id"])] = Resource(tag, given)


class Package:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self.archive, self.path = archive, path
        self.names = {_part_key(name): name for name in archive.namelist()}
        self.model = functools.cache(self._model)
        self.mesh = functools.cache(self._mesh)
        self.texture = functools.cache(self._texture)
        self.opacity = functools.cache(self._opacity)
        self.root, self.roles = _part_key(self._root()), Roles()
        for name in filter(self.names.__contains__, SETTINGS_PARTS):
            try:
                self.roles.read(self.open(name))
            except (expat.ExpatError, KeyError, ValueError):
                log.warning("%s: its slicer's settings are damaged, so any modifiers are read as solid", path)

    def open(self, name: str) -> IO[bytes]:
        if not (member := self.names.get(name) or self.names.get(_part_key(name))):
            raise damaged(f"lacks its part {name[:200]!r}")
        return self.archive.open(member)

    def _root(self) -> str:
        links = ElementTree.parse(self.open("_rels/.rels")).getroot() if "_rels/.rels" in self.names else ()
        models = (link.attrib["Target"] for link in links if link.get("Type", "").endswith("/3dmodel"))
        return next(models, "3D/3dmodel.model")

    def resource(self, part: str, number: int) -> Resource:
        if number not in self.model(part).resources:
            raise damaged(f"is damaged: it lacks its resource {number}")
        return self.model(part).resources[number]

    def uses(self, parent: Use | None) -> list[Use]:
        """The components of an object, or the items of the build."""
        part, number, _, is_hidden = parent or Use(self.root, -1, "", False)
        found, seen = [], collections.Counter[int]()
        for item in (self.resource(part, number) if parent else self.model(part).build).children:
            home, child = _part_key(item[PART_PATH]) if PART_PATH in item else part, int(item["objectid"])
            stated = self.roles.hidden_components.get((number, child), []) if part == self.root else []
            resource = self.resource(home, child)
            by_type = resource.is_marked or resource.attributes.get("type") in HIDDEN_TYPES
            hides = stated[seen[child]] if seen[child] < len(stated) else by_type
            found.append(Use(home, child, item.get("transform", ""), is_hidden or hides))
            seen[child] += 1
        return found

    def size(self, use: Use) -> Size:
        found = self.resource(use.part, use.number)
        return Size(max(len(found.numbers) // 3, len(found.triangles) // 7))

    def _opacity(self, part: str, number: int) -> np.ndarray | float:
        """Of each triangle, as 0 or 1: a tinted material is still printed."""
        triangles = np.reshape(self.resource(part, number).triangles, (-1, 7))
        opacity = np.ones(len(triangles))
        for group, rows in rows_by_value(triangles[:, 3]).items():
            if group >= 0 and not all(alphas := self.resource(part, group).alphas):
                opacity[rows] = np.ceil(alphas)[triangles[rows, 4]]
        for hidden in self.roles.hidden_triangles.get(number, ()) if part == self.root else ():
            opacity[hidden] = 0
        return 1.0 if opacity.all() else opacity

    def _model(self, part: str) -> Model:
        ElementTree.parse(self.open(part), ElementTree.XMLParser(target=(model := Model())))
        return model

    def _mesh(self, part: str, number: int) -> Cloud:
        found = self.resource(part, number)
        triangles = np.reshape(found.triangles, (-1, 7))
        groups = [
            (rows, paint)
            for group, rows in rows_by_value(triangles[:, 3]).items()
            if group >= 0 and (paint := self._paint(part, self.resource(part, group), triangles[rows, 4:]))
        ]
        return with_paints(Cloud(np.reshape(found.numbers, (-1, 3)), faces=triangles[:, :3].copy()), groups)

    def _paint(self, part: str, group: Resource, corners: np.ndarray) -> Paint | None:
        if group.kind not in ("basematerials", "colorgroup", "texture2dgroup"):
            log.warning(
                "%s is read without the colours of its %s, which are not supported", self.path, group.kind
            )
            return None
        values = np.reshape(group.numbers, (-1, 2 if group.kind == "texture2dgroup" else 3))
        check_corners(corners, len(values), "colours")
        if group.kind != "texture2dgroup":
            return Paint.of(len(corners), values[corners])
        texture = self.texture(part, int(group.attributes["texid"]))
        return texture and Paint.of(len(corners), WHITE, texture, values[corners])

    def _texture(self, part: str, number: int) -> Texture | None:
        image = self.resource(part, number).attributes
        pixels = load_image(self.path, image["path"], lambda: self.open(image["path"]).read())
        wrap_u, wrap_v = (WRAPS.get(image.get(f"tilestyle{axis}", ""), "repeat") for axis in "uv")
        return None if pixels is None else Texture(pixels, (wrap_u, wrap_v))


def _part_key(name: str) -> str:
    return urllib.parse.unquote(name).lstrip("/").lower()


def read_3mf(file: IO[bytes], path: Path) -> Cloud:
    file_bytes, package = bytes_left(file), Package(open_archive(file), path)
    scene = [
        Placed(package.mesh(part, number), matrix, 0.0 if is_hidden else package.opacity(part, number))
        for (part, number, _, is_hidden), matrix in walk(
            package.uses(None), package.uses, _transform, package.size, file_bytes
        )
    ]
    return assembled(scene, file_bytes, "z", UNITS[package.model(package.root).unit])


def _transform(use: Use) -> np.ndarray:
    matrix = np.eye(4)
    if use.transform:  # Four rows of three, for points written as rows.
        matrix[:3] = np.array(use.transform.split(), float).reshape(4, 3).T
    return matrix
