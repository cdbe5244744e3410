"""Labels every point of a scan, room by room, with any predictor."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence, Sized

import numpy as np

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.upright import Building
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import progress
from zs3d_jax.methods.clicking import Clicked, DescribedRoom
from zs3d_jax.methods.method import Predictor
from zs3d_jax.semantics.clicks import Click
from zs3d_jax.semantics.vocabulary import OTHER, HintSource, NameSource, Naming, Vocabulary


@dataclasses.dataclass(frozen=True, eq=False)
class RoomModel:
    predictor: Predictor
    naming: Naming

    def vocabulary(
        self, classes: NameSource | None, hints: HintSource = None, vectors: str = ""
    ) -> Vocabulary:
        """The seen classes, and then those of `classes` that are new."""
        typed = [] if isinstance(classes, Sized) and not len(classes) else self.naming.typed(classes)
        taken = {name_key(OTHER), *(name_key(name.label) for name in self.naming.seen)}
        names = [*self.naming.seen, *(name for name in typed if name_key(name.label) not in taken)]
        return self.naming.vocabulary(names, hints, vectors)

    def describe(self, building: Building) -> Iterator[DescribedRoom]:
        """The slow part, one room at a time. Give a list of these to `label`, and each call of it is quick."""
        return _described(self._rooms(building))

    def label(
        self,
        building: Building,
        vocabulary: Vocabulary,
        clicks: Sequence[Click] = (),
        described: Sequence[DescribedRoom] = (),
    ) -> Segmentation:
        """Without `described`, a room's description is dropped once it is labelled."""
        rooms = collections.deque(described) or self._rooms(building)
        clicked = Clicked.of(building, rooms, vocabulary, clicks)
        found = [clicked.point_labels(*room) for room in enumerate(described or _described(rooms))]
        return Segmentation(
            building.gather([room.labels for room in found], -1),
            building.gather([room.confidence for room in found], 0),
            clicked.names + [OTHER] * found[0].has_other,
            vocabulary.new.labels + clicked.names[len(vocabulary) :],
            building,
            found,
        )

    def features(self, building: Building) -> np.ndarray:
        descriptions = (room.description for room in self.describe(building))
        rooms = (room["features"][room.get("index", slice(None))] for room in descriptions)
        return building.gather((np.asarray(room, np.float32) for room in rooms), np.nan)

    def _rooms(self, building: Building) -> collections.deque[DescribedRoom]:
        return collections.deque(DescribedRoom(self.predictor, room) for room in building.rooms)


def _described(waiting: collections.deque[DescribedRoom]) -> Iterator[DescribedRoom]:
    """Empties the queue, so that only the caller keeps a room. The time left is judged by floor area."""
    ends = np.ceil([np.ptp(room.plan, axis=0).prod() for room in waiting]).cumsum().astype(int).tolist()
    with progress("square metres", ends[-1], quiet=len(ends) == 1) as update:
        for number, end in enumerate(ends, 1):
            room = waiting.popleft()
            _ = room.description
            yield room
            update(end, f"room {number} of {len(ends)}")
