"""Bases for a user's method that learns on a backbone's features. The backbone is trained, or borrowed."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.training import TrainingRooms, TrainingShapes
from zs3d_jax.methods.room_methods import RoomMethod, keeping, thinned_scan
from zs3d_jax.methods.shape_methods import ShapeMethod
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

Describe = Callable[[Any], dict[str, np.ndarray]]


@dataclasses.dataclass(frozen=True)
class ShapeFeatureMethod(ShapeMethod):
    head: ClassVar[str] = "any"

    def describer(self, seen: Vocabulary, stages: Stages) -> Describe:
        """From shapes (M, P, 3) to their `features` (M, F) and the seen classes' `logits` (M, C)."""
        return self.backbone(seen, stages).describe

    def examples(
        self, data: TrainingShapes, seen: Vocabulary, stages: Stages
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features (M, F) and labels (M,) of the training shapes."""
        return self.describer(seen, stages)(data.points)["features"], data.labels


@dataclasses.dataclass(frozen=True)
class RoomFeatureMethod(RoomMethod):
    head: ClassVar[str] = "any"
    can_use_unlabelled: ClassVar[bool] = False

    def describer(self, seen: Vocabulary, stages: Stages) -> Describe:
        """From a room to its thinned points' `features` (M, F) and `logits` (M, C), and each point's `index`."""
        backbone = self.with_head(keeping("edges"), seen, stages)

        def describe(room: Cloud) -> dict[str, np.ndarray]:
            scan = thinned_scan(room, self)
            layers = {name: one.astype(np.float32) for name, one in backbone.describe(scan).items()}
            return layers | {"index": scan.nearest(room.xyz)}

        return describe

    def examples(
        self, data: TrainingRooms, seen: Vocabulary, stages: Stages
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features (M, F) and labels (M,) of some training points, with the classes roughly balanced."""
        layers, labels = self.backbone(seen, stages).sample(data)
        return layers["edges"], labels
