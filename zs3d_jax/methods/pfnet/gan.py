"""Trains PFNet's generator, critic and regularizer (Eq. 1-3), each with a train state of its own."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax.training.train_state import TrainState
from jax import Array

from zs3d_jax.methods.pfnet.losses import PENALTY_WEIGHT, gradient_penalty, semantic_loss
from zs3d_jax.methods.pfnet.networks import Critic, Generator, Regularizer
from zs3d_jax.methods.pfnet.settings import PfNetSettings
from zs3d_jax.runtime.devices import sharded
from zs3d_jax.runtime.loop import Metrics, Step


class Gan(NamedTuple):
    generator: TrainState
    critic: TrainState
    regularizer: TrainState


class Batch(NamedTuple):
    real: Array  # (B, F)
    labels: Array  # (B,)
    noise: Array  # (B, Z)
    alpha: Array  # (B, 1)


def init_gan(settings: PfNetSettings, features: int, dimensions: int, tx: Any, key: Array) -> Gan:
    x, vectors, labels = jnp.zeros((1, features)), jnp.zeros((1, dimensions)), jnp.zeros(1, int)
    networks = (
        (Generator(settings.hidden, features), (jnp.zeros((1, settings.noise)), vectors, labels)),
        (Critic(settings.hidden), (x, vectors, labels)),
        (Regularizer(settings.hidden), (x, vectors)),
    )
    return Gan(
        *(
            TrainState.create(apply_fn=network.apply, params=network.init(key, *inputs), tx=tx)
            for (network, inputs), key in zip(networks, jax.random.split(key, 3), strict=True)
        )
    )


def gan_optimiser(settings: PfNetSettings) -> optax.GradientTransformation:
    return optax.adam(settings.gan_learning_rate, b1=0.5)


def draw(settings: PfNetSettings, examples: Any, key: Array) -> Batch:
    """A batch in which every seen class is as likely."""
    keys, size = jax.random.split(key, 4), settings.gan_batch_size
    classes = jax.random.randint(keys[0], (size,), 0, len(examples.starts))
    rows = jax.random.randint(keys[1], (size,), examples.starts[classes], examples.ends[classes])
    noise, alpha = jax.random.normal(keys[2], (size, settings.noise)), jax.random.uniform(keys[3], (size, 1))
    return sharded(Batch(examples.features[rows], examples.labels[rows], noise, alpha))


def update_critic(gan: Gan, batch: Batch, vectors: Array) -> tuple[Gan, Metrics]:
    fake = gan.generator.apply_fn(gan.generator.params, batch.noise, vectors, batch.labels)

    def loss(params: Any) -> tuple[Array, Metrics]:
        def critic(features: Array) -> Array:
            return gan.critic.apply_fn(params, features, vectors, batch.labels)

        distance = (critic(batch.real) - critic(fake)).mean()
        penalty = gradient_penalty(critic, batch.real, fake, batch.alpha).mean()
        return PENALTY_WEIGHT * penalty - distance, {"distance": distance, "penalty": penalty}

    grads, terms = jax.grad(loss, has_aux=True)(gan.critic.params)
    return gan._replace(critic=gan.critic.apply_gradients(grads=grads)), terms


def update_generator(gan: Gan, batch: Batch, vectors: Array, seen_count: int, beta: float) -> Gan:
    def loss(params: Any) -> Array:
        fake = gan.generator.apply_fn(params, batch.noise, vectors, batch.labels)
        realism = gan.critic.apply_fn(gan.critic.params, fake, vectors, batch.labels)
        logits = gan.regularizer.apply_fn(gan.regularizer.params, fake, vectors)
        return (beta * semantic_loss(logits, batch.labels, seen_count) - realism).mean()

    return gan._replace(generator=gan.generator.apply_gradients(grads=jax.grad(loss)(gan.generator.params)))


def update_regularizer(gan: Gan, batch: Batch, vectors: Array, seen_count: int) -> tuple[Gan, Metrics]:
    """Adam ignores the scale of a loss, so beta is left out here."""
    fake = gan.generator.apply_fn(gan.generator.params, batch.noise, vectors, batch.labels)

    def loss(params: Any) -> Array:
        return semantic_loss(gan.regularizer.apply_fn(params, fake, vectors), batch.labels, seen_count).mean()

    value, grads = jax.value_and_grad(loss)(gan.regularizer.params)
    return gan._replace(regularizer=gan.regularizer.apply_gradients(grads=grads)), {"semantic": value}


def gan_step(settings: PfNetSettings, seen_count: int) -> Step:
    def step(gan: Gan, examples: Any, key: Array) -> tuple[Gan, Metrics]:
        keys, vectors = jax.random.split(key, settings.critic_steps + 1), examples.vectors
        gan, terms = jax.lax.scan(
            lambda gan, key: update_critic(gan, draw(settings, examples, key), vectors), gan, keys[1:]
        )
        batch = draw(settings, examples, keys[0])
        gan = update_generator(gan, batch, vectors, seen_count, settings.beta)
        gan, semantic = update_regularizer(gan, batch, vectors, seen_count)
        return gan, {**jax.tree.map(jnp.mean, terms), **semantic}

    return step
