"""Our method for rooms."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, ClassVar

import jax
import numpy as np
from jax import Array
from jax.tree_util import Partial

from zs3d_jax.data.scans import Scan
from zs3d_jax.data.training import Thinned, TrainingRooms
from zs3d_jax.evidence import heights
from zs3d_jax.evidence.calibration import Outcomes, harmonic_mean
from zs3d_jax.evidence.fusion import Calibration
from zs3d_jax.evidence.gated_room import MIN_HINT, GatedRoom
from zs3d_jax.evidence.novelty import SeenClasses
from zs3d_jax.evidence.words import centred_in_room, is_related, word_evidence
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.features.room_backbone import Layers, RoomBackbone
from zs3d_jax.features.space import Space
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import setting
from zs3d_jax.methods.calibrated.stages import Validation, restore, train_calibration
from zs3d_jax.methods.folds import Fold, room_folds
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.room_methods import NetworkRoomPredictor, RoomMethod
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.runtime.devices import map_over_hosts
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

SHRINKAGE = 3.0
# How far each layer's modes trust their own radii. A floor's geometry hardly varies, so its radius misleads.
RADIUS_POWERS = {"features": 1.0, "geometry": 0.5}
# Of all that a name says about a thing, its height carries over best from a few classes. It is a share of the
# room's, and is stretched by this much beside the backbone's features, which have length 1.
HEIGHT_SCALE = 1.75
REACH = 2.5  # Of a prototype. The ridge halves them, and a little more keeps each name to its own things.
VALIDATED_PER_CLASS = 500  # Points from each validation room.
NEW_SHARE = 0.15  # Of a room's points, assumed: the true share would take the unseen labels.


@dataclasses.dataclass(frozen=True)
class CalibratedRooms(RoomMethod):
    """Ours: word and hint evidence and a novelty gate, weighted on held-out seen classes."""

    adds_pictures: ClassVar[bool] = True
    # A wall fits the hint of a door, so hints name a new thing, and have next to no weight in finding it.
    prior: ClassVar[Calibration] = Calibration(
        naming={"words": 4, "words_with_hints": 0.7, "hints": 4},
        gate={"features": 1, "geometry": 1, "bias": -2.6}
        | {"features_with_hints": 1, "geometry_with_hints": 1, "hints": 0, "bias_with_hints": -2.6},
        least={"words": -np.inf, "hints": MIN_HINT},
    )

    rehearsals: int = setting(2, "Backbones trained without some seen classes.", least=0)
    rehearsal_steps: int = setting(250, "Steps of each of those.", least=1)
    room_centring: float = setting(
        0.75, "Share of the mean of a room's new points that is taken off their word scores.", least=0, most=1
    )

    def train(self, data: TrainingRooms, vocabulary: Vocabulary, stages: Stages) -> None:
        super().train(data, vocabulary, stages)
        # A fold holds out few classes, so the unseen names stand beside them as wrong answers.
        train_calibration(self, data, vocabulary.seen, vocabulary.new, stages)

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        classes, calibration = restore(stages)
        backbone = self.with_head(Partial(_head, classes), seen, stages)
        return CalibratedRoomPredictor(backbone, classes, calibration, seen.vectors, self.room_centring)

    def seen_classes(self, backbone: RoomBackbone, data: TrainingRooms) -> SeenClasses:
        layers, labels = backbone.sample(data)
        layers |= {"features": layers["edges"], "logits": layers["logits"][:, : data.classes]}
        seen = SeenClasses.fit(layers, labels, SHRINKAGE, RADIUS_POWERS)
        height = Space.stretched(layers["geometry"][:, :1], labels, data.classes, HEIGHT_SCALE)
        return seen._replace(plain={"height": height})

    def folds(self, data: TrainingRooms) -> Iterator[Fold]:
        return room_folds(data, self.rehearsals)

    def train_fold(self, fold: Fold, stages: Stages, name: str) -> RoomBackbone:
        return self.train_shorter(fold.training, stages, name, self.rehearsal_steps)

    def validate(self, backbone: RoomBackbone, seen: SeenClasses, fold: Fold) -> Validation:
        backbone = dataclasses.replace(backbone, head=Partial(_head, seen))
        predictor = CalibratedRoomPredictor(backbone, seen, self.prior, np.empty(0), self.room_centring)
        scans = range(len(fold.validation))
        rooms = [
            room for scan in scans for room in fold.validation.thinned(scan, self.voxel_size, self.surfaces)
        ]
        hints = self._guessed_hints(rooms, np.flatnonzero(fold.held))

        def validate(number: int) -> dict[str, Any]:
            (scan, truth), random = rooms[number], np.random.default_rng([self.seed, 2, number])
            members = (random.permutation(np.flatnonzero(truth == label)) for label in range(len(fold.held)))
            rows = np.concatenate([rows[:VALIDATED_PER_CLASS] for rows in members])
            found = predictor.describe_thinned(scan, np.arange(len(truth)))
            room = found.room
            patch, evidence = (
                room.pooling.patches.index[rows],
                heights.height_evidence(scan, room.pooling, hints),
            )
            novelty = {name: measure[rows].astype(np.float32) for name, measure in room.measures.items()}
            of_patches = {"products": found.products[patch], "hints": evidence.scores[patch]}
            return of_patches | {"truth": truth[rows], "novelty": novelty, "logits": room.seen[rows]}

        parts = map_over_hosts(validate, range(len(rooms)), "validation rooms")
        joined = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        return Validation(**joined, gram=predictor.gram, reach=predictor.reach)

    def objective(self, outcomes: Outcomes, called_new: np.ndarray) -> float:
        """The harmonic mean of the seen classes' recall, and the IoU of the held-out classes taken as one."""
        found, mistaken = (outcomes.weights @ (called_new & side) for side in (outcomes.new, ~outcomes.new))
        recall = outcomes.weights @ (outcomes.right & ~called_new & ~outcomes.new)
        iou = NEW_SHARE * found / (NEW_SHARE + (1 - NEW_SHARE) * mistaken)
        return harmonic_mean(recall, iou)

    def _guessed_hints(self, rooms: Thinned, classes: np.ndarray) -> np.ndarray:
        points = np.concatenate([heights.height_and_level(scan) for scan, _ in rooms])
        truth, random = np.concatenate([labels for _, labels in rooms]), np.random.default_rng([self.seed, 3])
        members = (points[truth == label] for label in classes)
        return np.array([heights.guessed_hint(one, random) if len(one) else [np.nan] * 3 for one in members])


def _head(seen: SeenClasses, layers: Layers) -> dict[str, Array]:
    features = seen.space.place(layers["edges"])
    novelty = seen.novelty(layers | {"features": layers["edges"]})
    kept = {"features": features, "logits": layers["logits"], "products": features @ seen.space.means.T}
    kept |= {"height": layers["geometry"][..., :1]}
    return kept | {f"novelty of {name}": measure[..., None] for name, measure in novelty.items()}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedRoom(RoomDescription):
    room: GatedRoom
    products: np.ndarray  # (P, C): each patch's products with the seen classes' means


@dataclasses.dataclass(frozen=True, eq=False)
class CalibratedRoomPredictor(NetworkRoomPredictor):
    seen: SeenClasses
    calibration: Calibration
    seen_vectors: np.ndarray
    centring: float

    @property
    def gram(self) -> np.ndarray:
        return sum((space.gram for space in self.seen.plain.values()), self.seen.space.gram)

    @property
    def reach(self) -> float:
        """A run that kept no heights was calibrated on cosines."""
        return REACH if self.seen.plain else 0.0

    def describe_thinned(self, scan: Scan, index: np.ndarray) -> CalibratedRoom:
        points, colour = self.backbone.describe(scan), self.backbone.network.settings.colour
        measures = {name: points[f"novelty of {name}"] for name in self.seen.usual}
        room = GatedRoom.of(scan, colour, points["logits"], measures, points.get("gate"))
        weights = np.bincount(room.pooling.patches.index, room.pooling.novelty)
        pooled = room.pooling(np.hstack([points["products"], points["height"]]))
        products = centred_in_room(pooled[:, :-1], weights, self.seen.space.gram, self.centring)
        for space in self.seen.plain.values():
            products += space.whiten(pooled[:, -1:]) @ space.means.T
        return CalibratedRoom(features=points["features"], index=index, room=room, products=products)

    def score(self, description: CalibratedRoom, vocabulary: Vocabulary) -> Lazy:
        new = vocabulary.new
        words = word_evidence(description.products, self.gram, self.seen_vectors, new.vectors, self.reach)
        # In a room the gate finds every new thing, and a lone name would take them all.
        possible = new.expected | np.isfinite(new.hints).any(1) | is_related(self.seen_vectors, new.vectors)
        for label in new[~possible].labels:
            _warn_unrelated(label)
        return description.room.scores(self.calibration, words, vocabulary, possible)


@functools.cache
def _warn_unrelated(label: str) -> None:
    log.warning(
        "%r is unlike this run's classes, so its name alone cannot find it. Give it a hint or examples.",
        label,
    )
