"""What must hold of every method in the table, and of the pretrained model."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import zs3d_jax
from tests import easy, tiny
from tests.buildings import labels_among
from tests.models import downloaded
from tests.tiny import zs3d
from zs3d_jax.data import generated, store
from zs3d_jax.features import siglip
from zs3d_jax.methods import METHODS, PRETRAINED, find_method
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


TRAINED = [(task, name) for task in METHODS for name in METHODS[task]]
trained_only = pytest.mark.parametrize("run", TRAINED, indirect=True, ids="-".join)


@dataclasses.dataclass
class Pretrained:
    """In place of a run. It knows names by their meaning, so its data is furniture and not that of `easy`."""

    path: Path  # The folder of its data.

    def __post_init__(self):
        self.data = self.path / "data.h5"

    def write(self, task):
        if task == "scenes":
            names = ("ceiling", "floor", "wall", "door", "window", "chair", "sofa", "table", "cabinet")
            about = store.About("scans", None, True, (*names, "clutter"))
            scans = (generated.make_scanned_room(seed, "living room", False, 300) for seed in (0, 1))
            clouds = (dataclasses.replace(scan.cloud, labels=labels_among(scan, names)) for scan in scans)
            store.save_rooms(self.data, about, zip("ab", clouds, strict=True), ["b"])
        else:
            random, names = np.random.default_rng(0), ("chair", "bottle", "sofa", "table", "cup")
            points = [generated.make_shape(name, random, 1024) for name in names * 2]
            about, numbers = store.About("furniture", None, True, names), np.arange(len(points))
            store.save_shapes(self.data, about, points, numbers % 5, numbers >= 5, list(map(str, numbers)))
        self.results = self.evaluate().json()
        return self

    def evaluate(self, **flags):
        return zs3d("evaluate", "--json", **{"data": self.data, "unseen": "sofa,table"} | flags)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("easy")
    data = {
        "objects": easy.write_shapes(folder / "shapes.h5"),
        "scenes": easy.write_rooms(folder / "rooms.h5"),
    }
    return data | {"words": easy.write_words(folder / "words.txt")}


@pytest.fixture(scope="module", params=TRAINED + [(task, "pretrained") for task in PRETRAINED], ids="-".join)
def run(request, files, tmp_path_factory):
    task, name = request.param
    if name == "pretrained":
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv(siglip.FOLDER_VARIABLE)
            downloaded(lambda: siglip.load_siglip().image_config)
            yield Pretrained(tmp_path_factory.mktemp("pretrained")).write(task)
        return
    given = {"method": name, "data": files[task], "vectors": files["words"], "unseen": easy.UNSEEN}
    recipe = tiny.Recipe(
        tuple(tiny.arguments(*FLAGS[task], **given)), tmp_path_factory.mktemp("runs") / "run"
    )
    recipe.train(recipe.path).json()
    yield recipe


def test_unseen_classes_beat_chance(run):
    results, protocol = run.results, run.results["protocol"]
    assert results["seen"]["macc"] > 80 and results["unseen"]["macc"] > 75
    scores = published.SCENES["s3dis_10_2"].get(protocol["method"]) if protocol["task"] == "scenes" else None
    if not scores or scores[2] > 0:  # Its published HACC.
        both, probability = results["generalized"], results["chance"]["generalized"]
        assert both["macc_unseen"] > 2 * probability and both["macc_seen"] > 2 * probability


def test_unseen_training_labels_reach_no_weight_but_those_of_the_supervised_bound(run, files, tmp_path):
    task, name = (run.results["protocol"][key] for key in ("task", "method"))
    if name == "pretrained":
        assert run.evaluate(data=tiny.permuted(run.data, tmp_path / "data.h5")).json() == run.results
        assert not run.results["protocol"]["unseen_labels"]
        return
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


@trained_only
def test_resuming_from_the_middle_of_every_stage_is_exact(run, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "run")
    for stage in (copy / "checkpoints").iterdir():
        shutil.rmtree(max(stage.iterdir(), key=lambda step: int(step.name)))
    with threadpool_limits(1, "blas"):  # As a caller may have it.
        reply = run.train(copy)
    assert (
        reply.json() == run.results
        and "backbone: resumed from step" in reply.err
        and "finished" not in reply.err
    )
    tiny.assert_same_weights(run.path, copy)


def test_batch_size_changes_no_score_and_scoring_changes_no_file(run):
    before = tiny.snapshot(run.path)
    if isinstance(run, Pretrained):  # It now answers from its cache, too.
        assert run.evaluate(batch_size=7).json() == run.results
    else:
        assert zs3d("evaluate", "--json", workdir=run.path, batch_size=7).json() == run.results
    assert tiny.snapshot(run.path) == before


def test_features_have_a_row_for_each_item(run):
    is_pretrained, task = isinstance(run, Pretrained), run.results["protocol"]["task"]
    model = zs3d_jax.pretrained() if is_pretrained else zs3d_jax.load(run.path)
    if task == "objects":
        shapes = list(easy.shapes(1)[0])[: 3 if is_pretrained else None]
        features = model.features(shapes, task=task)
        np.testing.assert_allclose(model.features(shapes[2], task=task), features[2], atol=1e-4)
    else:
        room = store.load(run.data).read(1) if is_pretrained else easy.room(9)
        shapes, features = room.xyz, model.features(room, task=task)
    assert len(features) == len(shapes) and np.isfinite(features).all() and features.std(0).any()
