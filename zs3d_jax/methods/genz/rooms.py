"""3DGenZ for rooms."""

import dataclasses

import numpy as np
from jax.tree_util import Partial

from zs3d_jax.data.training import TrainingRooms
from zs3d_jax.methods.generative.rooms import GenerativeRooms
from zs3d_jax.methods.genz.model import GenZ, GenZSettings, train_genz
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.room_methods import ClassifyingPredictor, keeping
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True)
class GenZRooms(GenZSettings, GenerativeRooms):
    """Michele et al. (3DGenZ): a classifier fitted on real seen and generated unseen point features."""

    def generated_layers(self) -> Partial:
        return keeping("edges")  # They beat the last layer on held-out classes.

    def train(self, data: TrainingRooms, vocabulary: Vocabulary, stages: Stages) -> None:
        super().train(data, vocabulary, stages)
        backbone, folds = self.backbone(vocabulary.seen, stages), self.held_out(data, stages)
        train_genz(self, lambda: self.sample(backbone, data), folds, vocabulary.seen.vectors, stages)

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        backbone = self.with_head(self.generated_layers(), seen, stages)
        return GenZRoomPredictor(backbone, seen, GenZ.restore(self, stages))


@dataclasses.dataclass(frozen=True, eq=False)
class GenZRoomPredictor(ClassifyingPredictor):
    model: GenZ

    def classify(self, features: np.ndarray, seen: Vocabulary, new: Vocabulary) -> Lazy:
        shape = (len(features), len(seen) + len(new))
        return Lazy(shape, lambda rows: self.model.logits(features[rows], len(seen), new.vectors))
