"""Sets a run's weights on rehearsals: backbones that were trained without some of its seen classes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from zs3d_jax.transfer.evidence import Calibration, Evidence
from zs3d_jax.transfer.space import name_scores

ITEMS_A_CLASS = 3  # A class's items are so alike that, against the prior, they count as this many.
MISFITS = 5  # Percent of items that may be called `other` for scoring low on their own name.


class Rehearsal(NamedTuple):
    """M validation items, as one such backbone saw them. Nothing here depends on word vectors."""

    held: np.ndarray  # (C,): whether each of the run's seen classes was held out
    truth: np.ndarray  # (M,): indices of the run's seen classes
    right: np.ndarray  # (M,): whether the backbone labelled the item correctly
    familiarity: np.ndarray  # (M, 2)
    products: np.ndarray  # (M, kept classes)
    gram: np.ndarray  # (kept classes, kept classes)
    hints: np.ndarray  # (M, held classes): under hints measured on those classes, and then blurred

    def evidence(self, vectors: np.ndarray, rivals: np.ndarray, with_hints: bool) -> Evidence:
        """For the held-out names, and then the `rivals`, which have no hints and no items."""
        new = np.vstack([vectors[self.held], rivals])
        hinted = (np.arange(len(new)) < self.held.sum()) & with_hints
        names = name_scores(self.products, self.gram, vectors[~self.held], new)
        return Evidence(
            self.familiarity, names, np.pad(self.hints, ((0, 0), (0, len(rivals)))) * hinted, hinted
        )


class Outcomes(NamedTuple):
    """All rehearsals' items, end to end."""

    new: np.ndarray  # Whether the item's class was held out.
    right: np.ndarray  # Whether it is labelled correctly, given its own side's names.
    weights: np.ndarray  # Each class of a side weighs the same, and each side sums to 1.


Objective = Callable[[Outcomes, np.ndarray], float]  # Of the items that the gate calls new.


def calibrate(
    rehearsals: Sequence[Rehearsal],
    vectors: np.ndarray,
    rivals: np.ndarray,
    prior: Calibration,
    objective: Objective,
) -> Calibration:
    """The most probable weights under `prior`, and the gate's bias that does best on `objective`."""
    rehearsals = [one for one in rehearsals if len(np.unique(one.held[one.truth])) == 2]
    if not rehearsals:
        return prior
    new = np.concatenate([one.held[one.truth] for one in rehearsals])
    weights = np.concatenate([1 / np.bincount(one.truth)[one.truth] for one in rehearsals])
    strength = ITEMS_A_CLASS * weights[new].sum()
    weights /= np.where(new, weights[new].sum(), weights[~new].sum())
    targets = np.concatenate([(one.held.cumsum() - 1)[one.truth] for one in rehearsals])
    seen_right = np.concatenate([one.right for one in rehearsals])
    fitted = Calibration(prior.naming.copy(), prior.gate.copy())
    for row in (0, 1):
        own = [one.evidence(vectors, rivals[:0], bool(row)) for one in rehearsals]
        evidence = own if row else [one.evidence(vectors, rivals, False) for one in rehearsals]
        names, hints = (_stacked([getattr(e, side) for e in evidence])[new] for side in ("names", "hints"))
        fitted.naming[row] = _naming(names, hints, targets[new], strength * weights[new], prior.naming[row])
        inputs = np.vstack([fitted.gate_inputs(e)[0] for e in own])
        fitted.gate[row] = _gate(inputs, new, strength * weights, prior.gate[row])
        named = np.concatenate([fitted.new_scores(e).argmax(1) for e in own]) == targets
        outcomes = Outcomes(new, np.where(new, named, seen_right), weights)
        fitted.gate[row, -1] -= _threshold(inputs @ fitted.gate[row], outcomes, objective)
    own_name = names[np.arange(len(names)), targets[new]]
    return fitted._replace(least_name=min(0.0, float(np.percentile(own_name, MISFITS))))


def _stacked(tables: list[np.ndarray]) -> np.ndarray:
    """Rehearsals may differ in their number of names: NaN pads the shorter."""
    width = max(table.shape[1] for table in tables)
    return np.vstack([np.pad(t, ((0, 0), (0, width - t.shape[1])), constant_values=np.nan) for t in tables])


def _naming(
    names: np.ndarray, hints: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    def loss(of: np.ndarray) -> float:
        logits = np.nan_to_num(of[0] * names + of[1] * hints, nan=-np.inf)
        return -weights @ special.log_softmax(logits, 1)[np.arange(len(targets)), targets]

    # Each weight keeps at least a tenth of its prior: a rehearsal that goes badly must not silence a source.
    return _most_probable(loss, prior, np.maximum(prior / 2, 1e-3), [(value / 10, None) for value in prior])


def _gate(inputs: np.ndarray, new: np.ndarray, weights: np.ndarray, prior: np.ndarray) -> np.ndarray:
    def loss(of: np.ndarray) -> float:
        return -weights @ special.log_expit(np.where(new, 1, -1) * (inputs @ of))

    return _most_probable(
        loss,
        prior,
        np.append(np.abs(prior[:-1]) / 2 + 1e-3, 5),
        [(None, 0), (None, 0), (0, None), (None, None)],
    )


def _most_probable(loss: Callable, prior: np.ndarray, spread: np.ndarray, bounds: list) -> np.ndarray:
    return optimize.minimize(
        lambda x: loss(x) + (((x - prior) / spread) ** 2).sum() / 2, prior, bounds=bounds
    ).x


def _threshold(novelty: np.ndarray, outcomes: Outcomes, objective: Objective) -> float:
    """It gives up 4% to 50% of the seen items, so that neither side can collapse."""
    seen, shares = ~outcomes.new, np.linspace(0.5, 0.96, 47)
    candidates = np.quantile(novelty[seen], shares, weights=outcomes.weights[seen], method="inverted_cdf")
    scores = np.array([objective(outcomes, novelty > candidate) for candidate in candidates])
    # The middle of the plateau carries over to another backbone better than its peak does.
    return float(candidates[scores >= 0.98 * scores.max()].mean())
