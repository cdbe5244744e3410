"""The pretrained model for scans: geometry, pictures and hints, weighed for each region of a room.

Every region is first shared among the geometry network's classes, whether or not they were asked for. A name
that the network lacks must then beat those in the pictures. What was not asked for adds up to `other`.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.evidence.geometry import class_evidence, similar_class_evidence
from zs3d_jax.evidence.heights import region_evidence
from zs3d_jax.evidence.room_names import is_plain, room_names
from zs3d_jax.evidence.room_pictures import CLASS_WORDS, IS_CLUTTER, picture_evidence
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.features.meanings import explanation, meanings
from zs3d_jax.features.scans.describing import RegionFeatures, describe_regions
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.io.weights import Weights, fitted
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.semantics.catalogue import names_in
from zs3d_jax.semantics.vocabulary import Naming, Vocabulary


def load() -> tuple[RoomPredictor, Naming]:
    return PretrainedRooms(), Naming(
        "scenes", usual=tuple(ClassName(name, name) for name in names_in("rooms"))
    )


@dataclasses.dataclass(frozen=True, eq=False)
class PretrainedRooms(RoomPredictor):
    weights: Weights = dataclasses.field(default_factory=lambda: fitted()["rooms"])

    def describe(self, items: Cloud) -> RoomDescription:
        regions = describe_regions(items, pictures=True)
        return RoomDescription(features=regions.image_features, index=regions.of_point, regions=regions)

    def score(self, description: RoomDescription, vocabulary: Vocabulary) -> np.ndarray:
        """(R, Q + 1) log-probabilities. The last column is `other`."""
        regions, meant = description.regions, meanings(load_siglip(), tuple(vocabulary.words))
        assert regions is not None
        regions = regions._replace(image_features=np.asarray(regions.image_features, np.float32))
        (takes, pictured, background), words = room_names(meant), np.array([one.words for one in meant])
        classes, new = self._logits(regions, [*itertools.chain(*pictured), *background])

        logits = np.full((len(classes), len(meant)), -np.inf, np.float32)
        for row, takers in enumerate(takes):
            shared = classes[:, row, None] + self._shares(regions, words[takers].tolist())
            logits[:, takers] = np.logaddexp(logits[:, takers], shared)
        *of_names, of_background = np.split(new, np.cumsum(list(map(len, pictured))), axis=1)
        for column, own in enumerate(of_names):
            if own.size:  # The mean, so that a broad name is no likelier for having many kinds.
                mean = special.logsumexp(own, axis=1, b=1 / own.shape[1])
                logits[:, column] = np.logaddexp(logits[:, column], mean)
        logits += fuse({"hints": region_evidence(regions, vocabulary.hints)}, self.weights)

        left = np.hstack([classes[:, ~takes.any(1)], of_background + self.weights["background"]])
        other = special.logsumexp(left, axis=1) + self.weights["other"]
        return special.log_softmax(np.column_stack([logits, other]), axis=1)

    def explain(self, vocabulary: Vocabulary) -> str:
        return explanation(load_siglip(), vocabulary.words)

    def protocol(self) -> dict[str, Any]:
        return {"pictures": True, "generated_geometry": True}

    def _logits(self, regions: RegionFeatures, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """(R, C) log-probabilities of the network's classes, and (R, U) log-odds of other words against them all."""
        for_classes = {
            "geometry": class_evidence(regions.classes),
            "geometry_around": class_evidence(regions.classes_around),
            "pictures": picture_evidence(regions, CLASS_WORDS),
            "clutter": Evidence(IS_CLUTTER),
        }
        negatives = self.weights["new_pictures"] * for_classes["pictures"].scores
        for_words = {
            "new_geometry": similar_class_evidence(regions, words),
            "new_pictures": picture_evidence(regions, words),
            "best_class": Evidence(special.logsumexp(negatives, axis=1, keepdims=True)),
            "new_name": Evidence(1),
        }
        condition = "" if regions.colours.any() else "no_colour"
        classes, new = (fuse(evidence, self.weights, condition) for evidence in (for_classes, for_words))
        return special.log_softmax(classes, axis=1), new

    def _shares(self, regions: RegionFeatures, words: Sequence[str]) -> np.ndarray:
        """(R, U) log-shares. The pictures divide a class among its names, such as `door` and `glass door`."""
        if len(words) < 2:
            return np.zeros((1, 1), np.float32)
        evidence = {
            "new_pictures": picture_evidence(regions, words),
            "plain_name": Evidence(np.array(list(map(is_plain, words)))),
        }
        return special.log_softmax(fuse(evidence, self.weights), axis=1)
