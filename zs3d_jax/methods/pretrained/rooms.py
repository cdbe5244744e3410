"""The pretrained model for scans: geometry, pictures and hints, weighed for each region of a room.

Every region is first shared among the geometry network's classes, whether or not they were asked for. A name
that the network lacks must then beat those in the pictures. What was not asked for adds up to `other`.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence import indoor
from zs3d_jax.evidence.fusion import Weights, fuse
from zs3d_jax.features.scans.describing import RegionFeatures, describe_regions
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
CLASS_WEIGHTS = {"geometry": 0.42, "geometry_around": 0.1, "pictures": 1.1}
NEW_NAME_WEIGHTS = {"geometry": 0.85, "pictures": 1.8, "best_class": -0.8}
HINT_WEIGHTS = {"hints": 0.5}
BIASES = {"clutter": -2.9, "new_name": 0.3, "background": -1.8, "other": -0.3}


def load() -> tuple[Predictor, Naming]:
    return PretrainedRooms(), Naming("scenes", usual=tuple(ClassName(name, name) for name in USUAL_NAMES))


def joined(predictor: Predictor, seen: Vocabulary, stages: Stages) -> Predictor:
    return RoomsWithRun(predictor, PretrainedRooms())


@dataclasses.dataclass(frozen=True, eq=False)
class PretrainedRooms(Predictor):
    class_weights: Weights = dataclasses.field(default_factory=CLASS_WEIGHTS.copy)

    def describe(self, items: Cloud) -> Description:
        regions = describe_regions(items, pictures=True)
        return {"index": regions.of_point, "features": regions.looks, "region_features": regions}

    def score(self, description: Description, vocabulary: Vocabulary) -> np.ndarray:
        """(R, Q + 1) log-probabilities. The last column is `other`."""
        regions, words = description["region_features"], vocabulary.words
        meant = [geometry_class(word) for word in words]
        lacking = [word for word, known in zip(words, meant, strict=True) if known is None]
        classes = self._class_logits(regions)
        named, background = np.hsplit(_new_name_logits(regions, [*lacking, *BACKGROUND]), [len(lacking)])

        logits = np.empty((len(classes), len(words) + 1), np.float32)
        logits[:, np.flatnonzero([known is None for known in meant])] = named
        # A class that was not asked for goes to its broader kind, if that was.
        taken_by = np.array([name if name in meant else KIND_OF.get(name, "") for name in GEOMETRY_CLASSES])
        for known in filter(None, dict.fromkeys(meant)):
            columns = [column for column, name in enumerate(meant) if name == known]
            total = special.logsumexp(classes[:, taken_by == known], axis=1, keepdims=True)
            logits[:, columns] = total + _shares(regions, [words[column] for column in columns])
        left = np.hstack(
            [classes[:, ~np.isin(taken_by, [*filter(None, meant)])], background + BIASES["background"]]
        )
        logits[:, -1] = special.logsumexp(left, axis=1) + BIASES["other"]
        logits[:, :-1] += fuse({"hints": indoor.hint_evidence(regions, vocabulary.hints)}, HINT_WEIGHTS)
        return special.log_softmax(logits, axis=1)

    def protocol(self) -> dict[str, Any]:
        return {"pictures": True, "generated_geometry": True}

    def _class_logits(self, regions: RegionFeatures) -> np.ndarray:
        """(R, C) log-probabilities of the geometry network's classes."""
        evidence = {
            "geometry": indoor.class_evidence(regions.classes),
            "geometry_around": indoor.class_evidence(regions.classes_around),
            "pictures": indoor.picture_evidence(regions, indoor.CLASS_WORDS),
        }
        return special.log_softmax(
            fuse(evidence, self.class_weights) + BIASES["clutter"] * indoor.IS_CLUTTER, axis=1
        )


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
