"""Sets a run's weights on validation folds, whose backbones were trained without some of its seen classes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.evidence.fitting import most_probable
from zs3d_jax.evidence.fusion import Calibration, Evidence, Weights, fuse
from zs3d_jax.evidence.words import word_evidence

ITEMS_PER_CLASS = 3  # A class's items are so alike that, against the prior, they count as this many.
MISFITS = 5  # Percent of items that may be called `other` for scoring low on their own name.
PLATEAU = 0.98  # Of the best objective. Its middle carries over to another backbone better than its peak.
BIAS_SPREAD = 5.0  # The prior says little of the gate's bias.


class ValidationFold(NamedTuple):
    """M validation items, as one such backbone saw them. Nothing here depends on word vectors."""

    held: np.ndarray  # (C,): whether each of the run's seen classes was held out
    truth: np.ndarray  # (M,): indices of the run's seen classes
    right: np.ndarray  # (M,): whether the backbone labelled the item correctly
    novelty: dict[str, np.ndarray]  # Each (M,).
    products: np.ndarray  # (M, kept classes)
    gram: np.ndarray  # (kept classes, kept classes)
    hints: np.ndarray  # (M, held classes): under hints measured on those classes, and then blurred
    logits: np.ndarray  # (M, kept classes)
    reach: float  # See `word_evidence`.

    @property
    def is_new(self) -> np.ndarray:
        return self.held[self.truth]

    @property
    def targets(self) -> np.ndarray:
        """(M,): for a held-out item, its class among the held-out ones."""
        return (self.held.cumsum() - 1)[self.truth]

    def evidence(self, vectors: np.ndarray, negatives: np.ndarray, hinted: bool) -> dict[str, Evidence]:
        """For the held-out names. Without hints, `negatives` follow them: wrong names, which have no items."""
        new = vectors[self.held] if hinted else np.vstack([vectors[self.held], negatives])
        words = word_evidence(self.products, self.gram, vectors[~self.held], new, float(self.reach))
        return {"words": words} | ({"hints": Evidence(self.hints)} if hinted else {})


class Outcomes(NamedTuple):
    """All folds' items, end to end."""

    new: np.ndarray  # Whether the item's class was held out.
    right: np.ndarray  # Whether it is labelled correctly, given its own side's names.
    weights: np.ndarray  # Each class of a side weighs the same, and each side sums to 1.


Objective = Callable[[Outcomes, np.ndarray], float]  # Of the items that the gate calls new.


def harmonic_mean(first: Any, second: Any) -> Any:
    return 2 * first * second / np.maximum(first + second, 1e-12)


def calibrate(
    folds: Sequence[ValidationFold],
    vectors: np.ndarray,
    negatives: np.ndarray,
    prior: Calibration,
    objective: Objective,
) -> Calibration:
    """The most probable weights under `prior`, and the gate's bias that does best on `objective`."""
    folds = [one for one in folds if len(np.unique(one.is_new)) == 2]
    if not folds:
        return prior
    new = np.concatenate([one.is_new for one in folds])
    weights = np.concatenate([1 / np.bincount(one.truth)[one.truth] for one in folds])
    strength = ITEMS_PER_CLASS * weights[new].sum()
    weights /= np.where(new, weights[new].sum(), weights[~new].sum())
    fitted = prior
    for hinted in (False, True):
        offered = [one.evidence(vectors, negatives, hinted) for one in folds]
        fitted = _with_naming(fitted, folds, offered, strength * weights[new], hinted)
        own = [one.evidence(vectors, negatives[:0], hinted) for one in folds]
        inputs = [fitted.gate_inputs(one.novelty, e) for one, e in zip(folds, own, strict=True)]
        right = [
            np.where(one.is_new, fitted.named(e).argmax(1) == one.targets, one.right)
            for one, e in zip(folds, own, strict=True)
        ]
        outcomes = Outcomes(new, np.concatenate(right), weights)
        fitted = _with_gate(fitted, inputs, outcomes, strength, objective, hinted)
    own_name = [_of_truth(one, e["words"].scores) for one, e in zip(folds, own, strict=True)]
    least_words = min(0.0, float(np.percentile(np.concatenate(own_name), MISFITS)))
    return fitted._replace(least=prior.least | {"words": least_words})


def _with_naming(
    prior: Calibration,
    folds: Sequence[ValidationFold],
    evidence: Sequence[dict[str, Evidence]],
    weights: np.ndarray,
    hinted: bool,
) -> Calibration:
    def loss(naming: Weights) -> float:
        logs = [special.log_softmax(fuse(one, naming).astype(float), axis=1) for one in evidence]
        return -weights @ np.concatenate(list(map(_of_truth, folds, logs)))

    # Each weight keeps at least a tenth of its prior: a fold that goes badly must not silence its evidence.
    free = {name: value for name, value in prior.naming.items() if ("hints" in name) == hinted}
    spreads, lowest = ({name: share * value for name, value in free.items()} for share in (0.5, 0.1))
    return prior._replace(naming=most_probable(loss, prior.naming, spreads, lowest))


def _with_gate(
    prior: Calibration,
    inputs: Sequence[dict[str, Evidence]],
    outcomes: Outcomes,
    strength: float,
    objective: Objective,
    hinted: bool,
) -> Calibration:
    def novelty(gate: Weights) -> np.ndarray:
        return np.concatenate([fuse(one, gate) for one in inputs]).astype(float)

    def loss(gate: Weights) -> float:
        return -strength * outcomes.weights @ special.log_expit(np.where(outcomes.new, 1, -1) * novelty(gate))

    bias = "bias_with_hints" if hinted else "bias"
    spreads = {name: value / 2 + 1e-3 for name, value in prior.gate.items() if ("hints" in name) == hinted}
    lowest = dict.fromkeys(spreads.keys() - {bias}, 0.0)
    gate = most_probable(loss, prior.gate, spreads | {bias: BIAS_SPREAD}, lowest)
    return prior._replace(gate=gate | {bias: gate[bias] - _threshold(novelty(gate), outcomes, objective)})


def _of_truth(fold: ValidationFold, scores: np.ndarray) -> np.ndarray:
    """Each held-out item's score for its own name."""
    return scores[fold.is_new, fold.targets[fold.is_new]]


def _threshold(novelty: np.ndarray, outcomes: Outcomes, objective: Objective) -> float:
    """It gives up 4% to 50% of the seen items, so that neither side can collapse."""
    seen, shares = ~outcomes.new, np.linspace(0.5, 0.96, 47)
    candidates = np.quantile(novelty[seen], shares, weights=outcomes.weights[seen], method="inverted_cdf")
    scores = np.array([objective(outcomes, novelty > candidate) for candidate in candidates])
    return float(candidates[scores >= PLATEAU * scores.max()].mean())
