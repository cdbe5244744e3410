"""Labels every point of a scan, room by room, with any predictor."""

import dataclasses
from collections.abc import Iterator, Sized

import numpy as np

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.upright import Building
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import track
from zs3d_jax.methods.labelling import point_labels
from zs3d_jax.methods.method import Description, Predictor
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

    def describe(self, building: Building) -> Iterator[Description]:
        """One room at a time, so that memory follows the largest room."""
        rooms = track(building.rooms, "rooms") if len(building.rooms) > 1 else building.rooms
        return (self.predictor.describe(room.cloud) for room in rooms)

    def label(self, building: Building, vocabulary: Vocabulary) -> Segmentation:
        found = [point_labels(self.predictor, room, vocabulary) for room in self.describe(building)]
        return Segmentation(
            building.gather([room.labels for room in found], -1),
            building.gather([room.confidence for room in found], 0),
            vocabulary.labels + [OTHER] * found[0].has_other,
            vocabulary.new.labels,
            building,
            found,
        )

    def features(self, building: Building) -> np.ndarray:
        rooms = (room["features"][room.get("index", slice(None))] for room in self.describe(building))
        return building.gather((np.asarray(room, np.float32) for room in rooms), np.nan)
