"""The first paper's networks: an encoder, a pooling and a head."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from zs3d_jax.nn.encoders import EdgeConvNet, PointNet
from zs3d_jax.nn.pointwise import SharedLayer
from zs3d_jax.nn.pooling import MaxPooling, NetVlad
from zs3d_jax.objects.config import ObjectConfig

DROPOUT = 0.3


class ShapeNetwork(nn.Module):
    """(B, N, 3) -> (the pooled feature and both hidden layers, logits (B, classes)).

    With `vectors` (classes, D), the last layer maps into word space and the logits are its products with them.
    """

    config: ObjectConfig
    classes: int
    vectors: np.ndarray | None = None

    @nn.compact
    def __call__(self, points: Array, train: bool) -> tuple[list[Array], Array]:
        config, narrow = self.config, self.config.narrow
        encoder = PointNet(narrow) if config.encoder == "pointnet" else EdgeConvNet(config.k, narrow)
        pooling = (
            MaxPooling(1024 // narrow) if config.pooling == "max" else NetVlad(128 // narrow, config.centres)
        )
        x = pooling(encoder(points, train), train)
        layers = [x]
        for width in (512, 256):
            layers.append(SharedLayer(width)(x, train))
            x = nn.Dropout(DROPOUT, deterministic=not train)(layers[-1])
        if self.vectors is None:
            return layers, nn.Dense(self.classes, name="head")(x)
        return layers, nn.Dense(self.vectors.shape[1], name="to_words")(x) @ jnp.asarray(self.vectors).T
