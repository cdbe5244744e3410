import dataclasses

import jax
import numpy as np
import pytest

import zs3d_jax
from zs3d_jax.methods.devise import hinge_rank_loss
from zs3d_jax.methods.generative.classifier import Schedule, fit_classifier
from zs3d_jax.methods.generative.examples import Examples
from zs3d_jax.methods.pfnet import classifier, gan
from zs3d_jax.methods.pfnet.classifier import classifier_of, with_more_unseen
from zs3d_jax.methods.pfnet.losses import gradient_penalty, semantic_loss
from zs3d_jax.methods.pfnet.method import PfNetPredictor
from zs3d_jax.methods.pfnet.settings import PfNetSettings

CONFIG = PfNetSettings(
    hidden=32,
    noise=4,
    gan_batch_size=64,
    gan_learning_rate=0.003,
    synthetic_seen=500,
    classifier_batch_size=64,
    classifier_learning_rate=0.003,
)
RANDOM, KEY = np.random.default_rng(0), jax.random.PRNGKey(0)
VECTORS = np.float32([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.9, 0.1, 0], [0, 0.1, 0.9]])
CENTRES, LABELS = 2 * np.eye(3, 6, dtype="f"), np.arange(600) % 3
EXAMPLES = Examples.of(CENTRES[LABELS] + RANDOM.normal(0, 0.3, (600, 6)).astype("f"), LABELS, VECTORS)


def new_gan():
    return jax.jit(lambda: gan.init_gan(CONFIG, 6, 3, gan.gan_optimiser(CONFIG), KEY))()


def test_the_gradient_penalty_of_a_linear_critic_has_a_closed_form():
    slope, (real, fake) = RANDOM.normal(size=6), RANDOM.normal(size=(2, 5, 6))
    penalty = gradient_penalty(lambda x: x @ slope + 3, real, fake, RANDOM.random((5, 1)))
    np.testing.assert_allclose(penalty, np.full(5, (np.linalg.norm(slope) - 1) ** 2), rtol=1e-5)
    flat = jax.grad(lambda w: gradient_penalty(lambda x: x @ w, real, fake, 0.5).sum())(np.zeros(6))
    assert np.isfinite(flat).all()


def test_the_losses_follow_their_formulas():
    logits, labels = np.log([[0.5, 0.2, 0.3], [0.1, 0.8, 0.1]]), np.array([0, 1])
    np.testing.assert_allclose(semantic_loss(logits, labels, 2), -np.log([0.5, 0.8]) + [0.3, 0.1], rtol=1e-5)
    np.testing.assert_allclose(
        hinge_rank_loss(np.array([[0.3, 0.25, 0.5, 0]]), np.array([0])), [0.35], rtol=1e-5
    )


@pytest.mark.parametrize("part", gan.Gan._fields)
def test_each_update_changes_only_its_own_state(part):
    updates = {
        "critic": lambda *given: gan.update_critic(*given)[0],
        "generator": lambda *given: gan.update_generator(*given, 3, 0.1),
        "regularizer": lambda *given: gan.update_regularizer(*given, 3)[0],
    }
    before = new_gan()
    after = jax.jit(lambda state, data: updates[part](state, gan.draw(CONFIG, data, KEY), VECTORS))(
        before, EXAMPLES
    )
    for name, old, new in zip(gan.Gan._fields, before, after, strict=True):
        assert jax.tree.all(jax.tree.map(np.array_equal, old.params, new.params)) == (name != part)
        assert jax.tree.all(jax.tree.map(np.array_equal, old, new)) == (name != part)


@pytest.fixture(scope="module")
def generator():
    def train(state, data):
        step = gan.gan_step(CONFIG, 3)
        return jax.lax.scan(lambda state, key: step(state, data, key), state, jax.random.split(KEY, 300))[0]

    return jax.jit(train)(new_gan(), EXAMPLES).generator.params


def test_generated_features_teach_a_classifier_names_that_had_no_example(generator):
    real = EXAMPLES.labels != 1
    named = classifier_of(CONFIG, generator, VECTORS[3:], 500).logits(EXAMPLES.features[real]).argmax(1)
    assert np.mean(named == EXAMPLES.labels[real] // 2) > 0.95


@pytest.mark.parametrize("centre", [True, False])
def test_centred_vectors_ignore_what_all_names_have_in_common(generator, room_run, centre):
    names = zs3d_jax.load(room_run.path).rooms.vocabulary(["piano", "lamp"], None)
    settings = dataclasses.replace(CONFIG, centre_vectors=centre, synthetic_unseen=500)

    def logits(offset):
        seen = dataclasses.replace(names.seen[:3], vectors=VECTORS[:3] + offset)
        predictor = PfNetPredictor(None, seen, settings, generator, {"mean": 0, "spread": 1})
        new = dataclasses.replace(names.new[:2], vectors=VECTORS[3:] + offset)
        return predictor.classify(EXAMPLES.features, seen[:0], new)[:]

    assert np.allclose(logits(0), logits(2), atol=0.01) == centre


def test_raising_the_unseen_logits_is_what_more_features_or_a_class_weight_would_do():
    random, keys, points = np.random.default_rng(1), jax.random.split(KEY), np.float32([[-1], [0], [1]])

    def odds(share, weights=(1, 1), log_ratio=0):
        labels = (np.arange(20000) < share * 20000).astype(int)
        features = random.normal(labels - 0.5)[:, None]
        fitted = fit_classifier(features, labels, np.array(weights), 0, Schedule(600, 512, 0.01), keys)
        return np.diff(with_more_unseen(fitted.logits(points), 1, log_ratio))

    np.testing.assert_allclose(odds(0.5, log_ratio=np.log(4)), odds(0.8), atol=0.15)
    np.testing.assert_allclose(odds(0.5, weights=(1, 4)), odds(0.8), atol=0.15)


def test_no_count_makes_more_features_than_the_limit(generator, monkeypatch):
    monkeypatch.setattr(classifier, "MAX_FEATURES", 1000)
    monkeypatch.setattr(classifier, "fit_classifier", lambda *given: given)
    features, labels, *_ = classifier_of(CONFIG, generator, VECTORS, 10**12)
    assert len(features) == 1000 and np.bincount(labels).tolist() == [200] * 5
