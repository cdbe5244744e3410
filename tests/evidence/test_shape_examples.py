import numpy as np
import pytest
from scipy import special

from tests.evidence.test_shape_pictures import classes
from zs3d_jax.evidence.shape_examples import GAP, RIDGE, with_examples
from zs3d_jax.features.space import unit
from zs3d_jax.io.weights import fitted

AXES = np.eye(32)


@pytest.fixture(params=["picture_examples", "run_examples"])
def weights(request):
    return fitted()[request.param]


def test_it_matches_the_formula_in_plain_loops(weights):
    random, labels = np.random.default_rng(0), np.array([0, 2, 2, 3])
    features, names = unit(random.normal(1, 1, (9, 6))), random.dirichlet(np.ones(4), 9)
    examples = features[5:]
    ridge = np.linalg.solve(
        examples.T @ examples + RIDGE * np.eye(6), examples.T @ (np.eye(4)[labels] - names[5:])
    )
    for shape, own, found in zip(
        features, names, with_examples(names, features, labels, weights), strict=False
    ):
        votes = np.zeros(4)
        for example, label in zip(examples, labels, strict=True):
            votes[label] += np.exp(weights["bias"]) / (1 + GAP - shape @ example) ** weights["steepness"]
        expected = (own + votes) / (1 + votes.sum())
        shares = (own + np.exp(weights["floor"])) * votes ** weights["votes_power"]
        shares = (shares * np.exp(weights["correction"] * shape @ ridge))[[0, 2]]
        expected[[0, 2]] = expected[[0, 2]].sum() * shares / shares.sum()
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_examples_alone_name_their_classes_and_leave_strangers_as_other(weights):
    features, labels, _ = classes(3, 10, 0.05)
    names = np.tile([0, 0, 1.0], (32, 1))  # Two part numbers, and `other`.
    found = with_examples(names, np.vstack([features, AXES[:2]]), np.array([0, 1]), weights)
    np.testing.assert_array_equal(found.argmax(1), labels)


def test_examples_of_one_class_mend_its_name_and_take_nothing_from_the_others(weights):
    features, labels, _ = classes(3, 10, 0.05)
    names = special.softmax(np.array([[0, 2, -3], [-3, 3, -3], [-3, -3, 3]])[[*labels, 0]], axis=1)
    found = with_examples(names, np.vstack([features, AXES[:1]]), np.array([0]), weights)
    np.testing.assert_array_equal(found.argmax(1), labels)


def test_an_example_of_other_takes_only_its_look_alikes(weights):
    features, labels, _ = classes(2, 10, 0.05)
    features = unit(np.vstack([features, AXES[:1]]) + 0.7 * AXES[-1])  # All are a little alike.
    found = with_examples(np.tile([0.95, 0.05], (21, 1)), features, np.array([1]), weights)
    np.testing.assert_array_equal(found.argmax(1), 1 - labels)


def test_an_example_gets_its_own_class_whatever_the_names_and_its_neighbours_say(weights):
    features, _, _ = classes(1, 6, 0.02)
    labels, names = np.array([1, 0, 0, 2, 0, 0]), np.tile([1, 1e-12, 1e-12], (12, 1))
    found = with_examples(names, np.vstack([features, features]), labels, weights)
    np.testing.assert_array_equal(found.argmax(1), labels)
