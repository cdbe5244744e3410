"""Weighs what is known of M items: are they of a seen class, and if not, which of U new names fits?"""

from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    familiarity: np.ndarray  # (M, 2)
    names: np.ndarray  # (M, U): from the words alone
    hints: np.ndarray  # (M, U): log-likelihood ratios, 0 for a name with no hint
    hinted: np.ndarray  # (U,)


class Calibration(NamedTuple):
    """Row 0 of each table is for names alone, and row 1 for names with hints."""

    naming: np.ndarray  # (2, 2): the weights of names and hints
    gate: np.ndarray  # (2, 4): those of both familiarities and the best name's hint, and a bias
    least_name: float = -np.inf  # A name that scores less than this does not fit.

    def new_scores(self, evidence: Evidence) -> np.ndarray:
        """(M, U) logits."""
        of_names, of_hints = self.naming[int(evidence.hinted.any())]
        return of_names * evidence.names + of_hints * evidence.hints

    def gate_inputs(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """(M, 4), and the row of `gate` that each item takes."""
        count = len(evidence.familiarity)
        hint, row = np.zeros(count), np.zeros(count, int)
        if evidence.hinted.any():
            best = self.new_scores(evidence).argmax(1)
            hint, row = evidence.hints[np.arange(count), best], evidence.hinted[best].astype(int)
        return np.column_stack([evidence.familiarity, hint, np.ones(count)]), row

    def novelty(self, evidence: Evidence) -> np.ndarray:
        """(M,): positive where a new name should beat every seen class."""
        inputs, row = self.gate_inputs(evidence)
        return (inputs * self.gate[row]).sum(1)


def side_by_side(seen: np.ndarray, new: np.ndarray, novelty: np.ndarray) -> np.ndarray:
    """(M, C + U) logits. Each side's best is measured from 0, so the number of names does not tilt the gate."""
    seen, new = (side - side.max(1, keepdims=True, initial=-np.inf) for side in (seen, new))
    return np.hstack([seen, new + novelty[:, None]])
