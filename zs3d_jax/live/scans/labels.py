"""A scan's answers while it is edited: a label and an object for every point."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.building.openings import Labelled
from zs3d_jax.building.structure import Structure
from zs3d_jax.geometry.groups import renumber
from zs3d_jax.io.names import name_key
from zs3d_jax.live.journal import Patch
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.methods.labelling import PointLabels
from zs3d_jax.regions.inventory import Grouping
from zs3d_jax.semantics.vocabulary import OTHER

COLUMNS = ("labels", "confidence", "is_set", "instances", "ratings")
REVIEWED = 1.0  # The rating of an object that the user has accepted.


@dataclasses.dataclass(eq=False)
class ScanLabels:
    """Of the U `ScanPoints`."""

    classes: list[str]  # Every name that it has had. None is ever taken out, so labels and colours stay.
    labels: np.ndarray  # Indices of those; -1 for none.
    confidence: np.ndarray
    is_set: np.ndarray  # Whether the user gave the label.
    instances: np.ndarray  # Each point's object, from 1; 0 for none.
    ratings: np.ndarray  # The confidence of that object.

    @classmethod
    def blank(cls, count: int) -> "ScanLabels":
        others = (np.zeros(count, kind) for kind in (np.float32, bool, np.int32, np.float32))
        return cls([], np.full(count, -1, np.int16), *others)

    @classmethod
    def of(cls, whole: Patch) -> "ScanLabels":
        return cls(list(whole.facts["classes"]), *(whole.arrays[column].copy() for column in COLUMNS))

    def whole(self, points: ScanPoints) -> Patch:
        arrays = {column: getattr(self, column).copy() for column in COLUMNS}
        return Patch({"classes": list(self.classes)}, arrays | {"samples": points.samples})

    def copy(self) -> "ScanLabels":
        return ScanLabels(list(self.classes), *(getattr(self, column).copy() for column in COLUMNS))

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Each name's label, and then -1, so that it is a table for labels that may be -1. New names are added."""
        known = {name_key(name): label for label, name in enumerate(self.classes)}
        for name in names:
            if known.setdefault(name_key(name), len(self.classes)) == len(self.classes):
                self.classes.append(name)
        return np.array([*(known[name_key(name)] for name in names), -1], np.int16)

    def among(self, names: Sequence[str]) -> np.ndarray:
        """The table from labels to indices of these names, with -1 for a class that is not there."""
        place = {name_key(name): number for number, name in enumerate(names)}
        return np.array([*(place.get(name_key(name), -1) for name in self.classes), -1], np.int32)

    def give(self, rows: np.ndarray, name: str) -> None:
        self.labels[rows], self.confidence[rows], self.is_set[rows] = self.numbers([name])[0], 1, True

    def take(self, rows: np.ndarray, other: "ScanLabels") -> None:
        """The labels of these points become the other's."""
        self.labels[rows] = self.numbers(other.classes)[other.labels[rows]]
        self.confidence[rows], self.is_set[rows] = other.confidence[rows], other.is_set[rows]

    def patch_to(self, after: "ScanLabels") -> Patch:
        """`after` is a changed copy."""
        differs = [getattr(self, column) != getattr(after, column) for column in COLUMNS]
        return after._patch(np.flatnonzero(np.logical_or.reduce(differs)))

    def apply(self, patch: Patch) -> Patch:
        rows = rows_of(patch)
        back = self._patch(rows)
        for column in COLUMNS[1:]:
            getattr(self, column)[rows] = patch.arrays[column]
        self.labels[rows] = self.numbers(patch.facts["classes"])[patch.arrays["labels"]]
        return back

    def segmentation(
        self, points: ScanPoints, names: Sequence[str], about: dict[str, Any], is_counted: bool = True
    ) -> Segmentation:
        """`about` has the model's `seen` names, its `protocol`, and whether it `has_other`."""
        labels, count = self.among([*names, OTHER])[self.labels], len(points.building.index)
        has_other = bool(about["has_other"] or (labels == len(names)).any())
        rooms = zip(points.by_room(labels), points.by_room(self.confidence), strict=True)
        numbered = renumber(np.append(0, self.instances[points.owners]))[1:].astype(np.int32)
        return Segmentation(
            labels[:count],
            self.confidence[:count].copy(),
            [*names, *[OTHER] * has_other],
            [name for name in names if name not in about["seen"]],
            about["protocol"],
            points.building,
            [PointLabels(own, sure, has_other) for own, sure in rooms],
            Grouping(numbered, self.ratings[points.owners]) if is_counted else None,
        )

    def structure(self, points: ScanPoints, names: Sequence[str]) -> Structure:
        """With the same instances as the sheet, and labels that index `names`."""
        labels, confidence, instances, ratings = (
            column[points.owners] for column in (self.labels, self.confidence, self.instances, self.ratings)
        )
        return Structure(
            points.building,
            Labelled(self.among(names)[labels], confidence, Grouping(instances, ratings), names),
        )

    def _patch(self, rows: np.ndarray) -> Patch:
        arrays = {column: getattr(self, column)[rows] for column in COLUMNS}
        used = np.flatnonzero(np.bincount(arrays["labels"] + 1)[1:])
        labels = np.where(arrays["labels"] < 0, -1, np.searchsorted(used, arrays["labels"])).astype(np.int16)
        # The steps between rows are small and alike, so they pack well.
        steps = np.diff(rows, prepend=0).astype(np.uint32)
        return Patch(
            {"classes": [self.classes[label] for label in used]}, arrays | {"labels": labels, "steps": steps}
        )


def rows_of(patch: Patch) -> np.ndarray:
    return patch.arrays["steps"].cumsum(dtype=np.int64)
