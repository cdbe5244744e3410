"""The one way that weights are fitted: the most probable ones, under a Gaussian prior."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import optimize, special

from zs3d_jax.io.weights import Weights

STEP = 1e-3  # Of the finite differences. It is wide, since the fusion is in float32.


def most_probable(
    loss: Callable[[Weights], float],
    prior: Weights,
    spreads: Weights,
    lowest: Mapping[str, float] | None = None,
) -> Weights:
    """Minimises `loss + sum(((weight - prior) / spread) ** 2) / 2`. Only the weights with a spread move."""
    start, spread = (np.array([table[name] for name in spreads]) for table in (prior, spreads))

    def weights(values: np.ndarray) -> Weights:
        return prior | dict(zip(spreads, values.tolist(), strict=True))

    def cost(values: np.ndarray) -> float:
        return loss(weights(values)) + (((values - start) / spread) ** 2).sum() / 2

    bounds = optimize.Bounds([(lowest or {}).get(name, -np.inf) for name in spreads])
    return weights(optimize.minimize(cost, start, bounds=bounds, options={"eps": STEP}).x)


def cross_entropy(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(M, Q) and (M,) columns -> (M,)."""
    return -special.log_softmax(logits.astype(np.float64), axis=1)[np.arange(len(truth)), truth]
