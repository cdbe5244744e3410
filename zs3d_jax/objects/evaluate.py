"""Scores a model on test shapes: seen names only, unseen names only, and all names."""

from typing import Any

import numpy as np

from zs3d_jax import metrics
from zs3d_jax.data.store import Shapes
from zs3d_jax.objects.conse import conse
from zs3d_jax.objects.predict import ShapeModel
from zs3d_jax.trials import Trial

SAMPLES_A_CLASS = {"seen": 1, "unseen": 3}


def evaluate_shapes(model: ShapeModel, data: Shapes, trial: Trial) -> tuple[dict[str, Any], dict[str, Any]]:
    """The results, and sample predictions."""
    query, seen_count, shapes = trial.query, trial.seen_count, data.points[trial.items]
    readings, truth = model.read(shapes, trial.batch_size), trial.table[data.labels[trial.items]]
    unseen, count = truth >= seen_count, len(query.labels)

    def predict(rows: np.ndarray, first: int, last: int) -> np.ndarray:
        labels = np.full(len(truth), count)
        if rows.any():
            scores = model.rank(readings.part(rows), query.part(slice(first, last)), trial.protocol["joint"])
            labels[rows] = first + scores.argmax(1)
        return labels

    predictions = metrics.Predictions(
        predict(~unseen, 0, seen_count), predict(unseen, seen_count, count), predict(truth >= 0, 0, count)
    )
    results = metrics.summarise(metrics.confusions(truth, predictions, count), query.labels, seen_count)
    if model.config.method == "supervised":
        results["all"] = {"top1": 100 * float(np.mean(predictions.generalized == truth))}
    elif not model.space and unseen.any() and not (trial.protocol["hints"] or trial.protocol["joint"]):
        logits, names = readings.logits[unseen], query.vectors[seen_count:]
        named = {
            t: conse(logits, model.run.known_vectors, names, t).argmax(1) for t in range(1, seen_count + 1)
        }
        results["top_t"] = {
            str(t): 100 * float(np.mean(seen_count + n == truth[unseen])) for t, n in named.items()
        }
    shown = np.concatenate(
        [
            np.flatnonzero(truth == label)[: SAMPLES_A_CLASS["seen" if label < seen_count else "unseen"]]
            for label in range(count)
        ]
    )
    samples = {
        "points": shapes[shown, :1024].astype(np.float16),
        "truth": truth[shown],
        "prediction": predictions.generalized[shown],
        "unseen_prediction": predictions.unseen[shown],
    }
    return results | {"protocol": trial.protocol}, samples
