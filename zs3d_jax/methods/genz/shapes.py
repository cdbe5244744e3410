"""3DGenZ for shapes."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from zs3d_jax.data.training import TrainingShapes
from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.evidence.sizes import size_evidence
from zs3d_jax.features.shape_backbone import ShapeBackbone
from zs3d_jax.features.shape_network import HEAD_WIDTHS
from zs3d_jax.io.settings import setting
from zs3d_jax.methods.folds import Fold, shape_folds, some_of_each_class
from zs3d_jax.methods.generative.balance import Sample, held_out
from zs3d_jax.methods.genz.model import GenZ, GenZSettings, train_genz
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.shape_methods import NetworkShapePredictor, NetworkShapes, ShapeMethod
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

# The classifier is too sure of itself, so beside a hint it counts for little: the best of four on held-out classes.
WEIGHTS = {"words": 1.0, "words_with_hints": 0.03, "hints": 0.6}


@dataclasses.dataclass(frozen=True)
class GenZShapes(GenZSettings, ShapeMethod):
    """Michele et al. (3DGenZ): a classifier fitted on real seen and generated unseen features."""

    rehearsals: int = setting(2, "Backbones trained without some seen classes.", least=0, most=3)

    def train(self, data: TrainingShapes, vocabulary: Vocabulary, stages: Stages) -> None:
        def sampler(fold: Fold, name: str) -> Callable[[TrainingShapes], Sample]:
            return functools.partial(self._sample, self.train_shorter(fold.training, stages, name))

        super().train(data, vocabulary, stages)
        backbone = self.backbone(vocabulary.seen, stages)
        folds = held_out(shape_folds(data, self.rehearsals, self.seed), sampler, stages)
        train_genz(self, lambda: self._sample(backbone, data), folds, vocabulary.seen.vectors, stages)

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        return GenZShapePredictor(self.backbone(seen, stages), len(seen), GenZ.restore(self, stages))

    def _sample(self, backbone: ShapeBackbone, data: TrainingShapes) -> Sample:
        some = data[some_of_each_class(data.labels, self.features_a_class, self.seed)]
        return _last_layer(backbone.describe(some.points)["features"]), some.labels


def _last_layer(features: np.ndarray) -> np.ndarray:
    return features[:, -HEAD_WIDTHS[-1] :]


@dataclasses.dataclass(frozen=True, eq=False)
class GenZShapePredictor(NetworkShapePredictor):
    seen_count: int
    model: GenZ

    def score(self, description: NetworkShapes, vocabulary: Vocabulary) -> np.ndarray:
        if not len(new := vocabulary.new):
            return description.logits[:, vocabulary.seen_index]
        seen_count = 0 if vocabulary.is_new.all() else self.seen_count
        seen, named = np.hsplit(
            self.model.logits(_last_layer(description.features), seen_count, new.vectors), [seen_count]
        )
        words = Evidence(named - named.max(1, keepdims=True))
        fused = fuse({"words": words, "hints": size_evidence(description.sides, new.hints)}, WEIGHTS)
        # Hints reorder the new names, and the classifier still picks the side.
        return vocabulary.arranged(seen, fused + (named.max(1) - fused.max(1))[:, None])
