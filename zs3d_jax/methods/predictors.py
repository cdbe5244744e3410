"""What the commands ask of a predictor for shapes, and of one for rooms."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated_solids import make_solid
from zs3d_jax.data.geometry import shape_points
from zs3d_jax.data.measures import Measures
from zs3d_jax.data.store import Shapes
from zs3d_jax.evidence.joint import refine
from zs3d_jax.features.descriptions import RoomDescription, ShapeDescription
from zs3d_jax.features.space import unit
from zs3d_jax.geometry.boxes import box_sides
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.weights import Weights, fitted
from zs3d_jax.methods.method import Predictor
from zs3d_jax.runtime.chunks import Rows
from zs3d_jax.semantics.vocabulary import Vocabulary

SAMPLED_POINTS = 1024  # Of a shape: a box needs more points than a network does.
CENTRING_SHAPES = 32  # Generated solids, whose mean features stand for no shape in particular.

OfShapes = TypeVar("OfShapes", bound=ShapeDescription)
OfRoom = TypeVar("OfRoom", bound=RoomDescription)


class Measured(NamedTuple):
    sample: Any  # What a predictor takes of a shape.
    measures: Measures = Measures()

    def given(self, units: str | float | None) -> "Measured":
        return Measured(self.sample, self.measures.given(units))


class ShapePredictor(Predictor[OfShapes]):
    """It describes a batch of samples, which are points unless `sample` is overridden."""

    def sample(self, cloud: Cloud, up_axis: str | None) -> Any:
        """What `describe` takes of one shape."""
        return shape_points(cloud, SAMPLED_POINTS, up_axis)

    def sample_file(self, path: Path, read: Callable[[], Cloud], up_axis: str | None) -> Measured:
        """As `sample`, for a predictor that may know the file without reading it."""
        return Measured(self.sample(cloud := read(), up_axis), Measures.of(cloud))

    def samples_of(self, data: Shapes, rows: np.ndarray) -> Any:
        """What `describe` takes of some shapes of a dataset."""
        return data.points[rows]

    def logits(self, description: OfShapes, vocabulary: Vocabulary, joint: bool) -> np.ndarray:
        """(M, Q). Seen classes alone gain nothing from `joint`."""
        score = self.score_together if joint and vocabulary.is_new.any() else self.score
        return np.asarray(score(description, vocabulary)[:])

    def score_together(self, description: OfShapes, vocabulary: Vocabulary) -> Rows:
        """For `--joint`: shapes that look alike share their scores."""
        scores, features = self.score(description, vocabulary)[:], description.features
        return refine(scores, unit(features - features.mean(0)))

    def fit_probabilities(
        self, description: OfShapes, vocabulary: Vocabulary, negatives: Vocabulary
    ) -> np.ndarray:
        """(M,): how likely a shape has one of the names. `negatives` are the run's classes that were not offered."""
        logits = np.asarray(self.score(description, vocabulary + negatives)[:], np.float64)
        return special.softmax(logits, axis=1)[:, : len(vocabulary)].sum(axis=1)

    def tag_probabilities(self, description: OfShapes, tags: Sequence[str]) -> np.ndarray:
        """(M, T): how likely each is in the shape, whatever else is."""
        raise InputError("Tags need the pictures. Give --use_pictures, or leave out the run.")

    def comparable(self, description: OfShapes) -> tuple[np.ndarray, Weights]:
        """For examples: (M, F) unit features, centred on generated shapes, and the weights of their cosines."""
        random = np.random.default_rng(0)
        solids = np.array([self.sample(make_solid(random), "z") for _ in range(CENTRING_SHAPES)])
        return unit(description.features - self.describe(solids).features.mean(axis=0)), fitted()[
            "run_examples"
        ]

    def variants(self) -> dict[str, dict[str, "ShapePredictor"]]:
        """Curves for the results, by key: for each value of a setting, a predictor that shares descriptions."""
        return {}


class RoomPredictor(Predictor[OfRoom]):
    """It describes one room's Cloud, in metres, with its floor at z = 0. Its scores may end in a column for `other`."""

    def sketch(self, room: Cloud) -> OfRoom:
        """Where `describe` would be slow, a description that `is_rough`. It has the same regions."""
        return self.describe(room)


def for_task(predictor: Predictor, task: str) -> Any:
    """A user's own predictor describes by a plain dict, and has only the two steps. This supplies the rest."""
    if isinstance(predictor, ShapePredictor | RoomPredictor):
        return predictor
    return OwnShapePredictor(predictor) if task == "objects" else OwnRoomPredictor(predictor)


class OwnShapes(ShapeDescription):
    own: dict[str, Any]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class OwnRoom(RoomDescription):
    own: dict[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class _Own(Predictor):
    inner: Predictor

    def score(self, description: OwnShapes | OwnRoom, vocabulary: Vocabulary) -> Rows:
        return self.inner.score(description.own, vocabulary)

    def protocol(self) -> dict[str, Any]:
        return self.inner.protocol()

    def explain(self, vocabulary: Vocabulary) -> str:
        return self.inner.explain(vocabulary)

    def with_batch_size(self, batch_size: int) -> Self:
        return dataclasses.replace(self, inner=self.inner.with_batch_size(batch_size))


class OwnShapePredictor(_Own, ShapePredictor):
    def describe(self, items: np.ndarray) -> OwnShapes:
        own = self.inner.describe(items)
        return OwnShapes(own["features"], box_sides(items), own)


class OwnRoomPredictor(_Own, RoomPredictor):
    def describe(self, items: Cloud) -> OwnRoom:
        own = self.inner.describe(items)
        return OwnRoom(features=own["features"], index=own.get("index", np.arange(len(items.xyz))), own=own)
