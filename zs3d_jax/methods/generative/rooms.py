"""A room method whose generator imitates the backbone's point features."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterator

from jax.tree_util import Partial

from zs3d_jax.data.training import TrainingRooms
from zs3d_jax.features.room_backbone import RoomBackbone
from zs3d_jax.io.settings import setting
from zs3d_jax.methods.folds import Fold, room_folds
from zs3d_jax.methods.generative.balance import HeldOut, Sample, held_out
from zs3d_jax.methods.room_methods import RoomMethod
from zs3d_jax.runtime.loop import Stages


@dataclasses.dataclass(frozen=True)
class GenerativeRooms(RoomMethod):
    rehearsals: int = setting(2, "Backbones trained without some seen classes.", least=0)
    rehearsal_steps: int = setting(250, "Steps of each of those.", least=1)

    @abc.abstractmethod
    def generated_layers(self) -> Partial:
        """The head that keeps them as `features`."""

    def sample(self, backbone: RoomBackbone, data: TrainingRooms) -> Sample:
        layers, labels = backbone.sample(data)
        return self.generated_layers()(layers)["features"], labels

    def held_out(self, data: TrainingRooms, stages: Stages) -> Iterator[tuple[str, HeldOut]]:
        def sampler(fold: Fold, name: str) -> Callable[[TrainingRooms], Sample]:
            backbone = self.train_shorter(fold.training, stages, name, self.rehearsal_steps)
            return functools.partial(self.sample, backbone)

        return held_out(room_folds(data, self.rehearsals), sampler, stages)
