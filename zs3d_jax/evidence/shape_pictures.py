"""What a shape's pictures say of each name, and whether any of the names fits."""

import numpy as np

from zs3d_jax.evidence.fusion import Evidence

# These were fitted by likelihood on the development shapes (docs/shapes.md).
COSINE_SCALE = 100.0  # From a cosine to a logit.
FIT_OF_BEST, FIT_OF_EVERYDAY, FIT_BIAS = 150.0, -100.0, -1.0


def picture_evidence(embeddings: np.ndarray, names: np.ndarray) -> Evidence:
    """(M, D) of shapes and (Q, D) of names -> (M, Q) logits."""
    # In double precision, a shape's scores do not show how many others were in the product.
    return Evidence(COSINE_SCALE * embeddings.astype(np.float64) @ names.T, np.ones(len(names), bool))


def fit_logits(embeddings: np.ndarray, names: np.ndarray, everyday: np.ndarray) -> np.ndarray:
    """(M,): positive where one of the names fits. It is lower if some everyday name fits much better."""
    best, rival = ((embeddings.astype(np.float64) @ vectors.T).max(axis=1) for vectors in (names, everyday))
    return FIT_OF_BEST * best + FIT_OF_EVERYDAY * np.maximum(rival, best) + FIT_BIAS
