"""A session of shapes, without the page. The tiny image model's names are random, but its pictures differ."""

import shutil
import tarfile

import numpy as np
import pytest
import trimesh
from PIL import Image

from tests.serving import SCRIPT, move, opened, part, unpacked, write_solids
from tests.tiny import ROOT, zs3d
from zs3d_jax import edited_shapes, pretrained
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.live.saving import folder_name

AWKWARD = ["../../up", "a/b\\c", ".hidden", "__init", "CON", "what?", SCRIPT]


@pytest.fixture
def flags(tmp_path):
    folder = write_solids(tmp_path / "solids")
    return {"task": "objects", "input": folder, "out": folder / "answers.csv", "classes": "teapot,piano"}


def labels(session):
    return {
        file: answer["label"] for file, answer in zip(session.files, part(session, "answers"), strict=True)
    }


def resort(session):
    """Accepts the whole offer."""
    if offered := session.ask({"kind": "resort"}):
        session.change({"kind": "resort", "items": [item for item, _ in offered]})


def search(session, **request):
    return session.ask({"kind": "search", **request})["items"]


def assert_predict_agrees(session, flags):
    session.save()
    again = flags["input"].with_name("again.csv")
    saved = {"edits": session.folder, "out": again}
    zs3d("predict", "--json", **flags | saved).json()
    assert again.read_text() == flags["out"].read_text()


def test_like_shapes_are_offered_after_a_move_and_predict_gives_the_saved_answers(flags, monkeypatch):
    session = opened(**flags)
    monkeypatch.setattr(Siglip, "embed_pictures", lambda *_: pytest.fail("A shape was described again."))
    session.change({"kind": "add", "name": "../../up,107"})
    for file, name in (
        ("ball0.ply", "piano"),
        ("ball0.ply", "../../up"),
        ("ring1.ply", "107"),
        ("plank0.ply", "other"),
    ):
        before = labels(session)
        move(session, name, file)
        assert labels(session) == before | {file: name}
    resort(session)
    expected = {"ball": "../../up", "ring": "107", "plank": "other"}
    assert labels(session) == {
        f"{kind}{number}.ply": name for kind, name in expected.items() for number in (0, 1)
    }
    assert_predict_agrees(session, flags)
    session.change({"kind": "remove", "name": "107"})
    assert_predict_agrees(session, flags)
    assert len(list((session.folder / "examples").glob("*/*"))) == 2
    # The saved copies lie inside the input, and are not taken for more of it.
    assert labels(opened(**flags)) == labels(session)


@pytest.mark.parametrize("seed", range(3))
def test_no_edit_moves_a_shape_that_it_did_not_show_and_undo_is_exact(flags, seed):
    session, random = opened(**flags), np.random.default_rng(seed)
    earlier, mine = [], {}
    for number in range(14):
        earlier.append(session.found)
        before, offered = labels(session), session.ask({"kind": "resort"})
        kind = str(random.choice(["label", "label", "add", "rename", *["resort"] * bool(offered)]))
        name = str(random.choice(session.names))
        if kind == "label":
            shown = dict.fromkeys(random.choice(session.files, 2).tolist(), name)
            move(session, name, *shown)
            mine |= shown
        elif kind == "resort":
            shown = {session.files[item]: label for item, label in offered[::2]}
            session.change({"kind": kind, "items": [item for item, _ in offered[::2]]})
        elif kind == "rename":
            session.change({"kind": kind, "name": name, "to": (new := f"pot {number}")})
            shown = {file: new for file in before if before[file] == name}
            mine = {file: shown.get(file, label) for file, label in mine.items()}
        else:
            session.change({"kind": kind, "name": (new := f"vase {number}")})
            shown = {session.files[item]: new for item in part(session, "changed")}
        assert labels(session) == before | shown == labels(session) | mine
        assert sum(count for *_, count in part(session, "moves")) == sum(before[f] != shown[f] for f in shown)
    session = opened(**flags)
    for answers in reversed(earlier):
        session.change({"kind": "undo"})
        assert session.found == answers


def test_an_offer_holds_only_for_the_answers_that_it_was_made_from(flags):
    session = opened(**flags)
    session.change({"kind": "add", "name": "107"})
    move(session, "107", "ring0.ply")
    assert [(session.files.index("ring1.ply"), "107")] == session.ask({"kind": "resort"})
    session.change({"kind": "unset", "items": [session.files.index("ring0.ply")]})
    assert "107" not in labels(session).values()
    with pytest.raises(InputError, match="out of date"):
        session.change({"kind": "resort", "items": [session.files.index("ring1.ply")]})


def test_ones_own_names_replace_the_everyday_ones_although_some_are_among_them(flags):
    session = opened(**flags | {"classes": ""})
    assert len(session.names) > 100 and "chair" in session.names
    session.change({"kind": "only", "name": "Chairs, sprocket wheel"})
    assert session.names == ["chair", "sprocket wheel"] == opened(**flags | {"classes": ""}).names
    assert set(labels(session).values()) <= {*session.names, "other"}


def test_how_the_names_were_read_is_logged_once(flags, caplog):
    caplog.set_level("INFO")
    opened(**flags | {"classes": "couch,piano"})
    assert caplog.text.count("Read 'couch' as sofa") == 1


def test_a_shape_that_is_new_since_the_save_is_sorted_by_the_saved_examples(flags):
    session = opened(**flags)
    session.change({"kind": "add", "name": "107"})
    move(session, "107", "ring0.ply", "ring1.ply")
    session.save()
    trimesh.load(flags["input"] / "ring0.ply").apply_scale(1.01).export(flags["input"] / "ring2.ply")
    rows = zs3d("predict", "--json", task="objects", input=flags["input"], edits=session.folder).json()
    assert [row["label"] for row in rows] == [*labels(session).values(), "107"]
    answers = edited_shapes([row["file"] for row in rows], session.folder, pretrained())
    assert [answer.label for answer in answers] == [row["label"] for row in rows]


def test_the_view_of_a_shape_has_its_own_faces_and_colours(flags):
    session = opened(**flags)
    view = session.ask({"kind": "mesh", "item": session.files.index("plank0.ply")})
    assert (
        len(unpacked(view["faces"], "<u4")) == 36 and unpacked(view["rgb"], "u1").tolist() == [0, 255, 0] * 12
    )
    sides = np.ptp(unpacked(view["xyz"], "<f4").reshape(-1, 3), axis=0)
    assert sorted(sides / sides.min()) == pytest.approx([1, 2, 3], rel=0.01)


@pytest.mark.parametrize("name", AWKWARD)
def test_any_name_makes_one_plain_folder_that_is_read_as_that_name(name):
    folder = folder_name(name)
    assert name_key(folder) == name_key(name) and not set(folder) & set('<>:"/\\|?*.')
    assert not folder.startswith("_") and folder.upper() != "CON"


def test_an_example_keeps_its_texture(flags):
    box = trimesh.creation.box()
    box.visual = trimesh.visual.TextureVisuals(
        box.vertices[:, :2] + 0.5, image=Image.new("RGB", (4, 4), "red")
    )
    (flags["input"] / "crate").mkdir()
    box.export(flags["input"] / "crate/license.obj")
    session = opened(**flags)
    move(session, "piano", "crate/license.obj")
    assert_predict_agrees(session, flags)
    assert {path.suffix for path in (session.folder / "examples").rglob("*.*")} == {".obj", ".mtl", ".png"}


def test_given_examples_count_and_a_changed_or_bad_file_is_noted(flags, tmp_path):
    (tmp_path / "given/Hoop").mkdir(parents=True)
    shutil.copy(flags["input"] / "ring0.ply", tmp_path / "given/Hoop")
    flags |= {"examples": tmp_path / "given"}
    session = opened(**flags)
    move(session, "piano", "ball0.ply")
    assert labels(session)["ring1.ply"] == "Hoop"
    assert_predict_agrees(session, flags)
    shutil.copy(flags["input"] / "plank0.ply", flags["input"] / "ball0.ply")
    (flags["input"] / "broken.ply").write_text("ply")
    session = opened(**flags)
    assert not any(answer["is_set"] for answer in part(session, "answers"))
    resort(session)
    assert all(word in " ".join(part(session, "notes")) for word in ("broken.ply", "ball0.ply of 'piano'"))


def test_the_search_ranks_as_the_command_does(flags):
    session = opened(**flags)
    for request, query in (
        ({"text": "a ring"},) * 2,
        ({"item": 2}, {"like": flags["input"] / session.files[2]}),
    ):
        rows = zs3d("search", "--json", input=flags["input"], **query).json()
        found = [
            (str(flags["input"] / session.files[item]), score) for item, score in search(session, **request)
        ]
        assert found == [(row["file"], pytest.approx(row["score"], abs=1e-5)) for row in rows]


def test_a_run_sorts_and_searches_too(flags, tmp_path):
    with tarfile.open(ROOT / "tests/stored/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    flags = {
        "workdir": tmp_path / "format_1/objects_calibrated",
        "input": flags["input"],
        "out": flags["out"],
    }
    session = opened(**flags)
    session.change({"kind": "add", "name": "zq107"})
    move(session, "zq107", "ring0.ply")
    assert labels(session)["ring0.ply"] == "zq107" and search(session, item=3)[0][0] in (2, 3)
    scores = [score for _, score in search(session, text=session.names[0])]
    assert len(scores) == 6 and scores[0] > scores[-1]
    assert_predict_agrees(session, flags)
