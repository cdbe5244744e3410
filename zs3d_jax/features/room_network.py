"""The per-point network of Liu et al."""

import dataclasses

import flax.linen as nn
import numpy as np
from jax import Array

from zs3d_jax.io.settings import TrainingSettings, setting
from zs3d_jax.nn.encoders import Dgcnn

ENCODER = "Dgcnn_0"  # Its name in stored checkpoints.


@dataclasses.dataclass(frozen=True)
class RoomSettings(TrainingSettings):
    """A room network, its inputs and its training. The defaults are the `scenes_best` preset."""

    voxel_size: float = setting(
        0.04, "Scans are thinned to this spacing, in metres.", least=0.005, role="backbone"
    )
    block_size: float = setting(1.0, "The side of a column, in metres.", least=0.1, role="backbone")
    points: int = setting(512, "Points a block.", least=2, most=16384, role="backbone")
    colour: bool = setting(True, "Use colour, if the data has it.", role="backbone")
    surfaces: bool = setting(True, "Local slope and roughness as inputs, in any heading.", role="backbone")
    narrow: int = setting(2, "Divides the backbone's widths.", least=1, most=16, role="backbone")
    k: int = setting(16, "EdgeConv neighbours.", least=1, most=128, role="backbone")
    backbone_steps: int = setting(900, "Steps of the backbone.", least=1, role="backbone")
    batch_size: int = setting(8, "Blocks a step, over all devices.", least=1, role="backbone")
    learning_rate: float = setting(
        0.004, "Adam's first rate, which decays as a cosine.", least=0, role="backbone"
    )
    weight_decay: float = setting(0.05, "Decoupled weight decay.", least=0, role="backbone")
    balance: float = setting(
        0.5, "Share of blocks centred on a class drawn evenly.", least=0, most=1, role="backbone"
    )
    feature_blocks: int = setting(384, "Blocks whose features the later stages learn from.", least=1)


class RoomNetwork(nn.Module):
    """(B, N, C) -> ((the edge blocks' outputs, the last hidden layer), logits (B, N, classes)).

    With `vectors` (classes, D) (DeViSE), features are projected into word space and compared there.
    """

    settings: RoomSettings
    classes: int
    vectors: np.ndarray | None = None

    @nn.compact
    def __call__(self, inputs: Array, train: bool) -> tuple[tuple[Array, Array], Array]:
        edges, last = Dgcnn(self.settings.k, self.settings.narrow, name=ENCODER)(inputs, train)
        return (edges, last), self.logits(last)

    @nn.compact
    def logits(self, last: Array) -> Array:
        if self.vectors is None:
            return nn.Dense(self.classes, name="head")(last)
        shape = (last.shape[-1], self.vectors.shape[1])
        projection = self.param("projection", nn.initializers.normal(0.01), shape)
        return last @ (projection @ self.vectors.T)
