"""The per-point network: trained on the labels it may see, then frozen."""

from typing import Any, NamedTuple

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


class Points(NamedTuple):
    """What is known of each point once the backbone has run."""

    edges: Any  # (..., F)
    last: Any  # (..., G)
    logits: Any
    geometry: Any  # (..., 4): relative height, slope, roughness and inset; without `surfaces`, the first

    def features(self, layer: str) -> Array:
        return jnp.concatenate({"edges": [self.edges], "last": [self.last], "both": self[:2]}[layer], -1)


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


def describe(network: RoomNetwork, variables: Any, inputs: Array) -> Points:
    outputs: Any = network.apply(variables, inputs, train=False)
    (edges, last), logits = outputs
    return Points(edges, last, logits, inputs[..., -4 if network.config.surfaces else -1 :])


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
    step = supervised.supervised_step(
        supervised.cross_entropy() if network.vectors is None else hinge_rank_loss
    )
    return supervised.variables_of(
        stages.fit(name, init, step, steps, Streamed(sampler.batch, config.batch_size))
    )
