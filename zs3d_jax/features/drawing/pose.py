"""A shape's likely up directions, from its geometry, and where to put the camera for each."""

import numpy as np
from scipy import spatial, special

from zs3d_jax.data.axes import TURNS, to_z_up
from zs3d_jax.features.drawing.symmetry import MAX_ASYMMETRY, asymmetry, point_spacing
from zs3d_jax.geometry.boxes import align
from zs3d_jax.io.weights import Weights, fitted

# (6, 3, 3): the turn that brings each of z, y, x, -z, -y and -x up.
UPRIGHT = np.stack([to_z_up(np.eye(3), axis).T for axis in TURNS])
BASE = 0.04  # A shape's base is this lowest share of its height,
FEET = 0.03  # or this lowest share of its points if that reaches higher, since thin legs have few.
# The signs that a direction is up, by the names of their fitted weights: the shape is mirrored along it, has a wide
# base, has level surfaces, has a flat top, and has its base off to one side of its centre.
SIGNS = ("mirrored", "wide_base", "level_surfaces", "flat_top", "lean")
OUTLIER_SHARE = 0.08  # The share of shapes whose up direction the signs say nothing of.
HALF_SYMMETRIC = 0.06  # The asymmetry at which a shape counts as half symmetric.
MAX_BOX_RATIO = 0.8  # A shape with no symmetry is turned only if its box shrinks to this share of the volume.
ELEVATION, FLAT_ELEVATION = 22, 55  # In degrees. A flat shape shows more from above.


def square_frame(points: np.ndarray, z_is_up: bool) -> np.ndarray:
    """(3, 3): the rotation that squares a shape with the axes. Most files need none."""
    spacing = point_spacing(points)

    def volume(frame: np.ndarray) -> float:
        return (np.ptp(points @ frame.T, axis=0) + 0.05).prod()

    def is_symmetric(frame: np.ndarray) -> bool:
        return min(asymmetry(points @ frame.T, spacing)[: 2 if z_is_up else 3]) < MAX_ASYMMETRY

    if is_symmetric(np.eye(3)):
        return np.eye(3)
    frames = [turn.T @ _heading(points @ turn.T) @ turn for turn in UPRIGHT[: 1 if z_is_up else 3]]
    spread = np.cov(points.T) * ([[1, 1, 0], [1, 1, 0], [0, 0, 0]] if z_is_up else 1)
    principal = np.linalg.eigh(spread)[1].T[::-1]
    principal[2] = np.eye(3)[2] if z_is_up else principal[2]
    principal[1] = np.cross(principal[2], principal[0])
    best = min([*frames, principal], key=lambda frame: (not is_symmetric(frame), volume(frame)))
    return best if is_symmetric(best) or volume(best) < MAX_BOX_RATIO * volume(np.eye(3)) else np.eye(3)


def _heading(points: np.ndarray) -> np.ndarray:
    """The turn about z that gives the tightest footprint."""
    turn = np.eye(3)
    turn[:2, :2] = np.linalg.lstsq(points[:, :2], align(points[None])[0, :, :2])[0].T
    return turn if abs(np.linalg.det(turn) - 1) < 1e-3 else np.eye(3)


def _footprint(points: np.ndarray) -> float:
    return spatial.ConvexHull(points[:, :2], qhull_options="QJ").volume if len(points) > 3 else 0.0


def up_probabilities(points: np.ndarray) -> np.ndarray:
    """(6,): how likely each direction of `UPRIGHT` is up, from how well the shape would stand."""
    return probabilities_from(up_signs(points), fitted()["up_signs"])


def probabilities_from(signs: np.ndarray, weights: Weights) -> np.ndarray:
    """(..., 6, 5) -> (..., 6)."""
    logits = signs @ [weights[name] for name in SIGNS]
    return (1 - OUTLIER_SHARE) * special.softmax(logits, axis=-1) + OUTLIER_SHARE / len(UPRIGHT)


def up_signs(points: np.ndarray) -> np.ndarray:
    """(6, 5): the `SIGNS`, each from 0 to 1, with each direction of `UPRIGHT` up."""
    symmetry = 1 / (1 + (asymmetry(points, point_spacing(points)) / HALF_SYMMETRIC) ** 2)
    return np.array([[np.abs(turn[2]) @ symmetry, *_standing_signs(points @ turn.T)] for turn in UPRIGHT])


def _standing_signs(points: np.ndarray) -> list[float]:
    height = (points[:, 2] - points[:, 2].min()) / (np.ptp(points[:, 2]) or 1)
    base, footprint = points[height <= max(BASE, np.quantile(height, FEET)), :2], _footprint(points) + 1e-3
    levels = np.histogram(height, 40, (0, 1))[0][3:-3] / len(height)
    lean = np.linalg.norm((base.min(axis=0) + base.max(axis=0)) / 2 - points[:, :2].mean(axis=0))
    top = np.mean(height > 1 - BASE)
    return np.sqrt([_footprint(base) / footprint, levels @ levels, top, min(lean**2 / footprint, 1)]).tolist()


def cameras(points: np.ndarray) -> np.ndarray:
    """(3, 3, 3) for a shape with z up: from its likely front, the opposite corner, and the front's other corner."""
    sides = np.ptp(points, axis=0) + 1e-9
    x, y, height = ((points - points.min(axis=0)) / sides - 0.5).T
    # A back is a high wall, so the front is the side away from the upper part's weight.
    backwards = np.array([x, y]) @ (height + 0.7) / len(points)
    # The broader side, and the front if there is a clear one, face the camera more squarely.
    facing = sides[1::-1] / sides[:2].max() + 6 * np.abs(backwards)
    azimuth = np.clip(np.arctan2(facing[1], facing[0]), *np.radians([30, 60]))
    flatness = np.clip(1 - 2.5 * sides[2] / np.sqrt(sides[0] * sides[1]), 0, 1)
    elevation = np.radians(ELEVATION + flatness * (FLAT_ELEVATION - ELEVATION))
    front = np.where(backwards > 0, -1, 1) * [np.cos(azimuth), np.sin(azimuth)]
    beside = [1, -1] if facing[0] > facing[1] else [-1, 1]
    return np.stack([_camera(side, elevation) for side in (front, -front, front * beside)])


def _camera(side: np.ndarray, elevation: float) -> np.ndarray:
    right = np.array([-side[1], side[0], 0])
    backwards = np.append(side * np.cos(elevation), np.sin(elevation))
    return np.stack([right, np.cross(backwards, right), backwards])
