"""Trains a room network on the labels it may see, and describes points with it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.tree_util import Partial

from zs3d_jax.data.scans import Scan
from zs3d_jax.data.training import TrainingRooms
from zs3d_jax.features import blocks
from zs3d_jax.features.room_network import ENCODER, RoomNetwork
from zs3d_jax.io.progress import progress
from zs3d_jax.nn.encoders import Dgcnn
from zs3d_jax.runtime import supervised
from zs3d_jax.runtime.devices import map_over_hosts
from zs3d_jax.runtime.inference import LocalRunner, batch_for_device
from zs3d_jax.runtime.loop import Stages, Streamed

POINTS_PER_BATCH = 4096
SAMPLED_PER_BLOCK = 24  # Points of each class, at most, so that walls do not crowd out the rest.
BLOCKS_PER_TASK = 32
QUIET_BELOW = 500_000  # Points: a smaller scan needs no progress bar.

# For each point: `edges` (the edge blocks' outputs), `last` (the last hidden layer), `logits`, and `geometry`
# (relative height, slope, roughness and distance from the room's outline; without `surfaces`, the first).
Layers = dict[str, Any]
ALL_LAYERS = Partial(dict)


@dataclasses.dataclass(frozen=True, eq=False)
class RoomBackbone:
    """A trained network. `head` turns its layers into what is kept of each point, on the device.

    The head's own arrays are bound in a `Partial`, so that they are arguments of the compiled function.
    """

    network: RoomNetwork
    variables: dict[str, Any]
    head: Partial = ALL_LAYERS
    batch_size: int = 0

    @classmethod
    def train(
        cls,
        network: RoomNetwork,
        rooms: TrainingRooms,
        stages: Stages,
        name: str,
        steps: int,
        loss: supervised.Loss,
        start: Any = None,
        unlabelled: int = -1,
    ) -> "RoomBackbone":
        """With `start`, only the head is new. Points with no label are given `unlabelled`; -1 ignores them."""
        settings, steps = network.settings, network.settings.capped(steps)

        def row(step: int, number: int) -> tuple[np.ndarray, np.ndarray]:
            random = np.random.default_rng([settings.seed, 0, step, number])
            inputs, labels = blocks.random_block(settings, rooms, random)
            return blocks.augmented(settings, inputs, random), np.where(labels < 0, unlabelled, labels)

        def batch(step: int, numbers: range) -> tuple[np.ndarray, ...]:
            return tuple(map(np.stack, zip(*(row(step, number) for number in numbers), strict=True)))

        tx = supervised.optimiser(settings.learning_rate, settings.weight_decay, steps)
        init = supervised.initialiser(network, blocks.channel_count(settings), tx, start)
        batches = Streamed(batch, settings.batch_size)
        state = stages.fit(name, init, supervised.supervised_step(loss), steps, batches)
        return cls(network, supervised.variables_of(state))

    def describe(self, scan: Scan) -> dict[str, np.ndarray]:
        """Each of the head's outputs as (M, its width), in float16: a large scan has millions of rows."""
        settings = self.network.settings
        rows, centres = blocks.cover(settings, scan)
        if settings.surfaces:  # Here, or each of the threads below would work them out.
            _ = scan.surface, scan.inset
        described: dict[str, np.ndarray] = {}
        batches = self._runner.batches(
            len(rows), lambda chosen: blocks.block_inputs(settings, scan, rows[chosen], centres[chosen])
        )
        with progress("blocks", len(rows), quiet=len(scan.xyz) < QUIET_BELOW) as update:
            for chosen, outputs in batches:
                for name, values in outputs.items():
                    if name not in described:
                        described[name] = np.empty((len(scan.xyz), values.shape[-1]), np.float16)
                    described[name][rows[chosen]] = values
                update(chosen[-1] + 1)
        return described

    def sample(self, rooms: TrainingRooms) -> tuple[Layers, np.ndarray]:
        """The layers (M, ...) and labels (M,) of some labelled training points, for later stages to learn from."""
        settings = self.network.settings
        runner = self._runner_of(lambda _, layers: layers, min(batch_for_device(8), BLOCKS_PER_TASK))

        def collect(numbers: range) -> list[Any]:
            randoms = (np.random.default_rng([settings.seed, 1, number]) for number in numbers)
            drawn = [blocks.random_block(settings, rooms, random) for random in randoms]
            inputs, labels = map(np.stack, zip(*drawn, strict=True))
            # A block's points are already shuffled, so its first few of a class are a fair sample.
            members = labels[..., None] == np.arange(labels.max() + 1)
            kept = (members & (members.cumsum(1) <= SAMPLED_PER_BLOCK)).any(-1)
            return jax.tree.map(lambda array: array[kept], [runner(inputs), labels])

        count = min(
            settings.feature_blocks, BLOCKS_PER_TASK * (settings.max_steps or settings.feature_blocks)
        )
        tasks = [
            range(start, min(start + BLOCKS_PER_TASK, count)) for start in range(0, count, BLOCKS_PER_TASK)
        ]
        parts = map_over_hosts(collect, tasks, "features")
        layers, labels = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        return layers, labels

    @functools.cached_property
    def _runner(self) -> LocalRunner:
        def kept(head: Partial, layers: Layers) -> dict[str, Array]:
            return {name: values.clip(-6e4, 6e4).astype(np.float16) for name, values in head(layers).items()}

        batch_size = self.batch_size or max(
            1, batch_for_device(POINTS_PER_BATCH) // self.network.settings.points
        )
        return self._runner_of(kept, batch_size)

    def _runner_of(self, keep: Callable[[Partial, Layers], Any], batch_size: int) -> LocalRunner:
        """The encoder is compiled apart from the head, so that one compilation serves every stage of a run."""
        network, settings = self.network, self.network.settings

        @jax.jit
        def finish(variables: Any, head: Partial, inputs: Array, edges: Array, last: Array) -> Any:
            logits = network.apply(variables, last, method="logits")
            geometry = inputs[..., -4 if settings.surfaces else -1 :]
            return keep(head, {"edges": edges, "last": last, "logits": logits, "geometry": geometry})

        def apply(weights: tuple[Any, Any, Partial], inputs: np.ndarray) -> Any:
            encoder, rest, head = weights
            return finish(rest, head, inputs, *_encode(Dgcnn(settings.k, settings.narrow), encoder, inputs))

        encoder = {kind: layers[ENCODER] for kind, layers in self.variables.items()}
        rest = {"params": {name: p for name, p in self.variables["params"].items() if name != ENCODER}}
        return LocalRunner(apply, (encoder, rest, self.head), batch_size)


@functools.partial(jax.jit, static_argnums=0)
def _encode(encoder: Dgcnn, variables: Any, inputs: Array) -> Any:
    return encoder.apply(variables, inputs, train=False)
