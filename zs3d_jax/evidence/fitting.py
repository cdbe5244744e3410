"""The one way that weights are fitted: the most probable ones, under a Gaussian prior."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import optimize, special

from zs3d_jax.io.weights import Weights

STEP = 1e-3  # Of the finite differences. It is wide, since the fusion is in float32.
TOLERANCE = 1e-6  # A step that gains less than this share of the cost is the last.


def most_probable(
    loss: Callable[[Weights], Any],
    prior: Weights,
    spreads: Weights,
    lowest: Mapping[str, float] | None = None,
    has_gradient: bool = False,
) -> Weights:
    """Minimises `loss + sum(((weight - prior) / spread) ** 2) / 2`. Only the weights with a spread move.

    A loss that `has_gradient` returns that too, by name.
    """
    start, spread = (np.array([table[name] for name in spreads]) for table in (prior, spreads))

    def weights(deviations: np.ndarray) -> Weights:
        return prior | dict(zip(spreads, (start + spread * deviations).tolist(), strict=True))

    def cost(deviations: np.ndarray) -> Any:
        if not has_gradient:
            return loss(weights(deviations)) + deviations @ deviations / 2
        value, slopes = loss(weights(deviations))
        return value + deviations @ deviations / 2, spread * [slopes[name] for name in spreads] + deviations

    # In units of their spreads the weights are alike in scale, which saves most of the steps.
    bounds = optimize.Bounds(
        (np.array([(lowest or {}).get(name, -np.inf) for name in spreads]) - start) / spread
    )
    options = {"eps": STEP / spread, "ftol": TOLERANCE}
    return weights(
        optimize.minimize(cost, np.zeros(len(start)), jac=has_gradient, bounds=bounds, options=options).x
    )


def cross_entropy(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(M, Q) and (M,) columns -> (M,)."""
    return -special.log_softmax(logits.astype(np.float64), axis=1)[np.arange(len(truth)), truth]


def logistic_regression(signs: list[Weights], truth: list[bool], prior: Weights, spreads: Weights) -> Weights:
    """Each example has a sign for each weight of the prior."""
    table = np.array([[one[name] for name in prior] for one in signs])

    def loss(weights: Weights) -> float:
        logits = table @ [weights[name] for name in prior]
        return float(np.logaddexp(0, np.where(truth, -logits, logits)).sum())

    return most_probable(loss, prior, spreads)
