"""Draws the objects that are in doubt from near by, and embeds those pictures."""

from itertools import chain

import numpy as np
from PIL import Image
from scipy import special

from zs3d_jax.features.geometry.labelling import Candidates, bareness, class_probabilities
from zs3d_jax.features.scans.cameras import EYE_HEIGHT
from zs3d_jax.features.scans.drawing import Camera, draw
from zs3d_jax.features.siglip import load_siglip, picture_groups
from zs3d_jax.regions.regions import Points
from zs3d_jax.runtime.threads import in_threads

PER_PICTURE = 1.6  # The most close-ups for each picture of the room.
MIN_DOUBT = 0.01  # See `_doubt`.
MAX_LENGTH = 3.0  # Metres. The pictures of the room show a longer thing as well.
# All close-ups of one scan look alike in some ways, so this share of their mean is taken off; less, if they are few.
ROOM_MEAN, FEW = 0.8, 2
DISTANCE, FIELD = 2.9, np.radians(45)  # The first is in radii of the object.
MIN_RADIUS = 0.15  # Metres.
BEHIND, BEFORE = 3.5, 0.6  # Radii: how much of its surroundings is drawn.
DRAWN_SIZE = 112  # Pixels. A scan has no more to show of one object.
MERGING = ((2, 0.6), (5, 0.4))  # Of tokens, as for shapes. An enlarged picture has many that are alike.
HEADINGS, PITCHES = np.radians(np.arange(0, 360, 30)), (-0.6, 0.5)  # Those that are tried, and the limits.


def embed_close_ups(
    points: Points, index: np.ndarray, objects: Candidates, areas: np.ndarray, pictures: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's row (R,), and the rows (P, D), of which the first is zero. `index` has each point's region.

    A scan with no colour gets none, since a grey close-up says less than the object's size.
    """
    model, doubt = load_siglip(), _doubt(objects, areas) * (points.rgb is not None)
    shown = np.argsort(-doubt, kind="stable")[: min(round(PER_PICTURE * pictures), np.sum(doubt > MIN_DOUBT))]
    rows, vectors = np.zeros(len(doubt), int), np.zeros((len(shown) + 1, model.image_config.hidden_size))

    def embed(some: np.ndarray) -> np.ndarray:
        size = model.image_config.image_size
        return model.embed_pictures(
            [close_up(points, (objects.chosen == one)[index], size) for one in some], MERGING
        )

    for row, vector in enumerate(
        chain.from_iterable(in_threads(embed, picture_groups(shown), "close-ups")), 1
    ):
        rows[shown[row - 1]], vectors[row] = row, vector
    vectors[1:] -= ROOM_MEAN * vectors.sum(0) / (len(shown) + FEW)
    return rows[objects.chosen], vectors


def _doubt(objects: Candidates, areas: np.ndarray) -> np.ndarray:
    """(K,): high for a chosen candidate that is whole and not tiny, but of no sure class."""
    classes, areas = (
        class_probabilities(objects.features),
        np.bincount(objects.chosen, areas, len(objects.quality)),
    )
    is_thing = (1 - bareness(classes)) * (objects.boxes[:, 0] < MAX_LENGTH)
    return is_thing * (1.1 - classes.max(1)) * special.expit(objects.quality) * np.sqrt(areas.clip(max=0.5))


def close_up(points: Points, is_own: np.ndarray, size: int) -> np.ndarray:
    """(size, size, 3): the points that `is_own` (M,) marks, in their surroundings."""
    low, high = np.percentile(points.xyz[is_own], [1, 99], axis=0).astype(np.float32)
    centre, radius = (low + high) / 2, np.float32(max(np.linalg.norm(high - low) / 2, MIN_RADIUS))
    xyz = (points.xyz - centre) / radius
    rows = np.flatnonzero((np.einsum("ni,ni->n", xyz, xyz) < BEHIND**2) | is_own)
    xyz, is_own = xyz[rows], is_own[rows]
    pitch = float(np.clip(np.arctan2(centre[2] - EYE_HEIGHT, EYE_HEIGHT), *PITCHES))
    heading = _open_side(xyz, points.normals[rows[is_own]], is_own, points.xyz[::50].mean(0) - centre)
    axes = Camera.of(centre, heading, pitch).axes
    is_shown = is_own | (xyz @ axes[2] > -BEFORE) | (xyz[:, 2] < xyz[is_own, 2].min())
    rows = rows[is_shown]
    rgb = None if points.rgb is None else points.rgb[rows]
    near = Points(xyz[is_shown], rgb, points.normals[rows], points.spacing[rows] / radius, points.near[:0])
    pixels = draw(near, Camera(-DISTANCE * axes[2], axes, FIELD), DRAWN_SIZE).pixels
    return np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC))


def _open_side(xyz: np.ndarray, normals: np.ndarray, is_own: np.ndarray, inwards: np.ndarray) -> float:
    """The heading of a view from inside the room that faces the object, with little in between."""
    ways = np.column_stack([np.cos(HEADINGS), np.sin(HEADINGS)])
    others = xyz[~is_own & (xyz[:, 2] > 0), :2]
    along, across = others @ ways.T, others @ (ways[:, ::-1] * (-1, 1)).T
    hiding = np.sum((along < 0) & (np.abs(across) < 1), axis=0) / is_own.sum()
    facing = np.abs(normals[:, :2] @ ways.T).mean(0)
    return float(HEADINGS[np.argmax(facing - np.tanh(hiding) - 0.4 * np.tanh(ways @ inwards[:2]))])
