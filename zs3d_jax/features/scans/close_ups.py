"""Draws one object of a room from near by: in its surroundings, and alone."""

import numpy as np
from PIL import Image

from zs3d_jax.features.scans.cameras import EYE_HEIGHT
from zs3d_jax.features.scans.drawing import Camera, draw
from zs3d_jax.regions.regions import Points

DISTANCE, FIELD = 2.9, np.radians(45)  # The first is in radii of the object.
MIN_RADIUS = 0.15  # Metres.
BEHIND, BEFORE = 3.5, 0.6  # Radii: how much of its surroundings is drawn.
DRAWN_SIZE = 112  # Pixels. A scan has no more to show of one object.
HEADINGS = np.radians(np.arange(0, 360, 30))
ASIDE = np.radians(25)  # The second view is turned by this, so that the two show more sides.


def close_ups(points: Points, is_own: np.ndarray, size: int) -> list[np.ndarray]:
    """Two (size, size, 3) pictures of the points that `is_own` (M,) marks."""
    low, high = np.percentile(points.xyz[is_own], [1, 99], axis=0).astype(np.float32)
    centre, radius = (low + high) / 2, max(float(np.linalg.norm(high - low)) / 2, MIN_RADIUS)
    xyz = (points.xyz - centre) / np.float32(radius)
    rows = np.flatnonzero(np.einsum("ni,ni->n", xyz, xyz) < BEHIND**2)
    xyz, is_own = xyz[rows], is_own[rows]
    pitch = float(np.clip(np.arctan2(centre[2] - EYE_HEIGHT, 1.6), -0.6, 0.5))
    heading = _open_side(xyz, points.normals[rows[is_own]], is_own, points.xyz[::50].mean(0) - centre)
    pictures = []
    for turn, is_alone in ((0, False), (ASIDE, True)):
        axes = Camera.of(centre, heading + turn, pitch).axes
        shown = (
            is_own if is_alone else is_own | (xyz @ axes[2] > -BEFORE) | (xyz[:, 2] < xyz[is_own, 2].min())
        )
        rgb, normals, spacing = (None if one is None else one[rows[shown]] for one in points[1:4])
        near = Points(xyz[shown], rgb, normals, spacing / np.float32(radius), points.near[:0])  # type: ignore[arg-type, operator]
        pixels, drawn = draw(near, Camera(-DISTANCE * axes[2], axes, FIELD), DRAWN_SIZE)
        pixels = np.where(is_alone & (drawn < 0)[..., None], np.uint8(255), pixels)
        pictures.append(np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC)))
    return pictures


def _open_side(xyz: np.ndarray, normals: np.ndarray, is_own: np.ndarray, inwards: np.ndarray) -> float:
    """The heading of a view from inside the room that faces the object, with little in between."""
    ways = np.column_stack([np.cos(HEADINGS), np.sin(HEADINGS)])
    others = xyz[~is_own & (xyz[:, 2] > 0), :2]
    along, across = others @ ways.T, others @ (ways[:, ::-1] * (-1, 1)).T
    hiding = np.sum((along < 0) & (np.abs(across) < 1), axis=0) / is_own.sum()
    facing = np.abs(normals[:, :2] @ ways.T).mean(0)
    return float(HEADINGS[np.argmax(facing - np.tanh(hiding) - 0.4 * np.tanh(ways @ inwards[:2]))])
