"""Save loses nothing, and a saved job stays as it is under a newer model. Edits folder 1 is the stored one."""

import csv
import dataclasses
import json
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest
import trimesh

from tests.made_rooms import on
from tests.serving import ROOM, Tab, click, move, names, opened, part, write_room, write_solids
from tests.stored import checks
from zs3d_jax import read_cloud
from zs3d_jax.data.files import write_labelled
from zs3d_jax.io.errors import InputError
from zs3d_jax.live.remembering import RememberingModel, RememberingPredictor

SCAN = {"task": "scenes", "input": "scan.npy", "out": "edited/scan.las", "classes": "floor,wall,beam"}
SHAPES = {"task": "objects", "input": "solids", "out": "edited/answers.csv", "classes": "teapot,piano"}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return checks.unpack("format_2", tmp_path_factory.mktemp("stored"))


@pytest.fixture(autouse=True)
def inside(unpacked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(unpacked / "solids", "solids")
    shutil.copy(unpacked / "scan.npy", ".")


@pytest.fixture(params=["stored", "new"])
def is_stored(request, unpacked):
    return request.param == "stored" and bool(shutil.copytree(unpacked / "edited", "edited"))


@pytest.fixture
def saved_scan(is_stored):
    """Saved with a shelf and a poster. The click on the north wall came after the Save."""
    if not is_stored:
        session = opened(**SCAN)
        session.change({"kind": "add", "name": "shelf, 107"})
        click(session, "shelf", "shelf")
        click(session, "poster", "107")
        session.save()
        click(session, "north", "beam")
    return read_cloud(SCAN["out"])


@pytest.fixture
def saved_shapes(is_stored):
    if not is_stored:
        session = opened(**SHAPES)
        session.change({"kind": "add", "name": "107"})
        move(session, "piano", "ball0.ply")
        move(session, "107", "ring1.ply")
        session.save()
    return answers()


def newer_model(monkeypatch):
    """It takes every point for a beam, and every shape but the examples for a teapot."""

    def score(self, description, vocabulary, score=RememberingPredictor.score):
        scores = np.zeros(score(self, description, vocabulary).shape, np.float32)
        scores[:, vocabulary.labels.index("beam" if "beam" in vocabulary.labels else "floor")] = 3
        return scores

    def answer(self, samples, question, joint, answer=RememberingModel.answer):
        shown = question.examples.features if question.examples else []
        return [
            found
            if any(np.allclose(row, one, atol=1e-5) for one in shown)
            else dataclasses.replace(found, label="teapot", match=0.5)
            for row, found in zip(
                self.describe(samples).features, answer(self, samples, question, joint), strict=True
            )
        ]

    monkeypatch.setattr(RememberingPredictor, "score", score)
    monkeypatch.setattr(RememberingModel, "answer", answer)


def answers(out=SHAPES["out"]):
    with open(out, newline="") as file:
        return {Path(row["file"]).name: row["label"] for row in csv.DictReader(file)}


def assert_only_changed(now, then, panel, name):
    changed = now != then
    assert (now[on(ROOM, panel)] == name).mean() > 0.8 and (now[changed] == name).all()
    assert (changed & ~on(ROOM, panel)).mean() < 0.03


def test_a_scan_starts_from_its_saved_labels_and_the_edits_made_since(saved_scan, monkeypatch):
    newer_model(monkeypatch)
    session = opened(**SCAN, objects="objects.csv")
    assert not part(session, "history")["saved"]
    assert_only_changed(names(session.found), names(saved_scan), "north", "beam")
    session.change({"kind": "undo"})
    session.save()
    again = read_cloud(SCAN["out"])
    assert again.classes == saved_scan.classes
    np.testing.assert_array_equal(again.labels, saved_scan.labels)
    np.testing.assert_array_equal(again.attributes["confidence"], saved_scan.attributes["confidence"])
    assert ",107," in Path("objects.csv").read_text() and "107,3" in Path("edited/classes.txt").read_text()
    # Undo goes on past the Save: the poster is given back to the model, and nothing else moves.
    session.change({"kind": "undo"})
    now, then = names(session.found), names(saved_scan)
    assert "107" not in now and (now == then)[then != "107"].all()
    session.change({"kind": "redo"})
    np.testing.assert_array_equal(names(session.found), then)
    # The newer model's own class can be given by a click, and removing it leaves the other classes alone.
    click(session, "floor", "beam")
    assert_only_changed(names(session.found), then, "floor", "beam")
    session.change({"kind": "undo"})
    session.change({"kind": "remove", "name": "beam"})
    assert (names(session.found) == then)[then != "beam"].all() and "beam" not in session.found.classes


def test_other_flags_and_a_missing_journal_take_nothing_from_a_scan(saved_scan):
    clicks = Path("edited/scan.edits/examples.csv").read_text()
    Path("edited/scan.edits/journal.json").unlink()
    flags = SCAN | {"classes": "door,window"}
    session = opened(**flags)
    session.change({"kind": "add", "name": "lamp"})
    session.change({"kind": "undo"})
    opened(**flags).save()
    assert Path("edited/scan.edits/examples.csv").read_text() == clicks
    np.testing.assert_array_equal(names(again := read_cloud(SCAN["out"])), names(saved_scan))
    assert again.classes == (*saved_scan.classes[:-1], "door", "window", "other")
    Path("edited/scan.edits/journal.json").unlink()
    write_room("scan.npy", dataclasses.replace(ROOM, xyz=ROOM.xyz + 0.2))
    with pytest.raises(InputError, match="another input"):
        opened(**flags)


def test_another_scan_is_refused_where_only_the_output_tells(unpacked):
    shutil.copytree(unpacked / "edited", "edited", ignore=shutil.ignore_patterns("journal.json"))
    write_room("scan.npy", dataclasses.replace(ROOM, xyz=ROOM.xyz + 0.2))
    with pytest.raises(InputError, match="another input"):
        opened(**SCAN)


@pytest.mark.parametrize(("flag", "out"), [("keep", "a.ply"), ("drop", "a.laz")])
@pytest.mark.parametrize("has_record", [False, True])
def test_a_thinned_output_keeps_its_points(flag, out, has_record, monkeypatch):
    flags = SCAN | {flag: "wall", "out": out}
    session = opened(**flags)
    for panel, name in (("floor", "floor"), ("north", "wall"), ("south", "wall")):
        click(session, panel, name)
    session.save()
    saved, whole = read_cloud(out), names(session.found)
    assert 0 < len(saved.xyz) < len(ROOM.xyz)
    if not has_record:  # As edits folder 1 is.
        for file in ("saved.npz", "journal.json"):
            Path("a.edits", file).unlink()
    newer_model(monkeypatch)
    session = opened(**flags)
    session.save()
    np.testing.assert_equal((read_cloud(out).xyz, read_cloud(out).labels), (saved.xyz, saved.labels))
    assert not has_record or (names(session.found) == whole).all()


def test_an_edit_that_was_undone_after_the_save_stays_undone():
    session = opened(**SCAN)
    click(session, "shelf", "beam")
    session.save()
    session.change({"kind": "undo"})
    click(session, "poster", "wall")
    again = opened(**SCAN)
    assert again.history.journal == session.history.journal
    np.testing.assert_equal(
        (names(again.found), again.found.confidence), (names(session.found), session.found.confidence)
    )


def test_a_coarse_mesh_keeps_the_labels_of_its_faces_though_its_output_is_gone(monkeypatch):
    trimesh.creation.box((1.5, 2, 1.2)).export("box.ply")
    flags = SCAN | {"input": "box.ply", "out": "out.ply", "up_axis": "z", "units": "m"}
    session = opened(**flags)
    tab = Tab(session)
    tab.label(tab.ask("click", item=100, step=1, hidden=[]), "wall")
    session.save()
    Path("out.ply").unlink()
    newer_model(monkeypatch)
    assert Tab(opened(**flags)).ask("labels")["prediction"] == tab.ask("labels")["prediction"]


def test_a_scan_that_is_rewritten_while_the_page_is_open_is_saved_as_it_was_read():
    opened(**SCAN | {"out": "raw.las"}).save()
    session = opened(**SCAN | {"input": "raw.las"})
    click(session, "shelf", "beam")
    shuffled = laspy.read("raw.las")
    shuffled.points = shuffled.points[np.random.default_rng(0).permutation(len(ROOM.xyz))]
    shuffled.write("raw.las")
    session.save()
    saved = read_cloud(SCAN["out"])
    np.testing.assert_allclose(saved.xyz, ROOM.xyz, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(saved.labels, session.found.labels)
    assert (names(saved)[on(ROOM, "shelf")] == "beam").mean() > 0.8


def test_an_output_that_was_corrected_elsewhere_is_started_from_and_kept():
    opened(**SCAN).save()
    cloud = read_cloud(SCAN["out"])
    labels = np.where(on(ROOM, "shelf"), 0, 1)
    write_labelled(SCAN["out"], read_cloud("scan.npy"), labels, labels * 0.5, cloud.classes, np.zeros((4, 3)))
    Path("edited/scan.edits/examples.csv").write_text("my notes")
    corrected = Path(SCAN["out"]).read_bytes()
    session = opened(**SCAN)
    session.save()
    session.save()
    np.testing.assert_array_equal(read_cloud(SCAN["out"]).labels, labels)
    kept = {path.name: path.read_bytes() for path in Path("edited/scan.edits/replaced").glob("*/*")}
    assert kept == {"scan.las": corrected, "examples.csv": b"my notes"}


def test_shapes_start_from_their_saved_answers(saved_shapes, is_stored, monkeypatch):
    before = Path(SHAPES["out"]).read_text().splitlines()
    draft = opened(**SHAPES | {"out": "draft.csv"}).found
    newer_model(monkeypatch)
    session = opened(**SHAPES)
    session.save()
    for line, earlier in zip(Path(SHAPES["out"]).read_text().splitlines(), before, strict=True):
        assert line.startswith(earlier)  # Edits folder 1 had no columns for a file's status.
    move(session, "teapot", "plank0.ply")
    session.save()
    assert saved_shapes["plank0.ply"] != "teapot" and answers() == saved_shapes | {"plank0.ply": "teapot"}
    for _ in range(2):
        session.change({"kind": "undo"})
    session.save()
    # Format 1 did not keep the answer that an edit replaced, so there the newer model is asked.
    assert answers() == saved_shapes | {"ring1.ply": "teapot" if is_stored else draft[-1].label}
    assert [path.name for path in Path("edited/answers.edits/examples").iterdir()] == ["piano"]


def test_a_folder_may_move_and_gain_and_lose_shapes_but_another_is_refused(saved_shapes, monkeypatch):
    Path("others").mkdir()
    for number, file in enumerate(saved_shapes):  # Under the same names.
        trimesh.creation.cone(1, 1 + number).export(f"others/{file}")
    shutil.copytree("solids", "some", ignore=shutil.ignore_patterns("plank*"))
    for folder in ("others", "some"):
        with pytest.raises(InputError, match="another input"):
            opened(**SHAPES | {"input": folder})
    Path("solids").rename("moved")
    with pytest.raises(InputError, match="another input"):
        opened(**SHAPES | {"input": "others"})
    Path("moved/plank1.ply").unlink()
    Path("others/ball0.ply").rename("moved/cone.ply")
    newer_model(monkeypatch)
    opened(**SHAPES | {"input": "moved", "classes": "teapot,vase"}).save()
    assert answers("edited/answers.edits/replaced/1/answers.csv") == saved_shapes
    del saved_shapes["plank1.ply"]
    assert answers() == saved_shapes | {"cone.ply": "teapot"}


def test_save_leaves_a_users_files_among_the_examples_and_needs_no_journal(saved_shapes):
    examples = Path("edited/answers.edits/examples")
    mine = [examples / "notes.txt", examples / "piano/2-mine.off", examples / "107/scan.txt"]
    for path in mine:
        path.write_text("mine")
    (examples.parent / "journal.json").unlink()
    session = opened(**SHAPES)
    session.save()
    assert answers() == saved_shapes and (examples / "107/1-ring1.ply").exists()
    session.change({"kind": "remove", "name": "107"})
    session.save()
    assert set(examples.rglob("*.*")) == {*mine, examples / "piano/1-ball0.ply"}


@pytest.mark.parametrize("ending", ["csv", "json"])
def test_answers_that_were_corrected_by_hand_are_started_from(ending):
    flags = SHAPES | {"out": f"a.{ending}", "all_files": True}
    Path("solids/unknown.step").write_text("It has a row, and no answer.")
    opened(**flags).save()
    if ending == "csv":  # As a spreadsheet saves it.
        rows = list(csv.reader(Path("a.csv").read_text().splitlines()))
        rows[1][1] = "globe"
        Path("a.csv").write_text("\r\n".join(map("; ".join, rows)), encoding="utf-8-sig")
    else:
        first, *rest = json.loads(Path("a.json").read_text())
        Path("a.json").write_text(json.dumps([first | {"label": "globe"}, *rest]))
    assert opened(**flags).found[0].label == "globe"


def test_a_shape_that_changes_while_the_page_is_open_is_not_saved_with_the_old_ones_answer():
    session = opened(**SHAPES)
    session.save()
    before = Path(SHAPES["out"]).read_bytes()
    Path("solids/ball1.ply").touch()
    session.save()
    shutil.copy("solids/ring0.ply", "solids/ball0.ply")
    move(session, "piano", "ball0.ply")
    with pytest.raises(InputError, match=r"ball0\.ply has changed"):
        session.save()
    assert Path(SHAPES["out"]).read_bytes() == before
    write_solids(Path("solids"))
    opened(**SHAPES).save()
    assert answers()["ball0.ply"] == "piano"


def test_a_damaged_record_is_named_and_the_output_serves_without_it(monkeypatch):
    session = opened(**SHAPES)
    move(session, "other", "ring0.ply")
    session.save()
    Path("edited/answers.edits/saved.npz").write_bytes(b"PK\3\4")
    with pytest.raises(InputError, match="move it away"):
        opened(**SHAPES)
    for file in ("saved.npz", "journal.json"):
        Path("edited/answers.edits", file).unlink()
    newer_model(monkeypatch)
    assert [answer.label for answer in opened(**SHAPES).found] == list(answers().values())
