"""A paired bootstrap interval for the difference between two methods on the same test items."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from zs3d_jax.evaluation import metrics

DRAWS = 1000
LEVEL = 95  # Percent.


class Outcomes(NamedTuple):
    """The three confusion matrices of each unit: a shape, or a whole room, since its points are not independent."""

    ids: np.ndarray  # (R,)
    cells: np.ndarray  # (K, 4): the unit, the setting, the true class and the answer
    counts: np.ndarray  # (K,)
    sides: np.ndarray  # The numbers of seen and of unseen classes.

    @classmethod
    def of_shapes(
        cls, ids: Sequence[str], truth: np.ndarray, predictions: metrics.Predictions, sides: Sequence[int]
    ) -> "Outcomes":
        columns = np.broadcast_arrays(
            np.arange(len(ids)), np.arange(3)[:, None], truth, np.stack(predictions)
        )
        cells = np.stack(columns, -1).reshape(-1, 4)
        return cls(np.array(ids), cells, np.ones(len(cells), int), np.array(sides))

    @classmethod
    def of_rooms(cls, ids: Sequence[str], matrices: np.ndarray, sides: Sequence[int]) -> "Outcomes":
        return cls(np.array(ids), np.argwhere(matrices), matrices[matrices > 0], np.array(sides))

    def scores(self, weights: np.ndarray, keys: Sequence[str]) -> np.ndarray:
        """(D, R) counts of each unit -> (D, keys), NaN where a side has no item. A key is as `unseen.top1`."""
        shape = (3, self.sides.sum() + 1, self.sides.sum() + 1)
        places = np.ravel_multi_index(tuple(self.cells[:, 1:].T), shape), self.cells[:, 0]
        table = sparse.csr_array((self.counts, places), (np.prod(shape), len(self.ids)))
        sums = (table @ weights.T).T.reshape(-1, *shape)
        means = (metrics.mean_scores(matrices, int(self.sides[0]), matrices) for matrices in sums)
        return np.array([[metrics.look_up(one, key) for key in keys] for one in means], float)


class Difference(NamedTuple):
    difference: float
    low: float
    high: float


def paired_differences(
    first: Mapping[Any, Outcomes], second: Mapping[Any, Outcomes], keys: Sequence[str]
) -> dict[str, Difference]:
    """The first method's mean over its seeds, less the second's. Each maps a seed to its outcomes.

    A draw takes the same test units for both, and then takes seeds, which are the same too if both have the same.
    """
    random = np.random.default_rng(0)
    ids = np.unique(np.concatenate([one.ids for side in (first, second) for one in side.values()]))
    weights = np.vstack(
        [np.ones(len(ids), int), random.multinomial(len(ids), [1 / len(ids)] * len(ids), DRAWS)]
    )
    seeds: dict[tuple[str, ...], np.ndarray] = {}

    def means(side: Mapping[Any, Outcomes]) -> np.ndarray:
        """(1 + DRAWS, keys), the first of everything as it is."""
        runs = [side[seed] for seed in sorted(side, key=str)]
        scores = np.stack([one.scores(weights[:, np.searchsorted(ids, one.ids)], keys) for one in runs], 1)
        drawn = np.vstack([np.arange(len(runs)), random.integers(len(runs), size=(DRAWS, len(runs)))])
        drawn = seeds.setdefault(tuple(sorted(map(str, side))), drawn)
        return np.take_along_axis(scores, drawn[..., None], 1).mean(1)

    differences, tails = means(first) - means(second), [(100 - LEVEL) / 2, (100 + LEVEL) / 2]
    return {
        key: Difference(float(column[0]), *np.nanpercentile(column[1:], tails).tolist())
        for key, column in zip(keys, differences.T, strict=True)
        if not np.isnan(column[0])
    }
