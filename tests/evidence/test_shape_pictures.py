import numpy as np
import pytest
from scipy import special

from zs3d_jax.evidence.shape_examples import Likeness, with_examples
from zs3d_jax.evidence.shape_pictures import clustered, fit_logits
from zs3d_jax.features.space import unit

LIKENESS = Likeness(even=0.3, power=7, beside_name=0.35)


def classes(count, each, noise):
    random, labels = np.random.default_rng(0), np.tile(np.arange(count), each)
    return unit(np.eye(32)[labels] + random.normal(0, noise, (len(labels), 32))), labels, random


@pytest.mark.parametrize("each", [4, 60])
def test_clusters_mend_noisy_and_biased_names(each):
    features, labels, random = classes(6, each, 0.1)
    logits = 2.5 * np.eye(6)[labels] + random.normal(size=(len(labels), 6)) + [1.5, 0, 0, 0, 0, 0]
    before, after = (np.mean(one.argmax(1) == labels) for one in (logits, clustered(logits, features)))
    assert before < 0.85 and after > 0.95


def test_a_folder_of_one_class_is_not_split_to_fill_the_other_names():
    features, _, random = classes(1, 100, 0.1)
    logits = random.normal(size=(100, 4)) + np.array([8, 0, 0, 0])
    assert np.mean(clustered(logits, features).argmax(1) == 0) > 0.95


def test_a_name_fits_less_when_an_everyday_thing_fits_better():
    shape, axes = np.array([[0.06, 0.12, 0.0]]), np.eye(3)
    beaten, unbeaten = (fit_logits(shape, axes[:1], everyday) for everyday in (axes[1:], axes[2:]))
    assert beaten < 0 < unbeaten == fit_logits(shape, axes[:1], axes[:1])


def test_examples_alone_name_their_classes_and_leave_strangers_as_other():
    features, labels, _ = classes(3, 10, 0.1)
    chances = np.tile([1e-6, 1e-6, 1], (32, 1))  # Two part numbers, which no picture suggests, and `other`.
    found = with_examples(chances, np.vstack([features, np.eye(32)[:2]]), np.array([0, 1]), LIKENESS)
    np.testing.assert_array_equal(found.argmax(1), labels)


def test_examples_of_one_class_mend_its_name_and_take_nothing_from_the_others():
    features, labels, _ = classes(3, 10, 0.1)
    chances = special.softmax(np.array([[0, 2, -3], [-3, 3, -3], [-3, -3, 3]])[[*labels, 0]], axis=1)
    found = with_examples(chances, np.vstack([features, np.eye(32)[:1]]), np.array([0]), LIKENESS)
    np.testing.assert_array_equal(found.argmax(1), labels)


def test_an_example_gets_its_own_class_whatever_the_names_and_its_neighbours_say():
    features, _, _ = classes(1, 6, 0.02)
    labels, chances = np.array([1, 0, 0, 0, 0, 0]), np.tile([1, 1e-12], (12, 1))
    found = with_examples(chances, np.vstack([features, features]), labels, LIKENESS)
    np.testing.assert_array_equal(found.argmax(1), labels)
