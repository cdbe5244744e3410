import numpy as np
import pytest

from zs3d_jax.evidence.fusion import fuse
from zs3d_jax.evidence.shape_pictures import clustered, fit_evidence, name_cosines
from zs3d_jax.features.picture_reference import name_vectors, reference_for
from zs3d_jax.features.space import unit
from zs3d_jax.io.weights import fitted

WEIGHTS = fitted()["shapes"]


def classes(count, each, noise):
    random, labels = np.random.default_rng(0), np.tile(np.arange(count), each)
    return unit(np.eye(32)[labels] + random.normal(0, noise, (len(labels), 32))), labels, random


@pytest.mark.parametrize("each", [4, 60])
def test_clusters_mend_noisy_and_biased_names(each):
    features, labels, random = classes(6, each, 0.1)
    logits = 2.5 * np.eye(6)[labels] + random.normal(size=(len(labels), 6)) + [1.5, 0, 0, 0, 0, 0]
    before, after = (
        np.mean(one.argmax(1) == labels) for one in (logits, clustered(logits, features, WEIGHTS))
    )
    assert before < 0.85 and after > 0.95


def test_a_folder_of_one_class_is_not_split_to_fill_the_other_names():
    features, _, random = classes(1, 100, 0.1)
    logits = random.normal(size=(100, 4)) + np.array([8, 0, 0, 0])
    assert np.mean(clustered(logits, features, WEIGHTS).argmax(1) == 0) > 0.95


def test_a_name_fits_less_when_an_everyday_thing_fits_better():
    beaten, unbeaten, alone = fuse(
        fit_evidence(np.full((3, 1), 0.06), np.array([0.16, 0, 0.06]), False), WEIGHTS
    )
    assert beaten < 0 < unbeaten == alone


def test_a_broad_name_has_its_best_kind_unless_that_is_asked_for_or_something_else_fits_better(real_pictures):
    things = name_vectors(real_pictures, ["sofa", "armchair", "shark", "guitar"])
    shapes = things - reference_for(real_pictures).vectors.mean(axis=0)
    cosines = name_cosines(real_pictures, shapes, ["Furniture", "chairs", "animals"])
    plain = shapes @ name_vectors(real_pictures, ["furniture", "chair", "animal"]).T
    gains = cosines - plain
    assert cosines[:3].argmax(1).tolist() == [0, 1, 2] and min(gains[0, 0], gains[2, 2]) > 0.02
    np.testing.assert_allclose([*gains[3], *gains[:, 1]], 0, atol=1e-6)
