"""Trains a shape network on the classes it may see, and runs it."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from zs3d_jax.data.boxes import align
from zs3d_jax.io.progress import track
from zs3d_jax.objects.config import ObjectConfig
from zs3d_jax.objects.model import ShapeNetwork
from zs3d_jax.runtime import supervised
from zs3d_jax.runtime.devices import LocalRunner, map_over_hosts
from zs3d_jax.runtime.loop import Stages, Streamed

# Aligning leaves a shape's front and left undecided, so an aligned network sees and averages all four.
MIRRORS = np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [-1, -1, 1]], np.float32)
STRETCH = 0.2
SHIFT = 0.05
WIDEST_LAYER = 2048  # NetVLAD's output is too wide to whiten.
SHAPES_A_TASK = 512


class Outputs(NamedTuple):
    features: np.ndarray  # (M, F): the pooled feature and both hidden layers
    logits: np.ndarray  # (M, classes)


def posed(config: ObjectConfig, shapes: np.ndarray) -> np.ndarray:
    return align(shapes) if config.align else shapes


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
    stages: Stages,
    name: str,
    network: ShapeNetwork,
    shapes: np.ndarray,
    labels: np.ndarray,
    start: Any = None,
) -> dict[str, Any]:
    config = network.config
    steps = config.capped(max(1, round(config.epochs * len(labels) / config.batch_size)))
    tx = supervised.optimiser(config.learning_rate, config.weight_decay, steps)
    init = supervised.initialiser(network, 3, tx, start)
    step = supervised.supervised_step(supervised.cross_entropy(config.label_smoothing))
    return supervised.variables_of(stages.fit(name, init, step, steps, shape_batches(config, shapes, labels)))


def backbone_runner(network: ShapeNetwork, variables: dict[str, Any], batch_size: int = 0) -> LocalRunner:
    def view(variables: Any, points: Array) -> tuple[Array, Array]:
        layers, logits = network.apply(variables, points, train=False)
        kept: Any = [layer for layer in layers if layer.shape[1] <= WIDEST_LAYER]
        return jax.numpy.concatenate(kept, 1), jax.numpy.asarray(logits)

    def mirrored(variables: Any, points: Array) -> tuple[Array, Array]:
        views = jax.lax.map(lambda mirror: view(variables, points * mirror), MIRRORS)
        return jax.tree.map(lambda outputs: outputs.mean(0), views)

    return LocalRunner(mirrored if network.config.align else view, variables, batch_size or 16)


def run_backbone(config: ObjectConfig, runner: LocalRunner, shapes: np.ndarray) -> Outputs:
    """For (M, P, 3) posed shapes. Each host takes a share."""
    points = np.arange(config.points) % shapes.shape[1]
    tasks = np.split(shapes, range(SHAPES_A_TASK, len(shapes), SHAPES_A_TASK))
    watch = functools.partial(track, title="features") if len(tasks) > 1 else iter
    parts = map_over_hosts(lambda task: list(runner(task[:, points])), tasks, watch)
    return Outputs(*map(np.concatenate, zip(*parts, strict=True)))
