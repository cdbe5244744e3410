"""Scores any predictor, or any labels, in three settings: seen names only, unseen names only, and all names."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import tick_voxels, to_ticks
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.data.upright import Building, split_scan
from zs3d_jax.evaluation import metrics
from zs3d_jax.evaluation.bootstrap import Outcomes
from zs3d_jax.evaluation.curve import curve_steps, with_curve
from zs3d_jax.evaluation.metrics import Predictions
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.evaluation.score_matrix import ScoreMatrix
from zs3d_jax.geometry.groups import first_rows
from zs3d_jax.methods.labelling import DescribedRoom, PointLabels, Question, label_building
from zs3d_jax.methods.predictors import RoomPredictor, ShapePredictor
from zs3d_jax.runtime.chunks import chunks
from zs3d_jax.runtime.devices import map_over_hosts
from zs3d_jax.semantics.vocabulary import Vocabulary

VOXEL = 0.02  # Voxel accuracy, as in PointNet++: the first point of each voxel stands for it.
SHOWN_POINTS, SHOWN_SEEN, SHOWN_UNSEEN = 80_000, 1, 3  # For the report: of a room, and shapes of each class.

KeepScores = Callable[
    [Sequence[str], ScoreMatrix], None
]  # Of all the test shapes or of one room, with the ids.


class Labelled(NamedTuple):
    """The answers for N items."""

    predictions: Predictions
    matrix: ScoreMatrix | None = None  # Given all names. Another tool may give labels alone.
    confidence: np.ndarray | None = None  # Likewise.


class Scored(NamedTuple):
    results: dict[str, Any]
    samples: dict[str, Any]  # Some test items with their labels, for the report.
    outcomes: Outcomes

    def with_protocol(self, protocol: dict[str, Any]) -> "Scored":
        return self._replace(results=self.results | {"protocol": protocol})


def evaluate(
    predictor: Any,
    test: EvaluationSet,
    vocabulary: Vocabulary,
    joint: bool = False,
    keep: KeepScores | None = None,
) -> Scored:
    """`predictor` is for the data's task, and `vocabulary` has the names of `test`, in their order."""
    if isinstance(test.dataset, Shapes):
        return _evaluate_shapes(predictor, test, test.dataset, vocabulary, joint, keep)
    return score_rooms(test, lambda _, cloud: _label_room(predictor, cloud, vocabulary, len(test.seen)), keep)


def _evaluate_shapes(
    predictor: ShapePredictor,
    test: EvaluationSet,
    data: Shapes,
    vocabulary: Vocabulary,
    joint: bool,
    keep: KeepScores | None,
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

    seen, unseen = _settings(len(test.seen), count := len(vocabulary))
    matrix = ScoreMatrix.of(predictor.logits(description, vocabulary, joint)[:, :count], count)
    predictions = Predictions(label(predictor, *seen), label(predictor, *unseen), matrix.best(0, count))
    scored = score_shapes(test, Labelled(predictions, matrix), keep)
    new = np.append(vocabulary.is_new, False)[truth]
    if new.any() and not joint and np.isnan(vocabulary.new.hints).all():
        for key, variants in predictor.variants().items():
            hits = {value: (label(variant, *unseen) == truth)[new] for value, variant in variants.items()}
            scored.results[key] = {value: 100 * float(right.mean()) for value, right in hits.items()}
    return scored


def _label_room(predictor: RoomPredictor, cloud: Cloud, vocabulary: Vocabulary, seen_count: int) -> Labelled:
    building, sides = split_scan(Cloud(cloud.xyz, cloud.rgb)), _settings(seen_count, len(vocabulary))
    matrices: dict[int, ScoreMatrix] = {}

    def with_side(first: int, last: int) -> Question:
        return lambda _, room: room.labels(vocabulary[first:last], allow_other=False)

    def with_all(number: int, room: DescribedRoom) -> PointLabels:
        lazy = room.scores(vocabulary)
        scores = np.concatenate([lazy[rows] for rows in chunks(lazy)])
        matrices[number] = ScoreMatrix.of(scores, len(vocabulary))._replace(row_of=room.description.index)
        return room.labels(vocabulary, scores=scores)

    # A side with no names has the answers of the whole.
    settings = [(first, with_side(first, last)) if first < last else (0, with_all) for first, last in sides]
    settings.append((0, with_all))
    rooms = {number: DescribedRoom(predictor, room) for number, room in enumerate(building.rooms)}
    found = label_building(rooms, [question for _, question in settings])
    labels = (
        building.gather([first + room.labels for room in answers], len(vocabulary))
        for (first, _), answers in zip(settings, found, strict=True)
    )
    matrix = _gathered(building, [matrices[number] for number in sorted(matrices)])
    return Labelled(Predictions(*labels), matrix, building.gather([room.confidence for room in found[-1]], 0))


def _gathered(building: Building, rooms: Sequence[ScoreMatrix]) -> ScoreMatrix:
    """In the scan's order. A point that is in no room is `other`."""
    *starts, end = np.cumsum([0, *(len(room.scores) for room in rooms)])
    outside = np.append(np.full(rooms[0].scores.shape[1] - 1, -np.inf), 0).astype(np.float32)
    index = building.gather((start + room.row_of for start, room in zip(starts, rooms, strict=True)), end)
    return ScoreMatrix(np.vstack([*(room.scores for room in rooms), outside]), index.astype(np.int32))


def _settings(seen_count: int, count: int) -> list[tuple[int, int]]:
    """The range of the seen names, and that of the unseen ones."""
    return [(0, seen_count), (seen_count, count)]


def score_shapes(test: EvaluationSet, labelled: Labelled, keep: KeepScores | None = None) -> Scored:
    data, names, (predictions, matrix, _) = test.dataset, [name.label for name in test.names], labelled
    assert isinstance(data, Shapes)
    truth, seen_count = test.table[data.labels[test.items]], len(test.seen)
    results = metrics.summarise(metrics.confusions(truth, predictions, len(names)), names, seen_count)
    if matrix:
        results = with_curve(results, [curve_steps(truth, matrix, seen_count)], seen_count)
        if keep:
            keep(test.ids, matrix)
    quotas = [SHOWN_SEEN] * seen_count + [SHOWN_UNSEEN] * len(test.unseen)
    shown = np.concatenate([np.flatnonzero(truth == label)[:quota] for label, quota in enumerate(quotas)])
    labels = {"truth": truth, "prediction": predictions.generalized, "unseen_prediction": predictions.unseen}
    samples = {"points": data.points[test.items[shown], :1024].astype(np.float16)}
    samples |= {key: array[shown] for key, array in labels.items()}
    return Scored(
        results, samples, Outcomes.of_shapes(test.ids, truth, predictions, (seen_count, len(test.unseen)))
    )


def score_rooms(
    test: EvaluationSet, label: Callable[[int, Cloud], Labelled], keep: KeepScores | None = None
) -> Scored:
    """Every point of every test room counts. Hosts share the rooms."""
    rooms, names, seen_count = test.dataset, [name.label for name in test.names], len(test.seen)
    assert isinstance(rooms, Rooms)
    shown = test.items[np.count_nonzero(rooms.class_counts[test.items], axis=1).argmax()]

    def score(index: int) -> dict[str, Any]:
        cloud = rooms.read(index)
        truth, (predictions, matrix, confidence) = test.table[cloud.labels], label(index, cloud)
        first = first_rows(tick_voxels(to_ticks(cloud.xyz), VOXEL))
        in_voxels = Predictions(*(labels[first] for labels in predictions))
        scores: dict[str, Any] = {
            "points": metrics.confusions(truth, predictions, len(names)),
            "voxels": metrics.confusions(truth[first], in_voxels, len(names)),
        }
        if matrix:
            scores["steps"] = curve_steps(truth, matrix, seen_count)
            if keep:
                keep([rooms.ids[index]], matrix)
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
    points, voxels = (np.array([room[kind] for room in scored]) for kind in ("points", "voxels"))
    results = metrics.summarise(points.sum(0), names, seen_count, voxels.sum(0))
    if all("steps" in room for room in scored):
        results = with_curve(results, [room["steps"] for room in scored], seen_count)
    sample = next(room["sample"] for room in scored if "sample" in room) | {"name": rooms.ids[shown]}
    return Scored(results, sample, Outcomes.of_rooms(test.ids, points, (seen_count, len(test.unseen))))
