"""The curve and the bootstrap, against plain references."""

import numpy as np
import pytest

from zs3d_jax.evaluation import metrics
from zs3d_jax.evaluation.bootstrap import Outcomes, paired_differences
from zs3d_jax.evaluation.curve import curve_steps, seen_unseen_curve, with_curve
from zs3d_jax.evaluation.score_matrix import ScoreMatrix

SEEN, NAMES = 3, list("abcde")


def made_up(seed, count=200, skill=1.0):
    """Scores in eighths, which 16 bits hold exactly, and which tie often."""
    random = np.random.default_rng(seed)
    truth = np.random.default_rng(0).integers(-1, len(NAMES), count)
    scores = random.normal(size=(count, len(NAMES) + 1)) + skill * (
        truth[:, None] == np.arange(len(NAMES) + 1)
    )
    return truth, ScoreMatrix.of((8 * scores).round() / 8, len(NAMES))


def summary(truth, matrix):
    return metrics.summarise(metrics.confusions(truth, matrix.predictions(SEEN), len(NAMES)), NAMES, SEEN)


@pytest.mark.parametrize("seed", range(3))
def test_the_curve_is_what_every_constant_gives_however_the_items_are_divided(seed):
    truth, matrix = made_up(seed)
    plain = set()
    for constant in np.arange(-10, 10, 1 / 8):
        shifted = matrix._replace(scores=matrix.scores + constant * (np.arange(len(NAMES) + 1) >= SEEN))
        both = summary(truth, shifted)["generalized"]
        plain.add((round(both["macc_seen"], 6), round(both["macc_unseen"], 6)))
    parts = [
        curve_steps(truth[rows], matrix._replace(row_of=rows), SEEN)
        for rows in np.array_split(np.arange(200), 3)
    ]
    seen, unseen = seen_unseen_curve(parts, np.bincount(truth[truth >= 0]), SEEN)
    assert set(zip(seen.round(6), unseen.round(6), strict=True)) == plain
    x, y = np.array(sorted(plain, key=lambda point: (point[0], -point[1]))).T
    area = with_curve(summary(truth, matrix), parts, SEEN)["generalized"]["ausuc"]
    assert area == pytest.approx(np.trapezoid(y, x) / 100)


def test_a_method_that_is_only_badly_balanced_has_the_whole_area():
    truth = np.arange(len(NAMES))
    matrix = ScoreMatrix.of(np.eye(len(NAMES)) + 9 * (truth < SEEN), len(NAMES))
    both = with_curve(summary(truth, matrix), [curve_steps(truth, matrix, SEEN)], SEEN)["generalized"]
    assert (both["hacc"], both["ausuc"]) == (0, pytest.approx(100))


def outcomes(seed, skill, count=600):
    truth, matrix = made_up(seed, count, skill)
    rows = np.flatnonzero(truth >= 0)
    predictions = matrix._replace(row_of=rows).predictions(SEEN)
    right = (predictions.unseen == truth[rows])[truth[rows] >= SEEN]
    return Outcomes.of_shapes([f"s{row}" for row in rows], truth[rows], predictions, (SEEN, 2)), right


def test_the_interval_is_that_of_a_paired_mean():
    (first, a), (second, b) = outcomes(1, 2.0), outcomes(2, 0.5)
    found = paired_differences({0: first}, {None: second}, ["unseen.top1"])["unseen.top1"]
    gains = 100.0 * a - 100.0 * b
    reach = 1.96 * gains.std() / len(gains) ** 0.5
    assert found.difference == pytest.approx(gains.mean())
    assert found[1:] == pytest.approx((gains.mean() - reach, gains.mean() + reach), abs=0.15 * reach)


def test_a_method_differs_from_itself_by_nothing_and_seeds_that_disagree_widen_the_interval():
    runs, key = (
        {seed: outcomes(seed, skill)[0] for seed, skill in enumerate([0.0, 1.0, 3.0])},
        "generalized.hacc",
    )
    assert paired_differences(runs, runs, [key])[key] == (0, 0, 0)
    one, three = (paired_differences(side, {None: runs[1]}, [key])[key] for side in ({0: runs[2]}, runs))
    assert three.high - three.low > 2 * (one.high - one.low)


def test_a_room_is_drawn_whole():
    right, wrong = np.zeros((2, 3, 3, 3), int)
    right[:, [0, 1], [0, 1]] = wrong[:, [0, 1], 2] = 10**6
    mixed, perfect = (
        Outcomes.of_rooms(["a", "b"], np.array(rooms), (1, 1)) for rooms in ([right, wrong], [right, right])
    )
    assert paired_differences({0: perfect}, {0: mixed}, ["unseen.macc"])["unseen.macc"] == (50, 0, 100)
