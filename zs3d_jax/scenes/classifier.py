"""PFNet's point classifiers, fitted on generated features alone (Eq. 4-7)."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax import Array

from zs3d_jax.runtime import devices
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.pfnet import SLOPE, Generator

HIDDEN = 64


class Classifier(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, features: Array) -> Array:
        return nn.Dense(self.classes)(nn.leaky_relu(nn.Dense(HIDDEN)(features), SLOPE))


def fit_classifier(config: SceneConfig, generator: Any, vectors: np.ndarray, counts: list[int]) -> Any:
    """Generates `counts[c]` features from `vectors[c]`, and returns the parameters of a classifier of them."""
    total, size = sum(counts), config.classifier_batch_size
    steps = config.capped(max(1, round(config.classifier_epochs * total / size)))
    network = Classifier(len(counts))
    generate = Generator(config.hidden, len(generator["params"]["Dense_0"]["bias"])).apply

    def fit(generator: Any, vectors: Array, labels: Array, key: Array) -> Any:
        noise_key, init_key, batch_key = jax.random.split(key, 3)
        features = generate(generator, jax.random.normal(noise_key, (total, config.noise)), vectors, labels)

        def step(state: TrainState, key: Array) -> tuple[TrainState, None]:
            rows = devices.sharded(jax.random.randint(key, (size,), 0, total))

            def loss(params: Any) -> Array:
                logits = jnp.asarray(network.apply(params, features[rows]))
                return optax.softmax_cross_entropy_with_integer_labels(logits, labels[rows]).mean()

            return state.apply_gradients(grads=jax.grad(loss)(state.params)), None

        tx = optax.adam(config.classifier_learning_rate)
        state = TrainState.create(apply_fn=None, params=network.init(init_key, features[:1]), tx=tx)
        return jax.lax.scan(step, state, jax.random.split(batch_key, steps))[0].params

    labels = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    mesh = devices.global_mesh()
    inputs = devices.replicate((generator, vectors, labels, jax.random.PRNGKey(config.seed)), mesh)
    with jax.set_mesh(mesh):
        return devices.to_host(jax.jit(fit, out_shardings=jax.sharding.PartitionSpec())(*inputs))


def fit_classifiers(
    config: SceneConfig, generator: Any, seen: np.ndarray, unseen: np.ndarray
) -> dict[str, Any]:
    """The unseen-only classifier (Eq. 4) and the all-class one (Eq. 6), from each side's class vectors."""
    seen_counts, unseen_counts = [config.synthetic_seen] * len(seen), [config.synthetic_unseen] * len(unseen)
    return {
        "unseen": fit_classifier(config, generator, unseen, unseen_counts),
        "all": fit_classifier(config, generator, np.vstack([seen, unseen]), seen_counts + unseen_counts),
    }
