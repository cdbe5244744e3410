"""`--use_pictures` for scans: a trained run and the pretrained model together."""

import dataclasses
from typing import Any, Self

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.methods.labelling import region_of_rows
from zs3d_jax.methods.method import Description, Predictor
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.semantics.vocabulary import Vocabulary

# Set beforehand, not fitted: a run has learnt its training rooms, so they cannot show how far to trust it.
RUN_SHARE = 0.3  # Of the vote between a seen class and each new name. A run knows little of new names.
DOUBT = 0.03  # Added to each model's probability of a seen class, so that neither can veto it.


@dataclasses.dataclass(frozen=True, eq=False)
class RoomsWithRun(Predictor):
    run: Predictor
    pretrained: Predictor

    def describe(self, items: Cloud) -> Description:
        """The rows are the run's."""
        own, pretrained = self.run.describe(items), self.pretrained.describe(items)
        return own | {"region_features": pretrained["region_features"]}

    def score(self, description: Description, vocabulary: Vocabulary) -> Lazy:
        of_run = self.run.score(description, vocabulary)
        of_regions = np.exp(self.pretrained.score(description, vocabulary)[:])
        region = region_of_rows(description, description["region_features"].of_point, of_run.shape[0])
        width, seen = len(vocabulary) + 1, np.flatnonzero(~vocabulary.is_new)

        def scores(rows: slice) -> np.ndarray:
            logits, pretrained = np.asarray(of_run[rows], np.float32), of_regions[region[rows]]
            run = np.pad(special.softmax(logits, axis=1), ((0, 0), (0, width - logits.shape[1])))
            # Where the pretrained model says `other`, the run may know a class that it does not.
            unsure = pretrained[:, -1:]
            mixed = RUN_SHARE * run + (1 - RUN_SHARE) * (
                pretrained * (np.arange(width) < width - 1) + unsure * run
            )
            if len(seen):
                both = (special.softmax(logits[:, seen].clip(-1e4), axis=1) + DOUBT) * (
                    pretrained[:, seen] + DOUBT
                )
                mixed[:, seen] = mixed[:, seen].sum(1, keepdims=True) * both / both.sum(1, keepdims=True)
            return np.log(mixed + 1e-12)

        return Lazy((of_run.shape[0], width), scores)

    def protocol(self) -> dict[str, Any]:
        return self.run.protocol() | self.pretrained.protocol()

    def with_batch_size(self, batch_size: int) -> Self:
        return dataclasses.replace(self, run=self.run.with_batch_size(batch_size))
