"""From any predictor's scores to answers."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.methods.method import Description, Predictor
from zs3d_jax.runtime.chunks import Rows, chunks
from zs3d_jax.semantics.vocabulary import Vocabulary


class PointLabels(NamedTuple):
    labels: np.ndarray  # (N,) columns of the scores: the vocabulary's names, and then `other`
    confidence: np.ndarray  # (N,)
    has_other: bool


def protocol_of(predictor: Predictor) -> dict[str, Any]:
    """What an answer records of its model. It always says whether pictures were used."""
    return {"pictures": False} | predictor.protocol()


def shape_scores(
    predictor: Predictor, description: Description, vocabulary: Vocabulary, joint: bool
) -> np.ndarray:
    """(M, Q) logits. Seen classes alone gain nothing from `joint`."""
    score = predictor.score_together if joint and vocabulary.is_new.any() else predictor.score
    return np.asarray(score(description, vocabulary)[:])


def point_labels(
    predictor: Predictor, description: Description, vocabulary: Vocabulary, allow_other: bool = True
) -> PointLabels:
    """For each point of the room that was described."""
    scores = predictor.score(description, vocabulary)
    width = scores.shape[1] if allow_other else len(vocabulary)
    return PointLabels(*best_columns(scores, width, description), width > len(vocabulary))


def best_columns(scores: Rows, width: int, description: Description) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the best of the first `width` columns of its row of logits, and that one's probability."""
    labels, confidence = np.empty(scores.shape[0], np.int32), np.empty(scores.shape[0], np.float32)
    for rows in chunks(scores):
        logits = np.asarray(scores[rows], np.float32)[:, :width]
        labels[rows], confidence[rows] = logits.argmax(1), special.softmax(logits, axis=1).max(1)
    index = description.get("index", slice(None))
    return labels[index], confidence[index]


def region_of_rows(description: Description, regions: np.ndarray, count: int) -> np.ndarray:
    """(count,): the region of each row of a room's scores, from the `regions` (N,) of its points."""
    of_rows = np.zeros(count, np.int32)
    of_rows[description.get("index", slice(None))] = regions
    return of_rows
