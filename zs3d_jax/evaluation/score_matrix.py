"""Each item's score for every name: what `evaluate --out` writes, and `--predictions` reads."""

from typing import NamedTuple

import numpy as np

from zs3d_jax.evaluation.metrics import Predictions


class ScoreMatrix(NamedTuple):
    """Of N items. The columns are the seen names, the unseen ones and `other`, and the highest score wins."""

    scores: np.ndarray  # (M, Q + 1)
    row_of: np.ndarray  # (N,): each item's row, since a room's points share rows

    @classmethod
    def of(cls, scores: np.ndarray, names: int) -> "ScoreMatrix":
        """With a row for each item. Without a last column for `other`, that never wins."""
        missing = ((0, 0), (0, names + 1 - scores.shape[1]))
        return cls(
            np.pad(scores.astype(np.float32), missing, constant_values=-np.inf), np.arange(len(scores))
        )

    def predictions(self, seen_count: int) -> Predictions:
        """A setting with fewer names is its columns alone."""
        other = self.scores.shape[1] - 1
        sides = (0, seen_count), (seen_count, other), (0, other + 1)
        return Predictions(*(self.best(first, last) for first, last in sides))

    def best(self, first: int, last: int) -> np.ndarray:
        """(N,): the best of those columns, or `other` if none has a score."""
        other, scores = self.scores.shape[1] - 1, self.scores[:, first:last]
        if first == last:
            return np.full(len(self.row_of), other)
        return np.where(scores.max(1) > -np.inf, first + scores.argmax(1), other)[self.row_of]

    def margins(self, seen_count: int) -> np.ndarray:
        """(N,): by how much the best unseen name, or `other`, beats the best seen one."""
        seen, rest = (side.max(1, initial=-np.inf) for side in np.hsplit(self.scores, [seen_count]))
        return np.subtract(rest, seen, out=np.zeros_like(rest), where=rest != seen)[self.row_of]
