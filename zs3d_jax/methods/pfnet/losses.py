"""PFNet's loss terms, one value an example."""

from collections.abc import Callable

import jax
import optax
from jax import Array

PENALTY_WEIGHT = 10.0  # The lambda of Eq. 1.


def gradient_penalty(critic: Callable[[Array], Array], real: Array, fake: Array, alpha: Array) -> Array:
    """(|grad D(x)| - 1)^2 at x = alpha real + (1 - alpha) fake. real, fake (B, F); alpha (B, 1)."""
    gradients = jax.grad(lambda x: critic(x).sum())(alpha * real + (1 - alpha) * fake)
    return (optax.safe_norm(gradients, 1e-12, axis=-1) - 1) ** 2


def semantic_loss(logits: Array, labels: Array, seen_count: int) -> Array:
    """Eq. 2: -log p_y + the sum of p over the unseen classes. logits (B, seen + unseen)."""
    cross_entropy = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return cross_entropy + jax.nn.softmax(logits)[:, seen_count:].sum(-1)
