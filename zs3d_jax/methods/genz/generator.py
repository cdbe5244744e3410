"""3DGenZ's generator, which learns by matching moments, with no critic."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.training.train_state import TrainState
from jax import Array

from zs3d_jax.methods.generative.classifier import SLOPE
from zs3d_jax.runtime.loop import Metrics

# As published.
HIDDEN, NOISE, DROPOUT, LEARNING_RATE = 256, 300, 0.5, 0.0002
BANDWIDTHS = (2, 5, 10, 20, 40, 80)
VECTOR_LENGTH = 10  # That of the noise, so that the two weigh the same.
# A step compares this many real and generated features of each of this many classes.
FEATURES_PER_CLASS, CLASSES_PER_STEP = 32, 4


class Generator(nn.Module):
    """Class vectors (C, D) -> `count` features of each (C, count, F). Dropout stays on: it is part of their spread."""

    features: int

    @nn.compact
    def __call__(self, vectors: Array, count: int, key: Array) -> Array:
        noise_key, dropout_key = jax.random.split(key)
        noise = jax.random.uniform(noise_key, (len(vectors), count, NOISE))
        # One layer on [noise, vector], in two parts, so that a class's vector is projected once.
        layer = functools.partial(nn.Dense, HIDDEN, kernel_init=nn.initializers.normal(NOISE**-0.5))
        hidden = layer()(noise) + layer(use_bias=False)(VECTOR_LENGTH * vectors)[:, None]
        hidden = nn.Dropout(DROPOUT, deterministic=False)(nn.leaky_relu(hidden, SLOPE), rng=dropout_key)
        # It starts at the real features' mean: far from them all, the kernel gives no gradient.
        return nn.Dense(self.features, kernel_init=nn.initializers.zeros)(hidden)


def discrepancy(real: Array, fake: Array) -> Array:
    """The square root of the MMD of two samples (N, F), under the sum of exp(-|x - y|^2 / 2b) over the bandwidths."""
    both = jnp.concatenate([real, fake])
    signs = jnp.repeat(jnp.array([1, -1]), len(real)) / len(real)
    halves = (both * both).sum(1) / 2
    exponents = both @ both.T - halves - halves[:, None]
    kernel = jnp.exp(exponents / jnp.array(BANDWIDTHS)[:, None, None]).sum(0)
    return jnp.sqrt((signs @ kernel @ signs).clip(1e-8))


def init_generator(features: int, dimensions: int, key: Array) -> TrainState:
    network = Generator(features)
    params = network.init(key, jnp.zeros((1, dimensions)), 1, key)
    return TrainState.create(apply_fn=network.apply, params=params, tx=optax.adam(LEARNING_RATE))


def generator_step(state: TrainState, examples: Any, key: Array) -> tuple[TrainState, Metrics]:
    class_key, row_key, noise_key = jax.random.split(key, 3)
    classes = jax.random.randint(class_key, (CLASSES_PER_STEP, 1), 0, len(examples.starts))
    shape = (CLASSES_PER_STEP, FEATURES_PER_CLASS)
    rows = jax.random.randint(row_key, shape, examples.starts[classes], examples.ends[classes])

    def loss(params: Any) -> Array:
        fake = state.apply_fn(params, examples.vectors[examples.labels[rows[:, 0]]], shape[1], noise_key)
        return jax.vmap(discrepancy)(examples.features[rows], fake).mean()

    value, grads = jax.value_and_grad(loss)(state.params)
    return state.apply_gradients(grads=grads), {"mmd": value}


@functools.partial(jax.jit, static_argnums=2)
def generated(params: Any, vectors: Array, count: int, key: Array) -> Any:
    return Generator(len(params["params"]["Dense_2"]["bias"])).apply(params, vectors, count, key)
