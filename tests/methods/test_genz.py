import dataclasses

import jax
import numpy as np
import pytest
from scipy import special

from zs3d_jax.methods.genz.generator import BANDWIDTHS, discrepancy
from zs3d_jax.methods.genz.model import GenZ, GenZSettings, less_constant, train_genz
from zs3d_jax.runtime.loop import Stages

RANDOM = np.random.default_rng(0)


def test_the_discrepancy_is_the_root_of_the_textbook_mmd():
    def mean_kernel(first, second):
        pairs = [np.sum((x - y) ** 2) for x in first for y in second]
        return sum(np.exp(-np.array(pairs) / (2 * bandwidth)).mean() for bandwidth in BANDWIDTHS)

    real, fake = RANDOM.normal(size=(7, 5)), RANDOM.normal(1, 2, (7, 5))
    expected = np.sqrt(mean_kernel(real, real) + mean_kernel(fake, fake) - 2 * mean_kernel(real, fake))
    assert discrepancy(real, fake) == pytest.approx(expected, rel=1e-4)
    assert np.isfinite(jax.jit(jax.grad(discrepancy))(real, real)).all()


@pytest.mark.parametrize("constant", [0, 0.3, 0.9, 0.99999])
@pytest.mark.parametrize("sureness", [1, 30])
def test_the_answer_is_that_of_the_lowered_probabilities_and_each_side_keeps_its_order(constant, sureness):
    logits = RANDOM.normal(0, sureness, (500, 7))
    lowered = less_constant(logits, 4, constant)
    expected = special.softmax(logits, axis=1) - constant * (np.arange(7) < 4)
    np.testing.assert_array_equal(lowered.argmax(1), expected.argmax(1))
    for side in (slice(4), slice(4, 7)):
        np.testing.assert_array_equal(lowered[:, side].argsort(1), logits[:, side].argsort(1))


def test_it_names_what_lies_between_seen_classes_and_the_weight_favours_new_names():
    vectors, labels = (
        np.float32([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0], [0, 0.5, 0.5]]),
        np.arange(250) % 5,
    )
    features = (vectors[labels] + RANDOM.normal(0, 0.05, (250, 3))).astype(np.float32)
    settings, stages = GenZSettings(generator_steps=200, features_a_class=50), Stages()
    train_genz(settings, lambda: (features[labels < 3], labels[labels < 3]), [], vectors[:3], stages)
    models = [GenZ.restore(dataclasses.replace(settings, unseen_weight=weight), stages) for weight in (1, 50)]
    even, weighted = (model.logits(features, 3, vectors[3:]).argmax(1) for model in models)
    assert models[0].constant == 0 and np.mean(even == labels) > 0.8
    assert np.mean(weighted >= 3) > np.mean(even >= 3)
