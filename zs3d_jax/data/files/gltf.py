"""glTF 2.0 scenes. trimesh misreads quantized positions, sparse accessors, fans and GPU instances."""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.gltf_colours import Materials
from zs3d_jax.data.files.gltf_data import DRACO, Document, extension
from zs3d_jax.data.files.parts import Placed, assembled, check_corners, check_parts, walk, warn_left_out
from zs3d_jax.data.files.polygons import fan, strips

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
LINES = (1, 2, 3)
# The parts of a node's transform, with the values that change nothing.
AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def read_gltf(file: IO[bytes], path: Path) -> Cloud:
    document = Document(file, path)
    materials = Materials(document)
    nodes = list(_walk(document))
    world = {index: matrix for index, _, matrix in nodes}

    @functools.cache
    def parts_of(mesh: int, weights: tuple[float, ...], skin: int | None) -> list[Cloud]:
        joints = None if skin is None else _joint_matrices(document, skin, world)
        return list(_parts(document, materials, mesh, weights, joints))

    scene: list[Placed] = []
    for _, node, matrix in nodes:
        if "mesh" in node:
            weights = node.get("weights", document.item("meshes", node["mesh"]).get("weights", ()))
            # Joints place a skinned mesh, and its own node does not.
            matrices = np.eye(4) if "skin" in node else matrix @ _instances(document, node)
            scene += [(part, matrices) for part in parts_of(node["mesh"], tuple(weights), node.get("skin"))]
            check_parts(len(scene))
    primitives = (primitive for mesh in document.tree.get("meshes", ()) for primitive in mesh["primitives"])
    if any(primitive.get("mode") in LINES for primitive in primitives):
        warn_left_out(path, "lines", scene)
    return assembled(scene, "y", "m")


def _walk(document: Document) -> Iterator[tuple[int, dict[str, Any], np.ndarray]]:
    """The visible nodes of the default scene, parents first, each with its index and (4, 4) place."""
    tree = document.tree
    nodes = tree.get("nodes", ())
    if not nodes:  # A library of meshes, with no scene.
        yield from ((-1, {"mesh": mesh}, np.eye(4)) for mesh in range(len(tree.get("meshes", ()))))
        return
    if tree.get("scenes"):
        roots = document.item("scenes", tree.get("scene", 0)).get("nodes", ())
    else:
        roots = sorted(set(range(len(nodes))).difference(*(node.get("children", ()) for node in nodes)))

    def visible(indices: Sequence[int]) -> list[int]:
        states = (extension(document.item("nodes", index), "KHR_node_visibility") for index in indices)
        return [index for index, state in zip(indices, states, strict=True) if state.get("visible", True)]

    def transform(index: int) -> np.ndarray:
        node = nodes[index]
        return np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _transforms(node)[0]

    for index, matrix in walk(visible(roots), lambda i: visible(nodes[i].get("children", ())), transform):
        yield index, nodes[index], matrix


def _transforms(given: dict[str, Any]) -> np.ndarray:
    """(K, 4, 4) matrices that scale, turn and then move, from one or K of each."""
    move, turn, scale = (np.array(given.get(key, rest), float, ndmin=2) for key, rest in AT_REST.items())
    matrices = np.tile(np.eye(4), (max(len(move), len(turn), len(scale)), 1, 1))
    turned = Rotation.from_quat(turn).as_matrix() if turn[:, :3].any() else np.eye(3)
    matrices[:, :3, :3], matrices[:, :3, 3] = turned * scale[:, None, :], move
    return matrices


def _instances(document: Document, node: dict[str, Any]) -> np.ndarray:
    attributes = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
    return _transforms({name.lower(): document.array(index) for name, index in attributes.items()})


def _joint_matrices(document: Document, index: int, world: dict[int, np.ndarray]) -> np.ndarray:
    skin = document.item("skins", index)
    joints = np.stack([world[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return joints
    return joints @ document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(joints)].mT


def _parts(
    document: Document, materials: Materials, mesh: int, weights: tuple[float, ...], joints: np.ndarray | None
) -> Iterator[Cloud]:
    primitives = [
        primitive
        for primitive in document.item("meshes", mesh)["primitives"]
        if "POSITION" in primitive["attributes"] and primitive.get("mode") not in LINES
    ]
    users = collections.Counter(primitive["attributes"]["POSITION"] for primitive in primitives)
    for primitive in primitives:
        arrays = document.attributes(primitive)
        corners = arrays.pop("indices", None)
        mode = primitive.get("mode", TRIANGLES)
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            if weight and "POSITION" in target:
                arrays["POSITION"] = arrays["POSITION"] + weight * document.array(target["POSITION"])
        if corners is None:
            corners = np.arange(len(arrays["POSITION"]))
        else:
            check_corners(corners, len(arrays["POSITION"]))
            # Where materials share one list of vertices, each keeps its own and not a copy of them all.
            if mode == POINTS or users[primitive["attributes"]["POSITION"]] > 1:
                used, corners = np.unique(corners, return_inverse=True)
                arrays = {name: values[used] for name, values in arrays.items()}
        if mode == STRIP and extension(primitive, DRACO):
            mode = TRIANGLES  # Draco gives whole triangles.
        part = Cloud(arrays["POSITION"].reshape(len(arrays["POSITION"]), 3), faces=_triangles(corners, mode))
        if joints is not None and "JOINTS_0" in arrays:
            part = dataclasses.replace(part, xyz=_skinned(part.xyz, arrays, joints))
        yield materials.apply(part, primitive, arrays)


def _triangles(corners: np.ndarray, mode: int) -> np.ndarray | None:
    corners = corners.astype(np.int64)
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    if mode == POINTS:
        return None
    return corners[{STRIP: strips, FAN: fan}[mode](np.array([len(corners)]))]


def _skinned(xyz: np.ndarray, arrays: dict[str, np.ndarray], joints: np.ndarray) -> np.ndarray:
    """Each vertex at the weighted mean of where its joints put it."""
    points, posed = np.column_stack([xyz, np.ones(len(xyz))]), np.zeros_like(xyz)
    for name in arrays:
        if name.startswith("JOINTS_"):
            for joint, weight in zip(
                arrays[name].T, arrays[name.replace("JOINTS", "WEIGHTS")].T, strict=True
            ):
                posed += np.einsum("n,nij,nj->ni", weight, joints[joint, :3], points)
    return posed
