"""The per-point network: trained on the labels it may see, then frozen."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from zs3d_jax.nn.encoders import Dgcnn
from zs3d_jax.runtime import supervised
from zs3d_jax.runtime.loop import Stages, Streamed
from zs3d_jax.scenes.blocks import BlockSampler, channel_count
from zs3d_jax.scenes.config import SceneConfig

MARGIN = 0.1


class RoomNetwork(nn.Module):
    """(B, N, C) -> ((the edge blocks' outputs, the last hidden layer), logits (B, N, classes)).

    With `vectors` (classes, D) it is the baseline: features are projected into word space and compared there.
    """

    config: SceneConfig
    classes: int
    vectors: np.ndarray | None = None

    @nn.compact
    def __call__(self, inputs: Array, train: bool) -> tuple[tuple[Array, Array], Array]:
        edges, last = Dgcnn(self.config.k, self.config.narrow)(inputs, train)
        if self.vectors is None:
            return (edges, last), nn.Dense(self.classes, name="head")(last)
        shape = (last.shape[-1], self.vectors.shape[1])
        projection = self.param("projection", nn.initializers.normal(0.01), shape)
        return (edges, last), last @ (projection @ self.vectors.T)


def hinge_rank_loss(scores: Array, labels: Array) -> Array:
    """DeViSE: the sum over wrong classes j of max(0, margin - score_true + score_j)."""
    true = jax.nn.one_hot(labels, scores.shape[-1])
    return (jnp.maximum(0, MARGIN - (scores * true).sum(-1, keepdims=True) + scores) * (1 - true)).sum(-1)


def train_backbone(
    stages: Stages, name: str, network: RoomNetwork, sampler: BlockSampler, steps: int, start: Any = None
) -> dict[str, Any]:
    config, steps = network.config, network.config.capped(steps)
    tx = supervised.optimiser(config.learning_rate, config.weight_decay, steps)
    init = supervised.initialiser(network, channel_count(config), tx, start)
    step = supervised.supervised_step(supervised.cross_entropy() if network.vectors is None else hinge_rank_loss)
    return supervised.variables_of(stages.fit(name, init, step, steps, Streamed(sampler.batch, config.batch_size)))
