"""The pretrained model for scans: geometry, sizes, pictures and hints, weighed for each object of a room.

Each region, and each candidate object, is shared among all the network's classes and the names that it lacks. A
region then takes the mean of the candidates that hold it, by how whole each looks. What was not asked for is `other`.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.evidence.geometry import kinship, network_evidence, usual_presence
from zs3d_jax.evidence.heights import region_evidence
from zs3d_jax.evidence.room_names import NO_CLASS, hypotheses
from zs3d_jax.evidence.room_pictures import picture_scores
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.features.geometry.candidates import members
from zs3d_jax.features.geometry.labelling import class_probabilities
from zs3d_jax.features.meanings import explanation, meanings
from zs3d_jax.features.scans.describing import RegionFeatures, describe_regions, has_pictures
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.geometry.graphs import row_shares
from zs3d_jax.io.weights import Weights, fitted
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.regions.plausibility import box_fit
from zs3d_jax.semantics.catalogue import names_in
from zs3d_jax.semantics.vocabulary import Naming, Vocabulary

TINY = 1e-9  # Added to a probability, so that it has a logarithm.


class RoomEvidence(NamedTuple):
    """For M rows, which are R regions and then the candidate objects; H hypotheses; and Q names."""

    of_rows: dict[str, Evidence]  # (M, H)
    of_hypotheses: dict[str, Evidence]  # (H,)
    presence: np.ndarray  # (H,) whatever is asked
    shares: np.ndarray  # (H,) logarithms
    takes: np.ndarray  # (H, Q): the name that each counts for, if any
    is_specific: np.ndarray  # (Q,): 0 for a broad name
    kinship: dict[str, Evidence]  # (H, Q)
    may_be_kin: np.ndarray  # (H, Q)
    choices: np.ndarray  # (R, 1 + L): a region's own row, and those of its candidates
    of_choices: dict[str, Evidence]  # (R, 1 + L)
    hosts: np.ndarray  # (R, Q): the probability that it passes as a part of something of that name
    hints: Evidence  # (R, Q)


def load() -> tuple[RoomPredictor, Naming]:
    return PretrainedRooms(), Naming(
        "scenes", usual=tuple(ClassName(name, name) for name in names_in("rooms"))
    )


@dataclasses.dataclass(frozen=True, eq=False)
class PretrainedRooms(RoomPredictor):
    weights: Weights = dataclasses.field(default_factory=lambda: fitted()["rooms"])
    hidden: frozenset[str] = frozenset()  # See `hypotheses`.

    def describe(self, items: Cloud) -> RoomDescription:
        regions = describe_regions(items, pictures=True)
        return RoomDescription(features=regions.image_features, index=regions.of_point, regions=regions)

    def sketch(self, room: Cloud) -> RoomDescription:
        """With no pictures, which then say nothing of any name."""
        if has_pictures(room):
            return self.describe(room)
        regions, blank = (
            describe_regions(room, pictures=False),
            np.zeros(load_siglip().image_config.hidden_size),
        )
        features, close_ups = (
            np.broadcast_to(blank, (len(one), len(blank))) for one in (regions.areas, regions.close_ups)
        )
        regions = regions._replace(image_features=features, close_ups=close_ups)
        return RoomDescription(features=features, index=regions.of_point, regions=regions, is_rough=True)

    def score(self, description: RoomDescription, vocabulary: Vocabulary) -> np.ndarray:
        """(R, Q + 1) log-probabilities. The last column is `other`."""
        assert description.regions is not None
        evidence = self.evidence(description.regions, vocabulary)
        return np.log(probabilities(evidence, self.weights, condition_of(description.regions)) + TINY)

    def evidence(self, regions: RegionFeatures, vocabulary: Vocabulary) -> RoomEvidence:
        meant, objects = meanings(load_siglip(), tuple(vocabulary.words)), regions.objects
        options, count = hypotheses(meant, self.hidden), len(regions.areas)
        words, things, classes, names, is_narrower, shares = zip(*options, strict=True)
        is_new, takes = (
            np.equal(classes, NO_CLASS),
            np.equal.outer(names, range(len(meant))).astype(np.float32),
        )
        means = row_shares(holds := members(objects.of_region, regions.areas))

        def of_both(scores: np.ndarray) -> Evidence:
            return Evidence(np.vstack([scores, means @ scores]))

        sizes = np.pad(box_fit(objects.boxes, things), ((count, 0), (0, 0)))
        of_rows = network_evidence(
            np.vstack([regions.network_features, objects.features], dtype=np.float32), options
        )
        of_rows |= {
            "pictures": of_both(picture_scores(regions.image_features, words)),
            "close_up_pictures": of_both(picture_scores(regions.close_ups, words)[regions.close_up]),
            "size": Evidence(sizes, ~is_new),
            "size_of_new": Evidence(sizes, is_new),
        }
        choices = np.column_stack([np.arange(count), count + objects.of_region])
        hosts = class_probabilities(regions.host_features)[:, classes] * (
            ~is_new & (np.array(words) != "clutter")
        )
        return RoomEvidence(
            of_rows,
            {"new_name": Evidence(is_new), "narrower_name": Evidence(np.array(is_narrower))},
            usual_presence(options),
            np.log(shares, dtype=np.float32),
            takes,
            np.array([not any(thing.is_broad for thing in own) for _, own in meant], np.float32),
            *kinship(options, meant),
            choices,
            {
                "whole": Evidence(np.pad(objects.quality, (count, 0))[choices]),
                "large": Evidence(np.pad(np.log(holds.sum(1)), (count, 0))[choices]),
                "region_alone": Evidence(choices < count),
            },
            hosts @ (takes * ~np.array(is_narrower)[:, None]),
            region_evidence(regions, vocabulary.hints),
        )

    def explain(self, vocabulary: Vocabulary) -> str:
        return explanation(load_siglip(), vocabulary.words)

    def protocol(self) -> dict[str, Any]:
        return {"pictures": True, "generated_geometry": True}


def condition_of(regions: RegionFeatures) -> str:
    return "" if regions.colours.any() else "no_colour"


def probabilities(evidence: RoomEvidence, weights: Weights, condition: str) -> Any:
    """(R, Q + 1). It takes JAX's arrays too, so that the fit has its gradient."""
    xp = evidence.takes.__array_namespace__()
    kin = evidence.may_be_kin * xp.exp(fuse(evidence.kinship, weights))
    takes = evidence.takes + kin / (1 + kin.sum(1, keepdims=True))
    # That a name was asked for is itself a sign that its things are there. A broad one says that of no single kind.
    # Walls are there anyway, and would else lose to a `picture` that is asked alone.
    present = xp.maximum(takes @ evidence.is_specific, evidence.presence)
    prior = evidence.shares + fuse(evidence.of_hypotheses | {"asked": Evidence(present)}, weights)
    of_rows = _shares(fuse(evidence.of_rows, weights, condition) + prior) @ takes
    is_repeated = xp.diff(evidence.choices, prepend=-1) == 0
    trust = _shares(xp.where(is_repeated, -xp.inf, fuse(evidence.of_choices, weights)))
    named: Any = sum(
        share[:, None] * of_rows[rows] for share, rows in zip(trust.T, evidence.choices.T, strict=True)
    )
    hosted = (1 - named.sum(1, keepdims=True)).clip(0) * evidence.hosts / (1 + xp.exp(-weights["host"]))
    other = (1 - (named + hosted).sum(1, keepdims=True)).clip(TINY) * xp.exp(weights["other"])
    odds = xp.hstack([(named + hosted) * xp.exp(fuse({"hints": evidence.hints}, weights)), other])
    return (odds / odds.sum(1, keepdims=True)).astype(xp.float32)


def _shares(logits: Any) -> Any:
    """A softmax of the rows, in numpy or JAX."""
    odds = logits.__array_namespace__().exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
