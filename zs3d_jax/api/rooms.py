"""Labels every point of a scan, room by room, with any predictor."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.upright import Building
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.methods.clicking import Clicked
from zs3d_jax.methods.duration import duration_text
from zs3d_jax.methods.labelling import DescribedRoom, PointLabels, label_building, through_rooms
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.semantics.clicks import Click
from zs3d_jax.semantics.vocabulary import OTHER, HintSource, NameSource, Naming, Vocabulary


@dataclasses.dataclass(frozen=True, eq=False)
class RoomModel:
    predictor: RoomPredictor
    naming: Naming

    def vocabulary(
        self, classes: NameSource | None, hints: HintSource = None, vectors: str = ""
    ) -> Vocabulary:
        """The seen classes, and then those of `classes` that are new."""
        names = [*self.naming.seen, *self.naming.new_names(classes)]
        vocabulary = self.naming.vocabulary(names, hints, vectors)
        if explained := self.predictor.explain(vocabulary.new):
            log.info(explained)
        return vocabulary

    def describe(self, building: Building) -> Iterator[DescribedRoom]:
        """The slow part. Give a list of these to `label`, and each call of it is quick."""
        return through_rooms(dict(enumerate(self.rooms_of(building))), lambda _, room: room)

    def label(
        self,
        building: Building,
        vocabulary: Vocabulary,
        clicks: Sequence[Click] = (),
        described: Sequence[DescribedRoom] = (),
        over_hosts: bool = False,
    ) -> Segmentation:
        """Without `described`, a room's description is dropped once it is labelled."""
        rooms = dict(enumerate(described or self.rooms_of(building)))
        clicked = Clicked.of(building, list(rooms.values()), vocabulary, clicks)

        def point_labels(number: int, room: DescribedRoom) -> PointLabels:
            labels = clicked.point_labels(number, room)
            return labels.with_candidates(room.regions) if room.has_regions else labels

        (found,) = label_building(rooms, [point_labels], over_hosts)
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
        def features(_: int, room: DescribedRoom) -> np.ndarray:
            return np.asarray(room.description.features[room.description.index], np.float32)

        return building.gather(through_rooms(dict(enumerate(self.rooms_of(building))), features), np.nan)

    def rooms_of(self, building: Building) -> list[DescribedRoom]:
        """Each is described when it is first used."""
        if building.is_outdoors and not self.naming.seen:
            raise InputError(
                "The scan is plainly outdoors, and the pretrained model is for the insides of buildings. "
                "To label it anyway, give the ground's height as --floors."
            )
        expected = duration_text(building.surface, protocol_of(self.predictor)["pictures"])
        log.info(
            "Labelling should take %s on this processor, or less if it has been labelled before.", expected
        )
        return [DescribedRoom(self.predictor, room) for room in building.rooms]
