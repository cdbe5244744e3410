"""What the geometry network says of its own classes, and through name vectors of any other name."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.evidence.room_names import NO_CLASS, NO_NAME, Hypothesis
from zs3d_jax.features.geometry.labelling import SHELL, class_weights
from zs3d_jax.features.meanings import Meaning
from zs3d_jax.features.picture_reference import centred_vectors, name_vectors, shipped_vectors
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.regions.plausibility import box_fit, usual_boxes
from zs3d_jax.semantics.catalogue import Thing, names_in

# So that the pictures can still overrule a network that is sure. With more, a broad name's many classes would add up.
MIN_PROBABILITY = 1e-6
EVERYDAY_PRESENCE = 0.5  # With more, a chair that was not asked for takes from the rare things that were.
RIDGE = 0.3  # Of the regression from name vectors to the weights of classes.
SHARPNESS = 8.0  # Of the cosines between names, when a name borrows from the classes that are like it.


class NewNames(NamedTuple):
    """How the network's C classes speak for H hypotheses."""

    classes: np.ndarray  # (C,) those that it has
    mixtures: np.ndarray  # (H, C): a hypothesis's own class, or those that are like it
    weights: np.ndarray  # (H, W): what its name vector gives; zero for one with a class


def network_evidence(features: np.ndarray, options: tuple[Hypothesis, ...]) -> dict[str, Evidence]:
    """(M, W) -> (M, H) of each kind."""
    classes, mixtures, weights = _new_names(options)
    is_new, logits = weights.any(1), features @ class_weights()[classes].T
    total = special.logsumexp(logits, axis=1, keepdims=True)
    mixed = np.log(np.exp(logits - total) @ mixtures.T + MIN_PROBABILITY)
    return {
        "geometry": Evidence(mixed, ~is_new),
        "geometry_of_like_classes": Evidence(mixed, is_new),
        "geometry_of_the_name": Evidence(
            (features @ weights.T - total).clip(np.log(MIN_PROBABILITY), 1), is_new
        ),
    }


@functools.lru_cache(maxsize=16)
def kinship(
    options: tuple[Hypothesis, ...], meanings: tuple[Meaning, ...]
) -> tuple[dict[str, Evidence], np.ndarray]:
    """(H, Q) signs that people would give a class the name, as they call a radiator a heater; and where those count."""
    things = [own[0] if own and own[0].size else None for _, own in meanings]
    asked = _vectors([(words, own[0] if own else None) for words, own in meanings])
    cosines = _vectors([one[:2] for one in options]) @ asked.T
    is_family = np.array(
        [[bool(a.thing and b and a.thing.family is b.family) for b in things] for a in options]
    )
    # Everyone has a word for a bed and one for a sofa, and does not use the one for the other.
    everyday = np.add.outer(_are_everyday([one.thing for one in options]), _are_everyday(things))
    signs = {
        "kin_words": Evidence(10 * cosines),
        "kin_size": Evidence(box_fit(usual_boxes([one.thing for one in options]), things)),
        "kin_family": Evidence(is_family.astype(np.float32)),
        "kin_everyday": Evidence(everyday * ~is_family),
        "kin": Evidence(np.float32(1)),
    }
    return signs, np.outer([one.name == NO_NAME for one in options], [bool(one) for one in things])


def usual_presence(options: Sequence[Hypothesis]) -> np.ndarray:
    """(H,): how surely each is in a room, where 1 is as surely as what was asked for."""
    is_shell = np.isin([one.network_class for one in options], SHELL)
    return np.maximum(is_shell, EVERYDAY_PRESENCE * _are_everyday([one.thing for one in options]))


def _are_everyday(things: Sequence[Thing | None]) -> np.ndarray:
    """1 for each that is one of the default names of rooms, or a kind of one."""
    usual = set(names_in("rooms"))
    lineages = (thing.lineage if thing else () for thing in things)
    return np.array([any(kind.name in usual for kind in lineage) for lineage in lineages], np.float32)


@functools.lru_cache(maxsize=16)
def _new_names(options: tuple[Hypothesis, ...]) -> NewNames:
    """Two ways to a name with no class: ConSE's mixture of like classes, and a ridge regression, as in ESZSL."""
    known = {one.network_class: one.thing for one in options if one.network_class != NO_CLASS}
    classes, own = np.array(list(known)), np.array([one.network_class for one in options])
    vectors, weights = _vectors([("", thing) for thing in known.values()]), class_weights()[classes]
    cosines = _vectors([one[:2] for one in options]) @ vectors.T
    likeness = SHARPNESS * cosines + box_fit(
        usual_boxes([one.thing for one in options]), list(known.values())
    )
    shares = np.linalg.solve(vectors @ vectors.T + RIDGE * np.eye(len(classes)), cosines.T).T
    is_new = (own == NO_CLASS)[:, None]
    return NewNames(
        classes,
        np.where(is_new, special.softmax(likeness, axis=1), own[:, None] == classes).astype(np.float32),
        (is_new * (weights.mean(0) + shares @ (weights - weights.mean(0)))).astype(np.float32),
    )


def _vectors(names: Sequence[tuple[str, Thing | None]]) -> np.ndarray:
    """Of the catalogue's row, else of the words. The network knows the published text model alone."""
    model, known = load_siglip(), shipped_vectors()
    return centred_vectors(
        [
            known[thing.name]
            if thing
            else name_vectors(model, [words])[0]
            if model.is_published
            else known["clutter"]
            for words, thing in names
        ]
    )
