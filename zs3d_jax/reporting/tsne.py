"""Exact t-SNE (van der Maaten and Hinton, 2008), for the few dozen names of a split."""

import numpy as np
from scipy import special
from scipy.spatial import distance

# The step is small, because the gradients are large when there are few points.
STEPS, STEP_SIZE, MOMENTUM = 1000, 2.0, 0.8
# For the first steps neighbours attract harder, so that clusters form before they spread.
EARLY_STEPS, EXAGGERATION = 250, 4.0


def tsne(vectors: np.ndarray, perplexity: float) -> np.ndarray:
    """(N, D) -> (N, 2) places that keep each vector beside its neighbours by cosine distance."""
    wanted = _affinities(distance.squareform(distance.pdist(vectors, "cosine")) ** 2, perplexity)
    places = np.random.default_rng(0).normal(0, 1e-4, (len(vectors), 2))
    velocity = np.zeros_like(places)
    for step in range(STEPS):
        closeness = distance.squareform(1 / (1 + distance.pdist(places, "sqeuclidean")))
        pull = (
            wanted * (EXAGGERATION if step < EARLY_STEPS else 1) - closeness / closeness.sum()
        ) * closeness
        gradient = 4 * (pull.sum(1, keepdims=True) * places - pull @ places)
        velocity = MOMENTUM * velocity - STEP_SIZE * gradient
        places = places + velocity
    return places


def _affinities(squared: np.ndarray, perplexity: float) -> np.ndarray:
    """(N, N), symmetric, summing to 1. Bisects for the width that gives each point `perplexity` neighbours."""
    squared = np.where(np.eye(len(squared), dtype=bool), np.inf, squared)
    low, high = np.full((len(squared), 1), -20.0), np.full((len(squared), 1), 20.0)
    for _ in range(40):
        middle = (low + high) / 2
        shares = special.softmax(-squared * np.exp(middle), axis=1)
        too_wide = special.entr(shares).sum(1, keepdims=True) > np.log(perplexity)
        low, high = np.where(too_wide, middle, low), np.where(too_wide, high, middle)
    return (shares + shares.T) / (2 * len(shares))
