import json
import shutil

import numpy as np
import pytest

from tests import tiny
from tests.tiny import permuted, refused, zs3d
from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import SHAPE_CLASSES
from zs3d_jax.io import flags
from zs3d_jax.semantics.lexicon import Lexicon

RUNS = ["shape_run", "conse_run", "room_run", "pfnet_run"]


@pytest.fixture(params=RUNS)
def run(request):
    return request.getfixturevalue(request.param)


def test_results_follow_the_contract_and_beat_chance(run):
    results = run.results
    scenes = results["protocol"]["task"] == "scenes"
    sides = {
        f"{kind}_{side}" for kind in ("macc", *("miou", "mvacc") * scenes) for side in ("seen", "unseen")
    }
    assert sides | {"hacc", *("hiou", "hvacc") * scenes} <= results["generalized"].keys()
    assert results["unseen"].keys() == {"top1", "macc", *("miou", "mvacc") * scenes}
    assert results["seen"]["macc"] > 2 * results["chance"]["seen"]
    assert results["protocol"]["generated"] and not any(
        results["protocol"][k] for k in ("hints", "joint", "unlabelled")
    )
    assert list((run.path / "tensorboard" / "backbone").glob("events.*"))


def test_every_test_item_is_scored_once(shape_run, room_run, rooms_file):
    assert {row["count"] for row in shape_run.results["per_class"].values()} == {6}
    assert np.sum(room_run.results["confusion"]["generalized"]) == store.load(rooms_file).sizes[-1]


def test_unlabelled_points_teach_without_their_true_labels(room_run, rooms_file, tmp_path):
    for name, data in (("a", rooms_file), ("b", permuted(rooms_file, tmp_path / "data.h5"))):
        given = {"data": data, "backbone_from": room_run.path, "hints": "s3dis", "rehearsals": 0}
        results = room_run.train(tmp_path / name, "--use_unlabelled", **given).json()
    tiny.assert_same_weights(tmp_path / "a", tmp_path / "b")
    assert results["protocol"]["unlabelled"] and results["protocol"]["hints"]
    assert results["generalized"]["hiou_strict"] <= results["generalized"]["hiou"]


def test_another_seed_gives_other_weights(conse_run, tmp_path):
    conse_run.train(tmp_path / "run", seed=1).json()
    first, second = tiny.weights(conse_run.path), tiny.weights(tmp_path / "run")
    assert not any(np.array_equal(first[name], second[name]) for name in first if "kernel" in name)


def test_hints_and_joint_refinement_are_named_in_the_protocol(shape_run, conse_run, pfnet_run):
    for run in (shape_run, conse_run):
        results = zs3d("evaluate", "--json", "--joint", workdir=run.path, hints="modelnet40").json()
        assert results["protocol"]["hints"] and results["protocol"]["joint"]
        assert results["seen"] == run.results["seen"]
        assert results["unseen"]["top1"] > max(run.results["unseen"]["top1"], 40)
    assert zs3d("evaluate", "--json", workdir=pfnet_run.path, hints="s3dis").json()["unseen"]["macc"] > 70


def test_data_with_no_seen_class_gives_unseen_scores_alone(conse_run, tmp_path):
    points, about = (
        np.random.default_rng(0).random((6, 64, 3)),
        store.About("other", None, True, ("mug", "piano")),
    )
    store.save_shapes(
        tmp_path / "other.h5", about, points, np.arange(6) % 2, np.ones(6, bool), list("abcdef")
    )
    (tmp_path / "split.txt").write_text("unseen_data: other\n[seen]\nbed\n[unseen]\nmug\npiano\n")
    results = zs3d(
        "evaluate", "--json", workdir=conse_run.path, data=tmp_path / "other.h5", split=tmp_path / "split.txt"
    )
    assert results.json().keys() & {"seen", "unseen", "generalized"} == {"unseen"}


def test_evaluate_refuses_what_the_run_has_trained_on(conse_run, room_run, tmp_path):
    refused(zs3d("evaluate", workdir=conse_run.path, unseen="bed,cup"), "bed", "zero-shot")
    (tmp_path / "rooms.txt").write_text("room_1\n")
    refused(
        zs3d("evaluate", workdir=room_run.path, test_rooms=tmp_path / "rooms.txt"), "room_1", "trained on"
    )


def test_evaluate_takes_the_flagfile_that_trained_its_run(conse_run, pfnet_run, shapes_file, tmp_path):
    # The command line overrode this preset's settings, and the run's record holds.
    assert (
        zs3d("evaluate", "--json", flagfile="scenes_paper", workdir=pfnet_run.path).json()
        == pfnet_run.results
    )
    run, flagfile = shutil.copytree(conse_run.path, tmp_path / "run"), tmp_path / "mine.flags"
    flagfile.write_text("\n".join([*conse_run.flags, f"--workdir={run}", "--json"]))
    assert zs3d("evaluate", flagfile=flagfile).json() == conse_run.results
    assert zs3d("evaluate", flagfile=flagfile, hints="modelnet40").json()["protocol"]["hints"]
    (run / "run.json").write_text((run / "run.json").read_text().replace(shapes_file.name, "moved.h5"))
    assert zs3d("evaluate", flagfile=flagfile).json() == conse_run.results
    refused(zs3d("evaluate", flagfile=flagfile, epochs=3), "--epochs affects training")
    refused(zs3d("evaluate", flagfile="objects_cpu", data=shapes_file), "for `train`", "--workdir")
    flagfile.write_text("--hints=modelnet40")
    assert zs3d("evaluate", "--json", flagfile=flagfile, workdir=conse_run.path).json()["protocol"]["hints"]


def test_evaluate_on_other_classes_suggests_naming_them(conse_run, tmp_path):
    about, points = (
        store.About("other", None, True, ("mug", "piano")),
        np.random.default_rng(0).random((2, 64, 3)),
    )
    store.save_shapes(tmp_path / "other.h5", about, points, np.arange(2), np.ones(2, bool), list("ab"))
    refused(zs3d("evaluate", workdir=conse_run.path, data=tmp_path / "other.h5"), "--unseen")
    assert zs3d(
        "evaluate", "--json", workdir=conse_run.path, data=tmp_path / "other.h5", unseen="mug,piano"
    ).json()["unseen"]


@pytest.mark.parametrize("preset", flags.presets())
def test_every_preset_runs_when_shrunk(preset, shapes_file, rooms_file, words, tmp_path):
    small, data = (tiny.SHAPES, shapes_file) if preset.startswith("objects") else (tiny.ROOMS, rooms_file)
    given = {"flagfile": preset, "data": data, "vectors": words, "workdir": tmp_path / "run", "max_steps": 2}
    results = zs3d("train", *small, "--json", "--rehearsals=0", **given).json()
    assert results["protocol"]["max_steps"] == 2 and 0 <= results["generalized"]["hacc"] <= 100


def test_a_borrowed_backbone_is_copied_and_may_gain_classes(pfnet_run, tmp_path):
    given = {"backbone_from": shutil.copytree(pfnet_run.path, tmp_path / "lender"), "narrow": 2, "beta": 0}
    assert pfnet_run.train(tmp_path / "same", **given).json()["seen"] == pfnet_run.results["seen"]
    assert pfnet_run.train(tmp_path / "more", **given, unseen="sofa", max_steps=2).json()["per_class"][
        "table"
    ]["seen"]
    shutil.rmtree(tmp_path / "lender")
    assert zs3d("evaluate", "--json", workdir=tmp_path / "same").json()["protocol"]["shared_backbone"]


def test_rehearsals_are_borrowed_only_from_a_run_with_the_same_seed(shape_run, tmp_path):
    other = tiny.write_words(tmp_path / "other.txt", shape_run.results["per_class"], 1)  # Else all is copied.
    for seed in (0, 1):
        shape_run.train(tmp_path / f"{seed}", backbone_from=shape_run.path, seed=seed, vectors=other).json()
        assert (tmp_path / f"{seed}" / "checkpoints" / "rehearsal1").exists() == (seed == 1)


def test_one_preset_serves_every_method_and_a_run_records_only_its_own_settings(pfnet_run, room_run):
    configs = [json.loads((run.path / "run.json").read_text())["config"] for run in (pfnet_run, room_run)]
    assert ["beta" in config for config in configs] == [True, False] and "--hidden=16" in room_run.flags


def test_a_backbone_that_would_leak_or_does_not_fit_is_refused(pfnet_run, conse_run, words, tmp_path):
    out, lender = tmp_path / "run", {"backbone_from": pfnet_run.path}
    refused(pfnet_run.train(out, **lender, unseen="table,sofa,door"), "door", "zero-shot")
    (tmp_path / "rooms.txt").write_text("room_1\n")
    refused(pfnet_run.train(out, **lender, test_rooms=tmp_path / "rooms.txt"), "room_1")
    refused(pfnet_run.train(out, **lender, method="baseline"), "does not suit")
    refused(conse_run.train(out, **lender), "run for scenes")
    other = tiny.write_words(
        tmp_path / "other.txt", [line.split()[0] for line in words.read_text().splitlines()], 1
    )
    refused(conse_run.train(out, backbone_from=conse_run.path, vectors=other), "other --vectors")
    assert not out.exists()


def test_a_model_trains_without_colour_on_rooms_that_have_none(pfnet_run, rooms_file, tmp_path):
    data = store.load(rooms_file)
    rooms = [(name, Cloud(data.read(i).xyz, None, data.read(i).labels)) for i, name in enumerate(data.ids)]
    store.save_rooms(tmp_path / "grey.h5", data, rooms, data.test_rooms)
    pfnet_run.train(tmp_path / "run", data=tmp_path / "grey.h5", method="baseline", max_steps=2).json()
    np.save(tmp_path / "scan.npy", data.read(0).xyz)
    answer = zs3d(
        "predict", "--json", workdir=tmp_path / "run", input=tmp_path / "scan.npy", classes="couch"
    ).json()
    assert sum(answer["counts"].values()) == data.sizes[0]
    refused(zs3d("evaluate", workdir=pfnet_run.path, data=tmp_path / "grey.h5"), "no colour")


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--data=nowhere", ["nowhere"]),
        ("--data=s3dis", ["agreement"]),
        ("--vectors=nowhere.txt", ["nowhere.txt"]),
        ("--epoch=3", ["--epoch", "epochs"]),
        ("--split=demo_shape", ["demo_shapes"]),
        ("--unseen=sofas", ["sofas", "sofa"]),
        (f"--unseen={','.join(SHAPE_CLASSES)}", ["no seen class"]),
        ("--method=pfnet", ["pfnet", "conse"]),
        ("--beta=1", ["--beta", "objects"]),
        ("--flagfile=scenes_cpu", ["scenes"]),
        ("--seed=-1", ["--seed"]),
        ("false", ["'false'"]),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(conse_run, tmp_path, flag, said):
    refused(conse_run.train(tmp_path / "run", flag), *said)
    assert not (tmp_path / "run").exists()


def test_a_resume_with_anything_changed_is_refused_by_name(conse_run, shapes_file, words, tmp_path):
    before = tiny.snapshot(conse_run.path)
    other = tiny.write_words(
        tmp_path / "other.txt", [line.split()[0] for line in words.read_text().splitlines()], 1
    )
    changes = {
        "seed": 1,
        "vectors": other,
        "data": permuted(shapes_file, tmp_path / "d.h5"),
        "hints": "modelnet40",
    }
    for flag, value in changes.items():
        refused(conse_run.train(conse_run.path, **{flag: value}), f"--{flag}")
    refused(conse_run.train(tmp_path), "not a run's folder")
    assert tiny.snapshot(conse_run.path) == before


def test_vectors_rounded_by_another_processor_still_resume_and_lend(conse_run, tmp_path, monkeypatch):
    def embed(*given, exact=Lexicon.embed):
        vectors = exact(*given)
        return vectors + np.random.default_rng(0).normal(0, 2e-5, vectors.shape).astype(np.float32)

    monkeypatch.setattr(Lexicon, "embed", embed)
    resumed = conse_run.train(shutil.copytree(conse_run.path, tmp_path / "resumed"))
    borrowed = conse_run.train(tmp_path / "borrowed", backbone_from=conse_run.path)
    assert (resumed.status, borrowed.status) == (0, 0), resumed.err + borrowed.err


def test_a_run_of_a_newer_format_or_no_run_is_refused(conse_run, tmp_path):
    record = shutil.copytree(conse_run.path, tmp_path / "run") / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    refused(zs3d("evaluate", workdir=tmp_path / "run"), "format 99", "Upgrade")
    refused(zs3d("evaluate", workdir=tmp_path / "typo"), "not a run")
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("name", ["shape_run", "room_run"])
def test_a_run_with_no_unseen_class_trains_reports_and_takes_new_names(name, request, tmp_path):
    run = request.getfixturevalue(name)
    results = run.train(tmp_path / "run", unseen="none", max_steps=2, rehearsals=0).json()
    assert results["per_class"]["sofa"]["seen"] and "unseen" not in results
    assert zs3d("report", runs=tmp_path / "run", out=tmp_path / "report.html").status == 0
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((99, 6)))
    assert (
        "piano"
        in zs3d("predict", workdir=tmp_path / "run", input=tmp_path / "points.npy", classes="bed,piano").out
    )
