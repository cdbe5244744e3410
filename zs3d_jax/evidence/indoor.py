"""What the geometry network, the pictures and hints each say of a room's regions."""

import functools
from collections.abc import Sequence

import numpy as np

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.evidence.heights import levelness, point_evidence
from zs3d_jax.features.scans.describing import RegionFeatures
from zs3d_jax.features.siglip import Siglip, load_siglip
from zs3d_jax.features.space import unit
from zs3d_jax.semantics.catalogue import network_things

PROMPT = "a photo of a {} in a room."  # The best of six on training rooms, and better than their mean.
CLASS_WORDS = tuple(thing.name for thing in network_things())
IS_CLUTTER = np.array(CLASS_WORDS) == "clutter"
COSINE_SCALE = 100  # About the image-text model's own.
MIN_PROBABILITY = 1e-5
# How much of a geometry class's probability counts for a name that the network lacks: all of clutter's,
# this much times the squared likeness of the two names, and a little of any class's.
LIKE_SHARE, ANY_SHARE = 0.5, 0.005


def class_evidence(probabilities: np.ndarray) -> Evidence:
    """(R, C), for the geometry network's own classes."""
    return Evidence(np.log(probabilities + MIN_PROBABILITY), np.ones(len(CLASS_WORDS), bool))


def like_class_evidence(regions: RegionFeatures, words: Sequence[str]) -> Evidence:
    """(R, U), for other names: a stool is more likely where the network sees a chair than where it sees floor."""
    classes = _vectors(CLASS_WORDS)
    similarity = unit(_vectors(words) - classes.mean(0)) @ unit(classes - classes.mean(0)).T
    shares = IS_CLUTTER + LIKE_SHARE * similarity.clip(0) ** 2 + ANY_SHARE
    return Evidence(
        np.log((regions.classes + regions.classes_around) / 2 @ shares.T), np.ones(len(words), bool)
    )


def picture_evidence(regions: RegionFeatures, words: Sequence[str]) -> Evidence:
    """(R, U), measured from the mean of the geometry classes. Clutter has no look of its own."""
    directions = _vectors(words) - _vectors(CLASS_WORDS)[~IS_CLUTTER].mean(0)
    applies = np.array([word != "clutter" for word in words], bool)
    return Evidence(
        COSINE_SCALE * regions.image_features.astype(np.float32) @ directions.T * applies, applies
    )


def hint_evidence(regions: RegionFeatures, hints: np.ndarray) -> Evidence:
    """(R, U), for the (U, 3) `hints`."""
    level = levelness(np.sqrt(regions.slope))
    scores = [point_evidence(np.column_stack([height, level]), hints) for height in regions.heights.T]
    return Evidence(np.mean(scores, 0), np.isfinite(hints).any(1))


def _vectors(words: Sequence[str]) -> np.ndarray:
    return _embedded(load_siglip(), tuple(words))


@functools.lru_cache(maxsize=16)  # Every room of a building asks for the same words.
def _embedded(model: Siglip, words: tuple[str, ...]) -> np.ndarray:
    return model.embed_names(words, [PROMPT])
