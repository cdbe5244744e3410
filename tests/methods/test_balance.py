import numpy as np
import pytest

from zs3d_jax.methods.folds import Fold
from zs3d_jax.methods.generative.balance import HeldOut, balanced, held_out
from zs3d_jax.runtime.loop import Stages

HELD = np.array([False, True, False, True])


def sample(*labels):
    return np.zeros((len(labels), 2)), np.array(labels)


def test_a_fold_numbers_its_kept_classes_first_and_weighs_every_class_the_same():
    fold = HeldOut.of(HELD, sample(0, 1), sample(0, 0, 0, 2, 1, 3, 3))
    assert fold.order.tolist() == [0, 2, 1, 3] and fold.truth.tolist() == [0, 0, 0, 1, 2, 3, 3]
    assert fold.accuracies(np.array([0, 0, 0, 0, 2, 3, 0])).tolist() == [0.5, 0.75]


def test_a_fold_with_nothing_to_score_on_one_side_is_left_out():
    folds = [Fold(HELD, (0, 1), validation) for validation in [(0, 2), (0, 1), (1, 3)]]
    kept = held_out(folds, lambda *_: lambda labels: sample(*labels), Stages())
    assert [name for name, _ in kept] == ["rehearsal2"]


@pytest.mark.parametrize("crossing", [0.3, 1.5, 3.2])
def test_the_balance_lies_where_the_sides_cross_on_average_over_the_folds(crossing):
    tried = np.arange(-1, 4.5, 0.1)
    folds = [
        np.stack([0.5 - 0.1 * (tried - at), 0.5 + 0.1 * (tried - at)], 1)
        for at in (crossing - 1, crossing + 1)
    ]
    assert balanced(tried, folds) == pytest.approx(crossing, abs=0.1)


def test_a_side_that_is_never_right_gives_a_setting_that_was_in_range():
    assert 0 <= balanced(np.arange(3.0), [np.array([[0.9, 0], [0.5, 0], [0, 0]])]) <= 2
