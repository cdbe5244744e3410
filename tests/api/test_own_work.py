"""A researcher's own method and labels, as docs/own_method.md has them."""

import importlib
import json
import re
import sys

import jax
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import zs3d_jax
from tests import easy, tiny
from tests.tiny import refused, zs3d
from zs3d_jax import nn
from zs3d_jax.methods.conse import Conse
from zs3d_jax.methods.devise import Devise

METHOD = "spread:Spread"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with the page's example in it."""
    example = re.search(r"```python\n(.*?)```", (tiny.ROOT / "docs" / "own_method.md").read_text(), re.S)[1]
    (tmp_path / "spread.py").write_text(example)
    easy.write_shapes(tmp_path / "shapes.h5"), easy.write_words(tmp_path / "words.txt")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("spread", None)


def easy_vocabulary():
    vectors = {name: np.array(traits) - 0.5 for name, traits in easy.TRAITS.items()}
    new = {name: vectors.pop(name) for name in easy.UNSEEN.split(",")}
    return zs3d_jax.Vocabulary.of(vectors, new)


def test_the_documented_method_trains_scores_and_predicts(folder):
    given = {"data": "shapes.h5", "vectors": "words.txt", "unseen": easy.UNSEEN}
    results = zs3d("train", "--json", method=METHOD, ridge=0.1, workdir="run", **given).json()
    assert results["unseen"]["top1"] > 90 and results["protocol"]["method"] == METHOD
    assert zs3d("evaluate", "--json", workdir="run", method=METHOD).json() == results
    np.save("a.npy", easy.shapes(1)[0][0])
    assert (
        zs3d("predict", "--json", workdir="run", method=METHOD, input="a.npy", classes="a,b").json()[0][
            "label"
        ]
        == "a"
    )
    refused(zs3d("train", method=METHOD, ridge=5, workdir="run", **given), "--ridge was 0.1")
    method = importlib.import_module("spread").Spread
    assert (
        zs3d_jax.train(zs3d_jax.load_dataset(given.pop("data")), "again", method=method, ridge=0.1, **given)
        == results
    )
    assert zs3d_jax.evaluate("again", method=method, data="shapes.h5") == results


def test_a_run_never_imports_what_only_its_folder_names(folder):
    given = {"data": "shapes.h5", "vectors": "words.txt", "unseen": easy.UNSEEN}
    zs3d("train", "--json", method=METHOD, workdir="run", **given).json()
    del sys.modules["spread"]
    refused(zs3d("evaluate", workdir="run"), METHOD)
    refused(zs3d("predict", workdir="run", input="shapes.h5"), METHOD)
    refused(zs3d("train", workdir="other", backbone_from="run", **given), "does not suit")
    assert zs3d("report", runs="run", out="report.md").status == 0 and "spread" not in sys.modules


@pytest.mark.parametrize(
    ("name", "said"), [("nowhere:X", "nowhere"), ("spread:np", "subclass"), (":", "package.module")]
)
def test_a_method_that_cannot_be_found_is_named(folder, name, said):
    refused(zs3d("train", method=name, data="shapes.h5", workdir="run"), said)


def test_a_sweep_puts_it_beside_the_published_scores(folder, shapes_file, words):
    given = {"grid": "objects_top_t", "data": shapes_file, "vectors": words, "seeds": "0,1", "out": "sweep"}
    assert zs3d("sweep", method=METHOD, where=f"method={METHOD}", **given).out.count("trained") == 2
    assert zs3d("report", runs="sweep", out="t.md").status == 0
    assert re.search(rf"\| {METHOD}.*\| [\d.]+ ± ", (folder / "t.md").read_text())


def test_methods_fit_on_arrays_with_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (points, labels), vocabulary = easy.shapes(), easy_vocabulary()
    shapes = zs3d_jax.TrainingShapes(points[labels < 6], labels[labels < 6], 6)
    predictor = Conse(narrow=8, points=32, batch_size=8, epochs=20).fit(shapes, vocabulary)
    named = predictor.score(predictor.describe(points[labels >= 6]), vocabulary.new).argmax(1)
    assert np.mean(named + 6 == labels[labels >= 6]) > 0.9
    room = easy.room(0)
    rooms = zs3d_jax.TrainingRooms.of(
        [zs3d_jax.Cloud(room.xyz, room.rgb, np.where(room.labels < 6, room.labels, -1))], 6
    )
    predictor = Devise(
        narrow=8, points=64, k=4, batch_size=4, voxel_size=0.12, max_steps=200, learning_rate=0.01
    ).fit(rooms, vocabulary)
    described = predictor.describe(room)
    named = predictor.score(described, vocabulary.seen).argmax(1)[described.index]
    assert np.mean((named == room.labels)[room.labels < 6]) > 0.8 and not list(tmp_path.iterdir())


def test_a_fit_with_no_folder_does_not_follow_the_callers_blas_threads():
    class Counting(Conse):
        def train(self, data, vocabulary, stages):
            counts.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

        def predictor(self, seen, stages):
            return None

    (points, labels), counts = easy.shapes(), set()
    with threadpool_limits(2, "blas"):
        Counting().fit(zs3d_jax.TrainingShapes(points[labels < 6], labels[labels < 6], 6), easy_vocabulary())
    assert counts == {1}


def test_the_public_layers_give_their_documented_shapes():
    points, key = np.zeros((2, 9, 3), np.float32), jax.random.PRNGKey(0)

    def shapes(module, *inputs):
        outputs = jax.eval_shape(lambda: module.init_with_output(key, *inputs, False)[0])
        return [leaf.shape for leaf in jax.tree.leaves(outputs)]

    assert shapes(nn.PointNet(), points) == [(2, 9, 128)] and shapes(nn.EdgeConvNet(4), points) == [
        (2, 9, 192)
    ]
    assert shapes(nn.Dgcnn(4), points) == [(2, 9, 192), (2, 9, 256)]
    assert (
        shapes(nn.EdgeConv((5, 7)), points, nn.knn(points, 4))
        == shapes(nn.SharedLayer(7), points)
        == [(2, 9, 7)]
    )
    assert shapes(nn.MaxPooling(6), points) == shapes(nn.NetVlad(2, 3), points) == [(2, 6)]


def test_another_tools_shape_labels_are_scored_by_id_or_path(folder):
    data, given = zs3d_jax.load_dataset("shapes.h5"), {"data": "shapes.h5", "unseen": easy.UNSEEN}
    truth = {data.ids[row]: data.classes[data.labels[row]] for row in np.flatnonzero(data.is_test)}
    rows = [
        {"file": f"C:\\shapes\\{name}.off", "label": label.replace("new_b", "New A")}
        for name, label in truth.items()
    ]
    (folder / "all.json").write_text(json.dumps(rows))
    results = zs3d("evaluate", "--json", predictions="all.json", **given).json()
    assert (results["seen"]["top1"], results["unseen"]["top1"], results["all"]["macc"]) == (100, 50, 87.5)
    assert "another tool" in zs3d("evaluate", predictions="all.json", **given).out
    lines = ["file;label", *(f"{name};{label}" for name, label in truth.items() if "new" in label)]
    for text, said in (
        (lines, None),
        (lines[:-1], "no answer"),
        ([*lines[:-1], lines[-1] + "x"], "no class"),
    ):
        (folder / "unseen.csv").write_text("\n".join(text))
        reply = zs3d("evaluate", "--json", predictions="unseen.csv", **given)
        if said:
            refused(reply, said)
        else:
            assert reply.json()["unseen"]["top1"] == 100 and "seen" not in reply.json()


def test_room_labels_score_the_same_as_the_run_that_wrote_them(room_run, rooms_file, tmp_path):
    zs3d("predict", "--json", workdir=room_run.path, input=rooms_file, out=tmp_path / "ours").json()
    results = zs3d_jax.evaluate(predictions=tmp_path / "ours", data=rooms_file)
    assert results["generalized"].items() < room_run.results["generalized"].items()  # Labels give no curve.
    labels = zs3d_jax.load_dataset(rooms_file).read(3).labels
    np.save(tmp_path / "room_4.npy", labels), np.savetxt(tmp_path / "short.txt", labels[1:], "%d")
    assert zs3d_jax.evaluate(predictions=tmp_path / "room_4.npy", data=rooms_file)["all"]["miou"] == 100
    refused(zs3d("evaluate", predictions=tmp_path / "short.txt", data=rooms_file), f"{len(labels):,} labels")
