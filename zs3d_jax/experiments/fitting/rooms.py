"""Fits the weights of a room's evidence, for IoU and for calibration together."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.data.upright import split_scan
from zs3d_jax.evidence.fitting import most_probable
from zs3d_jax.experiments.development import NamedRoom
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.io.weights import Weights
from zs3d_jax.methods.pretrained.rooms import PretrainedRooms
from zs3d_jax.semantics.catalogue import things_named
from zs3d_jax.semantics.vocabulary import Vocabulary

# Each weight's prior, and its spread. Evidence starts at a half, and a bias at none.
PRIOR = {
    **dict.fromkeys(("geometry", "geometry_with_no_colour", "pictures_with_no_colour"), (0.5, 0.25)),
    **dict.fromkeys(("pictures", "new_geometry", "hints"), (1.0, 0.25)),
    "geometry_around": (0.0, 0.1),
    "new_pictures": (2.0, 0.25),
    "best_class": (-1.0, 0.25),
    **dict.fromkeys(("new_name", "other"), (0.0, 1.0)),
    **dict.fromkeys(("clutter", "background", "plain_name"), (0.0, 2.0)),
}
# Users ask about things that are not there, too. No development room has these.
ABSENT = ("piano", "car", "horse", "tent", "marble floor", "brick wall", "vaulted ceiling")
SHARPNESS = 4.0  # Probabilities to this power stand in for hard labels, so that the IoU has a slope.
CALIBRATION_SHARE = 0.05  # The weight of the cross-entropy beside the mean IoU. More gives IoU up to `other`.
NEW_NAME_WEIGHT = 3.5  # Of the IoU of a name that the network lacks. They are few, and would be given up.
STRENGTH = 300.0  # Of the data against the prior.


class AskedRoom(NamedTuple):
    description: RoomDescription
    vocabulary: Vocabulary
    counts: np.ndarray  # (R, Q + 1): each region's points of each name, and last those of none


class RoomSet(NamedTuple):
    rooms: Sequence[AskedRoom]
    is_pooled: (
        bool  # Whether all have the same names, whose IoU is then over all of them, with the rest as `other`.
    )


def asked_rooms(model: RoomModel, rooms: Iterable[NamedRoom], hints: str = "") -> list[AskedRoom]:
    asked = []
    for cloud, truth, names in rooms:
        building, vocabulary = split_scan(cloud), model.vocabulary([*names, *ABSENT], hints)
        first = 0
        for room in model.describe(building):
            index = room.description.index
            own = np.flatnonzero((first <= building.index) & (building.index < first + len(index)))
            counts = np.zeros((len(room.description.features), len(vocabulary) + 1))
            np.add.at(counts, (index[building.index[own] - first], truth[own]), 1)
            asked.append(AskedRoom(_widened(room.description), vocabulary, counts))
            first += len(index)
    return asked


def fit_rooms(sets: Sequence[RoomSet]) -> Weights:
    def loss(weights: Weights) -> float:
        return STRENGTH * float(np.mean([_loss(PretrainedRooms(weights), *one) for one in sets]))

    return most_probable(loss, *({name: pair[part] for name, pair in PRIOR.items()} for part in (0, 1)))


def _widened(description: RoomDescription) -> RoomDescription:
    """In float32, which each of some hundred scorings would otherwise convert to."""
    assert description.regions is not None
    regions = description.regions._replace(image_features=description.features.astype(np.float32))
    return dataclasses.replace(description, regions=regions)


def _loss(predictor: PretrainedRooms, rooms: Sequence[AskedRoom], is_pooled: bool) -> float:
    overlaps, weights, entropy, points = [], [], 0.0, 0.0
    for description, vocabulary, counts in rooms:
        logs = predictor.score(description, vocabulary).astype(np.float64).clip(-30)
        labels, named = special.softmax(SHARPNESS * logs, axis=1)[:, :-1], counts[:, :-1]
        both = (labels * named).sum(0)
        overlaps.append(np.stack([both, named.sum(1) @ labels + named.sum(0) - both, named.sum(0)]))
        is_known = [any(one.network_class for one in things_named(word)) for word in vocabulary.words]
        weights.append(np.where(is_known, 1, NEW_NAME_WEIGHT))
        scored = slice(None if is_pooled else -1)
        entropy, points = entropy - (counts * logs)[:, scored].sum(), points + counts[:, scored].sum()
    both, either, true = np.sum(overlaps, axis=0) if is_pooled else np.hstack(overlaps)
    of_names = weights[0] if is_pooled else np.hstack(weights)
    return CALIBRATION_SHARE * entropy / points - np.mean((of_names * both)[true > 0] / either[true > 0])
