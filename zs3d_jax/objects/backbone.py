"""Trains a shape network on the classes it may see, and runs it."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from zs3d_jax.objects.config import ObjectConfig
from zs3d_jax.objects.model import ShapeNetwork
from zs3d_jax.runtime import supervised
from zs3d_jax.runtime.devices import LocalRunner
from zs3d_jax.runtime.loop import Stages, Streamed

# Aligning leaves a shape's front and left undecided, so an aligned network sees and averages all four.
MIRRORS = np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [-1, -1, 1]], np.float32)
STRETCH = 0.2
SHIFT = 0.05


def shape_batches(config: ObjectConfig, shapes: np.ndarray, labels: np.ndarray) -> Streamed:
    """Shuffled passes over the shapes, joined end to end, so that no batch is short."""

    @functools.lru_cache(2)
    def order(epoch: int) -> np.ndarray:
        return np.random.default_rng([config.seed, 0, epoch]).permutation(len(labels))

    def rows(step: int, numbers: range) -> tuple[np.ndarray, np.ndarray]:
        size, available = config.batch_size, shapes.shape[1]
        positions = [divmod(step * size + row, len(labels)) for row in numbers]
        chosen = np.array([order(epoch)[place] for epoch, place in positions])
        # Every host draws for the whole batch, so that a row is the same whichever host holds it.
        random = np.random.default_rng([config.seed, 1, step])
        first = random.integers(available, size=(size, 1))[numbers]
        scale = random.uniform(1 - STRETCH, 1 + STRETCH, (size, 1, 3))[numbers]
        shift = random.uniform(-SHIFT, SHIFT, (size, 1, 3))[numbers]
        if config.align:
            scale *= MIRRORS[random.integers(len(MIRRORS), size=(size, 1))[numbers]]
        points = shapes[chosen[:, None], (first + np.arange(config.points)) % available]
        return (points * scale + shift).astype(np.float32), labels[chosen].astype(np.int32)

    return Streamed(rows, config.batch_size)


def train_backbone(
    stages: Stages, name: str, network: ShapeNetwork, shapes: np.ndarray, labels: np.ndarray
) -> dict[str, Any]:
    config = network.config
    steps = config.capped(max(1, round(config.epochs * len(labels) / config.batch_size)))
    init = supervised.initialiser(network, 3, supervised.optimiser(config.learning_rate, config.weight_decay, steps))
    step = supervised.supervised_step(supervised.cross_entropy(config.label_smoothing))
    return supervised.variables_of(stages.fit(name, init, step, steps, shape_batches(config, shapes, labels)))


def backbone_runner(network: ShapeNetwork, variables: dict[str, Any], batch_size: int = 16) -> LocalRunner:
    """Maps (M, N, 3) shapes to (layers, logits)."""

    def apply(variables: Any, points: Array) -> Any:
        if not network.config.align:
            return network.apply(variables, points, train=False)
        views = jax.lax.map(lambda mirror: network.apply(variables, points * mirror, train=False), MIRRORS)
        return jax.tree.map(lambda view: view.mean(0), views)

    return LocalRunner(apply, variables, batch_size)
