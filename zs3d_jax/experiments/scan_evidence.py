"""Scores the pretrained model for scans with each kind of evidence left out, and with simulated clicks."""

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from zs3d_jax.api.functions import load_dataset, load_split, pretrained
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.store import Rooms
from zs3d_jax.data.upright import split_scan
from zs3d_jax.evaluation.metrics import ious
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.io.errors import InputError
from zs3d_jax.methods.method import Description
from zs3d_jax.methods.pretrained.rooms import PretrainedRooms
from zs3d_jax.semantics.clicks import Click

ABSENT = ("bathtub", "toilet", "bed", "piano", "car")  # From any office. The network lacks the last two.
DRAWS = 5  # Of the random clicks. Their labels are pooled.
BINS = 10  # Of confidence, for the calibration error.


@dataclasses.dataclass(frozen=True)
class Without(PretrainedRooms):
    kind: str  # `geometry` or `pictures`

    def describe(self, items: Cloud) -> Description:
        description = super().describe(items)
        regions = description["region_features"]
        even = np.full_like(regions.classes, 1 / regions.classes.shape[1])
        blank = {
            "pictures": {"image_features": 0 * regions.image_features},
            "geometry": {"classes": even, "classes_around": even},
        }
        return description | {"region_features": regions._replace(**blank[self.kind])}


def score_evidence(data: str, hints: str = "", colour: bool = True, test_rooms: str = "") -> dict[str, Any]:
    """For each setting, in percent over all test rooms: `miou`, `iou` by class, `calibration_error`, and
    `absent`, the largest share of one room that went to the names in `ABSENT` that the data does not have.
    """
    rooms = load_dataset(data)
    if not isinstance(rooms, Rooms):
        raise InputError(f"{data} holds shapes. Give rooms.")
    test = EvaluationSet.of(rooms, load_split(rooms), test_rooms)
    names = [name.label for name in test.names]
    tallies: dict[str, list[tuple[np.ndarray, np.ndarray, float]]] = collections.defaultdict(list)
    for item in test.items:
        cloud = rooms.read(item)
        truth = test.table[cloud.labels]
        for setting, found in _settings(Cloud(cloud.xyz, cloud.rgb if colour else None), truth, names, hints):
            tallies[setting].append(_tally(found, truth, len(names)))
    return {setting: _scores(parts, names) for setting, parts in tallies.items()}


def _settings(
    cloud: Cloud, truth: np.ndarray, names: list[str], hints: str
) -> Iterator[tuple[str, Segmentation]]:
    model, building = pretrained().rooms, split_scan(cloud)
    plain, hinted = model.vocabulary(names), model.vocabulary(names, hints)
    described = list(model.describe(building))
    yield "names", model.label(building, plain, (), described)
    yield "absent names too", model.label(building, model.vocabulary([*names, *ABSENT]), (), described)
    for kind in ("geometry", "pictures"):
        yield f"without {kind}", RoomModel(Without(kind), model.naming).label(building, plain)
    if hints:
        yield "hints", model.label(building, hinted, (), described)
    random = np.random.default_rng(0)
    for count in (1, 3) * DRAWS:
        members = (np.flatnonzero(truth == label) for label in np.unique(truth[truth >= 0]))
        rows = np.concatenate([random.choice(rows, count) for rows in members])
        clicks = [
            Click(x, y, z, names[label])
            for (x, y, z), label in zip(cloud.xyz[rows], truth[rows], strict=True)
        ]
        yield f"{count} clicks", model.label(building, hinted, clicks, described)


def _tally(found: Segmentation, truth: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The confusion matrix, each bin's sum of right minus confidence, and the share of further names.

    Clutter has no IoU. It does count for calibration, where `other` is its right label.
    """
    truth, labels, size = np.where(truth < 0, count, truth), np.minimum(found.labels, count), count + 1
    matrix = np.bincount(truth * size + labels, minlength=size * size).reshape(size, size)
    bins = np.minimum(found.confidence * BINS, BINS - 1).astype(int)
    further = (found.labels >= count) & (found.labels < len(found.classes) - 1)
    return matrix, np.bincount(bins, (labels == truth) - found.confidence, BINS), float(further.mean())


def _scores(parts: list[tuple[np.ndarray, np.ndarray, float]], names: list[str]) -> dict[str, Any]:
    matrices, gaps, further = zip(*parts, strict=True)
    by_class = ious(np.sum(matrices, 0), slice(len(names)))[: len(names)]
    return {
        "miou": float(np.nanmean(by_class)),
        "iou": {name: float(iou) for name, iou in zip(names, by_class, strict=True) if not np.isnan(iou)},
        "calibration_error": float(100 * np.abs(np.sum(gaps, 0)).sum() / np.sum(matrices)),
        "absent": 100 * max(further),
    }
