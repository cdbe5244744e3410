"""Points drawn evenly from a mesh's faces."""

from typing import NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.paint import blend


class Samples(NamedTuple):
    xyz: np.ndarray  # (S, 3), in the mesh's own coordinates
    rgb: np.ndarray | None  # (S, 3) uint8
    face: np.ndarray  # (S,) rows of the mesh's faces


def sample_faces(mesh: Cloud, count: int, random: np.random.Generator) -> Samples | None:
    """`count` points, by area. None if the cloud has no face with an area."""
    if mesh.faces is None:
        return None
    usable = np.flatnonzero(np.isfinite(mesh.xyz).all(axis=1)[mesh.faces].all(axis=1))
    triangles = mesh.xyz[mesh.faces[usable]]
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    if not 0 < areas.sum() < np.inf:
        return None
    chosen = random.choice(len(areas), count, p=areas / areas.sum())
    weights = random.dirichlet(np.ones(3), count)
    xyz = triangles[chosen, 0] + np.einsum("ne,ned->nd", weights[:, 1:], edges[chosen])
    return Samples(xyz, colours_at(mesh, usable[chosen], weights), usable[chosen])


def colours_at(mesh: Cloud, face: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """(S,) faces and (S, 3) barycentric weights -> (S, 3) uint8, or None for a mesh with no colour."""
    if mesh.paint is not None:
        return mesh.paint.at(face, weights)
    if mesh.rgb is None or mesh.faces is None:
        return None
    return blend(mesh.rgb[mesh.faces[face]], weights)
