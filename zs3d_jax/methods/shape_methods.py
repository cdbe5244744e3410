"""What the methods that train a shape network have in common."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.geometry import shape_points
from zs3d_jax.data.training import TrainingShapes
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.features.shape_backbone import ShapeBackbone
from zs3d_jax.features.shape_network import ShapeNetwork, ShapeSettings
from zs3d_jax.geometry.boxes import box_sides
from zs3d_jax.io.settings import setting
from zs3d_jax.methods.method import Method
from zs3d_jax.methods.predictors import SAMPLED_POINTS, ShapePredictor
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.runtime.supervised import variables_of
from zs3d_jax.semantics.vocabulary import Vocabulary

HELD_OUT_EPOCHS = 2 / 3  # Of the run's own: a backbone without some classes only sets a few weights.


@dataclasses.dataclass(frozen=True)
class ShapeMethod(Method, ShapeSettings):
    task: ClassVar[str] = "objects"
    head: ClassVar[str] = "classes"

    new_head: bool = setting(False, "Whether the borrowed backbone knew other classes.", role="derived")
    borrowed_words: bool = setting(False, "Whether its head is in word space.", role="derived")

    def checked(self, data: TrainingShapes) -> Self:
        devices.check_divisible("batch_size", self.batch_size)
        return self

    def train(self, data: TrainingShapes, vocabulary: Vocabulary, stages: Stages) -> None:
        start = variables_of(stages.final("backbone")) if self.new_head else None
        ShapeBackbone.train(self._network(vocabulary.seen), data, stages, self._last_stage, start)

    def backbone(self, seen: Vocabulary, stages: Stages) -> ShapeBackbone:
        return ShapeBackbone(self._network(seen), variables_of(stages.final(self._last_stage)))

    def train_shorter(self, data: TrainingShapes, stages: Stages, name: str) -> ShapeBackbone:
        """A backbone for a fold's training side."""
        shorter = dataclasses.replace(self, epochs=HELD_OUT_EPOCHS * self.epochs)
        return ShapeBackbone.train(ShapeNetwork(shorter, data.classes), data, stages, name)

    def _network(self, seen: Vocabulary) -> ShapeNetwork:
        return ShapeNetwork(
            self, len(seen), seen.vectors if self.head == "words" or self.borrowed_words else None
        )

    @property
    def _last_stage(self) -> str:
        return "adapted" if self.new_head else "backbone"


class NetworkShapes(ShapeDescription):
    logits: np.ndarray  # (M, C) of the seen classes


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkShapePredictor(ShapePredictor):
    backbone: ShapeBackbone

    def sample(self, cloud: Cloud, up_axis: str | None) -> np.ndarray:
        return shape_points(cloud, max(SAMPLED_POINTS, self.backbone.network.settings.points), up_axis)

    def describe(self, items: Any) -> NetworkShapes:
        return NetworkShapes(sides=box_sides(items), **self.backbone.describe(items))

    def with_batch_size(self, batch_size: int) -> Self:
        return dataclasses.replace(self, backbone=dataclasses.replace(self.backbone, batch_size=batch_size))
