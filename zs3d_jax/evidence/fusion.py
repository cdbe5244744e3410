"""Weighs the evidence about M items: is each of a seen class, and if not, which of U new names fits?"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.io.weights import Weights


class Evidence(NamedTuple):
    """What one kind of evidence says."""

    scores: Any  # (M, U), or what broadcasts to that: higher where the name fits the item
    applies: Any = True  # (U,) bool: the names that it says anything about. By default, all.


def fuse(evidence: Mapping[str, Evidence], weights: Weights, condition: str = "") -> np.ndarray:
    """(M, U): the weighted sum, over the kinds that apply to each name.

    A kind's weight is `weights[kind]`. For a name that another kind also applies to, `weights["KIND_with_OTHER"]`
    takes its place, if there is one: words count for less beside a hint, but only for the name that has it.
    A `condition` that holds for all the items, such as `no_colour`, does the same.
    """
    total: Any = np.zeros((), np.float32)  # The weights may be JAX's tracers.
    for kind, (scores, applies) in evidence.items():
        weight = weights.get(f"{kind}_with_{condition}", weights[kind])
        for other in (other for other in evidence if f"{kind}_with_{other}" in weights):
            also = np.float32(1) * evidence[other].applies
            weight = also * weights[f"{kind}_with_{other}"] + (1 - also) * weight
        total = total + np.float32(1) * applies * weight * scores
    return total


def rows_of(evidence: Mapping[str, Evidence], rows: np.ndarray) -> dict[str, Evidence]:
    return {kind: Evidence(scores[rows], applies) for kind, (scores, applies) in evidence.items()}


class Calibration(NamedTuple):
    """A model's weights, by name."""

    naming: Weights  # Of each kind of evidence, in choosing among the new names.
    gate: Weights  # Of each measure of novelty, of the evidence for the best new name, and a `bias`.
    least: Weights  # A name that scores less than this on a kind of evidence does not fit.

    def named(self, evidence: Mapping[str, Evidence]) -> np.ndarray:
        """(M, U) logits."""
        return fuse(evidence, self.naming)

    def novelty(self, measures: Mapping[str, np.ndarray], evidence: Mapping[str, Evidence]) -> np.ndarray:
        """(M,) logits: positive where a new name should beat every seen class."""
        return fuse(self.gate_inputs(measures, evidence), self.gate)

    def gate_inputs(
        self, measures: Mapping[str, np.ndarray], evidence: Mapping[str, Evidence]
    ) -> dict[str, Evidence]:
        """Each (M,): the measures of novelty, and the evidence for each item's best new name."""
        named = self.named(evidence)
        inputs = {name: Evidence(values) for name, values in measures.items()}
        inputs["bias"] = Evidence(np.ones(len(named), np.float32))
        if named.size:
            items, best = np.arange(len(named)), named.argmax(1)
            weighed = ((kind, one) for kind, one in evidence.items() if kind in self.gate)
            inputs |= {
                kind: Evidence(one.scores[items, best], np.broadcast_to(one.applies, named.shape[1])[best])
                for kind, one in weighed
            }
        return inputs

    def fits(self, evidence: Mapping[str, Evidence]) -> np.ndarray:
        """(M, U): whether the name fits at all. The last kind that applies to a name decides."""
        fits = np.array(True)
        for kind, (scores, applies) in evidence.items():
            fits = np.where(applies, scores >= self.least.get(kind, -np.inf), fits)
        return fits


def both_sides(seen: np.ndarray, new: np.ndarray, novelty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(M, C) and (M, U) logits on one scale. Each side's best is measured from 0, so the gate alone picks the side."""
    seen, new = (side - side.max(1, keepdims=True, initial=-np.inf) for side in (seen, new))
    return seen, new + novelty[:, None]
