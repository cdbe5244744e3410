import numpy as np
import pytest

from zs3d_jax.evaluation.answers import calibration_error, score_answers


def test_other_is_wrong_for_a_named_item_and_right_for_the_rest():
    truth = np.array([0, 0, 0, 0, 1, 1, -1, -1, -1, -1])
    labels = np.array([0, 0, 0, 1, 1, -1, 0, 3, 5, -1])
    scores = score_answers(truth, labels, ["a", "b", "absent"])
    assert scores.recalls == {"a": 75, "b": 50} and scores.macc == 62.5 and scores.other_recall == 75
    assert scores.ious == pytest.approx({"a": 75, "b": 100 / 3})
    assert (scores.top1, scores.miou) == pytest.approx((400 / 6, (75 + 100 / 3) / 2))


def test_gaps_of_calibration_cancel_only_within_a_bin():
    truth, labels = np.array([0, 0, -1, 1]), np.array([0, 1, 2, 0])
    assert calibration_error(truth, labels, np.full(4, 0.5), 2) == 0
    assert calibration_error(truth, labels, np.array([0.5, 0.5, 0.2, 1]), 2) == pytest.approx(100 * 1.8 / 4)
