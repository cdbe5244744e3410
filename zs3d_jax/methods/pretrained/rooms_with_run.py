"""A trained run and the pretrained model together, for scans."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.methods.pretrained.rooms import PretrainedRooms
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.semantics.vocabulary import Vocabulary

# Not fitted: a run has learnt its training rooms, so they cannot show how far to trust it.
# Between a seen class and each new name. A run knows little of new names.
VOTES = {"run": 0.3, "pretrained": 0.7}
DOUBT = 0.05  # Added to the pretrained model's probability of a seen class, so that a sure run overrules it.


@dataclasses.dataclass(frozen=True, eq=False)
class RoomsWithRun(RoomPredictor):
    run: RoomPredictor
    pretrained: RoomPredictor

    def describe(self, items: Cloud) -> RoomDescription:
        """The rows are the run's."""
        return dataclasses.replace(self.run.describe(items), regions=self.pretrained.describe(items).regions)

    def score(self, description: RoomDescription, vocabulary: Vocabulary) -> Lazy:
        worded = np.isfinite(vocabulary.vectors).all(axis=1)  # The run can say nothing of the rest.
        of_run = self.run.score(description, vocabulary[worded])
        of_regions = np.exp(self.pretrained.score(description, vocabulary)[:])
        assert description.regions is not None
        region = description.of_rows(description.regions.of_point)
        seen = np.flatnonzero(~vocabulary.is_new)
        columns = np.flatnonzero(np.append(worded, True))[: of_run.shape[1]]

        def vote(rows: slice) -> np.ndarray:
            pretrained = of_regions[region[rows]]
            logits = np.full(pretrained.shape, -np.inf, np.float32)
            logits[:, columns] = of_run[rows]
            return _vote(logits, pretrained, seen)

        return Lazy((of_run.shape[0], len(vocabulary) + 1), vote)

    def explain(self, vocabulary: Vocabulary) -> str:
        return self.pretrained.explain(vocabulary)

    def protocol(self) -> dict[str, Any]:
        return self.run.protocol() | self.pretrained.protocol()

    def with_batch_size(self, batch_size: int) -> Self:
        return dataclasses.replace(self, run=self.run.with_batch_size(batch_size))


def joined(run: RoomPredictor, seen: Vocabulary, held_out: Sequence[Any]) -> RoomsWithRun:
    return RoomsWithRun(run, PretrainedRooms())


def _vote(logits: np.ndarray, pretrained: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The run's logits and the pretrained model's probabilities -> logits. All are (M, Q + 1)."""
    run = special.softmax(logits, axis=1)
    mixed = fuse({"run": Evidence(run), "pretrained": Evidence(pretrained)}, VOTES)
    if len(seen):
        # Where the pretrained model says `other`, the run may have learnt a class that it does not know.
        handed_over = VOTES["pretrained"] * pretrained[:, -1] * run[:, seen].sum(1)
        mixed[:, -1] -= handed_over
        shares = special.softmax(logits[:, seen].clip(-1e4) + np.log(pretrained[:, seen] + DOUBT), axis=1)
        mixed[:, seen] = (mixed[:, seen].sum(1) + handed_over)[:, None] * shares
    return np.log(mixed.clip(1e-12))
