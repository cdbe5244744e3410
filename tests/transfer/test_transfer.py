import numpy as np
from sklearn.linear_model import Ridge

from zs3d_jax.objects.rehearsal import PRIOR, harmonic_accuracy
from zs3d_jax.transfer.calibration import Rehearsal, calibrate
from zs3d_jax.transfer.evidence import side_by_side
from zs3d_jax.transfer.space import Space, name_scores, unit


def world(seed, classes=24):
    """Class means that are a linear map of the word vectors."""
    random = np.random.default_rng(seed)
    vectors, labels = unit(random.normal(size=(classes, 6))), np.arange(40 * classes) % classes
    return (
        vectors,
        labels,
        (vectors @ random.normal(size=(6, 16)))[labels] + random.normal(0, 0.3, (len(labels), 16)),
    )


def test_name_scores_equal_ridge_regression_in_feature_space():
    vectors, labels, features = world(0)
    space = Space.fit(features[labels < 18], labels[labels < 18], 18, 1.0)
    placed, centre, middle = space.place(features), vectors[:18].mean(0), space.means.mean(0)
    ridge = Ridge(1.0, fit_intercept=False).fit(unit(vectors[:18] - centre), space.means - middle)
    expected = (placed - middle) @ unit(ridge.predict(unit(vectors[18:] - centre))).T
    scores = name_scores(placed @ space.means.T, space.gram, vectors[:18], vectors[18:])
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    assert np.mean(scores[labels >= 18].argmax(1) + 18 == labels[labels >= 18]) > 0.8


def test_a_seen_class_with_no_example_does_not_bend_the_map():
    vectors, labels, features = world(1)
    scores = []
    for classes in (18, 19):
        space = Space.fit(features[labels < 18], labels[labels < 18], classes, 1.0)
        scores.append(
            name_scores(space.place(features) @ space.means.T, space.gram, vectors[:classes], vectors[20:])
        )
    np.testing.assert_allclose(*scores, atol=1e-5)


def test_calibration_keeps_both_sides_alive_wherever_the_familiarities_lie():
    vectors, labels, features = world(2)
    held, random = np.arange(24) >= 16, np.random.default_rng(0)
    new = held[labels]
    space = Space.fit(features[~new], labels[~new], 16, 1.0)
    for offset in (-4, 0, 4):
        familiarity = random.normal(size=(len(new), 2)) - 2 * new[:, None] + offset
        hints = random.normal(size=(len(new), 8))
        products = space.place(features) @ space.means.T
        rehearsal = Rehearsal(held, labels, ~new, familiarity, products, space.gram, hints)
        fitted = calibrate([rehearsal], vectors, vectors[:0], PRIOR, harmonic_accuracy)
        called_new = fitted.novelty(rehearsal.evidence(vectors, vectors[:0], False)) > 0
        assert called_new[new].mean() > 0.8 and called_new[~new].mean() < 0.2
        assert fitted.naming[0, 0] > PRIOR.naming[0, 0] and fitted.naming[1, 1] < PRIOR.naming[1, 1]


def test_the_gate_alone_picks_the_side():
    random = np.random.default_rng(0)
    seen, new, novelty = random.normal(9, 1, (50, 3)), random.normal(size=(50, 30)), random.normal(size=50)
    assert np.array_equal(side_by_side(seen, new, novelty).argmax(1) >= 3, novelty > 0)
