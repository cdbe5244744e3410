"""Corrects any predictor's labels by the user's clicks. A click only ever gives its own class."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import spatial, special

from zs3d_jax.data.upright import Building
from zs3d_jax.evidence.clicks import SURE, Places, same_class, sureness
from zs3d_jax.geometry.groups import first_rows
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.progress import track
from zs3d_jax.methods.labelling import POINTS_AT_ONCE, DescribedRoom, PointLabels
from zs3d_jax.runtime.chunks import Rows, chunks
from zs3d_jax.semantics.clicks import Click
from zs3d_jax.semantics.vocabulary import OTHER, Vocabulary

REACH = 0.3  # Metres. A click any farther from the scan is taken for a mistake in its coordinates.


@dataclasses.dataclass(frozen=True, eq=False)
class Clicked:
    """K clicks, found in their rooms."""

    vocabulary: Vocabulary
    names: list[str]  # The vocabulary's, and then those that only clicks have.
    labels: np.ndarray  # (K,) indices of `names`; one more is `other`
    rooms: np.ndarray  # (K,) numbers
    rows: np.ndarray  # (K,) of their rooms' points
    spreading: dict[int, Places]  # The region of each click that spreads.

    @classmethod
    def of(
        cls,
        building: Building,
        rooms: Sequence[DescribedRoom],
        vocabulary: Vocabulary,
        clicks: Sequence[Click],
    ) -> "Clicked":
        names, labels = _labels(vocabulary.labels, clicks)
        numbers, rows = _locate(building, rooms, clicks)
        # Of several clicks on one point, the last counts.
        kept = list({point: click for click, point in enumerate(zip(numbers, rows, strict=True))}.values())
        found = cls(vocabulary, names, labels[kept], numbers[kept], rows[kept], {})
        spreads, held = np.array([clicks[click].spread for click in kept], bool), 0
        wanted = np.unique(found.rooms[spreads]).tolist()
        for number in track(wanted, "rooms with clicks") if len(wanted) > 1 else wanted:
            room = rooms[number]
            if held > POINTS_AT_ONCE.total and not room.is_described:
                # A copy, whose description is not held until the room's turn.
                room = dataclasses.replace(room)
            held += len(room.room.cloud.xyz)
            places = found.places(room, room.scores(vocabulary))
            for click in np.flatnonzero(spreads & (found.rooms == number)).tolist():
                # The list makes a copy. A view would keep the whole room's arrays.
                found.spreading[click] = places.only([room.regions.of_point[found.rows[click]]]).only(0)
        return found

    def point_labels(self, number: int, room: DescribedRoom) -> PointLabels:
        scores = room.scores(self.vocabulary)
        labels, confidence, has_other, *_ = answer = room.labels(self.vocabulary, scores=scores)
        if not len(self.labels):
            return answer
        labels[labels == len(self.vocabulary)] = len(self.names)
        if self.spreading:
            given, sure = (
                column[room.regions.of_point] for column in self._spread(number, self.places(room, scores))
            )
            is_moved = (sure > SURE) & (given != labels)
            labels[is_moved], confidence[is_moved] = given[is_moved], sure[is_moved]
        if len(own := np.flatnonzero(self.rooms == number)):
            given = _pointed_at(room, self.rows[own], self.labels[own], np.isin(own, list(self.spreading)))
            labels, confidence = np.where(given >= 0, given, labels), np.where(given >= 0, 1, confidence)
        return PointLabels(labels, confidence, has_other or len(self.names) in self.labels)

    def likelihoods(self, number: int, room: DescribedRoom) -> np.ndarray:
        """(R,): how like the first click each region is, by the network alone."""
        places = self.places(room, room.scores(self.vocabulary))
        return same_class(places, self.spreading[0], self.labels[0], self.rooms[0] == number)

    def _spread(self, number: int, places: Places) -> tuple[np.ndarray, np.ndarray]:
        """(R,) twice: the label of the click that is surest of each region, and its probability.

        So a click that the model already agrees with changes nothing by itself, and holds the others back.
        """
        labels, surest = np.zeros(len(places.centres), np.int32), np.zeros(len(places.centres), np.float32)
        for click, region in self.spreading.items():
            own = sureness(places, region, self.labels[click], self.rooms[click] == number)
            labels[own > surest], surest = self.labels[click], np.maximum(own, surest)
        return labels, surest

    def places(self, room: DescribedRoom, scores: Rows) -> Places:
        """A name that only clicks have gets no probability, and `other` comes last."""
        rows, count = room.description.index[first_rows(room.regions.of_point)], len(self.vocabulary)
        own = np.empty((len(rows), scores.shape[1]), np.float32)
        for part in chunks(scores):
            is_inside = (rows >= part.start) & (rows < part.stop)
            own[is_inside] = special.softmax(scores[part][rows[is_inside] - part.start], axis=1)
        unnamed = np.zeros((len(own), len(self.names) - count), np.float32)
        answers = np.column_stack([own[:, :count], unnamed, own[:, count:].sum(1)])
        return Places.of(room.regions, room.room.offset, answers)


def _pointed_at(room: DescribedRoom, rows: np.ndarray, labels: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """(N,): the label of each point that a click takes outright, and -1 elsewhere. `rows` (K,) are the points clicked.

    That is its region, or its surface if it does not spread. Clicks that disagree share these by distance.
    """
    regions, xyz = room.regions, room.room.cloud.xyz
    clicked = regions.of_point[rows]
    claimed = (regions.surface[:, None] == regions.surface[clicked]) & ~spreads
    claimed[clicked, np.arange(len(rows))] = True
    distances = spatial.distance.cdist(regions.centres, regions.centres[clicked])
    of_regions = np.where(claimed.any(1), labels[np.where(claimed, distances, np.inf).argmin(1)], -1)
    of_points = of_regions[regions.of_point]
    for region in np.unique(clicked[of_regions[clicked] != labels]):
        members, own = regions.of_point == region, clicked == region
        of_points[members] = labels[own][closest(xyz[rows[own]], xyz[members])[1]]
    return of_points


def _labels(names: Sequence[str], clicks: Sequence[Click]) -> tuple[list[str], np.ndarray]:
    """The names with those that the clicks add, and each click's label."""
    names = list(names)
    place = {name_key(OTHER): -1} | {name_key(name): label for label, name in enumerate(names)}
    labels = []
    for click in clicks:
        if (key := same_thing(click.name, place)) is None:
            key = name_key(click.name)
            place[key] = len(names)
            names.append(click.name)
        labels.append(place[key])
    return names, np.array(labels, np.int32) % (len(names) + 1)


def _locate(
    building: Building, rooms: Sequence[DescribedRoom], clicks: Sequence[Click]
) -> tuple[np.ndarray, np.ndarray]:
    """For each click, the room and the row of the nearest point."""
    xyz = building.to_upright(np.reshape([click[:3] for click in clicks], (-1, 3)).astype(np.float64))
    least, numbers, rows = np.full(len(xyz), np.inf), np.zeros(len(xyz), int), np.zeros(len(xyz), int)
    for number, room in enumerate(rooms):
        low, high = room.plan
        near = np.flatnonzero(((xyz[:, :2] > low - REACH) & (xyz[:, :2] < high + REACH)).all(1))
        if len(near):
            distances, nearest = room.tree.query(xyz[near], distance_upper_bound=REACH)
            is_nearer = distances < least[near]
            moved = near[is_nearer]
            least[moved], numbers[moved], rows[moved] = distances[is_nearer], number, nearest[is_nearer]
    if len(missed := np.flatnonzero(np.isinf(least))):
        x, y, z, name, _ = clicks[missed[0]]
        raise InputError(
            f"The example of {name!r} at {x:.12g}, {y:.12g}, {z:.12g} is more than {REACH} m from the scan"
            f"{f', as are {len(missed) - 1} more' if len(missed) > 1 else ''}. "
            "Give points of the scan, in the coordinates and the unit of its file."
        )
    return numbers, rows
