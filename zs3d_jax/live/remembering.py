"""`predict`'s own models, made to keep the work that an edit would otherwise repeat."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.features.descriptions import RoomDescription, ShapeDescription
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.runtime.chunks import Rows, chunks
from zs3d_jax.semantics.vocabulary import Vocabulary

MAX_KEPT = 2**26  # Scores of all the rooms, which is 256 MB. More are worked out again when they are needed.


@dataclasses.dataclass(frozen=True, eq=False)
class RememberingPredictor(RoomPredictor):
    """Keeps each room's scores until the names change, since each search for look-alikes needs them."""

    inner: RoomPredictor
    kept: dict[int, tuple[Vocabulary, Rows]] = dataclasses.field(default_factory=dict)
    is_hurried: bool = False

    def describe(self, items: Any) -> RoomDescription:
        return self.inner.sketch(items) if self.is_hurried else self.inner.describe(items)

    def score(self, description: RoomDescription, vocabulary: Vocabulary) -> Rows:
        room = id(description)  # The session keeps every description that is here, so an id is never reused.
        if room not in self.kept or self.kept[room][0] is not vocabulary:
            scores = self.inner.score(description, vocabulary)
            held = sum(own.size for _, own in list(self.kept.values()) if isinstance(own, np.ndarray))
            if held + math.prod(scores.shape) <= MAX_KEPT:
                scores = np.concatenate([scores[rows] for rows in chunks(scores)])
            self.kept[room] = vocabulary, scores
        return self.kept[room][1]

    def protocol(self) -> dict[str, Any]:
        return self.inner.protocol()


@dataclasses.dataclass(frozen=True, eq=False)
class RememberingModel(ShapeModel):
    """Reads each file once, and describes the whole folder once."""

    known: dict[Path, Any]  # Samples by file.
    folder: list[Any]  # The samples of the input.
    description: ShapeDescription  # Of those.
    explained: Sequence[str]  # The log has already said how these names were read.

    def samples(
        self,
        shapes: Sequence[Any],
        up_axis: str | None,
        title: str = "Shapes",
        units: str | float | None = None,
    ) -> list[Any]:
        if new := [path for path in shapes if path not in self.known]:
            self.known.update(zip(new, super().samples(new, up_axis, title, units), strict=True))
        return [self.known[path] for path in shapes]

    def describe(self, samples: Sequence[Any]) -> ShapeDescription:
        return self.description if samples is self.folder else super().describe(samples)

    def _report(self, vocabulary: Vocabulary, is_typed: bool) -> None:
        super()._report(vocabulary, is_typed and vocabulary.labels != self.explained)
