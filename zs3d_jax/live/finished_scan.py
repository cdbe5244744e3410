"""Reopening a saved scan: its saved labels, merged with the edits that are made after them."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.live.finished import Change, Labels, Record
from zs3d_jax.semantics.vocabulary import OTHER

MAX_ROUNDING = 1e-3  # Of a scan's length: how far writing a point may move it.
# Metres. A point sampled on a mesh's face takes the nearest saved label within this.
MAX_LABEL_DISTANCE = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class SavedScan:
    """The input's N points, and after them S that were sampled on a coarse mesh's faces."""

    found: Labels  # (N + S,)
    samples: np.ndarray  # (S, 3) in the input's coordinates
    missing: np.ndarray  # The rows that --keep or --drop left out, if nothing else says what they were.

    @classmethod
    def of_record(cls, record: Record) -> "SavedScan":
        found = Labels(record.facts["classes"], record.arrays["labels"], record.arrays["confidence"])
        return cls(found, record.arrays["samples"], np.zeros(0, int))

    @classmethod
    def of_output(cls, out: Path, xyz: np.ndarray, earlier: "SavedScan | None") -> "SavedScan":
        """`earlier` fills in the points that the file lacks."""
        cloud = read_cloud(out)
        if cloud.labels is None or not cloud.classes or cloud.labels.max() >= len(cloud.classes):
            raise InputError(f"{out} does not name the classes of its labels.")
        rows = _rows_in(cloud.xyz, cloud.labels >= 0, xyz, out)
        known, classes = np.flatnonzero(rows >= 0), list(cloud.classes)
        if earlier:
            classes = _union(classes, earlier.found.classes)
            labels, confidence = earlier.found.among(classes), earlier.found.confidence.copy()
        else:
            labels, confidence = np.full(len(xyz), -1, np.int32), np.zeros(len(xyz), np.float32)
        labels[known] = cloud.labels[rows[known]].clip(min=-1)
        confidence[known] = cloud.attributes.get("confidence", np.ones(len(cloud.xyz)))[rows[known]]
        found = Labels(classes, labels, confidence)
        if earlier:
            return dataclasses.replace(earlier, found=found)
        return cls(found, np.zeros((0, 3)), np.flatnonzero((rows < 0) & np.isfinite(xyz).all(axis=1)))

    def reopened(self, before: Segmentation, left_out: Callable[[list[str]], list[int]]) -> "FinishedScan":
        """`before` is the model's answer to the saved choices. `left_out` picks the classes that --out omits."""
        building, (classes, labels, confidence) = before.building, self.found
        count, labels = len(building.index), labels.copy()
        if len(self.missing):  # --keep or --drop left them out, so each gets a class that --out has none of.
            absent = np.setdiff1d(np.arange(len(classes)), labels)
            absent = dropped if len(dropped := np.intersect1d(absent, left_out(classes))) else absent
            guess = Labels(before.classes, before.labels, before.confidence).among(classes)[self.missing]
            labels[self.missing] = np.where(np.isin(guess, absent), guess, absent[-1] if len(absent) else -1)
        in_rooms, known = _in_rooms(before), np.flatnonzero(labels >= 0)
        rows, own = np.full(len(in_rooms.labels), -1), known[known < count]
        own = own[building.index[own] >= 0]
        rows[building.index[own]] = own
        if len(rest := np.flatnonzero(rows < 0)) and len(known):
            xyz = building.to_upright(np.vstack([building.source.xyz, self.samples])[known])
            rows[rest] = np.append(known, -1)[closest(xyz, _points(building)[rest], MAX_LABEL_DISTANCE)[1]]
        every = _union(classes, before.classes)
        shown = Labels(
            every,
            np.where(rows >= 0, labels[rows], in_rooms.among(every)),
            np.where(rows >= 0, confidence[rows], in_rooms.confidence),
        )
        return FinishedScan(Labels(classes, labels[:count], confidence[:count]), shown, in_rooms)


@dataclasses.dataclass(frozen=True, eq=False)
class FinishedScan:
    saved: Labels  # Of the input's points.
    shown: Labels  # The same, of the rooms' points laid end to end.
    before: Labels  # The model's answer to the saved choices, of the rooms' points.

    def merged(self, found: Segmentation, change: Change, pointed_at: np.ndarray) -> Segmentation:
        """The saved labels, with those of `found` wherever the edits have an effect."""
        after, index = _in_rooms(found), found.building.index
        edited = change.edited(self.shown, self.before, after, pointed_at)
        spelt = {name_key(name): name for name in found.classes}
        kept = [spelt.get(name_key(c), c) for c in self.saved.classes if name_key(c) in change.present]
        classes = sorted(_union(found.classes, kept), key=lambda name: name == OTHER)
        labels = np.where(edited, after.among(classes), self.shown.among(classes))
        confidence = np.where(edited, after.confidence, self.shown.confidence)
        used = {classes[label] for label in np.flatnonzero(np.bincount(labels))}
        if change.now.classes == change.then.classes and used <= set(kept):  # Each class keeps its number.
            classes, labels = kept, Labels(classes, labels, confidence).among(kept)
        of_input = self.saved.among(classes)
        follows = (index >= 0) & (self.saved.labels >= 0) & (edited[index] | (of_input < 0))
        ends = np.cumsum([len(room.labels) for room in found.parts])[:-1]
        rooms = zip(found.parts, np.split(labels, ends), np.split(confidence, ends), strict=True)
        return dataclasses.replace(
            found,
            labels=np.where(follows, labels[index], of_input),
            confidence=np.where(follows, confidence[index], self.saved.confidence),
            classes=classes,
            parts=[room._replace(labels=own, confidence=sure) for room, own, sure in rooms],
        )


def recorded(found: Segmentation) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What `SavedScan.of_record` reads."""
    in_rooms, building = _in_rooms(found), found.building
    is_sample = np.ones(len(in_rooms.labels), bool)
    is_sample[building.index[building.index >= 0]] = False
    return {"classes": found.classes}, {
        "labels": np.append(found.labels, in_rooms.labels[is_sample]).astype(np.int16),
        "confidence": np.append(found.confidence, in_rooms.confidence[is_sample]).astype(np.float32),
        "samples": building.to_input(_points(building)[is_sample]) if is_sample.any() else np.zeros((0, 3)),
    }


def _rows_in(written: np.ndarray, is_labelled: np.ndarray, xyz: np.ndarray, out: Path) -> np.ndarray:
    """(N,): the row of `written` that is each point of `xyz`, or -1."""
    finite = np.flatnonzero(np.isfinite(xyz).all(axis=1))
    rounding = MAX_ROUNDING * np.ptp(xyz[finite], axis=0).max()
    if len(written) == len(xyz) and (np.abs(written[finite] - xyz[finite]) <= rounding).all():
        return np.arange(len(xyz))
    own = np.flatnonzero(np.isfinite(written).all(axis=1))
    # LAS has no NaN, and moves such a point, unlabelled, to a corner.
    moved = closest(xyz[finite], written[own[is_labelled[own]]])[0].max(initial=0)
    if moved > rounding:
        raise InputError(f"{out} holds the labels of another input.")
    rows = np.full(len(xyz), -1)
    rows[finite] = np.append(own, -1)[closest(written[own], xyz[finite], 1.01 * moved + 1e-9)[1]]
    return rows


def _in_rooms(found: Segmentation) -> Labels:
    labels = np.concatenate([room.labels for room in found.parts])
    return Labels(found.classes, labels, np.concatenate([room.confidence for room in found.parts]))


def _points(building: Building) -> np.ndarray:
    return np.concatenate([room.to_upright(room.cloud.xyz) for room in building.rooms])


def _union(first: list[str], second: list[str]) -> list[str]:
    keys = set(map(name_key, first))
    return first + [name for name in second if name_key(name) not in keys]
