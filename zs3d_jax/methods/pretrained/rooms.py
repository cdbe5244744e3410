"""The pretrained model for scans: geometry, pictures and hints, weighed for each region of a room.

Every region is first shared among the geometry network's classes, whether or not they were asked for. A name
that the network lacks must then beat those in the pictures. What was not asked for adds up to `other`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence import indoor
from zs3d_jax.evidence.fusion import fuse
from zs3d_jax.features.scans.describing import RegionFeatures, describe_regions
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.methods.method import Description, Predictor
from zs3d_jax.methods.pretrained.rooms_with_run import RoomsWithRun
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.indoor import GEOMETRY_CLASSES, KIND_OF, geometry_class
from zs3d_jax.semantics.vocabulary import Naming, Vocabulary

USUAL_NAMES = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa", "bookcase",
    "whiteboard", "bed", "cabinet", "curtain", "refrigerator", "toilet", "sink", "bathtub", "picture", "monitor",
    "lamp", "plant", "trash can",
)  # fmt: skip
# Common things that the network lacks. They draw off clutter that would else go to the likest name given.
BACKGROUND = ("box", "book", "bag", "clothes", "pillow", "printer", "computer", "radiator", "pipe", "paper")

# Fitted on training rooms: see docs/scans.md.
CLASS_WEIGHTS = {"geometry": 0.45, "geometry_around": 0.06, "pictures": 0.95}
COLOURLESS_WEIGHTS = {"geometry": 0.55, "geometry_around": 0.06, "pictures": 0.4}
NEW_NAME_WEIGHTS = {"geometry": 0.85, "pictures": 1.8, "best_class": -0.8}
HINT_WEIGHTS = {"hints": 1.0}
BIASES = {"clutter": -2.9, "new_name": 0.2, "background": -1.8, "other": -0.2}


def load() -> tuple[Predictor, Naming]:
    return PretrainedRooms(), Naming("scenes", usual=tuple(ClassName(name, name) for name in USUAL_NAMES))


def joined(predictor: Predictor, seen: Vocabulary, stages: Stages) -> Predictor:
    return RoomsWithRun(predictor, PretrainedRooms())


class PretrainedRooms(Predictor):
    def describe(self, items: Cloud) -> Description:
        regions = describe_regions(items, pictures=True)
        return {"index": regions.of_point, "features": regions.looks, "region_features": regions}

    def score(self, description: Description, vocabulary: Vocabulary) -> np.ndarray:
        """(R, Q + 1) log-probabilities. The last column is `other`."""
        regions, words = description["region_features"], vocabulary.words
        classes, meant = _class_logits(regions), np.array([geometry_class(word) or "" for word in words], str)
        logits = np.empty((len(classes), len(words)), np.float32)
        # A class that was not asked for goes to its broader kind, if that was.
        taken_by = np.array([name if name in meant else KIND_OF.get(name, name) for name in GEOMETRY_CLASSES])
        for name in np.unique(meant[meant != ""]):
            total = special.logsumexp(classes[:, taken_by == name], axis=1, keepdims=True)
            logits[:, meant == name] = total + _shares(regions, np.array(words)[meant == name].tolist())

        lacking, keys = [word for word in words if not geometry_class(word)], set(map(name_key, words))
        background = [word for word in BACKGROUND if not same_thing(word, keys)]
        new = _new_name_logits(regions, lacking + background)
        logits[:, meant == ""] = new[:, : len(lacking)]
        logits += fuse({"hints": indoor.hint_evidence(regions, vocabulary.hints)}, HINT_WEIGHTS)

        left = np.hstack(
            [classes[:, ~np.isin(taken_by, meant)], new[:, len(lacking) :] + BIASES["background"]]
        )
        other = special.logsumexp(left, axis=1) + BIASES["other"]
        return special.log_softmax(np.column_stack([logits, other]), axis=1)

    def protocol(self) -> dict[str, Any]:
        return {"pictures": True, "generated_geometry": True}


def _class_logits(regions: RegionFeatures) -> np.ndarray:
    """(R, C) log-probabilities of the geometry network's classes."""
    evidence = {
        "geometry": indoor.class_evidence(regions.classes),
        "geometry_around": indoor.class_evidence(regions.classes_around),
        "pictures": indoor.picture_evidence(regions, indoor.CLASS_WORDS),
    }
    logits = fuse(evidence, CLASS_WEIGHTS if regions.tints.any() else COLOURLESS_WEIGHTS)
    return special.log_softmax(logits + BIASES["clutter"] * indoor.IS_CLUTTER, axis=1)


def _new_name_logits(regions: RegionFeatures, words: Sequence[str]) -> np.ndarray:
    """(R, U): the log-odds of each word against all the geometry classes together."""
    evidence = {
        "geometry": indoor.like_class_evidence(regions, words),
        "pictures": indoor.picture_evidence(regions, words),
    }
    rivals = NEW_NAME_WEIGHTS["pictures"] * indoor.picture_evidence(regions, indoor.CLASS_WORDS).scores
    best_class = NEW_NAME_WEIGHTS["best_class"] * special.logsumexp(rivals, axis=1, keepdims=True)
    return fuse(evidence, NEW_NAME_WEIGHTS) + best_class + BIASES["new_name"]


def _shares(regions: RegionFeatures, words: Sequence[str]) -> np.ndarray:
    """(R, U) log-shares. The pictures divide a class among its names, such as `monitor` and `television`."""
    if len(words) == 1:
        return np.zeros((1, 1), np.float32)
    return special.log_softmax(
        NEW_NAME_WEIGHTS["pictures"] * indoor.picture_evidence(regions, words).scores, axis=1
    )
