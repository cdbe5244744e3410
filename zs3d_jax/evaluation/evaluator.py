"""Scores any predictor, or any labels, in three settings: seen names only, unseen names only, and all names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import tick_voxels, to_ticks
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.data.upright import split_scan
from zs3d_jax.evaluation import metrics
from zs3d_jax.evaluation.metrics import Predictions
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.geometry.groups import first_rows
from zs3d_jax.methods.labelling import DescribedRoom, Question, label_building
from zs3d_jax.methods.predictors import RoomPredictor, ShapePredictor
from zs3d_jax.runtime.devices import map_over_hosts
from zs3d_jax.semantics.vocabulary import Vocabulary

VOXEL = 0.02  # Voxel accuracy, as in PointNet++: the first point of each voxel stands for it.
SHOWN_POINTS, SHOWN_SEEN, SHOWN_UNSEEN = 80_000, 1, 3  # For the report: of a room, and shapes of each class.

LabelRoom = Callable[[int, Cloud], tuple[Predictions, np.ndarray]]  # Gives the last setting's confidence too.


class Scored(NamedTuple):
    results: dict[str, Any]
    samples: dict[str, Any]  # Some test items with their labels, for the report.


def evaluate(predictor: Any, test: EvaluationSet, vocabulary: Vocabulary, joint: bool = False) -> Scored:
    """`predictor` is for the data's task, and `vocabulary` has the names of `test`, in their order."""
    if isinstance(test.dataset, Shapes):
        return _evaluate_shapes(predictor, test, test.dataset, vocabulary, joint)
    return score_rooms(test, lambda _, cloud: _label_room(predictor, cloud, vocabulary, len(test.seen)))


def _evaluate_shapes(
    predictor: ShapePredictor, test: EvaluationSet, data: Shapes, vocabulary: Vocabulary, joint: bool
) -> Scored:
    description, truth = (
        predictor.describe(predictor.samples_of(data, test.items)),
        test.table[data.labels[test.items]],
    )

    def label(predictor: ShapePredictor, first: int, last: int) -> np.ndarray:
        """Only the shapes of the names on offer take part, which matters to joint refinement."""
        rows, labels = (first <= truth) & (truth < last), np.full(len(truth), len(vocabulary))
        if rows.any():
            scores = predictor.logits(description[rows], vocabulary[first:last], joint)
            labels[rows] = first + scores[:, : last - first].argmax(1)
        return labels

    seen, unseen, both = _settings(len(test.seen), len(vocabulary))
    scored = score_shapes(test, Predictions(*(label(predictor, *names) for names in (seen, unseen, both))))
    new = np.append(vocabulary.is_new, False)[truth]
    if new.any() and not joint and np.isnan(vocabulary.new.hints).all():
        for key, variants in predictor.variants().items():
            hits = {value: (label(variant, *unseen) == truth)[new] for value, variant in variants.items()}
            scored.results[key] = {value: 100 * float(right.mean()) for value, right in hits.items()}
    return scored


def _label_room(
    predictor: RoomPredictor, cloud: Cloud, vocabulary: Vocabulary, seen_count: int
) -> tuple[Predictions, np.ndarray]:
    def question(first: int, last: int, allow_other: bool) -> Question:
        return lambda _, room: room.labels(vocabulary[first:last], allow_other)

    building, (*sides, both) = split_scan(Cloud(cloud.xyz, cloud.rgb)), _settings(seen_count, len(vocabulary))
    # A side with no names has the answers of the whole.
    settings = [(*side, False) if side[0] < side[1] else (*both, True) for side in sides] + [(*both, True)]
    rooms = {number: DescribedRoom(predictor, room) for number, room in enumerate(building.rooms)}
    found = label_building(rooms, [question(*setting) for setting in settings])
    labels = (
        building.gather([first + room.labels for room in answers], len(vocabulary))
        for (first, _, _), answers in zip(settings, found, strict=True)
    )
    return Predictions(*labels), building.gather([room.confidence for room in found[-1]], 0)


def _settings(seen_count: int, count: int) -> list[tuple[int, int]]:
    """The range of names on offer in each setting."""
    return [(0, seen_count), (seen_count, count), (0, count)]


def score_shapes(test: EvaluationSet, predictions: Predictions) -> Scored:
    data, names = test.dataset, [name.label for name in test.names]
    assert isinstance(data, Shapes)
    truth = test.table[data.labels[test.items]]
    results = metrics.summarise(metrics.confusions(truth, predictions, len(names)), names, len(test.seen))
    quotas = [SHOWN_SEEN] * len(test.seen) + [SHOWN_UNSEEN] * len(test.unseen)
    shown = np.concatenate([np.flatnonzero(truth == label)[:quota] for label, quota in enumerate(quotas)])
    labels = {"truth": truth, "prediction": predictions.generalized, "unseen_prediction": predictions.unseen}
    points = data.points[test.items[shown], :1024].astype(np.float16)
    return Scored(results, {"points": points} | {key: array[shown] for key, array in labels.items()})


def score_rooms(test: EvaluationSet, label: LabelRoom) -> Scored:
    """Every point of every test room counts. Hosts share the rooms."""
    rooms, names = test.dataset, [name.label for name in test.names]
    assert isinstance(rooms, Rooms)
    shown = test.items[np.count_nonzero(rooms.class_counts[test.items], axis=1).argmax()]

    def score(index: int) -> dict[str, Any]:
        cloud = rooms.read(index)
        truth, (predictions, confidence) = test.table[cloud.labels], label(index, cloud)
        first = first_rows(tick_voxels(to_ticks(cloud.xyz), VOXEL))
        in_voxels = Predictions(*(labels[first] for labels in predictions))
        scores: dict[str, Any] = {
            "points": metrics.confusions(truth, predictions, len(names)),
            "voxels": metrics.confusions(truth[first], in_voxels, len(names)),
        }
        if index == shown:
            rows = np.random.default_rng(0).permutation(len(truth))[:SHOWN_POINTS]
            sample = {
                "xyz": (cloud.xyz - cloud.xyz.min(0)).astype(np.float32),
                "rgb": cloud.rgb,
                "truth": truth,
            }
            sample |= {"prediction": predictions.generalized, "confidence": confidence}
            scores["sample"] = {key: array[rows] for key, array in sample.items() if array is not None}
        return scores

    scored = map_over_hosts(score, test.items.tolist(), "test rooms")
    points, voxels = (np.sum([room[kind] for room in scored], axis=0) for kind in ("points", "voxels"))
    sample = next(room["sample"] for room in scored if "sample" in room) | {"name": rooms.ids[shown]}
    return Scored(metrics.summarise(points, names, len(test.seen), voxels), sample)
