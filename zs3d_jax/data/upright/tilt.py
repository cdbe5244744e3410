"""Finds the true vertical near a stored axis."""

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.data.upright.surfels import Surfels
from zs3d_jax.geometry.rows import some_rows

MIN_TILT = 1.5  # Degrees. The floors of surveyed rooms slope by up to 0.6, and models are used to that.
SAME_WAY = np.cos(np.radians(5))  # Normals of one plane agree this well.
LEANING_WALLS = 0.02  # Of all surfels: the least that count as a second cue.


def find_levelling(surfels: Surfels) -> np.ndarray:
    """(3, 3): the smallest turn that levels a scan with z roughly up. Its last row is the vertical.

    The floor and the walls must agree: a ramp slopes, but the walls at its ends stay vertical.
    """
    normals = surfels.normal[surfels.flat].astype(np.float64)
    up = _commonest(normals[np.abs(normals[:, 2]) > np.sqrt(0.5)])
    slope = np.hypot(*up[:2])
    if slope < np.sin(np.radians(MIN_TILT)):
        return np.eye(3)
    downhill = np.array([*up[:2] / slope, 0])
    # Only walls that face up or down the slope can tell.
    facing = normals[np.abs(normals @ downhill) > 0.5]
    across_tilt, across_z = np.abs(facing @ up), np.abs(facing[:, 2])
    is_wall = np.minimum(across_tilt, across_z) < np.sin(np.radians(6))
    leaning, plumb = np.sum(is_wall & (across_tilt < across_z)), np.sum(is_wall & (across_tilt >= across_z))
    if leaning < max(2 * plumb, LEANING_WALLS * len(surfels.xyz)):
        return np.eye(3)
    return Rotation.from_rotvec(np.cross(downhill, [0, 0, 1]) * np.arcsin(slope)).as_matrix()


def _commonest(normals: np.ndarray) -> np.ndarray:
    """(3,): the direction that most of the normals share, with z positive."""
    if not len(normals):
        return np.array([0.0, 0, 1])
    normals = normals * np.sign(normals[:, 2:])
    probes = normals[some_rows(len(normals), 200)]
    best = probes[(probes @ normals.T > SAME_WAY).sum(axis=1).argmax()]
    for _ in range(4):
        best = normals[normals @ best > SAME_WAY].sum(axis=0)
        best /= np.linalg.norm(best)
    return best
