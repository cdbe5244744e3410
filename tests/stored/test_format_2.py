"""Runs, prepared files and edits folders as the second release wrote them (see write_format_2.py) still open."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests import serving
from tests.made_rooms import on
from tests.stored import checks
from tests.stored.write_format_2 import RUNS
from tests.tiny import zs3d
from zs3d_jax import read_cloud
from zs3d_jax.data import store
from zs3d_jax.data.datasets import open_dataset
from zs3d_jax.semantics.clicks import read_clicks


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return checks.unpack("format_2", tmp_path_factory.mktemp("stored"))


@pytest.fixture(autouse=True)
def inside(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)


@pytest.fixture
def edits(unpacked, monkeypatch, tmp_path):
    """The flags of both edits folders, in a copy that a test may change."""
    flags = checks.recorded("edits")
    for folder in ("edited", "solids"):
        shutil.copytree(folder, tmp_path / folder)
    shutil.copy("scan.npy", tmp_path)
    monkeypatch.chdir(tmp_path)
    return flags


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_predicts_scores_reports_and_resumes(name, tmp_path):
    # Its folder, as the release read it.
    data = {"data": "prepared_scans.h5"} if name == "scenes_raw" else {}
    checks.assert_answers_as_it_did(name, tmp_path, **data)
    checks.assert_resumes(name, tmp_path / "copy", **data)


def test_a_run_on_raw_scans_evaluates_and_resumes_on_its_folder(tmp_path):
    """Its test room is levelled again. The least move deals the points into other blocks, which small classes feel."""
    now, then = open_dataset("raw_scans"), store.load("prepared_scans.h5")
    np.testing.assert_allclose(now.read(3).xyz, then.read(3).xyz, atol=0.005)
    checks.interrupted("scenes_raw", tmp_path / "copy")
    stored = checks.recipe("scenes_raw")
    for results in (zs3d("evaluate", "--json", workdir=stored.path), stored.train(tmp_path / "copy")):
        assert results.json()["all"] == pytest.approx(stored.results["all"], abs=1.5)


def test_prepared_scans_open_whole():
    rooms = store.load("prepared_scans.h5")
    assert rooms.classes == tuple(Path("raw_scans/classes.txt").read_text().split())
    assert rooms.ids == ("outside_ground", "plain", "signed_colours", "tilted")
    for index, name in enumerate(rooms.ids):
        room, raw = rooms.read(index), np.loadtxt(f"raw_scans/{name}.csv", delimiter=",", skiprows=1)
        np.testing.assert_array_equal(room.labels, raw[:, 6])
        # Putting a room upright keeps its distances.
        reach = [np.linalg.norm(xyz - xyz[0], axis=1) for xyz in (room.xyz, raw[:, :3])]
        np.testing.assert_allclose(*reach, atol=1e-4)
        assert name == "signed_colours" or np.array_equal(room.rgb, raw[:, 3:6])


def test_prepared_meshes_open_whole():
    shapes = store.load("prepared_solids.h5")
    assert shapes.classes == ("ball", "plank", "ring") and shapes.points.shape == (6, 2048, 3)
    for index, name in enumerate(shapes.ids):
        figure, mesh = shapes.figure(index), read_cloud(Path("solids", Path(name).name))
        assert shapes.classes[shapes.labels[index]] == Path(name).parent.name
        assert len(figure.faces) == len(mesh.faces) and (figure.rgb == mesh.rgb[0]).all()


def test_a_scans_edits_open_with_those_that_were_not_saved_or_were_undone(edits):
    session = serving.opened(**edits["scan"])
    assert session.names == ["floor", "wall", "beam", "shelf", "107"]
    assert serving.part(session, "history")["redo"] == "an example of other"
    session.change({"kind": "redo"})
    session.save()
    assert [click.name for click in read_clicks(session.folder / "examples.csv")] == [
        "shelf",
        "107",
        "beam",
        "other",
    ]
    for panel, name in (("south", "other"), ("north", "beam"), ("poster", "107"), ("shelf", "shelf")):
        is_given = on(serving.ROOM, panel) & session.sheet.is_set
        assert (serving.names(session.found)[is_given] == name).sum() > 0.8 * on(serving.ROOM, panel).sum()
        session.change({"kind": "undo"})
    session.change({"kind": "undo"})
    assert session.names == ["floor", "wall", "beam"] and not session.sheet.is_set.any()
    # It is of today's format from the first edit on, and still has them all.
    assert len(serving.opened(**edits["scan"]).history.journal.undone) == 5


def test_the_edits_of_shapes_open(edits):
    session = serving.opened(**edits["shapes"])
    answers = zip(session.files, serving.part(session, "answers"), strict=True)
    assert {file: one["label"] for file, one in answers if one["is_set"]} == {
        "ball0.ply": "piano",
        "ring1.ply": "107",
    }


def test_predict_gives_the_labels_that_both_folders_saved(edits):
    zs3d("predict", "--json", **edits["scan"] | {"out": "again.las"}, edits="edited/scan.edits").json()
    again, saved = read_cloud("again.las"), read_cloud(edits["scan"]["out"])
    np.testing.assert_array_equal(serving.names(again), serving.names(saved))
    rows = zs3d("predict", "--json", task="objects", input="solids", edits="edited/answers.edits").json()
    with open(edits["shapes"]["out"], newline="") as file:
        assert [row["label"] for row in rows] == [row["label"] for row in csv.DictReader(file)]
