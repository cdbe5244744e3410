"""`--use_unlabelled`: the backbone's last output is "no seen label", learnt from the points that have none."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

TYPICAL = 80  # The percentile that stands for a class's unmistakable points.


def labelled_shares(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(seen,): the share of each class's points that users labelled, from labelled points alone.

    Elkan and Noto (2008): for a point that is surely of a class, p(labelled) is that share.
    """
    labelled = 1 - special.softmax(logits, axis=1)[:, -1]
    members = (labelled[labels == label] for label in range(logits.shape[1] - 1))
    return np.array([np.percentile(p, TYPICAL) if len(p) else 1 for p in members], np.float32).clip(0.02)


def unlabelled_logit(logits: Array, shares: Array) -> Array:
    """(..., seen + 1) -> (..., 1): the odds of no seen class, where a seen class's points may lack labels too."""
    seen = jnp.clip((jax.nn.softmax(logits)[..., :-1] / shares).sum(-1, keepdims=True), 0.01, 0.99)
    return jnp.log1p(-seen) - jnp.log(seen)
