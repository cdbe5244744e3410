"""From a method to a table, as docs/comparing.md has it."""

import json
import re
import shutil
import sys

import numpy as np
import pytest

import zs3d_jax
from tests import easy, tiny
from tests.tiny import refused, zs3d
from zs3d_jax.data import store
from zs3d_jax.data.splits import ClassName, Split
from zs3d_jax.evaluation.validation import held_shape_classes
from zs3d_jax.io.locations import shipped

SPREAD, PROTOTYPES = "spread:Spread", "prototypes:Prototypes"
EASY = {"data": "shapes.h5", "vectors": "words.txt"}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (tiny.ROOT / "docs" / page).read_text(), re.S)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with the documented methods in it."""
    spread, prototypes = examples("own_method.md", "python")[:2]
    modules = {
        "spread": spread,
        "prototypes": prototypes,
        "in_rooms": prototypes.replace("ShapeFea", "RoomFea"),
    }
    for name, text in modules.items():
        (tmp_path / f"{name}.py").write_text(text)
    easy.write_shapes(tmp_path / "shapes.h5"), easy.write_words(tmp_path / "words.txt")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in modules:
        sys.modules.pop(name, None)


def report(runs, **flags):
    assert (reply := zs3d("report", runs=runs, out="table.md", **flags)).status == 0, reply.err
    with open("table.md", encoding="utf-8") as file:
        return file.read().replace("\\", "")


def trained_stages(run):
    return sorted(file.stem for file in run.glob("history/*"))


@pytest.mark.parametrize("lender", ["shape_run", "conse_run"])
def test_the_flax_example_learns_on_a_backbone_with_either_head(folder, request, lender, shapes_file, words):
    lender, given = (
        request.getfixturevalue(lender),
        {"method": PROTOTYPES, "data": shapes_file, "vectors": words},
    )
    results = zs3d("train", "--json", backbone_from=lender.path, steps=300, workdir="run", **given).json()
    assert (
        trained_stages(folder / "run") == ["map"] and results["seen"]["top1"] > 3 * results["chance"]["seen"]
    )
    before = tiny.snapshot(folder / "run")
    changed = zs3d("evaluate", "--json", method=PROTOTYPES, workdir="run", bonus=5).json()
    assert changed["generalized"]["macc_seen"] == 0 < results["generalized"]["macc_seen"]
    assert changed["protocol"]["changed"] == {"bonus": 5} and changed["unseen"] == results["unseen"]
    refused(zs3d("evaluate", method=PROTOTYPES, workdir="run", width=5), "--width affects training")
    assert tiny.snapshot(folder / "run") == before


def test_the_flax_example_labels_rooms_with_the_other_base(folder, room_run, rooms_file, words):
    given = {"method": "in_rooms:Prototypes", "data": rooms_file, "vectors": words, "feature_blocks": 64}
    results = zs3d("train", "--json", backbone_from=room_run.path, steps=300, workdir="run", **given).json()
    assert (
        trained_stages(folder / "run") == ["map"] and results["seen"]["macc"] > 2 * results["chance"]["seen"]
    )


def test_a_scoring_setting_changes_in_evaluate_as_the_runs_own_curve_says(conse_run):
    assert zs3d_jax.evaluate(conse_run.path, top_t=1)["unseen"]["top1"] == pytest.approx(
        conse_run.results["top_t"]["1"]
    )


def test_the_documented_grid_validates_and_reports(folder):
    grid = (
        examples("comparing.md", "toml")[0]
        .replace("mpnet", "words.txt")
        .replace("objects_best", "small.flags")
    )
    (folder / "grids").mkdir()
    (folder / "grids/small.flags").write_text("\n".join([*tiny.SHAPES, "--rehearsals=0"]))
    (folder / "grids/my.toml").write_text(
        f'unseen = "{easy.UNSEEN}"\n{grid}', encoding="utf-16", newline="\r\n"
    )
    given = {"grid": "grids/my.toml", "data": "shapes.h5", "out": "sweep", "seeds": "0,1", "max_steps": 2}
    assert zs3d("sweep", "--validate", **given).out.count("trained") == 8
    assert zs3d("sweep", "--validate", **given).out.count("finished earlier") == 8
    text = report("sweep", baseline=next(folder.glob("sweep/spread*ridge_10-*seed0")))
    scores, differences = (
        table for table in text.split("### ") if table.startswith(("Methods", "Differences"))
    )
    titles = [f"{SPREAD}, ridge=10.0", "calibrated", f"{SPREAD}, ridge=0.1", f"{SPREAD}, ridge=1.0"]
    assert re.findall(r"^\| (.*?) \|.* ± .*\| 2 \|$", scores, re.M) == titles and "validation" in scores
    assert re.findall(r"^\| (.*?) \| -?\d", differences, re.M) == titles[1:] and "new_a" not in text


def test_a_grid_trains_once_for_all_the_values_of_a_scoring_setting(folder):
    (folder / "spread.py").write_text(
        (folder / "spread.py")
        .read_text()
        .replace("least=0)", 'role="scoring")')
        .replace("x, words", "print(end='fit'); x, words")
    )
    (folder / "my.toml").write_text(f'ridge = [1, 2, 3]\nunseen = "{easy.UNSEEN}"')
    printed = zs3d("sweep", grid="my.toml", method=SPREAD, seeds=0, out="sweep", **EASY).out
    assert (printed.count("trained"), printed.count("fit")) == (3, 1)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("rige = 1", "ridge"),
        ("ridge = 'much'", "ridge"),
        ("ridge = -1", "out of range"),
        ("ridge = []", "list of values"),
        ("ridge = 0,1", "not TOML"),
        ("top_t = 3", "no setting of"),
        ("seed = [1, 2]", "--seeds"),
        ("[cells]\nridge = 1", "double brackets"),
        ("[[cell]]\nridge = 1", "[[cells]]"),
        ("flagfile = 'nowhere'", "nowhere"),
        ("", "no settings"),
        (f"ridge = {list(range(200))}\nmax = {list(range(200))}", "limit"),
    ],
)
def test_a_bad_grid_is_refused_before_any_training(folder, text, said):
    (folder / "my.toml").write_text(f'method = "{SPREAD}"\nunseen = "new_a"\n{text}' if text else "")
    refused(zs3d("sweep", grid="my.toml", out="sweep", **EASY), said)
    assert not (folder / "sweep").exists()


def test_validation_of_shapes_reads_no_test_shape_and_no_unseen_class(folder):
    data = zs3d_jax.load_dataset("shapes.h5")
    is_off_limits = data.is_test | (data.labels >= 6)
    points = np.where(is_off_limits[:, None, None], data.points[::-1], data.points)
    store.save_shapes(folder / "other.h5", data, points, data.labels, data.is_test, data.ids)
    given, held = {"method": SPREAD, "unseen": easy.UNSEEN, "vectors": "words.txt", "validate": True}, []
    for seed in range(3):
        results = zs3d_jax.train(data, f"a{seed}", seed=seed, **given)
        assert results["confusion"] == zs3d_jax.train("other.h5", f"b{seed}", seed=seed, **given)["confusion"]
        held += [name for name, row in results["per_class"].items() if not row["seen"]]
    assert sorted(held) == sorted(data.classes[:6]) and results["protocol"]["validation"]
    assert zs3d_jax.evaluate("a2", method=SPREAD, data=data) == results
    refused(zs3d("evaluate", workdir="b2", method=SPREAD, unseen="new_a"), "--validate")
    refused(zs3d("train", method=SPREAD, unseen=easy.UNSEEN, workdir="b0", **EASY), "--validate was True")
    with pytest.raises(zs3d_jax.InputError, match="same seeds"):
        zs3d_jax.compare("a0", "a1")


def test_validation_trains_on_no_shape_that_it_scores(folder):
    from zs3d_jax.runs import training
    from zs3d_jax.runs.scoring import EvaluationSettings, plan_scoring

    data = zs3d_jax.load_dataset("shapes.h5")
    for method in ("conse", "supervised"):
        run = training.plan(
            {"method": method, "unseen": easy.UNSEEN, "vectors": "words.txt", "validate": True}, "r", data
        )
        learnt = {shape.tobytes() for shape in training.training_data(run, data).points}
        scored = {
            data.points[row].tobytes() for row in plan_scoring(run, data, EvaluationSettings()).test.items
        }
        assert learnt and scored and not learnt & scored


def test_validation_of_rooms_keeps_to_the_training_rooms(room_run, rooms_file, words, tmp_path):
    given = {
        "data": rooms_file,
        "vectors": words,
        "method": "baseline",
        "max_steps": 2,
        "workdir": tmp_path / "run",
    }
    results = zs3d("train", "--json", "--validate", *tiny.ROOMS, **given).json()
    ours, whole = (json.loads((run / "run.json").read_text()) for run in (tmp_path / "run", room_run.path))
    assert sorted([*ours["data"]["training_rooms"], *ours["data"]["test_rooms"]]) == sorted(
        whole["data"]["training_rooms"]
    )
    assert results["per_class"].keys() == {name["label"] for name in whole["split"]["seen"]}
    assert results["per_class"]["floor"]["seen"] and len(ours["split"]["unseen"]) >= 2
    assert zs3d("evaluate", "--json", workdir=tmp_path / "run").json() == results
    refused(
        room_run.train(tmp_path / "leak", "--validate", backbone_from=room_run.path), "would not be zero-shot"
    )


def test_a_held_out_shape_class_keeps_a_relative():
    names = (shipped("splits") / "modelnet10.txt").read_text().split("[seen]")[1].split()
    split = Split("s", tuple(ClassName(name, name) for name in names), ())
    folds = [{names[c] for c in np.flatnonzero(held_shape_classes(split, seed))} for seed in range(3)]
    for pair in ({"bench", "stool"}, {"tv_stand", "wardrobe"}, {"bowl", "cup"}, {"keyboard", "laptop"}):
        assert sorted(len(pair & fold) for fold in folds) == [0, 1, 1]
    assert not {"person", "tent", "stairs"} & set().union(*folds)


def test_the_scores_of_shapes_go_out_and_come_back_and_join_the_table(folder, conse_run, shapes_file):
    shutil.copytree(conse_run.path, "runs/ours")
    ours = zs3d("evaluate", "--json", workdir=conse_run.path, out="mine").json()
    assert ours == conse_run.results == zs3d("evaluate", "--json", workdir=conse_run.path, out="mine").json()
    saved = dict(np.load("mine/scores.npz"))
    lines = [["File", *saved["names"][-2::-1]]]
    lines += [
        [file, *map(repr, row[-2::-1].tolist())]
        for file, row in zip(saved["files"], saved["scores"], strict=True)
    ]
    lines.append(["no test shape", *["-inf"] * (len(lines[0]) - 1)])  # As the log of a probability may be.
    (folder / "theirs.csv").write_text("\n".join(";".join(line).replace(".", ",") for line in lines))
    for file in ("mine/scores.npz", "theirs.csv"):
        theirs = zs3d(
            "evaluate", "--json", "--names_only", predictions=file, data=shapes_file, out="runs/=theirs"
        ).json()
        assert (theirs["generalized"], theirs["unseen"]) == (ours["generalized"], ours["unseen"])
    assert zs3d_jax.compare("runs/ours", ["runs/=theirs"])["generalized.hacc"] == (0, 0, 0)
    text = report("runs")
    assert (
        text.count("Methods on") == 1
        and "| =theirs (another tool) |" in text
        and "Seen against unseen" in text
    )
    refused(zs3d("evaluate", predictions="mine/scores.npz", data=shapes_file, out="mine"), "would replace")
    refused(zs3d("evaluate", workdir=conse_run.path, out="runs/ours"), "something else")
    for change, said in (
        ({"scores": saved["scores"] * np.nan}, "NaN"),
        ({"scores": saved["scores"][:, 1:]}, "each column"),
        (
            {"scores": saved["scores"][:, 1:], "names": saved["names"][1:]},
            f"no scores for {saved['names'][0]}",
        ),
        ({"files": saved["files"][1:]}, "`files`"),
        ({"names": saved["names"].astype(object)}, "plain strings"),
    ):
        np.savez("bad.npz", **saved | change)
        refused(zs3d("evaluate", predictions="bad.npz", data=shapes_file), said)


def test_the_scores_of_rooms_go_out_and_come_back(folder, room_run, rooms_file, conse_run):
    ours = zs3d_jax.evaluate(room_run.path, out="mine")
    theirs = zs3d_jax.evaluate(predictions="mine/scores", data=rooms_file, out="theirs")
    assert (theirs["generalized"], theirs["curve"]) == (ours["generalized"], ours["curve"])
    assert report(".").count("Methods on") == 2  # Its side information is not known.
    with pytest.raises(zs3d_jax.InputError, match="same data"):
        zs3d_jax.compare("mine", conse_run.path)
