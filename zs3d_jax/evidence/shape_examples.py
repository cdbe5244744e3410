"""A few example shapes of a class, as evidence beside its name. Nothing is trained."""

from typing import NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.features.space import unit

# Chosen on the development shapes (docs/shapes.md).
CHANCE = 0.03  # Of a class whose name says nothing, before its examples are looked at.
HALF_TRUSTED = 0.005  # A name with this chance on its own examples is as likely to mean something as not.
CORRECTION = 8.0  # From the names' error on like examples to a logit.
COPY, COPY_LOGIT = 0.9999, 60.0  # A shape with this cosine is the example itself, and outweighs any name.
NEAREST_GAP = 0.02  # Keeps the evidence of an exact copy finite.


class Likeness(NamedTuple):
    """Turns a cosine between features into a log-likelihood ratio of being of one class."""

    even: float  # The cosine that says nothing either way.
    power: float
    beside_name: float = 1.0  # The share of it that is news, once the name has been weighed.

    def __call__(self, cosines: np.ndarray) -> np.ndarray:
        # It grows steeply towards a cosine of 1, which tells near copies apart.
        return self.power * np.log((1 + NEAREST_GAP - self.even) / (1 + NEAREST_GAP - cosines))


def with_examples(
    chances: np.ndarray, features: np.ndarray, labels: np.ndarray, likeness: Likeness
) -> np.ndarray:
    """(M + E, Q) chances from the names and (M + E, F) unit features, the E examples last -> (M, Q) chances.

    `labels` (E,) gives each example's column. A name that does not fit its own examples at all,
    such as a part number, counts for nothing.
    """
    count = len(chances) - len(labels)
    shapes, examples = features[:count], features[count:]
    logits = np.log(chances[:count].clip(1e-12))
    for label in np.unique(labels):
        own, of_name = examples[labels == label], chances[count:, label][labels == label].mean()
        trust = of_name / (of_name + HALF_TRUSTED)
        nearest = (shapes @ own.T).max(axis=1)
        alike = (likeness(nearest) + likeness(shapes @ unit(own.mean(axis=0)))) / 2
        by_name = np.log(trust * chances[:count, label] + (1 - trust) * CHANCE + 1e-12)
        logits[:, label] = by_name + (trust * likeness.beside_name + 1 - trust) * alike
        logits[:, label] += COPY_LOGIT * (nearest > COPY)
    # Ridge regression carries the names' mistakes on the examples over to the shapes that are like them.
    mistakes = (labels[:, None] == np.arange(chances.shape[1])) - chances[count:]
    correction = examples.T @ np.linalg.solve(examples @ examples.T + np.eye(len(labels)), mistakes)
    return special.softmax(logits + CORRECTION * shapes @ correction, axis=1)
