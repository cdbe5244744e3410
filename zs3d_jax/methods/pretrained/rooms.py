"""The pretrained model for scans: geometry, pictures and hints, weighed for each region of a room.

Every region is first shared among the geometry network's classes, whether or not they were asked for. A name
that the network lacks must then beat those in the pictures. What was not asked for adds up to `other`.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence import indoor
from zs3d_jax.evidence.fusion import fuse
from zs3d_jax.evidence.room_names import is_plain, room_names
from zs3d_jax.features.meanings import explanation, meanings
from zs3d_jax.features.scans.describing import RegionFeatures, describe_regions
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.methods.method import Description, Predictor
from zs3d_jax.methods.pretrained.rooms_with_run import RoomsWithRun
from zs3d_jax.semantics.catalogue import names_in
from zs3d_jax.semantics.vocabulary import Naming, Vocabulary

# Fitted on training rooms: see docs/scans.md.
CLASS_WEIGHTS = {"geometry": 0.45, "geometry_around": 0.06, "pictures": 0.95}
COLOURLESS_WEIGHTS = {"geometry": 0.55, "geometry_around": 0.06, "pictures": 0.4}
NEW_NAME_WEIGHTS = {"geometry": 0.85, "pictures": 1.8, "best_class": -0.8}
HINT_WEIGHTS = {"hints": 1.0}
BIASES = {"clutter": -2.9, "new_name": 0.2, "background": -1.8, "other": -0.2, "plain_name": 1.5}


def load() -> tuple[Predictor, Naming]:
    return PretrainedRooms(), Naming(
        "scenes", usual=tuple(ClassName(name, name) for name in names_in("rooms"))
    )


def joined(predictor: Predictor, seen: Vocabulary, folds: Sequence[Any]) -> Predictor:
    return RoomsWithRun(predictor, PretrainedRooms())


class PretrainedRooms(Predictor):
    def describe(self, items: Cloud) -> Description:
        regions = describe_regions(items, pictures=True)
        return {"index": regions.of_point, "features": regions.image_features, "region_features": regions}

    def score(self, description: Description, vocabulary: Vocabulary) -> np.ndarray:
        """(R, Q + 1) log-probabilities. The last column is `other`."""
        regions, meant = description["region_features"], meanings(load_siglip(), tuple(vocabulary.words))
        (takes, pictured, background), words = room_names(meant), np.array([one.words for one in meant])
        classes = _class_logits(regions)
        logits = np.full((len(classes), len(meant)), -np.inf, np.float32)
        for row, takers in enumerate(takes):
            shared = classes[:, row, None] + _shares(regions, words[takers].tolist())
            logits[:, takers] = np.logaddexp(logits[:, takers], shared)

        new = _new_name_logits(regions, [*itertools.chain(*pictured), *background])
        *of_names, of_background = np.split(new, np.cumsum(list(map(len, pictured))), axis=1)
        for column, own in enumerate(of_names):
            if own.size:  # The mean, so that a broad name is no likelier for having many kinds.
                mean = special.logsumexp(own, axis=1, b=1 / own.shape[1])
                logits[:, column] = np.logaddexp(logits[:, column], mean)
        logits += fuse({"hints": indoor.hint_evidence(regions, vocabulary.hints)}, HINT_WEIGHTS)

        left = np.hstack([classes[:, ~takes.any(1)], of_background + BIASES["background"]])
        other = special.logsumexp(left, axis=1) + BIASES["other"]
        return special.log_softmax(np.column_stack([logits, other]), axis=1)

    def explain(self, vocabulary: Vocabulary) -> str:
        return explanation(load_siglip(), vocabulary.words)

    def protocol(self) -> dict[str, Any]:
        return {"pictures": True, "generated_geometry": True}


def _class_logits(regions: RegionFeatures) -> np.ndarray:
    """(R, C) log-probabilities of the geometry network's classes."""
    evidence = {
        "geometry": indoor.class_evidence(regions.classes),
        "geometry_around": indoor.class_evidence(regions.classes_around),
        "pictures": indoor.picture_evidence(regions, indoor.CLASS_WORDS),
    }
    logits = fuse(evidence, CLASS_WEIGHTS if regions.colours.any() else COLOURLESS_WEIGHTS)
    return special.log_softmax(logits + BIASES["clutter"] * indoor.IS_CLUTTER, axis=1)


def _new_name_logits(regions: RegionFeatures, words: Sequence[str]) -> np.ndarray:
    """(R, U): the log-odds of each word against all the geometry classes together."""
    evidence = {
        "geometry": indoor.like_class_evidence(regions, words),
        "pictures": indoor.picture_evidence(regions, words),
    }
    negatives = NEW_NAME_WEIGHTS["pictures"] * indoor.picture_evidence(regions, indoor.CLASS_WORDS).scores
    best_class = NEW_NAME_WEIGHTS["best_class"] * special.logsumexp(negatives, axis=1, keepdims=True)
    return fuse(evidence, NEW_NAME_WEIGHTS) + best_class + BIASES["new_name"]


def _shares(regions: RegionFeatures, words: Sequence[str]) -> np.ndarray:
    """(R, U) log-shares. The pictures divide a class among its names, such as `door` and `glass door`."""
    if len(words) < 2:
        return np.zeros((1, 1), np.float32)
    logits = NEW_NAME_WEIGHTS["pictures"] * indoor.picture_evidence(regions, words).scores
    return special.log_softmax(logits + BIASES["plain_name"] * np.array(list(map(is_plain, words))), axis=1)
