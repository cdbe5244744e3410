"""Scores the labels that `predict` gives. Unlike `evaluate`, it has one list of names and always allows `other`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zs3d_jax.evaluation import metrics

CALIBRATION_BINS = 10  # Of equal width in confidence, as is usual for the expected calibration error.


class AnswerScores(NamedTuple):
    """In percent. The first three leave out the items that have none of the names."""

    top1: float
    macc: float
    miou: float
    ious: dict[str, float]  # Of each name that occurs.
    recalls: dict[str, float]  # The same.
    other_recall: (
        float  # Of the items that have none of the names, the share called `other`; NaN if there is none.
    )


def score_answers(truth: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> AnswerScores:
    """Both are (N,) indices of `names`. Any index outside them means `other`."""
    truth, labels = _columns(truth, len(names)), _columns(labels, len(names))
    matrices = metrics.confusions(truth, metrics.Predictions(labels, labels, labels), len(names))
    means, matrix = metrics.summarise(matrices, list(names), seen_count=0)["all"], matrices[-1]

    def by_name(values: np.ndarray) -> dict[str, float]:
        return {name: float(value) for name, value in zip(names, values[:-1], strict=True) if value >= 0}

    ious, recalls = metrics.ious(matrix, slice(len(names))), metrics.accuracies(matrix)
    return AnswerScores(**means, ious=by_name(ious), recalls=by_name(recalls), other_recall=recalls[-1])


def calibration_error(truth: np.ndarray, labels: np.ndarray, confidence: np.ndarray, count: int) -> float:
    """The mean gap between confidence and accuracy, in points. `other` is right for what has none of the names."""
    is_right = _columns(truth, count) == _columns(labels, count)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(100 * np.abs(np.bincount(bins, is_right - confidence)).sum() / len(truth))


def _columns(labels: np.ndarray, count: int) -> np.ndarray:
    return np.where((labels >= 0) & (labels < count), labels, count)


def object_overlaps(true_instances: np.ndarray, instances: np.ndarray) -> np.ndarray:
    """Both are (N,), with 0 for no object -> (T + 1, I + 1): the IoU of each true object with each found one."""
    both = np.zeros((true_instances.max() + 1, instances.max() + 1))
    np.add.at(both, (true_instances, instances), 1)
    either = both.sum(0) + both.sum(1, keepdims=True) - both
    both[0], both[:, 0] = 0, 0
    return both / either.clip(1)


def object_labels(instances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(I + 1,): the label of each object's first point, or -1."""
    of_objects = np.full(instances.max() + 1, -1)
    of_objects[instances[::-1]] = labels[::-1]
    return np.append(-1, of_objects[1:])


def matched_objects(
    true_instances: np.ndarray, truth: np.ndarray, instances: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """(I + 1,): whether each found object overlaps a true one of its label by an IoU over a half."""
    is_alike = object_labels(true_instances, truth)[:, None] == object_labels(instances, labels)
    return ((object_overlaps(true_instances, instances) > 0.5) & is_alike).any(0)
