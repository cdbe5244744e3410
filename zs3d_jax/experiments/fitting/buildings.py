"""Trains the networks of `data/upright`, on generated scans alone."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from zs3d_jax.data.upright import networks
from zs3d_jax.data.upright.plans import WALL_BANDS, mirrored
from zs3d_jax.data.upright.pose import both_ways_up, scale_density
from zs3d_jax.experiments.fitting.building_examples import (
    PROBES,
    Example,
    parted_plan_examples,
    plan_examples,
    pose_examples,
    stacked_surface_examples,
    surface_examples,
)
from zs3d_jax.experiments.fitting.training import FIRST_SEED, Network, generated_examples, joined, train
from zs3d_jax.io.weights import weights_file
from zs3d_jax.runtime.loop import Metrics, Stages, Streamed

LEARNING_RATE = 0.006

Source = tuple[Callable[[int], list[Example]], int]  # What a seed gives, and how many seeds.
Loss = Callable[[Callable[[Array], Array], Example, Array], Metrics]  # (the network, a batch, a key)


def _pose_loss(network: Callable[[Array], Array], batch: Any, key: Array) -> Metrics:
    noise, dropout = jax.random.split(key)
    probes = batch["probes"].astype(jnp.float32)
    # Noise that a whole scan shares keeps the network from counting on the generator's exact habits.
    shape = len(probes), 1, 1, probes.shape[-1]
    probes = both_ways_up(probes) + 0.03 * jax.random.normal(noise, shape)
    outputs, inside = network(probes * jax.random.bernoulli(dropout, 0.97, shape)), batch["inside"]
    axis = -jnp.mean(inside * jax.nn.log_softmax(outputs[..., 0])[:, 0])
    scale = -jnp.mean(inside * scale_density(outputs[:, 0, 2:], batch["spacing"]))
    kind = optax.sigmoid_binary_cross_entropy(outputs[..., 1], inside[:, None]).mean()
    return {"loss": axis + 0.3 * (scale + kind), "axis": axis, "scale": scale}


def _surface_loss(network: Callable[[Array], Array], batch: Any, key: Array) -> Metrics:
    logits = network(batch["features"].astype(jnp.float32))
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, batch["surfaces"]).mean()
    return {"loss": loss, "accuracy": jnp.mean(logits.argmax(-1) == batch["surfaces"])}


def depth_loss(found: Array, depth: Array) -> Array:
    """For depths clipped to 1, beyond which further is no worse. An absolute error leaves no edge half made."""
    found = jnp.where(jnp.abs(depth) < 1, found, depth * jnp.minimum(depth * found, 1))
    return optax.huber_loss(found, depth, delta=0.05) / 0.05


def _plan_loss(network: Callable[[Array], Array], batch: Any, key: Array) -> Metrics:
    depth, weights = jnp.unstack(batch["targets"].astype(jnp.float32), axis=-1)
    return {"loss": jnp.mean(weights * depth_loss(network(batch["plan"] / 127), depth))}


def _some_probes(batch: Example, rng: np.random.Generator) -> Example:
    return batch | {"probes": batch["probes"][:, :, rng.permutation(PROBES)[:192]]}


def _some_voxels(batch: Example, rng: np.random.Generator) -> Example:
    first = rng.integers(10)
    return {name: array[:, first::10] for name, array in batch.items()}


def _flipped(batch: Example, rng: np.random.Generator) -> Example:
    """One of a square's eight symmetries."""
    axes, first = tuple((1 + np.flatnonzero(rng.random(2) < 0.5)).tolist()), -2 * len(WALL_BANDS)
    plan, targets = mirrored(batch["plan"], axes), np.flip(batch["targets"], axes)
    if rng.random() < 0.5:
        plan, targets = plan.swapaxes(1, 2), targets.swapaxes(1, 2)
        plan[..., first:] = plan[..., first:][..., np.arange(-first) ^ 1]
    return {"plan": np.ascontiguousarray(plan), "targets": np.ascontiguousarray(targets)}


class Recipe(NamedTuple):
    network: Callable[..., Array]
    sources: tuple[Source, ...]
    augment: Callable[[Example, np.random.Generator], Example]
    loss: Loss
    inputs: str  # The key of its input among the examples.
    steps: int
    batch_size: int


_POSE = Recipe(networks.pose_network, ((pose_examples, 2600),), _some_probes, _pose_loss, "probes", 6000, 32)
_SURFACES = (surface_examples, 1600), (stacked_surface_examples, 1200)
_PLANS = (plan_examples, 1800), (parted_plan_examples, 800)
RECIPES = {
    "surfaces": Recipe(
        networks.surface_network, _SURFACES, _some_voxels, _surface_loss, "features", 20_000, 64
    ),
    "plans": Recipe(networks.plan_network, _PLANS, _flipped, _plan_loss, "plan", 12_000, 8),
    **{f"pose{member}": _POSE for member in range(networks.POSE_MEMBERS)},
}


def fit_buildings(stages: Stages, recipes: dict[str, Recipe] = RECIPES) -> bytes:
    """The content of the weights file."""

    @functools.lru_cache(maxsize=1)  # The pose networks share theirs.
    def examples(sources: tuple[Source, ...]) -> Example:
        return joined(
            [
                generated_examples(
                    stages, make.__name__, functools.partial(_stacked, make), FIRST_SEED, scans
                )
                for make, scans in sources
            ]
        )

    return weights_file(
        {name: _train(stages, name, one, examples(one.sources)) for name, one in recipes.items()}
    )


def _stacked(make: Callable[[int], list[Example]], seeds: range) -> Example:
    return jax.tree.map(
        lambda *arrays: np.stack(arrays), *(example for seed in seeds for example in make(seed))
    )


def _train(stages: Stages, name: str, recipe: Recipe, examples: Example) -> dict[str, Any]:
    network, inputs = Network(recipe.network), examples[recipe.inputs]

    def rows(step: int, own: range) -> Example:
        rng = np.random.default_rng([step, *name.encode()])
        chosen = rng.integers(len(inputs), size=recipe.batch_size)[own]
        return recipe.augment({key: array[chosen] for key, array in examples.items()}, rng)

    def init(key: Array) -> Any:
        return network.init(key, jnp.zeros(inputs[:1].shape))["params"]

    def loss(params: Any, batch: Example, key: Array) -> Metrics:
        apply: Any = functools.partial(network.apply, {"params": params})
        return recipe.loss(apply, batch, key)

    return train(stages, name, init, loss, Streamed(rows, recipe.batch_size), recipe.steps, LEARNING_RATE)
