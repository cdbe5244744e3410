"""What the pictures of a room say of each name, for each of its R regions."""

import functools
from collections.abc import Sequence

import numpy as np

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.features.scans.describing import RegionFeatures
from zs3d_jax.features.siglip import Siglip, load_siglip
from zs3d_jax.semantics.catalogue import network_things

PROMPT = "a photo of a {} in a room."  # The best of six on training rooms, and better than their mean.
CLASS_WORDS = tuple(thing.name for thing in network_things())
IS_CLUTTER = np.array(CLASS_WORDS) == "clutter"
COSINE_SCALE = 100  # About the image-text model's own, so that a weight is near 1.


def picture_evidence(regions: RegionFeatures, words: Sequence[str]) -> Evidence:
    """(R, U), measured from the mean of the network's classes. Clutter looks like nothing in particular."""
    directions = text_vectors(words) - text_vectors(CLASS_WORDS)[~IS_CLUTTER].mean(0)
    applies = np.array([word != "clutter" for word in words], bool)
    return Evidence(COSINE_SCALE * (regions.image_features @ directions.T) * applies, applies)


def text_vectors(words: Sequence[str]) -> np.ndarray:
    return _embedded(load_siglip(), tuple(words))


@functools.lru_cache(maxsize=256)  # Every room of a building asks for the same words.
def _embedded(model: Siglip, words: tuple[str, ...]) -> np.ndarray:
    return model.embed_names(words, [PROMPT])
