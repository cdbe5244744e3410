"""Corrects any predictor's labels by the user's clicks."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import special

from zs3d_jax.data.upright import Building
from zs3d_jax.evidence.clicks import Places, Spread, clicked_labels
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.progress import track
from zs3d_jax.methods.labelling import POINTS_AT_ONCE, DescribedRoom, PointLabels, best_columns
from zs3d_jax.runtime.chunks import Lazy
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
    spreads: np.ndarray  # (K,) bool
    spread: Spread | None = None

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
        spreads = np.array([clicks[click].spread for click in kept], bool)
        found = cls(vocabulary, names, labels[kept], numbers[kept], rows[kept], spreads)
        return dataclasses.replace(found, spread=found._fitted(rooms)) if spreads.any() else found

    def _fitted(self, rooms: Sequence[DescribedRoom]) -> Spread:
        numbers, parts, held = np.unique(self.rooms[self.spreads]).tolist(), [], 0
        for number in track(numbers, "rooms with clicks") if len(numbers) > 1 else numbers:
            room, own = rooms[number], self.spreads & (self.rooms == number)
            if held > POINTS_AT_ONCE.total and not room.is_described:
                # A copy, whose description is not held until the room's turn.
                room = dataclasses.replace(room)
            held += len(room.room.cloud.xyz)
            table, points = self._probabilities(room)[0], self.rows[own]
            rows = room.description.index[points]
            errors = -np.concatenate([table[row : row + 1] for row in rows])
            errors[np.arange(len(rows)), self.labels[own]] += 1
            parts.append([*(array[room.regions.of_point[points]] for array in room.places), errors])
        features, centres, errors = map(np.concatenate, zip(*parts, strict=True))
        return Spread.fit(Places(features, centres), errors)

    def point_labels(self, number: int, room: DescribedRoom) -> PointLabels:
        if not len(self.labels):
            return room.labels(self.vocabulary)
        table, has_other = self._probabilities(room)
        shares = _corrected(table, self.spread, room) if self.spread else table
        logits = Lazy(table.shape, lambda rows: np.log(shares[rows].clip(1e-12)))
        labels, confidence = best_columns(logits, table.shape[1], room.description.index)
        if (own := self.rooms == number).any():
            given = clicked_labels(
                room.regions, room.tree, self.rows[own], self.labels[own], self.spreads[own]
            )
            labels, confidence = np.where(given >= 0, given, labels), np.where(given >= 0, 1, confidence)
        return PointLabels(labels, confidence, has_other or len(self.names) in self.labels)

    def _probabilities(self, room: DescribedRoom) -> tuple[Lazy, bool]:
        """(M, names + 1), with zeros for the names that only clicks have; and whether the predictor has `other`."""
        scores, count = room.predictor.score(room.description, self.vocabulary), len(self.vocabulary)

        def probabilities(rows: slice) -> np.ndarray:
            own = special.softmax(np.asarray(scores[rows], np.float32), axis=1)
            unnamed = np.zeros((len(own), len(self.names) - count), np.float32)
            return np.column_stack([own[:, :count], unnamed, own[:, count:].sum(1)])

        return Lazy((scores.shape[0], len(self.names) + 1), probabilities), scores.shape[1] > count


def _corrected(table: Lazy, spread: Spread, room: DescribedRoom) -> Lazy:
    corrections = spread.corrections(room.places)
    region = room.description.of_rows(room.regions.of_point)
    return Lazy(table.shape, lambda rows: table[rows] + corrections[region[rows]])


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
