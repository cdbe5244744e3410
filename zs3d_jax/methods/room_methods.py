"""What the methods that train a room network have in common."""

import abc
import dataclasses
from typing import Any, ClassVar, Self

import numpy as np
from jax import Array
from jax.tree_util import Partial

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import Scan
from zs3d_jax.data.training import TrainingRooms
from zs3d_jax.evidence.fusion import Calibration, Evidence
from zs3d_jax.evidence.gated_room import MIN_HINT, GatedRoom
from zs3d_jax.evidence.unlabelled import labelled_shares, unlabelled_logit
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.features.room_backbone import Layers, RoomBackbone
from zs3d_jax.features.room_network import RoomNetwork, RoomSettings
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import setting
from zs3d_jax.methods.method import Method
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.runtime import devices, supervised
from zs3d_jax.runtime.chunks import Lazy, Rows, chunks
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

# The papers' methods have no calibration, so with hints their own margin is the gate.
UNCALIBRATED = Calibration(
    naming={"words": 1, "words_with_hints": 0.1, "hints": 4},
    gate={"margin": 1, "bias": 0},
    least={"hints": MIN_HINT},
)


@dataclasses.dataclass(frozen=True)
class RoomMethod(Method, RoomSettings):
    task: ClassVar[str] = "scenes"
    head: ClassVar[str] = "classes"
    can_use_unlabelled: ClassVar[bool] = True

    use_unlabelled: bool = setting(False, "Learn `none of the seen classes` from points with no seen label.")
    adapt_steps: int = setting(
        450, "Further steps, for --use_unlabelled or a backbone of other classes.", least=1
    )
    new_head: bool = setting(False, "Whether the borrowed backbone knew other classes.", role="derived")
    borrowed_words: bool = setting(False, "Whether its head is in word space.", role="derived")

    def checked(self, data: TrainingRooms) -> Self:
        devices.check_divisible("batch_size", self.batch_size)
        if self.use_unlabelled and not self.can_use_unlabelled:
            raise InputError("--use_unlabelled does not apply to this --method. Remove one of them.")
        if self.use_unlabelled and data.counts.sum() == data.sizes.sum():
            raise InputError("Every training point has a seen label. Remove --use_unlabelled.")
        return dataclasses.replace(self, colour=self.colour and data.has_colour)

    def protocol(self) -> dict[str, Any]:
        return super().protocol() | {"unlabelled": self.use_unlabelled}

    def loss(self, logits: Array, labels: Array) -> Array:
        return supervised.cross_entropy()(logits, labels)

    def train(self, data: TrainingRooms, vocabulary: Vocabulary, stages: Stages) -> None:
        """A backbone that lacks one of the run's outputs is trained on, with a new head."""
        network = self._network(vocabulary.seen)
        if not self.new_head:
            plain = network.clone(classes=data.classes)
            RoomBackbone.train(plain, data, stages, "backbone", self.backbone_steps, self.loss)
        if self._last_stage == "adapted":
            start = supervised.variables_of(stages.final("backbone"))
            unlabelled = data.classes if self.use_unlabelled else -1
            backbone = RoomBackbone.train(
                network, data, stages, "adapted", self.adapt_steps, self.loss, start, unlabelled
            )
        if self.use_unlabelled:
            stages.once("labelled", lambda: {"shares": _labelled_shares(backbone, data)})

    def backbone(self, seen: Vocabulary, stages: Stages) -> RoomBackbone:
        return RoomBackbone(self._network(seen), supervised.variables_of(stages.final(self._last_stage)))

    def with_head(self, head: Partial, seen: Vocabulary, stages: Stages) -> RoomBackbone:
        """The backbone of a predictor. With unlabelled points, it also keeps each point's `gate`."""
        if self.use_unlabelled:
            head = Partial(_with_gate, head, stages.final("labelled")["shares"])
        return dataclasses.replace(self.backbone(seen, stages), head=head)

    def train_shorter(self, data: TrainingRooms, stages: Stages, name: str, steps: int) -> RoomBackbone:
        """A backbone for a fold's training side."""
        return RoomBackbone.train(RoomNetwork(self, data.classes), data, stages, name, steps, self.loss)

    def _network(self, seen: Vocabulary) -> RoomNetwork:
        return RoomNetwork(
            self,
            len(seen) + self.use_unlabelled,
            seen.vectors if self.head == "words" or self.borrowed_words else None,
        )

    @property
    def _last_stage(self) -> str:
        return "adapted" if self.new_head or self.use_unlabelled else "backbone"


def _labelled_shares(backbone: RoomBackbone, data: TrainingRooms) -> np.ndarray:
    layers, labels = backbone.sample(data)
    return labelled_shares(layers["logits"], labels)


def _with_gate(head: Partial, shares: Array, layers: Layers) -> dict[str, Array]:
    logits = layers["logits"]
    return head(layers | {"logits": logits[..., :-1]}) | {"gate": unlabelled_logit(logits, shares)}


def thinned_scan(room: Cloud, settings: RoomSettings) -> Scan:
    if settings.colour and room.rgb is None:
        raise InputError(
            "The scan has no colour, and this model needs it. Export the points with red, green and "
            "blue, or train a model with --colour=false."
        )
    return Scan.of(room, settings.voxel_size)


def keeping(*names: str) -> Partial:
    """A head that keeps the logits, and those layers side by side as `features`."""

    def head(layers: Layers) -> dict[str, Array]:
        features = layers["logits"].__array_namespace__().concatenate([layers[name] for name in names], -1)
        return {"features": features, "logits": layers["logits"]}

    return Partial(head)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class NetworkRoom(RoomDescription):
    """Its rows are the room's thinned points."""

    scan: Scan
    logits: np.ndarray  # (M, C) of the seen classes
    gate: np.ndarray | None = (
        None  # (M, 1) logits of being of no seen class, if unlabelled points taught that
    )


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkRoomPredictor(RoomPredictor):
    backbone: RoomBackbone

    def describe(self, items: Cloud) -> RoomDescription:
        """Each point takes the row of the nearest thinned point."""
        scan = thinned_scan(items, self.backbone.network.settings)
        return self.describe_thinned(scan, scan.nearest(items.xyz))

    def describe_thinned(self, scan: Scan, index: np.ndarray) -> RoomDescription:
        layers: dict[str, Any] = self.backbone.describe(scan)
        return NetworkRoom(scan=scan, index=index, **layers)

    def with_batch_size(self, batch_size: int) -> Self:
        return dataclasses.replace(self, backbone=dataclasses.replace(self.backbone, batch_size=batch_size))


@dataclasses.dataclass(frozen=True, eq=False)
class ClassifyingPredictor(NetworkRoomPredictor):
    """For a method with a classifier of its own. From names alone its scores stand as published."""

    seen: Vocabulary

    @abc.abstractmethod
    def classify(self, features: np.ndarray, seen: Vocabulary, new: Vocabulary) -> Rows:
        """(M, C + U) logits. `seen` has all the seen classes, or none."""

    def score(self, description: NetworkRoom, vocabulary: Vocabulary) -> Rows:
        features, new = description.features, vocabulary.new
        if description.gate is not None or np.isfinite(new.hints).any():
            return self._fused(description, vocabulary)
        if not len(new):
            return description.logits[:, vocabulary.seen_index]
        seen = self.seen[: 0 if vocabulary.is_new.all() else None]
        logits = self.classify(features, seen, new)
        shape = (len(features), len(vocabulary))
        return Lazy(shape, lambda rows: vocabulary.arranged(*np.hsplit(logits[rows], [len(seen)])))

    def _fused(self, description: NetworkRoom, vocabulary: Vocabulary) -> Rows:
        features, new, measures = description.features, vocabulary.new, {}
        if description.gate is None:
            logits = self.classify(features, self.seen, new)
            sides = (np.hsplit(logits[rows], [len(self.seen)]) for rows in chunks(logits))
            measures["margin"] = np.concatenate([new.max(1) - seen.max(1) for seen, new in sides])[:, None]
        colour = self.backbone.network.settings.colour
        room = GatedRoom.of(description.scan, colour, description.logits, measures, description.gate)
        named = self.classify(features, self.seen[:0], new) if len(new) else features[:, :0]
        return room.scores(UNCALIBRATED, Evidence(room.pooling(named)), vocabulary)
