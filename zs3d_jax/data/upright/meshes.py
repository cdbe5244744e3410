"""Fills a coarse mesh's faces with points, since its corners alone show no surface."""

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces

SPACING = 0.025  # Metres. Random points this dense fill nearly every voxel of a model's grid.
COARSE = 0.1  # Metres. A face with a longer edge leaves holes in that grid.
COARSE_SHARE = 0.25  # Of the area. Scanned meshes have less in such faces, where holes were patched.
MAX_POINTS = 6_000_000


def face_points(mesh: Cloud, metres: float) -> Cloud | None:
    """Points on the faces, in the mesh's own coordinates, with colours and labels. None if it needs none."""
    if mesh.faces is None:
        return None
    corners = mesh.xyz[mesh.faces]
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    edges = (corners - np.roll(corners, 1, axis=1)) * metres
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
    if not areas[np.linalg.norm(edges, axis=2).max(axis=1) > COARSE].sum() > COARSE_SHARE * areas.sum():
        return None
    samples = sample_faces(mesh, int(min(areas.sum() / SPACING**2 + 1, MAX_POINTS)), np.random.default_rng(0))
    if samples is None:
        return None
    if mesh.labels is None:
        return Cloud(samples.xyz, samples.rgb)
    rows = mesh.faces[samples.face]
    distances = [np.linalg.norm(mesh.xyz[corner] - samples.xyz, axis=1) for corner in rows.T]
    return Cloud(
        samples.xyz, samples.rgb, mesh.labels[rows[np.arange(len(rows)), np.argmin(distances, axis=0)]]
    )
