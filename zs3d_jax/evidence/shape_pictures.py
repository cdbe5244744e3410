"""What a shape's pictures say of each name, and whether any of the names fits."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.evidence.joint import MIN_SHAPES
from zs3d_jax.features.meanings import meanings
from zs3d_jax.features.picture_reference import name_vectors, reference_for
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.features.space import unit
from zs3d_jax.io.weights import Weights
from zs3d_jax.semantics.catalogue import covered

KIND_HANDICAP = 0.01  # The best of many kinds is higher than one name by chance alone.
CONTRAST = 0.75  # 1 makes centred text vectors unit ones, which suits parts; 0 suits everyday things.
CLUSTER_ROUNDS = 6


def everyday_cosines(model: Siglip, embeddings: np.ndarray) -> np.ndarray:
    """(M, D) of shapes -> (M,): the best cosine with an everyday thing."""
    return (embeddings.astype(np.float64) @ reference_for(model).vectors.T).max(axis=1)


def name_cosines(model: Siglip, embeddings: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """(M, D) of shapes -> (M, Q) cosines with the names.

    No picture looks like `furniture`, so a broad name has the cosine of its best kind.
    """
    # In double precision, a shape's scores do not show how many others were in the product.
    embeddings, meant = embeddings.astype(np.float64), meanings(model, tuple(names))
    cosines = embeddings @ name_vectors(model, [meaning.words for meaning in meant]).T
    if not any(thing.is_broad for meaning in meant for thing in meaning.things):
        return cosines
    everyday = everyday_cosines(model, embeddings)
    for column, kinds in enumerate(covered([meaning.things for meaning in meant])):
        if kinds and (broad := [thing.name for thing in meant[column].things if thing.is_broad]):
            plain = (embeddings @ name_vectors(model, broad).T).max(axis=1)
            best = (embeddings @ name_vectors(model, [kind.name for kind in kinds]).T).max(axis=1)
            # A modifier, as in `wild animal`, adds what it adds to the plain name.
            of_kinds = best - KIND_HANDICAP - (everyday - best).clip(0) + cosines[:, column] - plain
            cosines[:, column] = np.maximum(cosines[:, column], of_kinds)
    return cosines


def contrasts(model: Siglip, embeddings: np.ndarray, names: Sequence[str], cosines: np.ndarray) -> np.ndarray:
    """(M, Q): the `cosines` as they are once the text vectors are centred. A vague name then attracts less."""
    centre, meant = reference_for(model).vectors.mean(axis=0), meanings(model, tuple(names))
    usual = np.linalg.norm(reference_for(model).vectors - centre, axis=1).mean()
    lengths = np.linalg.norm(name_vectors(model, [one.words for one in meant]) - centre, axis=1) / usual
    is_broad = [any(thing.is_broad for thing in one.things) for one in meant]  # Its cosine is that of a kind.
    return (cosines - (embeddings.astype(np.float64) @ centre)[:, None]) / np.where(
        is_broad, 1, lengths**CONTRAST
    )


def fit_evidence(cosines: np.ndarray, everyday: np.ndarray, is_sparse: np.ndarray) -> dict[str, Evidence]:
    """Each (M,), for whether one of the names fits. That is less likely if an everyday name fits much better.

    Sparse points often look like something else, so they have a bias of their own.
    """
    best = cosines.max(axis=1)
    return {
        "fit_best": Evidence(best),
        "fit_everyday": Evidence(np.maximum(everyday, best)),
        "fit_bias": Evidence(1),
        "fit_sparse": Evidence(is_sparse),
    }


def tag_evidence(cosines: np.ndarray, everyday: np.ndarray) -> dict[str, Evidence]:
    """Each (M, T). No tag enters another's, and their own weights let a second thing in the shape count."""
    return {
        "tag": Evidence(cosines),
        "tag_everyday": Evidence(np.maximum(everyday[:, None], cosines)),
        "tag_bias": Evidence(1),
    }


def clustered(logits: np.ndarray, features: np.ndarray, weights: Weights) -> np.ndarray:
    """(M, Q) logits after soft k-means on (M, D) features, with a cluster for each name.

    Sharing scores among neighbours, as a run does, blurs the pictures' better answers when classes are small.
    `levelling` is the share of the folder's mean that is taken off: all of it would split a folder of one class.
    """
    if len(logits) < MIN_SHAPES:
        return logits
    features = unit(features - weights["levelling"] * features.mean(axis=0))
    refined = levelled = logits - weights["levelling"] * logits.mean(axis=0)
    for _ in range(CLUSTER_ROUNDS):
        members = special.softmax(refined, axis=1)
        sums = members.T @ features
        # A shape's own share is left out, or it would confirm itself. The 1 weakens a cluster with few members.
        refined = levelled + weights["pull"] * (features @ sums.T - members) / (
            np.linalg.norm(sums, axis=1) + 1
        )
    return refined
