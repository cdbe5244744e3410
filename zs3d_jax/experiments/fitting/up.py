"""Fits the weights of the signs that tell which way is up in a shape, by likelihood."""

from collections.abc import Sequence

import numpy as np

from zs3d_jax.evidence.fitting import most_probable
from zs3d_jax.features.drawing.pose import SIGNS, probabilities_from, up_signs
from zs3d_jax.io.weights import Weights

SPREAD = 5.0  # Of each weight about 0. A sign runs from 0 to 1.


def fit_up(shapes: Sequence[np.ndarray]) -> Weights:
    """The (P, 3) points of each shape, which stands with z up, which is the first of the six directions."""
    signs = np.array(list(map(up_signs, shapes)))

    def loss(weights: Weights) -> float:
        return -np.log(probabilities_from(signs, weights)[:, 0]).sum()

    return most_probable(loss, dict.fromkeys(SIGNS, 0.0), dict.fromkeys(SIGNS, SPREAD))
