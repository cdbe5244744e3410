"""What the seen classes look like to a trained backbone, and how familiar a shape is beside them."""

from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.objects.backbone import Outputs
from zs3d_jax.transfer.space import Space, mean_and_spread

SHRINKAGE = 1.0
MOST_A_CLASS = 120


class Reference(NamedTuple):
    space: Space
    usual: np.ndarray  # (2, 2): the mean and spread of both familiarities, over the training shapes

    @classmethod
    def fit(cls, outputs: Outputs, labels: np.ndarray) -> "Reference":
        space = Space.fit(outputs.features, labels, outputs.logits.shape[1], SHRINKAGE)
        return cls(
            space, mean_and_spread(_best(space, space.place(outputs.features), outputs.logits), labels)
        )

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Reference":
        return cls(Space(**state["space"]), state["usual"])

    def familiarity(self, placed: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """(M, 2): the best cosine with a class mean, and the best logit."""
        return (_best(self.space, placed, logits) - self.usual[0]) / self.usual[1]


def representatives(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Enough rows of each class to stand for it."""
    members = (random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels))
    return np.concatenate([rows[:MOST_A_CLASS] for rows in members])


def _best(space: Space, placed: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return np.stack([space.cosines(placed).max(1), logits.max(1)], 1)
