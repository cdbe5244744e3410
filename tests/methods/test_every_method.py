"""What must hold of every method in the table."""

import shutil

import numpy as np
import pytest

import zs3d_jax
from tests import easy, tiny
from tests.tiny import zs3d
from zs3d_jax.methods import METHODS, find_method
from zs3d_jax.reporting import published

GENZ = ("--generator_steps=200", "--features_a_class=50")
FLAGS = {
    "objects": (
        *tiny.SHAPES,
        "--narrow=8",
        "--epochs=12",
        "--label_smoothing=0.3",
        "--learning_rate=0.004",
        *GENZ,
    ),
    "scenes": (
        *tiny.ROOMS,
        "--narrow=8",
        "--max_steps=200",
        "--learning_rate=0.01",
        "--gan_learning_rate=0.003",
        "--synthetic_unseen=0",
        "--rehearsal_steps=100",
        *GENZ,
    ),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("easy")
    data = {
        "objects": easy.write_shapes(folder / "shapes.h5"),
        "scenes": easy.write_rooms(folder / "rooms.h5"),
    }
    return data | {"words": easy.write_words(folder / "words.txt")}


@pytest.fixture(
    scope="module", params=[(task, name) for task in METHODS for name in METHODS[task]], ids="-".join
)
def run(request, files, tmp_path_factory):
    task, name = request.param
    given = {"method": name, "data": files[task], "vectors": files["words"], "unseen": easy.UNSEEN}
    recipe = tiny.Recipe(
        tuple(tiny.arguments(*FLAGS[task], **given)), tmp_path_factory.mktemp("runs") / "run"
    )
    recipe.train(recipe.path).json()
    return recipe


def test_unseen_classes_beat_chance(run):
    results, protocol = run.results, run.results["protocol"]
    assert results["seen"]["macc"] > 80 and results["unseen"]["macc"] > 75
    scores = published.SCENES["s3dis_10_2"].get(protocol["method"]) if protocol["task"] == "scenes" else None
    if not scores or scores[2] > 0:  # Its published HACC.
        both, probability = results["generalized"], results["chance"]["generalized"]
        assert both["macc_unseen"] > 2 * probability and both["macc_seen"] > 2 * probability


def test_unseen_training_labels_reach_no_weight_but_those_of_the_supervised_bound(run, files, tmp_path):
    task, name = (run.results["protocol"][key] for key in ("task", "method"))
    results = run.train(tmp_path / "run", data=tiny.permuted(files[task], tmp_path / "data.h5")).json()
    assert (
        results["protocol"]["unseen_labels"]
        == find_method(task, name).reads_unseen_labels
        == (name == "supervised")
    )
    if name == "supervised":
        with pytest.raises(AssertionError, match="not equal"):
            tiny.assert_same_weights(run.path, tmp_path / "run")
    else:
        assert results == run.results
        tiny.assert_same_weights(run.path, tmp_path / "run")


def test_resuming_from_the_middle_of_every_stage_is_exact(run, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "run")
    for stage in (copy / "checkpoints").iterdir():
        shutil.rmtree(max(stage.iterdir(), key=lambda step: int(step.name)))
    reply = run.train(copy)
    assert (
        reply.json() == run.results
        and "backbone: resumed from step" in reply.err
        and "finished" not in reply.err
    )
    tiny.assert_same_weights(run.path, copy)


def test_batch_size_changes_no_score_and_scoring_changes_no_file(run):
    before = tiny.snapshot(run.path)
    assert zs3d("evaluate", "--json", workdir=run.path, batch_size=7).json() == run.results
    assert tiny.snapshot(run.path) == before


def test_features_have_a_row_for_each_item(run):
    model = zs3d_jax.load(run.path)
    if run.results["protocol"]["task"] == "objects":
        shapes = list(easy.shapes(1)[0])
        features = model.features(shapes)
        np.testing.assert_allclose(model.features(shapes[2]), features[2], atol=1e-4)
    else:
        shapes = easy.room(9).xyz
        features = model.features(easy.room(9))
    assert len(features) == len(shapes) and np.isfinite(features).all() and features.std(0).any()
