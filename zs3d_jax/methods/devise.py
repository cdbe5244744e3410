"""The baseline of Liu et al.: DeViSE (Frome et al., 2013), which compares points with names in word space."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.room_methods import ClassifyingPredictor, RoomMethod, keeping
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

MARGIN = 0.1


def hinge_rank_loss(scores: Array, labels: Array) -> Array:
    """The sum over wrong classes j of max(0, margin - score_true + score_j)."""
    true = jax.nn.one_hot(labels, scores.shape[-1])
    return (jnp.maximum(0, MARGIN - (scores * true).sum(-1, keepdims=True) + scores) * (1 - true)).sum(-1)


@dataclasses.dataclass(frozen=True)
class Devise(RoomMethod):
    """The baseline of Liu et al.: a projection into word space."""

    head: ClassVar[str] = "words"
    can_use_unlabelled: ClassVar[bool] = False

    def loss(self, logits: Array, labels: Array) -> Array:
        return hinge_rank_loss(logits, labels)

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        return DevisePredictor(self.with_head(keeping("last"), seen, stages), seen)


class DevisePredictor(ClassifyingPredictor):
    def classify(self, features: np.ndarray, seen: Vocabulary, new: Vocabulary) -> Lazy:
        weights = self.backbone.variables["params"]["projection"] @ np.vstack([seen.vectors, new.vectors]).T
        return Lazy((len(features), weights.shape[1]), lambda rows: features[rows] @ weights)
