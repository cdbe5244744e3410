"""The normalised points that stand for a shape."""

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.upright import upright_shape
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log


def normalise_shape(points: np.ndarray) -> np.ndarray:
    """(N, 3) points with their centroid at the origin and the farthest at distance 1, as float32."""
    points = np.asarray(points, np.float64)
    if not len(points) or not np.isfinite(points).all():
        raise InputError("The shape has no points, or NaN or infinite ones. Check its coordinates.")
    # Taking one point off first leaves exact zeros when all are equal, however far out they lie.
    centred = points - points[0]
    centred -= centred.mean(axis=0)
    radius = np.hypot.reduce(centred, axis=1).max()
    if not 0 < radius < np.inf:
        raise InputError("All points of the shape are equal, so it has no size. Check its coordinates.")
    return (centred / radius).astype(np.float32)


def shape_points(cloud: Cloud, count: int, up_axis: str | None = None) -> np.ndarray:
    """`sample_shape`, once the shape is z up and rid of strays and ground."""
    return sample_shape(upright_shape(cloud, up_axis), count)


def sample_shape(cloud: Cloud, count: int) -> np.ndarray:
    """(count, 3) normalised points, the same on every call. Any prefix is a fair sample."""
    xyz = cloud.xyz
    finite = np.isfinite(xyz).all(axis=1)
    if not finite.any():
        raise InputError("The shape has no point with finite coordinates. Check its coordinates.")
    if not finite.all():
        log.warning("Dropped %d of %d points with NaN or infinite coordinates", (~finite).sum(), len(xyz))
    random = np.random.default_rng(0)
    if samples := sample_faces(cloud, count, random):
        return normalise_shape(samples.xyz)
    points = xyz[finite]
    ranks = random.choice(len(points), min(count, len(points)), replace=False)
    # Choosing by rank in sorted order makes the file's own order irrelevant.
    return np.resize(normalise_shape(points[np.lexsort(points.T)[ranks]]), (count, 3))
