import numpy as np
import pytest
from scipy import special

from zs3d_jax.evidence.joint import refine_with_gate
from zs3d_jax.evidence.sizes import size_evidence
from zs3d_jax.features.space import unit
from zs3d_jax.geometry.boxes import box_sides
from zs3d_jax.methods.conse import conse

NAN = np.nan


@pytest.mark.parametrize("top_t", [1, 3, 99])
def test_conse_matches_a_plain_loop(top_t):
    random = np.random.default_rng(top_t)
    logits, seen, names = random.normal(size=(5, 7)), random.normal(size=(7, 4)), random.normal(size=(3, 4))
    for row, cosines in zip(special.softmax(logits, axis=1), conse(logits, seen, names, top_t), strict=True):
        top = np.argsort(-row)[:top_t]
        blend = sum(row[c] * seen[c] for c in top) / row[top].sum()
        np.testing.assert_allclose(
            cosines, [blend @ n / np.linalg.norm(blend) / np.linalg.norm(n) for n in names]
        )


def test_a_box_is_measured_whichever_way_it_faces():
    box = np.random.default_rng(0).random((2000, 3)) * [1, 3, 2]
    turns = [[[np.cos(a), np.sin(a), 0], [-np.sin(a), np.cos(a), 0], [0, 0, 1]] for a in (0, 0.4, 2)]
    np.testing.assert_allclose(box_sides(box @ np.array(turns)), [[3, 1, 2]] * 3, atol=0.05)


def test_size_hints_count_proportions_alone_and_may_be_partial():
    sides = np.array([[2, 1.5, 0.6], [0.5, 0.5, 1.0]])
    bed, in_cm, swapped, partial, one_side = size_evidence(
        sides, np.array([[2, 1.5, 0.6], [200, 150, 60], [1.5, 2, 0.6], [2, NAN, 0.6], [NAN, NAN, 0.6]])
    ).scores.T
    assert bed[0] > 0 > bed[1] and partial[0] > 0 > partial[1] and not one_side.any()
    np.testing.assert_allclose([in_cm, swapped], [bed, bed], rtol=1e-5)


@pytest.mark.parametrize("cluster", [False, True])
@pytest.mark.parametrize("counts", [[40] * 6, [200, 40, 40, 40, 40, 40], [90, 90, 60, 0, 0, 0], [1] * 6])
def test_joint_refinement_does_no_worse_whatever_the_class_counts(counts, cluster):
    for seed in range(5):
        random, truth = np.random.default_rng(seed), np.repeat(np.arange(6), counts)
        features = unit(random.normal(size=(6, 32))[truth] + random.normal(size=(len(truth), 32)))
        scores = 1.2 * np.eye(6)[truth] + random.normal(size=(len(truth), 6))
        alone, together = (
            np.mean(s.argmax(1) == truth)
            for s in (scores, refine_with_gate(scores, np.zeros(len(truth)), features, cluster)[0])
        )
        assert together >= alone + 0.2 * (len(truth) > 6)
