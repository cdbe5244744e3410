"""A scan's session, without the page. The image model is the tiny random one."""

import dataclasses
import errno
import json
import statistics
import tarfile

import numpy as np
import pytest
import trimesh

from tests import tiny
from tests.made_rooms import PANELS, on
from tests.serving import ROOM, SCRIPT, Tab, click, names, new_session, opened, part, unpacked, write_room
from tests.stored import checks
from tests.tiny import ROOT, refused, zs3d
from zs3d_jax import edited_scan, read_cloud
from zs3d_jax.data.datasets import open_dataset
from zs3d_jax.io import outputs
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_classes
from zs3d_jax.io.names import name_key
from zs3d_jax.live import saving
from zs3d_jax.semantics.clicks import read_clicks


def entry_on(session, panel):
    name = statistics.mode(names(session.found)[on(ROOM, panel)])
    return next(entry for entry in part(session, "classes") if entry["id"] == name)


def assert_predict_agrees(session, flags):
    again = flags["out"].with_stem("again")
    saved = {"edits": session.folder, "out": again}
    zs3d("predict", "--json", **flags | saved).json()
    ours, theirs = read_cloud(flags["out"]), read_cloud(again)
    assert ours.model_labelled and ours.classes == theirs.classes
    np.testing.assert_equal((ours.labels, ours.attributes), (theirs.labels, theirs.attributes))
    return ours


def test_predict_gives_the_saved_labels_and_objects_from_the_edits_folder(flags, tmp_path):
    (tmp_path / "given.csv").write_text(
        "x,y,z,name\n500001.5,4000001.25,120,Floors\n500000,4000001,121,west\n"
    )
    flags |= {"examples": tmp_path / "given.csv", "objects": tmp_path / "objects.csv"}
    session = opened(**flags)
    session.change({"kind": "add", "name": f'=1+1, 107, 3 seater, my "list", {SCRIPT}'})
    click(session, "shelf", "=1+1")
    click(session, "poster", SCRIPT)
    click(session, "north", "other")
    click(session, "west", "107")
    click(session, "south", "beam")
    session.change({"kind": "remove", "name": "beam"})
    session.save()
    assert "'=1+1" in (tmp_path / "objects.csv").read_text() and part(session, "history")["saved"]
    assert ",'=1+1," in (session.folder / "examples.csv").read_text()
    saved = assert_predict_agrees(session, flags | {"objects": tmp_path / "again.csv"})
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "objects.csv").read_text()
    np.testing.assert_array_equal(
        edited_scan(read_cloud(flags["input"]), session.folder).labels, saved.labels
    )
    assert saved.classes == ("floor", "wall", "west", "=1+1", "107", "3 seater", 'my "list"', SCRIPT, "other")
    assert (names(saved)[on(ROOM, "shelf")] == "=1+1").mean() > 0.9


def test_predict_refuses_edits_that_were_never_saved_or_are_of_another_scan(flags):
    session = opened(**flags)
    click(session, "shelf", "beam")
    refused(zs3d("predict", **flags, edits=session.folder), "once you have pressed Save")
    session.save()
    write_room(flags["input"], dataclasses.replace(ROOM, xyz=ROOM.xyz + 1))
    refused(zs3d("predict", **flags, edits=session.folder), "another input")


def test_a_class_has_its_area_and_keeps_its_colour(flags):
    session = opened(**flags)
    session.change({"kind": "add", "name": "107"})
    click(session, "shelf", "107")
    before = entry_on(session, "shelf")
    assert before["area"] == pytest.approx(0.42, rel=0.35)
    whole = sum(np.linalg.norm(np.cross(first, second)) for _, first, second, _ in PANELS.values())
    assert sum(entry["area"] for entry in part(session, "classes")) == pytest.approx(whole, rel=0.1)
    session.change({"kind": "remove", "name": "beam"})
    assert entry_on(session, "shelf") == before


def test_a_mesh_in_other_axes_and_units_is_clicked_on_its_faces(flags, tmp_path):
    trimesh.creation.box((1500, 2000, 1200)).export(tmp_path / "box.ply")
    flags |= {"input": tmp_path / "box.ply", "out": tmp_path / "out.ply", "up_axis": "y", "units": "mm"}
    session = opened(**flags)
    item = (tab := Tab(session)).item_at([0, -1000, 0])
    tab.label(tab.ask("click", item=item, step=1, hidden=[]), "beam")
    assert unpacked(tab.ask("labels")["prediction"], "<u2")[item] == 2
    session.save()
    (example,) = read_clicks(session.folder / "examples.csv")
    assert example[:3] == pytest.approx([0, -1000, 0], abs=60)
    assert_predict_agrees(session, flags)


def test_a_run_keeps_its_classes_and_learns_a_name_without_a_word_from_clicks(flags, tmp_path):
    with tarfile.open(ROOT / "tests/stored/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    flags = {"workdir": tmp_path / "format_1/scenes_calibrated", "input": flags["input"], "out": flags["out"]}
    session = opened(**(flags := flags | {"use_pictures": "false"}))
    with pytest.raises(InputError, match="always has 'wall'"):
        session.change({"kind": "remove", "name": "wall"})
    session.change({"kind": "add", "name": "zq107"})
    click(session, "shelf", "zq107")
    session.save()
    assert (
        entry_on(session, "shelf")["name"] == "zq107"
        and "zq107" in assert_predict_agrees(session, flags).classes
    )


def test_saved_scans_train_a_model_of_their_own(flags, tmp_path, words):
    for number, thing in enumerate(["107", "chair", "107"]):
        source = write_room(tmp_path / f"{number}.npy", dataclasses.replace(ROOM, xyz=ROOM.xyz + number // 2))
        session = opened(
            **flags | {"input": source, "out": tmp_path / f"scans/{number}.las", "classes": "floor,wall"}
        )
        session.change({"kind": "add", "name": thing})
        for panel, name in (("floor", "floor"), ("south", "wall"), ("poster", "other"), ("shelf", thing)):
            click(session, panel, name)
        session.save()
    given = {"data": tmp_path / "scans", "workdir": tmp_path / "run", "vectors": words, "max_steps": 30}
    reply = zs3d("train", *tiny.ROOMS, "--json", "--unseen=none", **given)
    assert reply.json()["all"]["miou"] > 0
    answer = zs3d("predict", "--json", workdir=tmp_path / "run", input=flags["input"]).json()
    assert {"floor", "wall", "107"} <= set(answer["classes"]) and answer["counts"]["wall"] > 0


@pytest.mark.parametrize(
    "name", ["107", "007", "-1", "1.0", "3 seater", "# old", "a #b", "- x", "a;b", "room", "=1"]
)
@pytest.mark.parametrize("others", [[], ["floor"]])
def test_the_list_for_training_holds_any_name(name, others, tmp_path):
    saving.extend_training_classes(tmp_path / "classes.txt", [name])
    saving.extend_training_classes(tmp_path / "classes.txt", [*others, name])
    listed = read_classes(tmp_path / "classes.txt").values()
    assert list(map(name_key, listed)) == list(map(name_key, [name, *others]))


def test_the_advice_for_a_class_that_the_list_lacks_works(tmp_path):
    folder = checks.unpack("format_2", tmp_path) / "edited"
    (folder / "answers.csv").unlink()
    with pytest.raises(InputError, match="that is `107,3`"):
        open_dataset(folder)
    with open(folder / "classes.txt", "a") as file:
        file.write("107,3")
    assert open_dataset(folder).classes[3] == "107" and open_dataset(folder).class_counts[0, 3] > 50


def test_a_list_of_classes_that_the_user_wrote_is_left_alone(flags):
    outputs.write_text(flags["out"].with_name("classes.txt"), "mine\n")
    opened(**flags).save()
    assert flags["out"].with_name("classes.txt").read_text() == "mine\n"


def test_an_edit_that_cannot_be_kept_is_not_shown(flags, monkeypatch):
    session = opened(**flags)
    click(session, "floor", "floor")
    before = session.board.since(0)

    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(outputs, "_sync", full)
    with pytest.raises(InputError, match="no space"):
        click(session, "shelf", "beam")
    assert session.board.since(0) == before
    assert len(json.loads((session.folder / "journal.json").read_text())["done"]) == 1


def test_edits_that_make_no_sense_are_refused_and_change_nothing(flags):
    session = opened(**flags | {"classes": "floor"})
    for request, words in [
        ({"kind": "add", "name": " , "}, "Type a name"),
        ({"kind": "add", "name": "Floors"}, "already a class 'floor'"),
        ({"kind": "add", "name": "x" * 61}, "at most 60"),
        ({"kind": "add", "name": "--"}, "cannot be a name"),
        ({"kind": "add", "name": "a\x1b[2J"}, "cannot be a name"),
        ({"kind": "remove", "name": "floor"}, "no name that the model knows"),
        ({"kind": "only", "name": "107"}, "no name that the model knows"),
        ({"kind": "remove", "name": "other"}, "always has"),
        ({"kind": "rename", "name": "floor", "to": "Other"}, "already a class"),
        ({"kind": "rename", "name": "floor", "to": "rug, mat"}, "one name"),
        ({"kind": "label", "name": "sofa", "selections": [1]}, "not one of the classes"),
        ({"kind": "label", "name": "floor", "selections": []}, "Nothing is selected"),
        ({"kind": "label", "name": "floor", "selections": [77, []]}, "Select that again"),
        ({"kind": "label", "name": "floor", "selections": "0"}, "needs `selections`"),
        ({"kind": "accept", "instance": 999}, "no longer there"),
        ({"kind": "undo"}, "nothing to undo"),
        ({"kind": "paint", "name": "floor"}, "not an edit"),
        ({}, "needs `kind`"),
    ]:
        with pytest.raises(InputError, match=words):
            session.change(request)
    assert part(session, "history")["edits"] == 0 and not (session.folder / "journal.json").exists()


def test_the_edits_of_one_scan_are_never_applied_to_another(flags):
    click(opened(**flags), "floor", "floor")
    write_room(flags["input"], dataclasses.replace(ROOM, xyz=ROOM.xyz + 1))
    with pytest.raises(InputError, match="another input"):
        opened(**flags)


def test_slips_in_the_flags_are_refused_before_anything_is_served(flags, tmp_path):
    for changed, words in [
        ({"out": ""}, "--out is missing"),
        ({"out": tmp_path / "out"}, "no ending"),
        ({"out": tmp_path / "out.csv"}, ".las"),
        ({"out": flags["input"]}, "is an input"),
        ({"input": tmp_path / "absent.las"}, "nothing at"),
        ({"examples": tmp_path / "scans/room.edits/examples.csv"}, "carries on"),
        ({"port": 70000}, "out of range"),
    ]:
        refused(zs3d("label", "--browser=false", **flags | changed), words)
    with new_session(**flags).locked():
        refused(zs3d("label", "--browser=false", **flags), "Another `zs3d label`")
    write_room(tmp_path / "second.npy")
    refused(zs3d("label", "--browser=false", **flags | {"input": tmp_path}), "2 scans")
