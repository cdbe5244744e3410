"""PFNet's point classifiers, fitted on generated features alone (Eq. 4-7)."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax import Array

from zs3d_jax.methods.pfnet.networks import SLOPE, Generator
from zs3d_jax.methods.pfnet.settings import PfNetSettings

HIDDEN = 64


class Classifier(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, features: Array) -> Array:
        return nn.Dense(self.classes)(nn.leaky_relu(nn.Dense(HIDDEN)(features), SLOPE))


def fit_classifier(settings: PfNetSettings, generator: Any, vectors: np.ndarray, counts: list[int]) -> Any:
    """Generates `counts[c]` features from `vectors[c]`, and returns the parameters of a classifier of them."""
    total, size = sum(counts), settings.classifier_batch_size
    steps = settings.capped(max(1, round(settings.classifier_epochs * total / size)))
    network = Classifier(len(counts))
    generate = Generator(settings.hidden, len(generator["params"]["Dense_0"]["bias"])).apply

    def fit(generator: Any, vectors: Array, labels: Array, key: Array) -> Any:
        noise_key, init_key, batch_key = jax.random.split(key, 3)
        features = generate(generator, jax.random.normal(noise_key, (total, settings.noise)), vectors, labels)

        def step(state: TrainState, key: Array) -> tuple[TrainState, None]:
            rows = jax.random.randint(key, (size,), 0, total)

            def loss(params: Any) -> Array:
                logits = jnp.asarray(network.apply(params, features[rows]))
                return optax.softmax_cross_entropy_with_integer_labels(logits, labels[rows]).mean()

            return state.apply_gradients(grads=jax.grad(loss)(state.params)), None

        tx = optax.adam(settings.classifier_learning_rate)
        state = TrainState.create(apply_fn=None, params=network.init(init_key, features[:1]), tx=tx)
        return jax.lax.scan(step, state, jax.random.split(batch_key, steps))[0].params

    labels = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return jax.jit(fit)(generator, vectors, labels, jax.random.PRNGKey(settings.seed))


def classified(classifier: Any, features: np.ndarray) -> np.ndarray:
    """(M, F) -> (M, classes) logits. Rows are padded to a power of two, so that few sizes are compiled."""
    padded = np.pad(features, ((0, 2 ** (len(features) - 1).bit_length() - len(features)), (0, 0)))
    return np.asarray(_apply(classifier, padded))[: len(features)]


@jax.jit
def _apply(classifier: Any, features: Array) -> Any:
    return Classifier(len(classifier["params"]["Dense_0"]["bias"])).apply(classifier, features)
