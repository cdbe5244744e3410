"""The step that trains a classifying network, for shapes and for points alike."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from zs3d_jax.runtime.loop import Metrics, NetworkState, Step

Loss = Callable[[Array, Array], Array]  # (logits, labels) -> a loss an example


def cross_entropy(smoothing: float = 0.0) -> Loss:
    def loss(logits: Array, labels: Array) -> Array:
        targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), smoothing)
        return optax.softmax_cross_entropy(logits, targets)

    return loss


def optimiser(learning_rate: float, weight_decay: float, steps: int) -> optax.GradientTransformation:
    """Adam with cosine decay; weight decay applies to matrices alone."""
    schedule = optax.cosine_decay_schedule(learning_rate, steps)
    return optax.adamw(
        schedule, weight_decay=weight_decay, mask=lambda params: jax.tree.map(lambda p: p.ndim > 1, params)
    )


def initialiser(
    network: nn.Module, channels: int, tx: optax.GradientTransformation, start: Any = None
) -> Callable[[Array], NetworkState]:
    """With `start`, the variables of a trained network, only the layer named `head` is new."""

    def init(key: Array) -> NetworkState:
        variables: Any = network.init(key, jnp.zeros((1, 2, channels)), train=False)
        if start:
            head = {name: layer for name, layer in variables["params"].items() if name == "head"}
            variables = {**start, "params": start["params"] | head}
        return NetworkState.create(apply_fn=network.apply, tx=tx, **variables)

    return init


def supervised_step(loss: Loss) -> Step:
    """For a network that returns (features, logits), and batches of (inputs, labels). Label -1 is ignored."""

    def step(state: NetworkState, batch: tuple[Array, Array], key: Array) -> tuple[NetworkState, Metrics]:
        inputs, labels = batch
        labelled = labels >= 0
        weights = labelled / jnp.maximum(labelled.sum(), 1)

        def objective(params: Any) -> tuple[Array, Any]:
            variables = {"params": params, "batch_stats": state.batch_stats}
            (_, logits), updated = state.apply_fn(
                variables, inputs, train=True, rngs={"dropout": key}, mutable=["batch_stats"]
            )
            accuracy = ((logits.argmax(-1) == labels) * weights).sum()
            return (loss(logits, jnp.maximum(labels, 0)) * weights).sum(), (updated, accuracy)

        (value, (updated, accuracy)), grads = jax.value_and_grad(objective, has_aux=True)(state.params)
        return state.apply_gradients(grads=grads, **updated), {"loss": value, "accuracy": accuracy}

    return step


def variables_of(state: dict[str, Any]) -> dict[str, Any]:
    return {"params": state["params"], "batch_stats": state["batch_stats"]}
