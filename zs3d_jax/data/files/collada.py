"""COLLADA (.dae) scenes. pycollada rounds to float32, fills concave polygons and drops those with holes."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.collada_data import Document, numbers
from zs3d_jax.data.files.collada_meshes import Bindings, read_mesh, stated_elements
from zs3d_jax.data.files.parts import Placed, assembled, named_units, warn_left_out
from zs3d_jax.data.files.scenes import Size, check_scene, walk
from zs3d_jax.data.files.source import unsupported

MAY_HAVE_FRAME = ("visual_scene", "node", "geometry")  # Each may state an up axis and a unit of its own.
UP_AXES = {"X_UP": "x", "Y_UP": "y", "Z_UP": "z"}

Use = tuple[Element, bool]  # A node, and whether it and all above it are visible.
Instance = tuple[Element, Bindings, np.ndarray]  # A geometry, with its materials and its (4, 4) place.


def read_collada(file: IO[bytes], path: Path) -> Cloud:
    document = Document(file, path)
    mesh, scene = functools.cache(functools.partial(read_mesh, document)), list[Placed]()
    for geometry, bindings, matrix in _instances(document):
        if found := mesh(geometry, bindings):
            scene.append(Placed(found[0], matrix, found[1]))
    if any(document.root.find(f".//mesh/{kind}") is not None for kind in ("lines", "linestrips")):
        warn_left_out(path, "lines", scene)
    return assembled(scene, document.file_bytes, *_frame(document))


def _frame(document: Document) -> tuple[str, str | float]:
    """The up axis and the unit: y and metres unless the file says otherwise."""
    placed = [document.root, *(item for item in document.root.iter() if item.tag in MAY_HAVE_FRAME)]
    axes = {
        (axis.text or "Y_UP").strip().upper() for item in placed for axis in item.iterfind("asset/up_axis")
    }
    units = {
        float(unit.get("meter", "1").replace(",", "."))
        for item in placed
        for unit in item.iterfind("asset/unit")
    }
    if len(axes) > 1 or len(units) > 1:
        raise unsupported("has parts with their own up axis or unit", "Export it again.")
    return UP_AXES[min(axes, default="Y_UP")], named_units(min(units, default=1))


def _instances(document: Document) -> list[Instance]:
    """The visible geometries of the scene, or else all of them."""
    elements = functools.cache(functools.partial(stated_elements, document))
    chosen = document.root.find("scene/instance_visual_scene")
    scene = (
        document.root.find(".//visual_scene")
        if chosen is None
        else document.find("visual_scene", chosen.get("url"))
    )
    if scene is None:  # A library of meshes, with no scene.
        library = list(document.root.iter("geometry"))
        check_scene(library, lambda _: (), lambda geometry: Size(elements(geometry)), document.file_bytes)
        return [(geometry, (), np.eye(4)) for geometry in library]

    def children(use: Use) -> list[Use]:
        shared = (document.find("node", item.get("url")) for item in use[0].iterfind("instance_node"))
        return [(node, use[1] and _is_visible(node)) for node in (*shared, *use[0].iterfind("node"))]

    @functools.cache
    def own(node: Element) -> list[Instance]:
        found = [
            (document.find("geometry", item.get("url")), _bindings(item), np.eye(4))
            for item in node.iterfind("instance_geometry")
        ]
        for item in node.iterfind("instance_controller"):
            geometry, bind_shape = _at_rest(document, item.get("url"))
            found.append((geometry, _bindings(item), bind_shape))
        return found

    def size(use: Use) -> Size:
        return Size(sum(elements(geometry) for geometry, _, _ in own(use[0])), max(len(own(use[0])), 1))

    def transform(use: Use) -> np.ndarray:
        return functools.reduce(np.matmul, _transforms(use[0]), np.eye(4))

    by_visibility: dict[bool, list[Instance]] = {True: [], False: []}
    for (node, visible), matrix in walk([(scene, True)], children, transform, size, document.file_bytes):
        by_visibility[visible] += [
            (geometry, bindings, matrix @ place) for geometry, bindings, place in own(node)
        ]
    return by_visibility[True] or by_visibility[False]


def _is_visible(node: Element) -> bool:
    """COLLADA itself has no such flag; the exporters of Maya, 3ds Max and FBX add one."""
    return not re.fullmatch(r"0[.,]?0*|false", node.findtext("extra/technique/visibility", "").strip())


def _at_rest(document: Document, url: str | None) -> tuple[Element, np.ndarray]:
    """The geometry that a skin or a morph deforms, and the matrix of its bind pose."""
    matrix, controller = np.eye(4), document.find("controller", url)
    if (skin := controller.find("skin")) is not None:
        if len(values := numbers(skin.find("bind_shape_matrix"))):
            matrix = values.reshape(4, 4)
        url = skin.get("source", "")
        controller = document.by_id.get(("controller", url[1:]), controller)
    if (morph := controller.find("morph")) is not None:
        url = morph.get("source")
    return document.find("geometry", url), matrix


def _bindings(instance: Element) -> Bindings:
    return tuple(
        (
            material.get("symbol", ""),
            material.get("target", ""),
            next((item.get("input_set", "") for item in material.iter("bind_vertex_input")), ""),
        )
        for material in instance.iter("instance_material")
    )


def _transforms(node: Element) -> Iterator[np.ndarray]:
    for step in node:
        matrix = np.eye(4)
        match step.tag:
            case "matrix":
                matrix = numbers(step).reshape(4, 4)
            case "translate":
                matrix[:3, 3] = numbers(step)
            case "scale":
                matrix[:3, :3] *= numbers(step)
            case "rotate":
                *axis, degrees = numbers(step)
                turn = np.array(axis) * degrees / (np.linalg.norm(axis) or 1)
                matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
            case "skew" | "lookat" if (
                node.find("instance_camera") is None and node.find("instance_light") is None
            ):
                raise unsupported(f"places a part by `{step.tag}`", "Export it with matrices.")
            case _:
                continue
        yield matrix
