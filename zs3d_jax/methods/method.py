"""What every method provides: settings, stages of training, and a predictor."""

import abc
import dataclasses
from typing import Any, ClassVar, Generic, Self, TypeVar

from zs3d_jax.io.settings import TrainingSettings
from zs3d_jax.runtime.chunks import Rows
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.runtime.startup import library_call
from zs3d_jax.semantics.vocabulary import Vocabulary

Description = TypeVar("Description")


class Predictor(abc.ABC, Generic[Description]):
    """Answers in two steps, so that other names cost only the second. docs/own_method.md has the contract."""

    @abc.abstractmethod
    def describe(self, items: Any) -> Description:
        """What it makes of some shapes, or of one room, before it knows the names."""

    @abc.abstractmethod
    def score(self, description: Description, vocabulary: Vocabulary) -> Rows:
        """(M, Q) logits, for any mix of seen and new names. A room may have one more column, for `other`."""

    def explain(self, vocabulary: Vocabulary) -> str:
        """A line for the log on how it reads unusual names; empty if there is nothing to say."""
        return ""

    def protocol(self) -> dict[str, Any]:
        """Side information that it adds to its method's."""
        return {}

    def with_batch_size(self, batch_size: int) -> Self:
        return self


def protocol_of(predictor: Predictor) -> dict[str, Any]:
    """What an answer records of its model. It always says whether pictures were used."""
    return {"pictures": False} | predictor.protocol()


@dataclasses.dataclass(frozen=True)
class Method(TrainingSettings, abc.ABC):
    """A subclass is a frozen dataclass. Its fields are its settings, and each is a flag."""

    task: ClassVar[str] = ""  # `objects` or `scenes`
    reads_unseen_labels: ClassVar[bool] = False  # Only a fully supervised bound does.
    adds_pictures: ClassVar[bool] = (
        False  # Whether `predict` adds the pretrained model for a name that is new to it.
    )
    # Its backbone's last layer: `classes` or `words`; `any` trains the first and borrows either; empty for no backbone.
    head: ClassVar[str] = ""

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

    @library_call()
    def fit(self, data: Any, vocabulary: Vocabulary) -> Predictor:
        """Trains in memory, with no folder."""
        method, stages = self.checked(data), Stages(seed=self.seed)
        method.train(data, vocabulary, stages)
        return method.predictor(vocabulary.seen, stages)
