"""A few example shapes of a class, as evidence beside its name. Nothing is trained."""

from typing import NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.features.space import unit

CHANCE = 0.03  # Of a class whose name says nothing, before its examples are looked at.
NEAREST_GAP = 0.02  # Keeps the evidence of an exact copy finite.


class Likeness(NamedTuple):
    """Turns a cosine between features into a log-likelihood ratio of being of one class."""

    even: float  # The cosine that says nothing either way.
    power: float

    def __call__(self, cosines: np.ndarray) -> np.ndarray:
        # It grows without limit towards a cosine of 1, so that a near copy outweighs any name.
        return self.power * np.log((1 + NEAREST_GAP - self.even) / (1 + NEAREST_GAP - cosines))


def with_examples(
    chances: np.ndarray, features: np.ndarray, labels: np.ndarray, likeness: Likeness
) -> np.ndarray:
    """(M + E, Q) chances from the names and (M + E, F) unit features, the E examples last -> (M, Q) chances.

    `labels` (E,) gives each example's column. A name counts as far as it is right about its own examples,
    so a part number counts for nothing.
    """
    count = len(chances) - len(labels)
    logits = np.log(chances[:count].clip(1e-12))
    for label in np.unique(labels):
        own = count + np.flatnonzero(labels == label)
        trust = (chances[own, label].sum() + 0.5) / (len(own) + 1)
        to_each, to_mean = features[:count] @ features[own].T, features[:count] @ unit(features[own].mean(0))
        by_name = np.log(trust * chances[:count, label] + (1 - trust) * CHANCE)
        logits[:, label] = by_name + (likeness(to_each.max(axis=1)) + likeness(to_mean)) / 2
    return special.softmax(logits, axis=1)
