"""What the geometry network says of each name, for each of a room's R regions."""

from collections.abc import Sequence

import numpy as np

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.evidence.room_pictures import CLASS_WORDS, IS_CLUTTER, text_vectors
from zs3d_jax.features.scans.describing import RegionFeatures
from zs3d_jax.features.space import unit

MIN_PROBABILITY = 1e-5  # So that the pictures can still overrule a network that is sure.
# How much of a class's probability counts for a name that the network lacks: all of clutter's, this much
# times the squared similarity of the two names, and a little of any class's.
SIMILAR_SHARE, ANY_SHARE = 0.5, 0.005


def class_evidence(probabilities: np.ndarray) -> Evidence:
    """(R, C), for the network's own classes."""
    return Evidence(np.log(probabilities + MIN_PROBABILITY))


def similar_class_evidence(regions: RegionFeatures, words: Sequence[str]) -> Evidence:
    """(R, U), for other names: a stool is more likely where the network sees a chair than where it sees floor."""
    classes = text_vectors(CLASS_WORDS)
    similarity = unit(text_vectors(words) - classes.mean(0)) @ unit(classes - classes.mean(0)).T
    shares = IS_CLUTTER + SIMILAR_SHARE * similarity.clip(0) ** 2 + ANY_SHARE
    return Evidence(np.log((regions.classes + regions.classes_around) / 2 @ shares.T))
