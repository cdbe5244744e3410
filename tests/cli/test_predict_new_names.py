"""A run of our method takes the pretrained model's help with a name that it did not learn."""

import shutil

import numpy as np
import pytest

import zs3d_jax
from tests.serving import names, opened, write_room, write_solids
from tests.tiny import refused, zs3d
from zs3d_jax.features import siglip
from zs3d_jax.io.errors import DownloadError


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    return {"objects": write_solids(folder / "solids"), "scenes": write_room(folder / "room.npy")}


def used_pictures(run, source, **flags):
    answer = zs3d("predict", "--json", workdir=run.path, input=source, **flags).json()
    return (answer if isinstance(answer, dict) else answer[0])["protocol"]["pictures"]


@pytest.mark.parametrize(
    ("ours", "papers", "task"), [("shape_run", "conse_run", "objects"), ("room_run", "pfnet_run", "scenes")]
)
def test_only_a_new_name_brings_the_pictures_and_only_to_our_method(ours, papers, task, inputs, request):
    ours, papers, source = *map(request.getfixturevalue, (ours, papers)), inputs[task]
    assert used_pictures(ours, source, classes="chair,sofa")
    assert used_pictures(ours, source, classes="chair,harpsichord")  # The run has no vector for that.
    assert not used_pictures(ours, source, classes="Chairs,doors")
    assert not used_pictures(ours, source)
    assert not used_pictures(ours, source, classes="chair,sofa", use_pictures="false")
    assert not used_pictures(papers, source, classes="chair,sofa")


def test_python_does_the_same_and_needs_the_folder_no_longer(shape_run, room_run, inputs, tmp_path):
    shapes = zs3d_jax.load(shutil.copytree(shape_run.path, tmp_path / "run"))
    shutil.rmtree(tmp_path / "run")
    ring = inputs["objects"] / "ring0.ply"
    (row,) = zs3d("predict", "--json", workdir=shape_run.path, input=ring, classes="chair,sofa").json()
    answer = shapes.classify(ring, "chair,sofa")
    assert answer.scores == pytest.approx(row["scores"]) and answer.protocol == row["protocol"]
    assert not shapes.classify(ring, "chair,bed").protocol["pictures"]
    found = zs3d_jax.load(room_run.path).segment(zs3d_jax.read_cloud(inputs["scenes"]), ["sofa"])
    zs3d_jax.write_points(tmp_path / "out.las", found)
    assert found.protocol["pictures"] and b'"pictures": true' in (tmp_path / "out.las").read_bytes()


def test_offline_the_error_names_the_flag(shape_run, inputs, monkeypatch):
    def offline(*_):
        raise DownloadError("Offline mode is on.")

    monkeypatch.setattr(siglip.Siglip, "file", offline)
    reply = zs3d("predict", workdir=shape_run.path, input=inputs["objects"], classes="chair,sofa")
    refused(reply, "'sofa'", "Offline mode", "--use_pictures=false")


def test_a_name_typed_in_the_page_brings_them_too_and_undo_takes_them_away(room_run, inputs, tmp_path):
    flags = {"workdir": room_run.path, "input": inputs["scenes"], "out": tmp_path / "room.npy"}
    session = opened(**flags)
    first = session.found
    session.change({"kind": "add", "name": "harpsichord"})
    session.save()
    zs3d(
        "predict", "--json", **flags | {"classes": session.folder / "classes.txt", "out": tmp_path / "b.npy"}
    ).json()
    # The new name gets what `predict` gives it, and nothing else moves.
    is_new = np.load(tmp_path / "b.npy")["label"] == session.names.index("harpsichord")
    np.testing.assert_array_equal(names(session.found), np.where(is_new, "harpsichord", names(first)))
    assert session.found.protocol["pictures"] and not first.protocol["pictures"]
    session.change({"kind": "undo"})
    np.testing.assert_array_equal(session.found.labels, first.labels)


def test_the_page_for_shapes_does_the_same(shape_run, inputs, tmp_path):
    session = opened(
        workdir=shape_run.path, input=inputs["objects"], out=tmp_path / "a.json", classes="chair,bed"
    )
    assert not session.found[0].protocol["pictures"]
    session.change({"kind": "add", "name": "harpsichord"})
    session.save()
    assert '"pictures": true' in (tmp_path / "a.json").read_text()
