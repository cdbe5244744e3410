"""What the networks that learn from generated scans share: making their examples, and their optimiser."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax import Array
from threadpoolctl import threadpool_limits

from zs3d_jax.features.geometry.network import Linear
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.io.outputs import atomic_path
from zs3d_jax.io.progress import track
from zs3d_jax.runtime.devices import split_cpu
from zs3d_jax.runtime.loop import Metrics, Stages, Streamed
from zs3d_jax.runtime.threads import usable_cores
from zs3d_jax.runtime.workdir import Workdir

FIRST_SEED = 1_000_000  # Tests and scores use the seeds below it, so no network has trained on their scans.
# Examples are saved in stages, so that an interrupted fit keeps them.
SEEDS_PER_TASK, SEEDS_PER_STAGE = 50, 400
WEIGHT_DECAY = 0.05


class Network(nn.Module):
    """Trains a function of `linear` that otherwise runs in numpy, as in `data/upright/networks.py`."""

    function: Callable[..., Array]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return self.function(lambda name, inputs, width: Linear(width, name=name)(inputs), x)


def refit_network(fit: Callable[[Stages], bytes], path: Path, folder: str) -> Path:
    """Writes shipped weights. Checkpoints are kept by the code's digest, so a changed generator starts anew.

    The digest leaves out the file that is written. Else a fit that stopped in a later network would repeat this one.
    """
    split_cpu()
    workdir = Workdir.at(os.path.join(folder, code_digest(fit.__module__, without=path)[:12]))
    with workdir.locked():
        content = fit(Stages(workdir))
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return path


def generated_examples(
    stages: Stages, name: str, make: Callable[[range], Any], first: int, count: int
) -> Any:
    """What `make` gives for `count` seeds, as one tree of arrays with a row for each example."""

    def made(seeds: range) -> Any:
        tasks = [seeds[start : start + SEEDS_PER_TASK] for start in range(0, len(seeds), SEEDS_PER_TASK)]
        # Generating is mostly Python, which threads would not share.
        with ProcessPoolExecutor(
            usable_cores(), multiprocessing.get_context("spawn"), threadpool_limits, (1,)
        ) as pool:
            return joined(list(pool.map(make, tasks)))

    seeds, parts = range(first, first + count), []
    for start in track(range(0, count, SEEDS_PER_STAGE), name.replace("_", " ")):
        own = seeds[start : start + SEEDS_PER_STAGE]
        parts.append(stages.once(f"{name}_{start}", lambda own=own: made(own)))  # type: ignore[misc]
    return joined(parts)


def batches_of(examples: Any, size: int, seed: int) -> Streamed:
    """Random rows of a tree of arrays."""
    count = len(jax.tree.leaves(examples)[0])

    def rows(step: int, own: range) -> Any:
        chosen = np.random.default_rng([seed, step]).integers(count, size=size)[own]
        return jax.tree.map(lambda array: array[chosen], examples)

    return Streamed(rows, size)


def train(
    stages: Stages,
    name: str,
    init: Callable[[Array], Any],
    loss: Callable[[Any, Any, Array], Metrics],
    batches: Streamed,
    steps: int,
    learning_rate: float,
) -> dict[str, Any]:
    """The weights that Muon finds from `init(key)`. `loss(weights, batch, key)` gives `loss` among its metrics."""
    schedule = optax.linear_onecycle_schedule(steps, learning_rate, 0.03, 0.99, 50, 1000)
    muon = optax.contrib.muon(schedule, weight_decay=WEIGHT_DECAY, consistent_rms=0.2)

    def step(state: TrainState, batch: Any, key: Array) -> tuple[TrainState, Metrics]:
        def objective(params: Any) -> tuple[Array, Metrics]:
            metrics = loss(params, batch, key)
            return metrics["loss"], metrics

        grads, metrics = jax.grad(objective, has_aux=True)(state.params)
        return state.apply_gradients(grads=grads), metrics

    def start(key: Array) -> TrainState:
        return TrainState.create(apply_fn=None, params=init(key), tx=muon)

    return stages.fit(name, start, step, steps, batches)["params"]


def joined(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *trees)
