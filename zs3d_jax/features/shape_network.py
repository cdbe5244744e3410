"""The networks of Cheraghian et al.: an encoder, a pooling and a head."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from zs3d_jax.io.settings import TrainingSettings, setting
from zs3d_jax.nn.encoders import EdgeConvNet, PointNet
from zs3d_jax.nn.pointwise import SharedLayer
from zs3d_jax.nn.pooling import MaxPooling, NetVlad

DROPOUT = 0.3
HEAD_WIDTHS = (512, 256)


@dataclasses.dataclass(frozen=True)
class ShapeSettings(TrainingSettings):
    """A shape network and its training. The defaults are the `objects_best` preset."""

    encoder: str = setting("pointnet", "Point features.", choices=("pointnet", "edgeconv"), role="backbone")
    pooling: str = setting("max", "Pooling over points.", choices=("max", "netvlad"), role="backbone")
    narrow: int = setting(2, "Divides the encoder's widths.", least=1, most=16, role="backbone")
    centres: int = setting(128, "NetVLAD centres.", least=1, role="backbone")
    k: int = setting(20, "EdgeConv neighbours.", least=1, most=128, role="backbone")
    points: int = setting(256, "Points a shape.", least=2, most=16384, role="backbone")
    align: bool = setting(
        True, "Turn each shape's long side to x, so that its heading is free.", role="backbone"
    )
    epochs: float = setting(12.0, "Passes over the training shapes.", least=0, role="backbone")
    batch_size: int = setting(32, "Shapes a step, over all devices.", least=2, role="backbone")
    learning_rate: float = setting(
        0.002, "Adam's first rate, which decays as a cosine.", least=0, role="backbone"
    )
    weight_decay: float = setting(0.05, "Decoupled weight decay.", least=0, role="backbone")
    label_smoothing: float = setting(
        0.1, "Share of each label spread over all.", least=0, most=1, role="backbone"
    )


class ShapeNetwork(nn.Module):
    """(B, N, 3) -> (the pooled feature and both hidden layers, logits (B, classes)).

    With `vectors` (classes, D), the last layer maps into word space and the logits are its products with them.
    """

    settings: ShapeSettings
    classes: int
    vectors: np.ndarray | None = None

    @nn.compact
    def __call__(self, points: Array, train: bool) -> tuple[list[Array], Array]:
        settings, narrow = self.settings, self.settings.narrow
        encoder = PointNet(narrow) if settings.encoder == "pointnet" else EdgeConvNet(settings.k, narrow)
        pooling = (
            MaxPooling(1024 // narrow)
            if settings.pooling == "max"
            else NetVlad(128 // narrow, settings.centres)
        )
        x = pooling(encoder(points, train), train)
        layers = [x]
        for width in HEAD_WIDTHS:
            layers.append(SharedLayer(width)(x, train))
            x = nn.Dropout(DROPOUT, deterministic=not train)(layers[-1])
        if self.vectors is None:
            return layers, nn.Dense(self.classes, name="head")(x)
        return layers, nn.Dense(self.vectors.shape[1], name="to_words")(x) @ jnp.asarray(self.vectors).T
