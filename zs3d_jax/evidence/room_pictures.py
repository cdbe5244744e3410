"""What the pictures of a room say of each name."""

import functools
from collections.abc import Sequence

import numpy as np

from zs3d_jax.features.geometry.labelling import GEOMETRY_CLASSES
from zs3d_jax.features.picture_reference import ROOM_PROMPTS, name_vectors
from zs3d_jax.features.siglip import Siglip, load_siglip

COSINE_SCALE = 100  # About the image-text model's own, so that a weight is near 1.


def picture_scores(features: np.ndarray, words: Sequence[str]) -> np.ndarray:
    """(M, D) -> (M, H), measured from the mean of the network's classes. Clutter looks like nothing in particular."""
    return features.astype(np.float32) @ _directions(load_siglip(), tuple(words)).T


@functools.lru_cache(maxsize=16)  # Every room of a building asks for the same words.
def _directions(model: Siglip, words: tuple[str, ...]) -> np.ndarray:
    vectors, classes = (name_vectors(model, names, ROOM_PROMPTS) for names in (words, GEOMETRY_CLASSES))
    return COSINE_SCALE * (vectors - classes.mean(0)) * (np.array(words) != "clutter")[:, None]
