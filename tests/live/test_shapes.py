"""A session of shapes, without the page. The tiny image model's names are random, but its pictures differ."""

import shutil
import tarfile

import pytest
import trimesh
from PIL import Image

from tests.serving import SCRIPT, opened, part, write_solids
from tests.tiny import ROOT, zs3d
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.io.names import name_key
from zs3d_jax.live.saving import folder_name

AWKWARD = ["../../up", "a/b\\c", ".hidden", "__init", "CON", "what?", SCRIPT]


@pytest.fixture
def flags(tmp_path):
    folder = write_solids(tmp_path / "solids")
    return {"task": "objects", "input": folder, "out": folder / "answers.csv", "classes": "teapot,piano"}


def move(session, file, name):
    session.change({"kind": "mark", "name": name, "item": session.files.index(file)})


def labels(session):
    return {
        card["file"]: group["name"] for group in part(session, "labels")["groups"] for card in group["cards"]
    }


def assert_predict_agrees(session, flags):
    session.save()
    again = flags["input"].with_name("again.csv")
    saved = {"classes": session.folder / "classes.txt", "examples": session.folder / "examples", "out": again}
    zs3d("predict", "--json", **flags | saved).json()
    assert again.read_text() == flags["out"].read_text()


def test_like_shapes_follow_a_moved_one_and_predict_gives_the_saved_answers(flags, monkeypatch):
    session = opened(**flags)
    monkeypatch.setattr(Siglip, "embed_pictures", lambda *_: pytest.fail("A shape was described again."))
    session.change({"kind": "add", "name": "../../up,107"})
    for file, name in (
        ("ball0.ply", "piano"),
        ("ball0.ply", "../../up"),
        ("ring1.ply", "107"),
        ("plank0.ply", "other"),
    ):
        move(session, file, name)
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
    move(session, "crate/license.obj", "piano")
    assert_predict_agrees(session, flags)
    assert {path.suffix for path in (session.folder / "examples").rglob("*.*")} == {".obj", ".mtl", ".png"}


def test_given_examples_count_and_a_changed_or_bad_file_is_noted(flags, tmp_path):
    (tmp_path / "given/Hoop").mkdir(parents=True)
    shutil.copy(flags["input"] / "ring0.ply", tmp_path / "given/Hoop")
    flags |= {"examples": tmp_path / "given"}
    session = opened(**flags)
    move(session, "ball0.ply", "piano")
    assert labels(session)["ring1.ply"] == "Hoop"
    assert_predict_agrees(session, flags)
    shutil.copy(flags["input"] / "plank0.ply", flags["input"] / "ball0.ply")
    (flags["input"] / "broken.ply").write_text("ply")
    session = opened(**flags)
    assert [mark["id"] for mark in part(session, "labels")["marks"]] == ["Hoop"]
    assert all(word in " ".join(part(session, "notes")) for word in ("broken.ply", "ball0.ply of 'piano'"))


def test_the_search_ranks_as_the_command_does(flags):
    session = opened(**flags)
    for request, query in (
        ({"text": "a ring"},) * 2,
        ({"item": 2}, {"like": flags["input"] / session.files[2]}),
    ):
        rows = zs3d("search", "--json", input=flags["input"], **query).json()
        found = [
            (str(flags["input"] / session.files[item]), score) for item, score in session.search(request)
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
    move(session, "ring0.ply", "zq107")
    assert labels(session)["ring0.ply"] == "zq107" and session.search({"item": 3})[0][0] in (2, 3)
    scores = [score for _, score in session.search({"text": session.choices.names[0]})]
    assert len(scores) == 6 and scores[0] > scores[-1]
    assert_predict_agrees(session, flags)
