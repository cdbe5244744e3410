"""Trains a shape network on the classes it may see, and describes shapes with it."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from zs3d_jax.data.training import TrainingShapes
from zs3d_jax.features.shape_network import ShapeNetwork, ShapeSettings
from zs3d_jax.geometry.boxes import align
from zs3d_jax.geometry.rows import chunked
from zs3d_jax.runtime import supervised
from zs3d_jax.runtime.devices import map_over_hosts
from zs3d_jax.runtime.inference import LocalRunner, batch_for_device
from zs3d_jax.runtime.loop import Stages, Streamed

# Aligning leaves a shape's front and left undecided, so an aligned network sees and averages all four.
MIRRORS = np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [-1, -1, 1]], np.float32)
STRETCH = 0.2
SHIFT = 0.05
WIDEST_LAYER = 2048  # NetVLAD's output is too wide to whiten.
SHAPES_PER_BATCH, SHAPES_PER_TASK = 16, 512


@dataclasses.dataclass(frozen=True, eq=False)
class ShapeBackbone:
    """A trained network."""

    network: ShapeNetwork
    variables: dict[str, Any]
    batch_size: int = 0

    @classmethod
    def train(
        cls, network: ShapeNetwork, data: TrainingShapes, stages: Stages, name: str, start: Any = None
    ) -> "ShapeBackbone":
        """With `start`, another backbone's variables, only the head is new."""
        settings = network.settings
        steps = settings.capped(max(1, round(settings.epochs * len(data) / settings.batch_size)))
        tx = supervised.optimiser(settings.learning_rate, settings.weight_decay, steps)
        init = supervised.initialiser(network, 3, tx, start)
        step = supervised.supervised_step(supervised.cross_entropy(settings.label_smoothing))
        batches = shape_batches(settings, data.aligned if settings.align else data.points, data.labels)
        return cls(network, supervised.variables_of(stages.fit(name, init, step, steps, batches)))

    def describe(self, shapes: np.ndarray) -> dict[str, np.ndarray]:
        """(M, P, 3) -> `features` (M, F), from the last three layers, and `logits` (M, C). Hosts share the work."""
        settings = self.network.settings
        points = np.arange(settings.points) % shapes.shape[1]
        tasks = chunked(shapes, SHAPES_PER_TASK)
        parts = map_over_hosts(
            lambda task: self._runner((align(task) if settings.align else task)[:, points]), tasks, "features"
        )
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    @functools.cached_property
    def _runner(self) -> LocalRunner:
        def view(variables: Any, points: Array) -> dict[str, Array]:
            outputs: Any = self.network.apply(variables, points, train=False)
            kept = [layer for layer in outputs[0] if layer.shape[1] <= WIDEST_LAYER]
            return {"features": jnp.concatenate(kept, 1), "logits": outputs[1]}

        def mirrored(variables: Any, points: Array) -> dict[str, Array]:
            views = jax.lax.map(lambda mirror: view(variables, points * mirror), MIRRORS)
            return jax.tree.map(lambda outputs: outputs.mean(0), views)

        function = mirrored if self.network.settings.align else view
        return LocalRunner(
            jax.jit(function), self.variables, self.batch_size or batch_for_device(SHAPES_PER_BATCH)
        )


def shape_batches(settings: ShapeSettings, shapes: np.ndarray, labels: np.ndarray) -> Streamed:
    """Shuffled passes over the shapes, joined end to end, so that no batch is short."""

    @functools.lru_cache(2)
    def order(epoch: int) -> np.ndarray:
        return np.random.default_rng([settings.seed, 0, epoch]).permutation(len(labels))

    def rows(step: int, numbers: range) -> tuple[np.ndarray, np.ndarray]:
        size, available = settings.batch_size, shapes.shape[1]
        positions = [divmod(step * size + row, len(labels)) for row in numbers]
        chosen = np.array([order(epoch)[place] for epoch, place in positions])
        # Every host draws for the whole batch, so that a row is the same whichever host holds it.
        random = np.random.default_rng([settings.seed, 1, step])
        first = random.integers(available, size=(size, 1))[numbers]
        scale = random.uniform(1 - STRETCH, 1 + STRETCH, (size, 1, 3))[numbers]
        shift = random.uniform(-SHIFT, SHIFT, (size, 1, 3))[numbers]
        if settings.align:
            scale *= MIRRORS[random.integers(len(MIRRORS), size=(size, 1))[numbers]]
        points = shapes[chosen[:, None], (first + np.arange(settings.points)) % available]
        return (points * scale + shift).astype(np.float32), labels[chosen].astype(np.int32)

    return Streamed(rows, settings.batch_size)
