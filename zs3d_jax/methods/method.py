"""What every method provides: settings, stages of training, and a predictor."""

import abc
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated_solids import make_solid
from zs3d_jax.data.geometry import shape_points
from zs3d_jax.data.store import Shapes
from zs3d_jax.evidence.joint import refine
from zs3d_jax.features.space import unit
from zs3d_jax.io.settings import TrainingSettings
from zs3d_jax.io.weights import Weights, fitted
from zs3d_jax.runtime.chunks import Rows
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

SAMPLED_POINTS = 1024  # Of a shape: a box needs more points than a network does.
CENTRING_SHAPES = 32


# What a predictor makes of its input before it knows the names. `features` is (M, F), a row for each item.
Description = dict[str, Any]


class Predictor(abc.ABC):
    """Answers in two steps, so that other names cost only the second."""

    @abc.abstractmethod
    def describe(self, items: Any) -> Description:
        """For shapes, `items` is (M, P, 3), and every array of the description has M rows.

        For rooms it is one room's Cloud, in metres, with its floor at z = 0. The description may have fewer
        rows than the room has points; its `index` (N,) then gives each point's row.
        """

    @abc.abstractmethod
    def score(self, description: Description, vocabulary: Vocabulary) -> Rows:
        """(M, Q) logits, for any mix of seen and new names. A room may have one more column, for `other`."""

    def score_together(self, description: Description, vocabulary: Vocabulary) -> Rows:
        """For `--joint`: shapes that look alike share their scores."""
        scores, features = self.score(description, vocabulary)[:], description["features"]
        return refine(scores, unit(features - features.mean(0)), cluster=False)

    def fit_probabilities(
        self, description: Description, vocabulary: Vocabulary, negatives: Vocabulary
    ) -> np.ndarray:
        """(M,): how likely a shape has one of the names. `negatives` are the run's classes that were not offered."""
        logits = np.asarray(self.score(description, vocabulary + negatives)[:], np.float64)
        return special.softmax(logits, axis=1)[:, : len(vocabulary)].sum(axis=1)

    def comparable(self, description: Description) -> tuple[np.ndarray, Weights]:
        """For examples: (M, F) unit features, about the mean of generated shapes, and the weights of their cosines."""
        random = np.random.default_rng(0)
        solids = np.array([self.sample(make_solid(random), "z") for _ in range(CENTRING_SHAPES)])
        return unit(description["features"] - self.describe(solids)["features"].mean(axis=0)), fitted()[
            "run_examples"
        ]

    def sample(self, cloud: Cloud, up_axis: str | None) -> Any:
        """What `describe` takes of one shape."""
        return shape_points(cloud, SAMPLED_POINTS, up_axis)

    def sample_file(self, path: Path, read: Callable[[], Cloud], up_axis: str | None) -> Any:
        """As `sample`, for a predictor that may know the file without reading it."""
        return self.sample(read(), up_axis)

    def samples_of(self, data: Shapes, rows: np.ndarray) -> Any:
        """What `describe` takes of some shapes of a dataset."""
        return data.points[rows]

    def explain(self, vocabulary: Vocabulary) -> str:
        """A line for the log on how it reads unusual names; empty if there is nothing to say."""
        return ""

    def protocol(self) -> dict[str, Any]:
        """Side information that it adds to its method's."""
        return {}

    def with_batch_size(self, batch_size: int) -> Self:
        return self

    def variants(self) -> dict[str, dict[str, "Predictor"]]:
        """Curves for the results, by key: for each value of a setting, a predictor that shares descriptions."""
        return {}


@dataclasses.dataclass(frozen=True)
class Method(TrainingSettings, abc.ABC):
    """A subclass is a frozen dataclass. Its fields are its settings, and each is a flag."""

    task: ClassVar[str] = ""  # `objects` or `scenes`
    reads_unseen_labels: ClassVar[bool] = False  # Only a fully supervised bound does.
    adds_pictures: ClassVar[bool] = (
        False  # Whether `predict` adds the pretrained model for a name that is new to it.
    )
    # Its backbone's last layer: `classes`, `words`, or empty for a method that neither lends nor borrows one.
    head: ClassVar[str] = ""
    # Settings that only its predictor reads: runs that differ in nothing else can share every stage.
    predictor_settings: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def train(self, data: Any, vocabulary: Vocabulary, stages: Stages) -> None:
        """Learns from `TrainingShapes` or `TrainingRooms`, and saves what it learnt through `stages`.

        `vocabulary.seen` names the labels of `data`, and `vocabulary.new` has the split's unseen names.
        """

    @abc.abstractmethod
    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        """From the saved stages alone: the training data may be gone."""

    def checked(self, data: Any) -> Self:
        """The settings as they apply to this data. Raises InputError, before any training, if they cannot."""
        return self

    def protocol(self) -> dict[str, Any]:
        """Side information that it learns from, beyond seen labels and names."""
        return {"unlabelled": False, "unseen_labels": self.reads_unseen_labels}

    def fit(self, data: Any, vocabulary: Vocabulary) -> Predictor:
        """Trains in memory, with no folder."""
        method, stages = self.checked(data), Stages(seed=self.seed)
        method.train(data, vocabulary, stages)
        return method.predictor(vocabulary.seen, stages)
