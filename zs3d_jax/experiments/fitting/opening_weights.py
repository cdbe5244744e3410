"""Fits the probability that a gap in a wall, or a labelled door or window, is a true opening."""

from collections.abc import Iterable

import numpy as np

from zs3d_jax.building.openings import COVERING, WINDOW, candidates, class_kinds
from zs3d_jax.evidence.fitting import logistic_regression
from zs3d_jax.experiments.scores.asking import Scan
from zs3d_jax.io.weights import Weights

PRIOR = {"network": 1.0, "labelled": 2.0, "short": -3.0, "object": 0.5, "bias": 0.0}
# What a dataset labels is what has points, which overrates the labels. So their weight is held close.
SPREADS = {"network": 0.3, "labelled": 0.5, "short": 1.0, "object": 0.5, "bias": 1.0}
# Of a candidate's points: so many are a true door or window if it is one, and so few if it is not.
TRUE_SHARE, FALSE_SHARE = 0.25, 0.05


def fit_opening_weights(scans: Iterable[Scan]) -> Weights:
    """Datasets label no bare doorway, and no window behind a curtain, so those count neither way."""
    signs, truth = list[Weights](), list[bool]()
    for scan in scans:
        structure, index = scan.label().structure, scan.building.index
        kinds = np.full(scan.building.firsts[-1] + 1, COVERING)
        kinds[index] = class_kinds(scan.room.names)[scan.room.truth]
        for one in candidates(scan.building, structure.shell, structure.labelled):
            own = kinds[one.gap.rows]
            if (is_true := np.sum(own <= WINDOW) > TRUE_SHARE * len(own)) or (
                np.sum(own <= COVERING) < FALSE_SHARE * len(own)
                and (one.kind == WINDOW or not one.gap.is_hole)
            ):
                signs.append(one.signs)
                truth.append(bool(is_true))
    return logistic_regression(signs, truth, PRIOR, SPREADS)
