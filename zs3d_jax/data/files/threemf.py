"""3MF: the objects of its build, with their components and colours. trimesh reads none of the colours."""

import array
import dataclasses
import functools
import urllib.parse
import zipfile
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.linked import load_image, open_archive
from zs3d_jax.data.files.parts import assembled, check_corners, rows_by_value, walk, with_paints
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.data.paint import WHITE, Paint, Texture
from zs3d_jax.io.progress import log

UNITS: dict[str, str | float] = {
    "micron": 1e-6, "millimeter": "mm", "centimeter": "cm", "inch": "in", "foot": "ft", "meter": "m",
}  # fmt: skip
KNOWN_EXTENSIONS = ("/core/", "/material/", "/production/", "/trianglesets/")  # Parts of their namespaces.
OTHER_SHAPES = ("beamlattice", "booleanshape", "displacementmesh", "levelset")
PART_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
WRAPS = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}

Use = tuple[str, int, str]  # An object's part and number, and the transform that places it.


@dataclasses.dataclass
class Resource:
    """An object, a group of colours or of texture coordinates, an image, or the build."""

    kind: str
    attributes: dict[str, str]
    numbers: array.array = dataclasses.field(default_factory=lambda: array.array("d"))  # xyz, rgb or uv
    triangles: array.array = dataclasses.field(
        default_factory=lambda: array.array("q")
    )  # v1 v2 v3 pid p1 p2 p3
    children: list[dict[str, str]] = dataclasses.field(
        default_factory=list
    )  # Components, or the build's items.


class Model:
    """One XML part. The parser calls `start` for each element, so no tree of millions of vertices is built."""

    def __init__(self) -> None:
        self.unit, self.resources, self.namespaces = "millimeter", dict[int, Resource](), dict[str, str]()
        self.build = self.current = Resource("build", {})

    def start_ns(self, prefix: str, namespace: str) -> None:
        self.namespaces[prefix] = namespace

    def start(self, tag: str, given: dict[str, str]) -> None:
        tag, current = tag.rpartition("}")[2], self.current
        if tag == "vertex":
            current.numbers.extend((float(given["x"]), float(given["y"]), float(given["z"])))
        elif tag == "triangle":
            group = given.get("pid", current.attributes.get("pid", "-1"))
            first = given.get("p1", current.attributes.get("pindex", "0"))
            values = (
                given["v1"],
                given["v2"],
                given["v3"],
                group,
                first,
                given.get("p2", first),
                given.get("p3", first),
            )
            current.triangles.extend(map(int, values))
        elif tag == "tex2coord":
            current.numbers.extend((float(given["u"]), float(given["v"])))
        elif tag in ("base", "color"):
            digits = given.get("color") or given["displaycolor"]
            current.numbers.extend(int(digits[i : i + 2], 16) for i in (1, 3, 5))
        elif tag in ("component", "item"):
            (current if tag == "component" else self.build).children.append(given)
        elif tag in OTHER_SHAPES:
            raise FormatError(f"holds a {tag}, which is not supported. Export it as triangles.")
        elif tag == "model":
            self.unit = given.get("unit", self.unit)
            for namespace in (
                self.namespaces.get(key, key) for key in given.get("requiredextensions", "").split()
            ):
                if not any(known in namespace for known in KNOWN_EXTENSIONS):
                    raise FormatError(
                        f"needs the 3MF extension {namespace[:200]}, which is not supported. Export it without that."
                    )
        elif given.get("id", "").isdecimal():
            self.current = self.resources[int(given["id"])] = Resource(tag, given)


class Package:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self.archive, self.path = archive, path
        self.names = {_part_key(name): name for name in archive.namelist()}
        self.model = functools.cache(self._model)
        self.mesh = functools.cache(self._mesh)
        self.texture = functools.cache(self._texture)

    def open(self, name: str) -> IO[bytes]:
        if _part_key(name) not in self.names:
            raise FormatError(f"lacks its part {name[:200]!r}. Export it again.")
        return self.archive.open(self.names[_part_key(name)])

    def root(self) -> str:
        links = ElementTree.parse(self.open("_rels/.rels")).getroot() if "_rels/.rels" in self.names else ()
        models = (link.attrib["Target"] for link in links if link.get("Type", "").endswith("/3dmodel"))
        return next(models, "3D/3dmodel.model")

    def resource(self, part: str, number: int) -> Resource:
        if number not in self.model(part).resources:
            raise FormatError(f"is damaged: it lacks its resource {number}. Export it again.")
        return self.model(part).resources[number]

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
    package = Package(open_archive(file), path)
    model = package.model(root := package.root())
    placed = walk(
        _uses(root, model.build), lambda use: _uses(use[0], package.resource(use[0], use[1])), _transform
    )
    scene = [(package.mesh(part, number), matrix) for (part, number, _), matrix in placed]
    return assembled(scene, "z", UNITS[model.unit])


def _uses(part: str, parent: Resource) -> list[Use]:
    return [
        (item.get(PART_PATH, part), int(item["objectid"]), item.get("transform", ""))
        for item in parent.children
    ]


def _transform(use: Use) -> np.ndarray:
    matrix = np.eye(4)
    if use[2]:  # Four rows of three, for points written as rows.
        matrix[:3] = np.array(use[2].split(), float).reshape(4, 3).T
    return matrix
