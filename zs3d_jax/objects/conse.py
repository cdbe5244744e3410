"""ConSE (Norouzi et al., 2014): a shape as a convex combination of seen classes' word vectors."""

import numpy as np
from scipy import special

from zs3d_jax.transfer.space import unit


def conse(logits: np.ndarray, seen: np.ndarray, names: np.ndarray, top_t: int) -> np.ndarray:
    """cos(sum of p_c w_c over the T likeliest classes, w_name). (M, C), (C, D), (U, D) -> (M, U)."""
    ranks = np.argsort(np.argsort(-logits, axis=1, kind="stable"), axis=1)
    return unit(np.where(ranks < top_t, special.softmax(logits, axis=1), 0) @ seen) @ unit(names).T
