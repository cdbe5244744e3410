"""`predict`, `search` and `evaluate` with no run. The tiny model's names are random, but its pictures differ."""

import csv
import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

import zs3d_jax
from tests.tiny import refused, zs3d
from zs3d_jax.data import generated
from zs3d_jax.data.figures import figures_of
from zs3d_jax.features.shape_pictures import pictured
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.io.weights import fitted

SOLIDS = {
    "ball": trimesh.creation.icosphere(2),
    "plank": trimesh.creation.box((1, 4, 0.2)),
    "ring": trimesh.creation.torus(1, 0.3, 12, 8),
}
NAMES = "teapot,night_stand,=1+1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("solids")
    for name, solid in SOLIDS.items():
        solid.export(folder / f"{name}.ply")
    return folder


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    parts = tmp_path_factory.mktemp("parts")
    for number, solid in enumerate(SOLIDS.values()):
        (parts / f"P-{number}07").mkdir()
        solid.copy().apply_scale(25.4).export(parts / f"P-{number}07" / "example.ply")
    return parts


@pytest.fixture
def drawn(monkeypatch):
    """The pictures that reach the model."""
    pictures, embed = [], Siglip.embed_pictures
    monkeypatch.setattr(
        Siglip, "embed_pictures", lambda self, new, *how: pictures.extend(new) or embed(self, new, *how)
    )
    return pictures


def predict(source, *given, **flags):
    return zs3d("predict", "--task=objects", "--json", *given, input=source, **{"classes": NAMES} | flags)


def test_a_shape_gets_one_answer_alone_in_a_folder_and_from_python(folder, tmp_path, monkeypatch):
    row = predict(folder).json()[1]
    assert list(row) == ["file", "label", "scores", "match", "protocol", "size", "units", "faces", "status"]
    assert row["protocol"]["pictures"] and list(row["scores"]) == NAMES.split(",")
    assert sum(row["scores"].values()) == pytest.approx(1) and 0 <= row["match"] <= max(
        row["scores"].values()
    )
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path / "first"))
    alone = predict(row["file"]).json()[0]
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path / "second"))
    answer = zs3d_jax.pretrained().classify(zs3d_jax.read_cloud(row["file"]), NAMES)
    for other in alone, vars(answer):
        assert other["label"] == row["label"] and other["scores"] == pytest.approx(row["scores"], rel=1e-6)


def test_a_second_question_reads_and_draws_nothing(folder, tmp_path, monkeypatch, drawn):
    predict(folder).json()
    drawn.clear()
    monkeypatch.setattr("zs3d_jax.cli.predicting.shapes.read_input", None)
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert len(predict(moved, classes="piano", html=tmp_path / "page.html").json()) == 3
    assert len(zs3d("search", "--json", input=moved, text="a ring").json()) == 3 and not drawn


def test_a_changed_file_texture_or_axis_is_drawn_again(tmp_path, drawn):
    mesh = "mtllib a.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
    (tmp_path / "a.mtl").write_text("newmtl m\nKd 1 1 1\nmap_Kd a.png\n")
    changes = [
        lambda: (tmp_path / "a.obj").write_text(mesh),
        lambda: Image.new("RGB", (2, 2), "red").save(tmp_path / "a.png"),
        lambda: Image.new("RGB", (2, 2), "blue").save(tmp_path / "a.png"),
        lambda: (tmp_path / "a.obj").write_text(mesh.replace("v 1 0 0", "v 2 0 0")),
        lambda: flags.update(up_axis="x"),
    ]
    flags = {}
    for change in changes:
        change()
        drawn.clear()
        predict(tmp_path, **flags).json()
        assert drawn


def test_a_readers_warning_is_given_again_from_the_cache_with_the_copys_own_path(tmp_path, monkeypatch):
    (first := tmp_path / "first").mkdir()
    (first / "a.mtl").write_text("newmtl m\nKd 1 1 1\nmap_Kd 100%s.png\n")
    (first / "a.obj").write_text("mtllib a.mtl\nusemtl m\nv 0 0 0\nv 3 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n")
    (warning,) = [line for line in predict(first / "a.obj").err.splitlines() if "100%s.png" in line]
    monkeypatch.setattr("zs3d_jax.features.shape_pictures.figures_of", None)
    for folder in first, shutil.copytree(first, tmp_path / "second"):
        assert predict(folder / "a.obj").err.count(warning.replace(str(first), str(folder))) == 1


@pytest.mark.parametrize(("bias", "is_other"), [(-1e4, True), (1e4, False)])
def test_a_shape_that_no_name_fits_is_other_unless_that_is_turned_off(
    folder, tmp_path, monkeypatch, bias, is_other
):
    monkeypatch.setitem(fitted()["shapes"], "fit_bias", bias)
    rows = predict(folder, classes="chair,Other", out=tmp_path / "answers.csv").json()
    assert {(row["label"], round(row["match"])) for row in rows} == {
        ("other", 0) if is_other else ("chair", 1)
    }
    with open(tmp_path / "answers.csv", newline="") as file:
        assert (
            ",".join(next(csv.reader(file)))
            == "file,label,chair,match,status,reason,size_x,size_y,size_z,units,faces"
        )
    assert {row["label"] for row in predict(folder, classes="chair", allow_other="false").json()} == {"chair"}


def test_a_class_may_have_only_examples(folder, parts):
    assert [row["label"] for row in predict(folder, classes="", examples=parts).json()] == [
        "P-007",
        "P-107",
        "P-207",
    ]
    examples = {"P-1": zs3d_jax.read_cloud(folder / "ring.ply"), "teapot": [folder / "ball.ply"]}
    answers = zs3d_jax.pretrained().classify(
        [folder / "ball.ply", folder / "ring.ply"], NAMES, examples=examples
    )
    assert [answer.label for answer in answers] == ["teapot", "P-1"]
    assert list(answers[0].scores) == [*NAMES.split(","), "P-1"]


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_part_number_is_never_scored_as_text(folder, is_listed):
    def answers(number):
        classes, examples = ["teapot", *[number] * is_listed], {number: folder / "ring.ply"}
        found = zs3d_jax.pretrained().classify(sorted(folder.iterdir()), classes, examples=examples)
        return [(answer.match, *answer.scores.values()) for answer in found]

    assert answers("4711") == answers("107") == answers("P-22") == answers("part 7")


def test_examples_of_other_give_no_class_of_their_own(folder):
    ring = folder / "ring.ply"
    answer = zs3d_jax.pretrained().classify(ring, "teapot", examples={"Other": ring})
    assert (answer.label, list(answer.scores)) == ("other", ["teapot"]) and answer.match < 1e-6


def test_a_folder_of_examples_has_its_name_counted_only_if_that_fits_them(real_pictures):
    random = np.random.default_rng(0)
    chair, bottle = (generated.make_shape(name, random, 2048) for name in ("chair", "bottle"))
    examples = {"Chairs": chair, "tram": bottle}
    question = zs3d_jax.pretrained().shapes.question(["bus"], examples=examples)
    assert (question.labels, question.vocabulary.labels) == (["bus", "Chairs", "tram"], ["bus", "Chairs"])


@pytest.mark.parametrize("run", ["shape_run", "conse_run"])
def test_a_run_takes_examples_with_names_that_it_has_no_vector_for(folder, parts, run, request):
    workdir = request.getfixturevalue(run).path
    rows = predict(folder, workdir=workdir, classes="chair,sofa", examples=parts).json()
    assert [row["label"] for row in rows] == ["P-007", "P-107", "P-207"]


def test_a_run_says_other_only_if_asked_and_its_match_shows_the_rest_of_its_classes(shape_run):
    model, random = zs3d_jax.load(shape_run.path), np.random.default_rng(5)
    shapes = [generated.make_shape(name, random, 1024) for name in generated.SHAPE_CLASSES]
    among_all = model.classify(shapes)
    name = next(answer.label for answer in among_all if answer.label in model.shapes.naming.data_classes[:3])
    alone, refusing = model.classify(shapes, name), model.classify(shapes, name, allow_other=True)
    assert {answer.label for answer in alone} == {name}
    assert [answer.match for answer in alone] == pytest.approx(
        [answer.scores[name] for answer in among_all], abs=1e-6
    )
    assert [answer.label for answer in refusing] == [name if one.match >= 0.5 else "other" for one in alone]


def test_bad_examples_and_names_are_refused(folder, tmp_path):
    refused(predict(folder, examples=tmp_path / "none"), "is not a folder")
    refused(predict(folder, examples=tmp_path), "holds no examples")
    (tmp_path / "bolt").mkdir()
    refused(predict(folder, examples=tmp_path), "'bolt'", "no mesh")
    (tmp_path / "bolt" / "cut.ply").write_text("ply")
    refused(predict(folder, examples=tmp_path), "cut.ply")
    refused(predict(folder, classes="other"), "Give a name too")


def test_bad_files_do_not_cost_the_other_answers(folder, tmp_path):
    mixed = shutil.copytree(folder, tmp_path / "mixed")
    (mixed / "cut.ply").write_text("ply")
    (mixed / "notes.txt").write_text("These are my shapes.")
    np.savetxt(mixed / "few.xyz", np.eye(3))
    reply = predict(mixed)
    refused(reply, "2 of 6 files", "cut.ply", "few.xyz", "too few to draw")
    assert len(json.loads(reply.out)) == 3


def test_search_ranks_by_a_shape_or_a_phrase(folder, parts, tmp_path):
    like = parts / "P-207" / "example.ply"
    rows = zs3d("search", "--json", input=folder, like=like, top=2, html=tmp_path / "found.html").json()
    assert rows[0] == {
        "file": str(folder / "ring.ply"),
        "score": pytest.approx(1, abs=1e-3),
        "status": "ok",
    } | {"size": [2.6, 2.6, 0.6], "units": None, "faces": 192}
    assert len(rows) == 2 and (tmp_path / "found.html").read_text().count("data:image/jpeg") == 2
    scores = [row["score"] for row in zs3d("search", "--json", input=folder, text="a ring", top=0).json()]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    refused(zs3d("search", input=folder), "--text", "--like")
    refused(zs3d("search", input=folder, like=tmp_path / "none.ply"), "none.ply")
    refused(zs3d("search", input=folder, text="ring", html=like), ".html")


def test_evaluate_gives_the_answers_of_predict_and_says_that_it_used_pictures(parts, tmp_path):
    for example in parts.glob("*/*"):
        for side in ("train", "test"):
            shutil.copytree(example.parent, tmp_path / example.parent.name / side)
    results = zs3d("evaluate", "--json", data=tmp_path).json()
    rows = predict(parts, classes="P-007,P-107,P-207", allow_other="false").json()
    assert results["all"]["top1"] == pytest.approx(
        100 * np.mean([row["label"] in row["file"] for row in rows])
    )
    assert results["protocol"]["pictures"] and results["protocol"]["method"] == "pretrained"


def test_the_published_model_names_furniture_and_finds_the_up_axis(real_pictures):
    random = np.random.default_rng(2)
    chair, bottle = (generated.make_shape(name, random, 2048) for name in ("chair", "bottle"))
    answers = zs3d_jax.pretrained().classify([chair[:, [2, 0, 1]], bottle], "chair,table,airplane")
    assert [answer.label for answer in answers] == ["chair", "other"]
    assert answers[0].match > 0.5 > 0.2 > answers[1].match


def test_the_published_model_names_a_chair_whatever_its_files_axis_or_its_floor(real_pictures, tmp_path):
    legs = [((0.04, 0.04, 0.45), (x, y, 0.225)) for x in (-0.2, 0.2) for y in (-0.2, 0.2)]
    boards = [*legs, ((0.45, 0.45, 0.04), (0, 0, 0.45)), ((0.45, 0.04, 0.45), (0, 0.2, 0.695))]
    chair = trimesh.util.concatenate(
        [trimesh.creation.box(size).apply_translation(at) for size, at in boards]
    )
    chair.export(tmp_path / "z_up.glb")
    floor = trimesh.Trimesh([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    (chair + floor).apply_transform(np.diag([1, -1, -1, 1])).export(tmp_path / "upturned.stl")
    answers = zs3d_jax.pretrained().classify(sorted(tmp_path.iterdir()), "chair,table,box,bed")
    assert [answer.label for answer in answers] == ["chair", "chair"]


def test_a_scanned_tables_top_is_not_taken_for_an_upturned_floor(real_pictures):
    random = np.random.default_rng(0)
    legs = random.choice([-0.4, 0.4], (700, 3)) * [1, 1, 0] + random.random((700, 3)) * [0.05, 0.05, 0.72]
    top = np.c_[random.uniform(-0.7, 0.7, (1500, 2)), random.normal(0.72, 0.002, 1500)]
    whole, legs_alone = figures_of(zs3d_jax.Cloud(np.vstack([legs, top])))
    chosen, expected = pictured(real_pictures, whole, legs_alone), pictured(real_pictures, whole)
    np.testing.assert_array_equal(chosen.embedding, expected.embedding)
