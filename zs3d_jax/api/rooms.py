"""Labels every point of a scan, room by room, with any predictor."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any, TypeVar

import numpy as np

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.upright import Building
from zs3d_jax.io.progress import log, progress
from zs3d_jax.methods.clicking import Clicked, DescribedRoom
from zs3d_jax.methods.labelling import PointLabels, protocol_of
from zs3d_jax.methods.method import Predictor
from zs3d_jax.runtime.devices import share_among_hosts
from zs3d_jax.runtime.threads import ahead
from zs3d_jax.semantics.clicks import Click
from zs3d_jax.semantics.vocabulary import OTHER, HintSource, NameSource, Naming, Vocabulary

Result = TypeVar("Result")
SMALL_ROOM = 250_000  # Points. Larger rooms go one at a time, which bounds the memory.


@dataclasses.dataclass(frozen=True, eq=False)
class RoomModel:
    predictor: Predictor
    naming: Naming

    def vocabulary(
        self, classes: NameSource | None, hints: HintSource = None, vectors: str = ""
    ) -> Vocabulary:
        """The seen classes, and then those of `classes` that are new."""
        typed = [] if isinstance(classes, Sized) and not len(classes) else self.naming.typed(classes)
        new = [name for name in typed if self.naming.is_new(name.label)]
        vocabulary = self.naming.vocabulary([*self.naming.seen, *new], hints, vectors)
        if explained := self.predictor.explain(vocabulary.new):
            log.info(explained)
        return vocabulary

    def describe(self, building: Building) -> Iterator[DescribedRoom]:
        """The slow part. Give a list of these to `label`, and each call of it is quick."""
        return _through(dict(enumerate(self.rooms_of(building))), lambda _, room: room)

    def label(
        self,
        building: Building,
        vocabulary: Vocabulary,
        clicks: Sequence[Click] = (),
        described: Sequence[DescribedRoom] = (),
        over_hosts: bool = False,
    ) -> Segmentation:
        """Without `described`, a room's description is dropped once it is labelled.

        With `over_hosts`, every host must make the same call. They share the rooms, and each gets the whole answer.
        """
        rooms = dict(enumerate(described or self.rooms_of(building)))
        clicked = Clicked.of(building, list(rooms.values()), vocabulary, clicks)

        def label(numbers: Sequence[int]) -> Iterator[Any]:
            own = {number: rooms.pop(number) for number in numbers}
            return map(PointLabels._asdict, _through(own, clicked.point_labels))

        parts = share_among_hosts(label, list(rooms)) if over_hosts else label(list(rooms))
        found = [PointLabels(**part) for part in parts]
        return Segmentation(
            building.gather([room.labels for room in found], -1),
            building.gather([room.confidence for room in found], 0),
            clicked.names + [OTHER] * found[0].has_other,
            vocabulary.new.labels + clicked.names[len(vocabulary) :],
            protocol_of(self.predictor),
            building,
            found,
        )

    def features(self, building: Building) -> np.ndarray:
        descriptions = (room.description for room in self.describe(building))
        rooms = (room["features"][room.get("index", slice(None))] for room in descriptions)
        return building.gather((np.asarray(room, np.float32) for room in rooms), np.nan)

    def rooms_of(self, building: Building) -> list[DescribedRoom]:
        """Each is described when it is first used."""
        return [DescribedRoom(self.predictor, room) for room in building.rooms]


def _through(
    waiting: dict[int, DescribedRoom], use: Callable[[int, DescribedRoom], Result]
) -> Iterator[Result]:
    """Describes and uses the rooms, and empties `waiting`. The time left is judged by floor area."""
    ends = (
        np.ceil([np.ptp(room.plan, axis=0).prod() for room in waiting.values()]).cumsum().astype(int).tolist()
    )

    are_small = all(len(room.room.cloud.xyz) <= SMALL_ROOM for room in waiting.values())
    is_quick = len(waiting) < 2 or all(room.is_described for room in waiting.values())

    def work(number: int) -> Result:
        room = waiting.pop(number)
        _ = room.description
        return use(number, room)

    with progress("square metres", max(ends, default=0), quiet=is_quick) as update:
        for done, result in enumerate((ahead if are_small else map)(work, list(waiting)), 1):
            yield result
            update(ends[done - 1], f"room {done} of {len(ends)}")
