import numpy as np
import pytest
from sklearn import metrics as reference

from zs3d_jax.evaluation import metrics

NAMES, SEEN = list("abcdef"), 4


def scored(seed, absent=None):
    random = np.random.default_rng(seed)
    truth = random.choice([label for label in range(-1, 6) if label != absent], 2000)

    def guess(start, stop):
        return np.where(
            (random.random(2000) < 0.5) & (truth >= start) & (truth < stop),
            truth,
            random.integers(start, stop, 2000),
        )

    predictions = metrics.Predictions(guess(0, SEEN), guess(SEEN, 6), guess(0, 7))
    matrices = metrics.confusions(truth, predictions, 6)
    return truth, predictions, metrics.summarise(matrices, NAMES, SEEN, matrices)


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_scikit_learn(seed):
    truth, predictions, results = scored(seed)

    def mean(score, guesses, labels, rows):
        return pytest.approx(100 * score(truth[rows], guesses[rows], labels=labels, average="macro"))

    both = results["generalized"]
    for side, labels in (("seen", range(SEEN)), ("unseen", range(SEEN, 6))):
        rows, own = np.isin(truth, labels), getattr(predictions, side)
        assert results[side]["top1"] == pytest.approx(100 * reference.accuracy_score(truth[rows], own[rows]))
        assert results[side]["macc"] == mean(reference.recall_score, own, labels, rows)
        assert results[side]["miou"] == mean(reference.jaccard_score, own, labels, rows)
        assert both[f"macc_{side}"] == mean(
            reference.recall_score, predictions.generalized, labels, truth >= 0
        )
        assert both[f"miou_{side}"] == mean(
            reference.jaccard_score, predictions.generalized, labels, truth >= 0
        )
        assert both[f"miou_strict_{side}"] == mean(
            reference.jaccard_score, predictions.generalized, labels, ...
        )
    assert both["hiou"] == pytest.approx(2 / (1 / both["miou_seen"] + 1 / both["miou_unseen"]))
    assert both["hiou_strict"] < both["hiou"]


def test_an_absent_class_is_shown_as_absent_and_left_out_of_means():
    results = scored(0, absent=5)[2]
    assert results["per_class"]["f"]["count"] == 0 and results["per_class"]["f"]["generalized_iou"] is None
    assert results["generalized"]["miou_unseen"] == results["per_class"]["e"]["generalized_iou"]
