"""From a building to its labels. `evaluate`, `predict` and `label` all go through `label_building`."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import spatial, special

from zs3d_jax.data.upright import Room
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.features.scans.describing import RegionFeatures, describe_regions
from zs3d_jax.io.memo import threaded_property
from zs3d_jax.io.progress import progress
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.runtime.chunks import Rows, chunks
from zs3d_jax.runtime.devices import share_among_hosts
from zs3d_jax.runtime.threads import Budget, ahead
from zs3d_jax.semantics.vocabulary import Vocabulary

Result = TypeVar("Result")
# Of all the rooms that are being worked on at once, in any thread: about 350 MB. A larger room goes alone.
POINTS_AT_ONCE = Budget(1_000_000)


class PointLabels(NamedTuple):
    labels: np.ndarray  # (N,) columns of the scores: the vocabulary's names, and then `other`
    confidence: np.ndarray  # (N,)
    has_other: bool
    # None until `with_candidates`: each point's region, and the regions' candidate objects.
    region: np.ndarray | None = None
    of_region: np.ndarray | None = None
    quality: np.ndarray | None = None

    def with_candidates(self, regions: RegionFeatures) -> "PointLabels":
        objects = regions.objects
        return self._replace(region=regions.of_point, of_region=objects.of_region, quality=objects.quality)


@dataclasses.dataclass(frozen=True, eq=False)
class DescribedRoom:
    """All that does not depend on names or clicks. Each part is computed when first used, and then kept."""

    predictor: RoomPredictor
    room: Room

    @threaded_property
    def description(self) -> RoomDescription:
        return self.predictor.describe(self.room.cloud)

    @property
    def is_described(self) -> bool:
        return "description" in vars(self)

    @property
    def has_regions(self) -> bool:
        return "regions" in vars(self) or self.description.regions is not None

    @threaded_property
    def regions(self) -> RegionFeatures:
        """A run that uses no pictures finds objects and spreads clicks without them."""
        return self.description.regions or describe_regions(self.room.cloud, pictures=False)

    @threaded_property
    def plan(self) -> np.ndarray:
        """(2, 2): the lowest and the highest corner, in the building's frame."""
        spans = np.array([(axis.min(), axis.max()) for axis in self.room.cloud.xyz.T[:2]])
        return spans.T + self.room.offset[:2]

    @threaded_property
    def tree(self) -> spatial.KDTree:
        """Of the points in the building's frame. It is asked little, so it is built in the quickest way."""
        xyz = self.room.to_upright(self.room.cloud.xyz)
        return spatial.KDTree(xyz, leafsize=1024, balanced_tree=False, compact_nodes=False)

    def scores(self, vocabulary: Vocabulary) -> Rows:
        return self.predictor.score(self.description, vocabulary)

    def labels(
        self, vocabulary: Vocabulary, allow_other: bool = True, scores: Rows | None = None
    ) -> PointLabels:
        """Give the `scores` if they are at hand."""
        scores = self.scores(vocabulary) if scores is None else scores
        width = scores.shape[1] if allow_other else len(vocabulary)
        return PointLabels(*best_columns(scores, width, self.description.index), width > len(vocabulary))


Question = Callable[[int, DescribedRoom], PointLabels]  # Of a room and its number.


def label_building(
    rooms: dict[int, DescribedRoom], questions: Sequence[Question], over_hosts: bool = False
) -> list[list[PointLabels]]:
    """For each question, each room's labels. It empties `rooms`, so a description that nobody else holds is freed.

    With `over_hosts`, every host must make the same call. They share the rooms, and each gets the whole answer.
    """

    def answers(number: int, room: DescribedRoom) -> list[Any]:
        return [question(number, room)._asdict() for question in questions]

    def label(numbers: Sequence[int]) -> Iterator[Any]:
        return through_rooms({number: rooms.pop(number) for number in numbers}, answers)

    by_room = share_among_hosts(label, list(rooms)) if over_hosts else list(label(list(rooms)))
    return [[PointLabels(**room[asked]) for room in by_room] for asked in range(len(questions))]


def through_rooms(
    waiting: dict[int, DescribedRoom], use: Callable[[int, DescribedRoom], Result]
) -> Iterator[Result]:
    """Describes and uses the rooms, and empties `waiting`. The time left is judged by floor area."""
    areas = np.ceil([np.ptp(room.plan, axis=0).prod() for room in waiting.values()])
    ends = areas.cumsum().astype(int).tolist()
    is_quick = len(waiting) < 2 or all(room.is_described for room in waiting.values())

    def work(number: int) -> Result:
        with POINTS_AT_ONCE.taking(len(waiting[number].room.cloud.xyz)):
            _ = waiting[number].description
            return use(number, waiting.pop(number))

    with progress("square metres", max(ends, default=0), quiet=is_quick) as update:
        for done, result in enumerate(ahead(work, list(waiting)), 1):
            yield result
            update(ends[done - 1], f"room {done} of {len(ends)}")


def best_columns(scores: Rows, width: int, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the best of the first `width` logits of the row that `index` gives it, and its probability."""
    labels, confidence = np.empty(scores.shape[0], np.int32), np.empty(scores.shape[0], np.float32)
    for rows in chunks(scores):
        logits = np.asarray(scores[rows], np.float32)[:, :width]
        labels[rows], confidence[rows] = logits.argmax(1), special.softmax(logits, axis=1).max(1)
    return labels[index], confidence[index]
