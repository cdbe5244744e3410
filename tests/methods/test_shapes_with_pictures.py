import numpy as np
import pytest

import zs3d_jax
from zs3d_jax.data import store
from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.io.weights import fitted
from zs3d_jax.methods.held_out_shapes import held_out
from zs3d_jax.methods.pretrained.shapes_with_run import SPREADS, joining_weights
from zs3d_jax.runs.run import open_run

PRIOR = fitted()["run_with_pictures"]


def test_a_run_keeps_training_shapes_of_both_sides_in_step_with_its_evidence(shape_run, shapes_file):
    run, data = open_run(shape_run.path), store.load(shapes_file)
    ((kept, evidence),) = held_out(run.stages)
    truth = evidence["truth"][kept["rows"]]
    assert set(evidence["held"][truth]) == {False, True}
    for points, label in zip(kept["points"], truth, strict=True):
        (row,) = np.flatnonzero((data.points == points).all(axis=(1, 2)))
        assert not data.is_test[row] and data.classes[data.labels[row]] == run.labels[label]


@pytest.mark.parametrize(("useful", "useless"), [("pictures", "seen"), ("seen", "pictures")])
def test_the_weights_move_towards_the_evidence_that_is_right(useful, useless):
    random = np.random.default_rng(0)
    noise, truth = random.normal(0, 2, (2, 200, 6)), random.integers(6, size=200)
    evidence = {useful: Evidence(noise[0] + 8 * np.eye(6)[truth]), useless: Evidence(noise[1])}
    weights = joining_weights([(evidence, truth)], PRIOR, SPREADS)
    assert weights[useful] > PRIOR[useful] + 0.1 and weights[useless] < PRIOR[useless] - 0.1


@pytest.mark.parametrize(("run", "is_fitted"), [("shape_run", True), ("conse_run", False)])
def test_pictures_join_a_run_and_the_protocol_says_so(run, is_fitted, request, shapes_file, monkeypatch):
    def few(stages):
        return [
            ({name: array[::12] for name, array in kept.items()}, rest) for kept, rest in held_out(stages)
        ]

    monkeypatch.setattr("zs3d_jax.runs.run.held_out", few)
    workdir, shapes = request.getfixturevalue(run).path, store.load(shapes_file).points[[0, 100]]
    model = zs3d_jax.load(workdir, use_pictures=True)
    predictor = model.shapes.predictor
    assert (predictor.joining != PRIOR) == is_fitted and predictor.protocol()["pictures"]
    # Among new names the pictures decide, and they need no word vector.
    names = "sofa,cup,zeppelin"
    joined, alone = model.classify(shapes, names), zs3d_jax.pretrained().classify(shapes, names)
    for one, other in zip(joined, alone, strict=True):
        assert sorted(one.scores, key=one.scores.get) == sorted(other.scores, key=other.scores.get)
    # Among seen names, with the pictures' weight at 0, the run does.
    object.__setattr__(predictor, "joining", PRIOR | {"pictures": 0, "seen": 1})
    plain = zs3d_jax.load(workdir).classify(shapes[0], "bed,chair,lamp").scores
    assert model.classify(shapes[0], "bed,chair,lamp").scores == pytest.approx(plain, abs=1e-5)
