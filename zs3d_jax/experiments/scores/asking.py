"""Asks the pretrained model about labelled shapes and rooms, through the calls that `predict` makes."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.data.upright import Building, split_scan
from zs3d_jax.evaluation.answers import AnswerScores, score_answers
from zs3d_jax.experiments.development import NamedRoom
from zs3d_jax.io.progress import log, track
from zs3d_jax.semantics.clicks import Click


@dataclasses.dataclass(frozen=True, eq=False)
class Collection:
    """Shapes that have been described. Any number of questions about them is then cheap."""

    model: ShapeModel
    samples: Sequence[Any]
    truth: np.ndarray  # (M,) each one's name

    @property
    def names(self) -> list[str]:
        return np.unique(self.truth).tolist()

    def only(self, rows: np.ndarray) -> "Collection":
        return Collection(self.model, [self.samples[row] for row in rows], self.truth[rows])

    def answers(self, names: Sequence[str], joint: bool = False, **options: Any) -> list[Classification]:
        """`options` are those of `ShapeModel.question`."""
        with without_notes():
            return self.model.answer(self.samples, self.model.question(names, **options), joint)

    def labels(self, names: Sequence[str], **options: Any) -> np.ndarray:
        return np.array([answer.label for answer in self.answers(names, **options)])

    def scores(self, **options: Any) -> AnswerScores:
        """When it is asked about all its own names."""
        return score_names(self.truth, self.labels(self.names, **options), self.names)


def score_names(
    truth: Sequence[str] | np.ndarray, labels: Sequence[str] | np.ndarray, names: Sequence[str]
) -> AnswerScores:
    """`score_answers` for labels as text. Any text that is not one of `names` means `other`."""
    places: Mapping[str, int] = {name: place for place, name in enumerate(names)}
    true_places, given_places = (
        np.array([places.get(text, -1) for text in texts]) for texts in (truth, labels)
    )
    return score_answers(true_places, given_places, names)


class Scan:
    """A room that has been described. Other names, hints and clicks are then cheap."""

    def __init__(self, model: RoomModel, room: NamedRoom, building: Building) -> None:
        self.model, self.room, self.building = model, room, building
        with without_notes():
            self.described = list(model.describe(building))

    def label(self, names: Sequence[str] = (), hints: str = "", clicks: Sequence[Click] = ()) -> Segmentation:
        """The default names are the room's own."""
        with without_notes():
            vocabulary = self.model.vocabulary(names or self.room.names, hints)
            return self.model.label(self.building, vocabulary, clicks, self.described)

    def region_counts(self, width: int) -> np.ndarray:
        """(R, width): the true points of each name in the regions of all its rooms. Those of none come last."""
        firsts = np.cumsum([0, *(len(one.regions.areas) for one in self.described)])
        region = self.building.gather(
            (first + one.regions.of_point for first, one in zip(firsts, self.described, strict=False)), -1
        )
        counts = np.zeros((firsts[-1], width), np.float32)
        np.add.at(counts, (region[region >= 0], self.room.truth[region >= 0]), 1)
        return counts

    def random_clicks(self, count: int, random: np.random.Generator) -> list[Click]:
        """`count` points of each name that occurs."""
        cloud, truth, names, _ = self.room
        members = (np.flatnonzero(truth == label) for label in np.unique(truth[truth >= 0]))
        rows = np.concatenate([random.choice(own, count) for own in members])
        return [
            Click(x, y, z, names[label])
            for (x, y, z), label in zip(cloud.xyz[rows], truth[rows], strict=True)
        ]


def scans_of(model: RoomModel, own: Iterable[NamedRoom], title: str) -> list[Scan]:
    """The rooms of a dataset are level and in metres, so they are taken as they are, as `evaluate` takes them."""
    return [Scan(model, room, split_scan(room.cloud)) for room in track(list(own), title)]


@contextlib.contextmanager
def without_notes() -> Iterator[None]:
    """Each question logs how it read its names, and there are hundreds of questions."""
    level = log.level
    log.setLevel(max(log.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)
