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
from zs3d_jax.data.files.parts import Placed, assembled, check_corners, warn_left_out
from zs3d_jax.data.files.polygons import fan, strips
from zs3d_jax.data.files.scenes import Size, walk

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
LINES = (1, 2, 3)
# The parts of a node's transform, with the values that change nothing.
AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}

Use = tuple[int, bool]  # A node, and whether it and all above it are visible.


def read_gltf(file: IO[bytes], path: Path) -> Cloud:
    document = Document(file, path)
    materials = Materials(document)
    nodes = list(_walk(document))
    world = {index: matrix for (index, _), _, matrix in nodes}

    @functools.cache
    def parts_of(mesh: int, weights: tuple[float, ...], skin: int | None) -> list[tuple[Cloud, float]]:
        joints = None if skin is None else _joint_matrices(document, skin, world)
        return list(_parts(document, materials, mesh, weights, joints))

    meshes = [(visible, node, matrix) for (_, visible), node, matrix in nodes if "mesh" in node]
    scene: list[Placed] = []
    for _, node, matrix in [mesh for mesh in meshes if mesh[0]] or meshes:
        weights = node.get("weights", document.item("meshes", node["mesh"]).get("weights", ()))
        # Joints place a skinned mesh, and its own node does not.
        matrices = np.eye(4) if "skin" in node else matrix @ _instances(document, node)
        parts = parts_of(node["mesh"], tuple(weights), node.get("skin"))
        scene += [Placed(part, matrices, opacity) for part, opacity in parts]
    primitives = (primitive for mesh in document.tree.get("meshes", ()) for primitive in mesh["primitives"])
    if any(primitive.get("mode") in LINES for primitive in primitives):
        warn_left_out(path, "lines", scene)
    return assembled(scene, document.file_bytes, "y", "m")


def _walk(document: Document) -> Iterator[tuple[Use, dict[str, Any], np.ndarray]]:
    """The nodes of the default scene, parents first, each with its (4, 4) place."""
    tree = document.tree
    if not tree.get("nodes"):  # A library of meshes, with no scene.
        tree |= {"nodes": [{"mesh": mesh} for mesh in range(len(tree.get("meshes", ())))], "scenes": []}
    nodes = tree["nodes"]
    if tree.get("scenes"):
        roots = document.item("scenes", tree.get("scene", 0)).get("nodes", ())
    else:
        roots = sorted(set(range(len(nodes))).difference(*(node.get("children", ()) for node in nodes)))

    def uses(indices: Sequence[int], visible: bool) -> list[Use]:
        states = (extension(document.item("nodes", index), "KHR_node_visibility") for index in indices)
        return [
            (index, visible and state.get("visible", True))
            for index, state in zip(indices, states, strict=True)
        ]

    def transform(use: Use) -> np.ndarray:
        node = nodes[use[0]]
        return np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _transforms(node)[0]

    mesh_size = functools.cache(functools.partial(_mesh_size, document))

    def size(use: Use) -> Size:
        if "mesh" not in (node := nodes[use[0]]):
            return Size()
        elements, parts = mesh_size(node["mesh"])
        return Size(elements * max(map(document.count, _instancing(node).values()), default=1), parts)

    def children(use: Use) -> list[Use]:
        return uses(nodes[use[0]].get("children", ()), use[1])

    for use, matrix in walk(uses(roots, True), children, transform, size, document.file_bytes):
        yield use, nodes[use[0]], matrix


def _primitives(document: Document, mesh: int) -> list[tuple[dict[str, Any], bool]]:
    """Those with faces or points, and whether each shares its list of vertices with another."""
    primitives = [
        primitive
        for primitive in document.item("meshes", mesh)["primitives"]
        if "POSITION" in primitive["attributes"] and primitive.get("mode") not in LINES
    ]
    users = collections.Counter(primitive["attributes"]["POSITION"] for primitive in primitives)
    return [(primitive, users[primitive["attributes"]["POSITION"]] > 1) for primitive in primitives]


def _mesh_size(document: Document, mesh: int) -> Size:
    elements, primitives = 0, _primitives(document, mesh)
    for primitive, shares in primitives:
        vertices = document.count(primitive["attributes"]["POSITION"])
        corners = document.count(primitive["indices"]) if "indices" in primitive else vertices
        faces = corners if primitive.get("mode") in (STRIP, FAN) else corners // 3
        elements += max(min(vertices, corners) if shares else vertices, faces)
    return Size(max(elements, 1), max(len(primitives), 1))


def _transforms(given: dict[str, Any]) -> np.ndarray:
    """(K, 4, 4) matrices that scale, turn and then move, from one or K of each."""
    move, turn, scale = (np.array(given.get(key, rest), float, ndmin=2) for key, rest in AT_REST.items())
    matrices = np.tile(np.eye(4), (max(len(move), len(turn), len(scale)), 1, 1))
    turned = Rotation.from_quat(turn).as_matrix() if turn[:, :3].any() else np.eye(3)
    matrices[:, :3, :3], matrices[:, :3, 3] = turned * scale[:, None, :], move
    return matrices


def _instancing(node: dict[str, Any]) -> dict[str, int]:
    return extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})


def _instances(document: Document, node: dict[str, Any]) -> np.ndarray:
    return _transforms({name.lower(): document.array(index) for name, index in _instancing(node).items()})


def _joint_matrices(document: Document, index: int, world: dict[int, np.ndarray]) -> np.ndarray:
    skin = document.item("skins", index)
    joints = np.stack([world[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return joints
    return joints @ document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(joints)].mT


def _parts(
    document: Document, materials: Materials, mesh: int, weights: tuple[float, ...], joints: np.ndarray | None
) -> Iterator[tuple[Cloud, float]]:
    """Each with an opacity of 0 or 1."""
    for primitive, shares in _primitives(document, mesh):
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
            if mode == POINTS or shares:
                used, corners = np.unique(corners, return_inverse=True)
                arrays = {name: values[used] for name, values in arrays.items()}
        if mode == STRIP and extension(primitive, DRACO):
            mode = TRIANGLES  # Draco gives whole triangles.
        part = Cloud(arrays["POSITION"].reshape(len(arrays["POSITION"]), 3), faces=_triangles(corners, mode))
        if joints is not None and "JOINTS_0" in arrays:
            part = dataclasses.replace(part, xyz=_skinned(part.xyz, arrays, joints))
        yield materials.apply(part, primitive, arrays), float(not materials.is_hidden(primitive, arrays))


def _triangles(corners: np.ndarray, mode: int) -> np.ndarray | None:
    corners = corners.astype(np.int64)
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    if mode == POINTS:
        return None
    return corners[{STRIP: strips, FAN: fan}[mode](np.array([len(corners)]))]


def _skinned(xyz: np.ndarray, arrays: dict[str, np.ndarray], joints: np.ndarray) -> np.ndarray:
    """Each vertex at the weighted mean of where its joints put it. One without weights stays where it is."""
    points = np.column_stack([xyz, np.ones(len(xyz))])
    posed = np.zeros_like(xyz)
    total = np.zeros((len(xyz), 1))
    for name in arrays:
        if name.startswith("JOINTS_"):
            weights = arrays[name.replace("JOINTS", "WEIGHTS")]
            total += weights.sum(axis=1, keepdims=True, dtype=float)  # Files do not always make this 1.
            for joint, weight in zip(arrays[name].T, weights.T, strict=True):
                posed += np.einsum("n,nij,nj->ni", weight, joints[joint, :3], points)
    return np.divide(posed, total, out=xyz.copy(), where=total > 0)
