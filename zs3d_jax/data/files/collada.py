"""COLLADA (.dae) scenes. pycollada rounds to float32, fills concave polygons and drops those with holes."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.collada_data import Document, numbers
from zs3d_jax.data.files.collada_meshes import Bindings, read_mesh
from zs3d_jax.data.files.parts import (
    Placed,
    assembled,
    check_parts,
    named_units,
    walk,
    warn_left_out,
)
from zs3d_jax.data.files.source import FormatError


def read_collada(file: IO[bytes], path: Path) -> Cloud:
    document = Document(file, path)
    mesh, scene = functools.cache(functools.partial(read_mesh, document)), list[Placed]()
    for geometry, bindings, matrix in _instances(document):
        if part := mesh(geometry, bindings):
            scene.append((part, matrix))
            check_parts(len(scene))
    if any(document.root.find(f".//mesh/{kind}") is not None for kind in ("lines", "linestrips")):
        warn_left_out(path, "lines", scene)
    return assembled(scene, *_frame(document))


def _frame(document: Document) -> tuple[str, str | float]:
    """The up axis and the unit: y and metres unless the file says otherwise."""
    placed = [
        document.root,
        *document.root.iter("visual_scene"),
        *document.root.iter("node"),
        *document.root.iter("geometry"),
    ]
    axes = {
        (axis.text or "Y_UP").strip().upper() for item in placed for axis in item.iterfind("asset/up_axis")
    }
    units = {
        float(unit.get("meter", "1").replace(",", "."))
        for item in placed
        for unit in item.iterfind("asset/unit")
    }
    if len(axes) > 1 or len(units) > 1:
        raise FormatError(
            "has parts with their own up axis or unit, which is not supported. Export it again."
        )
    return {"X_UP": "x", "Y_UP": "y", "Z_UP": "z"}[min(axes, default="Y_UP")], named_units(
        min(units, default=1)
    )


def _instances(document: Document) -> Iterator[tuple[Element, Bindings, np.ndarray]]:
    """Each geometry in the scene, with its materials and its (4, 4) place."""
    chosen = document.root.find("scene/instance_visual_scene")
    scene = (
        document.root.find(".//visual_scene")
        if chosen is None
        else document.find("visual_scene", chosen.get("url"))
    )
    if scene is None:  # A library of meshes, with no scene.
        yield from ((geometry, (), np.eye(4)) for geometry in document.root.iter("geometry"))
        return

    def children(node: Element) -> list[Element]:
        shared = (document.find("node", instance.get("url")) for instance in node.iterfind("instance_node"))
        return [*shared, *node.iterfind("node")]

    for node, matrix in walk(
        [scene], children, lambda node: functools.reduce(np.matmul, _transforms(node), np.eye(4))
    ):
        for instance in node.iterfind("instance_geometry"):
            yield document.find("geometry", instance.get("url")), _bindings(instance), matrix
        for instance in node.iterfind("instance_controller"):
            geometry, bind_shape = _at_rest(document, instance.get("url"))
            yield geometry, _bindings(instance), matrix @ bind_shape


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
                raise FormatError(
                    f"places a part by `{step.tag}`, which is not supported. Export it with matrices."
                )
            case _:
                continue
        yield matrix
