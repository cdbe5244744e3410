"""What a shape's pictures say of each name, and whether any of the names fits."""

import numpy as np
from scipy import special

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.evidence.joint import LEAST_SHAPES
from zs3d_jax.features.space import unit

# These were fitted by likelihood on the development shapes (docs/shapes.md).
COSINE_SCALE = 120.0  # From a cosine to a logit.
FIT_OF_BEST, FIT_OF_EVERYDAY, FIT_BIAS = 94.0, -31.0, -2.0
# For `--joint`: the share of the folder's mean that is taken off (all of it would split a folder of one class),
# and the pull of a cluster.
LEVELLING, PULL, ROUNDS = 0.5, 6.0, 6


def picture_evidence(embeddings: np.ndarray, names: np.ndarray) -> Evidence:
    """(M, D) of shapes and (Q, D) of names -> (M, Q) logits."""
    # In double precision, a shape's scores do not show how many others were in the product.
    return Evidence(COSINE_SCALE * embeddings.astype(np.float64) @ names.T, np.ones(len(names), bool))


def fit_logits(embeddings: np.ndarray, names: np.ndarray, everyday: np.ndarray) -> np.ndarray:
    """(M,): positive where one of the names fits. It is lower if some everyday name fits much better."""
    best, rival = ((embeddings.astype(np.float64) @ vectors.T).max(axis=1) for vectors in (names, everyday))
    return FIT_OF_BEST * best + FIT_OF_EVERYDAY * np.maximum(rival, best) + FIT_BIAS


def clustered(logits: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(M, Q) logits after soft k-means on (M, D) features, with a cluster for each name.

    Sharing scores among neighbours, as a run does, blurs the pictures' better answers when classes are small.
    """
    if len(logits) < LEAST_SHAPES:
        return logits
    features = unit(features - LEVELLING * features.mean(axis=0))
    refined = levelled = logits - LEVELLING * logits.mean(axis=0)
    for _ in range(ROUNDS):
        members = special.softmax(refined, axis=1)
        sums = members.T @ features
        # A shape's own share is left out, or it would confirm itself. The 1 weakens a cluster with few members.
        refined = levelled + PULL * (features @ sums.T - members) / (np.linalg.norm(sums, axis=1) + 1)
    return refined
