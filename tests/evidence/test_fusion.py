import numpy as np
import pytest

from zs3d_jax.evidence.calibration import ValidationFold, calibrate
from zs3d_jax.evidence.fitting import most_probable
from zs3d_jax.evidence.fusion import Evidence, both_sides, fuse
from zs3d_jax.evidence.words import is_related, word_evidence
from zs3d_jax.features.space import Space, unit
from zs3d_jax.methods.calibrated.rooms import CalibratedRooms
from zs3d_jax.methods.calibrated.shapes import CalibratedShapes

PRIOR = CalibratedShapes.prior


def name_scores(*given):
    return word_evidence(*given).scores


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
    seen = unit(vectors[:18] - centre)
    ridge = np.linalg.solve(seen.T @ seen + np.eye(6), seen.T @ (space.means - middle))
    expected = (placed - middle) @ unit(unit(vectors[18:] - centre) @ ridge).T
    scores = name_scores(placed @ space.means.T, space.gram, vectors[:18], vectors[18:])
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    prototypes, items = 2.5 * unit(vectors[18:] - centre) @ ridge, placed - middle
    nearer = (items**2).sum(1, keepdims=True) - ((items[:, None] - prototypes) ** 2).sum(2)
    by_distance = name_scores(placed @ space.means.T, space.gram, vectors[:18], vectors[18:], 2.5)
    np.testing.assert_allclose(by_distance, nearer, atol=1e-4)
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


def test_calibration_keeps_both_sides_alive_wherever_the_measures_of_novelty_lie():
    vectors, labels, features = world(2)
    held, random = np.arange(24) >= 16, np.random.default_rng(0)
    new = held[labels]
    space = Space.fit(features[~new], labels[~new], 16, 1.0)
    for offset in (-4, 0, 4):
        novelty = {name: random.normal(size=len(new)) + 2 * new + offset for name in ("mean", "logit")}
        hints = random.normal(size=(len(new), 8))
        products = space.place(features) @ space.means.T
        rehearsal = ValidationFold(held, labels, ~new, novelty, products, space.gram, hints, products, 0)
        fitted = calibrate([rehearsal], vectors, vectors[:0], PRIOR, CalibratedShapes().objective)
        called_new = fitted.novelty(novelty, rehearsal.evidence(vectors, vectors[:0], False)) > 0
        assert called_new[new].mean() > 0.8 and called_new[~new].mean() < 0.2
        assert (
            fitted.naming["words"] > PRIOR.naming["words"] and fitted.naming["hints"] < PRIOR.naming["hints"]
        )


def test_the_gate_alone_picks_the_side():
    random = np.random.default_rng(0)
    seen, new, novelty = random.normal(9, 1, (50, 3)), random.normal(size=(50, 30)), random.normal(size=50)
    assert np.array_equal(np.hstack(both_sides(seen, new, novelty)).argmax(1) >= 3, novelty > 0)


@pytest.mark.parametrize("calibration", [PRIOR, CalibratedRooms.prior])
def test_a_hint_changes_the_score_of_its_own_name_alone(calibration):
    words, hints = np.random.default_rng(0).normal(size=(2, 20, 3))

    def named(*hinted):
        return calibration.named(
            {"words": Evidence(words, np.ones(3, bool)), "hints": Evidence(hints, np.array(hinted))}
        )

    mixed = named(True, False, False)
    np.testing.assert_array_equal(mixed[:, 1:], named(False, False, False)[:, 1:])
    np.testing.assert_array_equal(mixed[:, 0], named(True, True, True)[:, 0])
    assert not np.allclose(mixed[:, 0], named(False, False, False)[:, 0])


def test_a_name_is_related_when_it_lies_among_the_seen_ones():
    random = np.random.default_rng(0)
    seen = 3 * np.eye(20)[0] + 0.3 * random.normal(size=(10, 20))
    assert is_related(seen, np.stack([seen[:3].mean(0), np.eye(20)[1], -seen[0]])).tolist() == [
        True,
        False,
        False,
    ]


def test_a_condition_takes_the_place_of_a_weight_only_where_it_has_one():
    evidence, weights = {"a": Evidence(1), "b": Evidence(10)}, {"a": 1, "b": 1, "a_with_no_colour": 2}
    assert (fuse(evidence, weights), fuse(evidence, weights, "no_colour")) == (11, 12)


def test_the_most_probable_weights_are_those_of_the_closed_form_within_their_bounds():
    def loss(weights):
        return sum((weights[name] - best) ** 2 / 2 for name, best in (("a", 4), ("b", -4), ("fixed", 4)))

    found = most_probable(loss, {"a": 1, "b": 1, "fixed": 1}, {"a": 2, "b": 2}, lowest={"b": 0.5})
    assert found == pytest.approx({"a": (4 + 1 / 4) / (1 + 1 / 4), "b": 0.5, "fixed": 1}, abs=1e-2)
