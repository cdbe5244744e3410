"""The fully supervised bound: the only methods that read unseen labels."""

import dataclasses
from typing import ClassVar

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.methods.conse import Basic
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.room_methods import NetworkRoom, NetworkRoomPredictor, RoomMethod, keeping
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True)
class SupervisedShapes(Basic):
    """The plain head on all classes, as a bound."""

    reads_unseen_labels: ClassVar[bool] = True


@dataclasses.dataclass(frozen=True)
class SupervisedRooms(RoomMethod):
    """The backbone on all labels, as a bound."""

    reads_unseen_labels: ClassVar[bool] = True
    can_use_unlabelled: ClassVar[bool] = False

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        return SupervisedPredictor(self.with_head(keeping("edges"), seen, stages))


class SupervisedPredictor(NetworkRoomPredictor):
    def score(self, description: NetworkRoom, vocabulary: Vocabulary) -> np.ndarray:
        if new := vocabulary.new.labels:
            raise InputError(
                f"A supervised run cannot take a new name such as {new[0]!r}. Train with another --method."
            )
        return description.logits[:, vocabulary.seen_index]
