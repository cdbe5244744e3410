"""The classifier that is fitted whenever names are given."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax import Array

from zs3d_jax.geometry.rows import padded_size

SLOPE = 0.2  # Of every leaky ReLU.


class Classifier(nn.Module):
    """(M, F) -> (M, classes) logits. With `hidden` 0 it is linear."""

    classes: int
    hidden: int

    @nn.compact
    def __call__(self, features: Array) -> Array:
        output = nn.Dense(self.classes)
        return output(nn.leaky_relu(nn.Dense(self.hidden)(features), SLOPE) if self.hidden else features)


class Schedule(NamedTuple):
    steps: int
    batch_size: int
    learning_rate: float


class Fitted(NamedTuple):
    network: Classifier
    params: Any

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Rows are padded to a power of two, so that few sizes are compiled."""
        padded = np.pad(features, ((0, padded_size(len(features)) - len(features)), (0, 0)))
        return np.asarray(_apply(self.network, self.params, padded))[: len(features)]


class Classifiers:
    """One for each set of names. Rooms are labelled in threads, which would each fit their own."""

    def __init__(self) -> None:
        self._fitted: dict[Hashable, Fitted] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, fit: Callable[[], Fitted]) -> Fitted:
        with self._lock:
            if key not in self._fitted:
                self._fitted[key] = fit()
            return self._fitted[key]


def fit_classifier(
    features: Any, labels: np.ndarray, weights: np.ndarray, hidden: int, schedule: Schedule, keys: Array
) -> Fitted:
    """Adam on the cross-entropy, where a row of class c counts `weights[c]` times. `keys` are two."""
    network, weights = Classifier(len(weights), hidden), weights / weights[labels].mean()
    return Fitted(network, _fit(network, schedule, features, labels, weights, keys))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _fit(
    network: Classifier, schedule: Schedule, features: Array, labels: Array, weights: Array, keys: Array
) -> Any:
    def step(state: TrainState, key: Array) -> tuple[TrainState, None]:
        rows = jax.random.randint(key, (schedule.batch_size,), 0, len(labels))

        def loss(params: Any) -> Array:
            logits = jnp.asarray(network.apply(params, features[rows]))
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels[rows])
            return (weights[labels[rows]] * losses).mean()

        return state.apply_gradients(grads=jax.grad(loss)(state.params)), None

    params, tx = network.init(keys[0], features[:1]), optax.adam(schedule.learning_rate)
    state = TrainState.create(apply_fn=None, params=params, tx=tx)
    return jax.lax.scan(step, state, jax.random.split(keys[1], schedule.steps))[0].params


@functools.partial(jax.jit, static_argnums=0)
def _apply(network: Classifier, params: Any, features: Array) -> Any:
    return network.apply(params, features)
