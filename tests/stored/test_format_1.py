"""Runs and prepared files as the first release wrote them (see write_format_1.py) still open."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests import tiny
from tests.tiny import zs3d
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.runs.resuming import check_folder
from zs3d_jax.runs.scoring import open_data
from zs3d_jax.runs.settings import training_flags
from zs3d_jax.runs.training import plan

NAMES = [
    *(f"objects_{method}" for method in ("calibrated", "conse", "basic", "supervised")),
    *(f"scenes_{method}" for method in ("calibrated", "pfnet", "baseline", "supervised", "unlabelled")),
]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "format_1"


@pytest.fixture(params=NAMES)
def stored(request, unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    # The one deliberate change to a run's answers for shapes: a new name must now earn its win.
    monkeypatch.setattr("zs3d_jax.methods.calibrated.shapes._handicap", lambda *given: 0)
    return Path(request.param), json.loads(Path("answers.json").read_text())[request.param]


def assert_same_scores(results, recorded):
    """Rooms are now levelled and cut by their walls, which moves a few of their points' labels."""
    tolerance = 1e-6 if recorded["protocol"]["task"] == "objects" else 1.5
    for side in ("seen", "unseen", "generalized"):
        assert results[side] == pytest.approx(recorded[side], abs=tolerance)
    assert results["protocol"].items() >= recorded["protocol"].items() and results.keys() >= recorded.keys()


def test_a_stored_run_predicts_scores_and_reports_as_it_did_and_is_left_as_it_was(stored, tmp_path):
    (run, recorded), before = stored, tiny.snapshot(stored[0])
    for hints, answers in recorded["answers"].items():
        given = {"workdir": run, "hints": hints}
        assert_same_scores(zs3d("evaluate", "--json", **given).json(), answers["evaluate"])
        if run.name.startswith("objects"):
            rows = zs3d("predict", "--json", input="shapes", **given).json()
            for row, expected in zip(rows, answers["predict"], strict=True):
                assert row["scores"] == pytest.approx(expected["scores"], abs=1e-3)
        else:
            zs3d("predict", "--json", input="room.npy", out=tmp_path / "out.npy", **given).json()
            assert np.mean(np.load(tmp_path / "out.npy")["label"] == answers["predict"]) > 0.97
    assert zs3d("report", runs=run, out=tmp_path / "report.md").status == 0
    assert ("fully supervised" in (tmp_path / "report.md").read_text()) == run.name.endswith("supervised")
    assert tiny.snapshot(run) == before


def test_a_stored_run_keeps_the_defaults_that_have_changed_since(unpacked, monkeypatch, tmp_path):
    monkeypatch.chdir(unpacked)
    copy = shutil.copytree("scenes_pfnet", tmp_path / "copy")
    record = json.loads((copy / "run.json").read_text())
    record["config"]["synthetic_unseen"] = 20000  # As if its command had left that out too.
    (copy / "run.json").write_text(json.dumps(record))
    command = json.loads(Path("answers.json").read_text())["scenes_pfnet"]["flags"]
    given = flags.parse([*command, "--vectors=words.txt", "--rehearsal_steps=9"], *training_flags())
    del given["synthetic_unseen"]

    def planned(workdir, **more):
        run = plan(given | more, workdir, open_data("rooms.h5"))
        check_folder(run)
        return run.method.classifier_learning_rate, run.method.synthetic_unseen

    assert planned(copy) == (0.003, 20000) and planned(tmp_path / "new") == (0.0001, 0)
    with pytest.raises(InputError, match="--synthetic_unseen was 20000"):
        planned(copy, synthetic_unseen=0)


def test_a_stored_shape_run_keeps_the_full_widths_that_were_the_default(unpacked, monkeypatch, tmp_path):
    monkeypatch.chdir(unpacked)
    copy = shutil.copytree("objects_calibrated", tmp_path / "copy")
    record = json.loads((copy / "run.json").read_text())
    record["config"]["narrow"] = 1
    (copy / "run.json").write_text(json.dumps(record))
    command = json.loads(Path("answers.json").read_text())["objects_calibrated"]["flags"]
    given = flags.parse([*command, "--vectors=words.txt"], *training_flags())
    del given["narrow"]
    old, new = (plan(given, workdir, open_data("shapes.h5")) for workdir in (copy, tmp_path / "new"))
    check_folder(old)
    assert (old.method.narrow, new.method.narrow) == (1, 2)


def test_a_stored_run_resumes_and_lends_its_backbone(stored, tmp_path):
    run, recorded = stored
    recipe = tiny.Recipe((*recorded["flags"], "--vectors=words.txt"), run)
    copy = shutil.copytree(run, tmp_path / "copy")
    stages = {stage.name: stage for stage in (copy / "checkpoints").iterdir()}
    last = next(stages[name] for name in ("calibration", "gan", "backbone") if name in stages)
    shutil.rmtree(max(last.iterdir(), key=lambda step: int(step.name)))
    resumed = recipe.train(copy).json()
    assert resumed["seen"]["top1"] == pytest.approx(recipe.results["seen"]["top1"], abs=6)
    if last.name == "calibration":  # Fitted again, from the stored rehearsals.
        assert_same_scores(resumed, recipe.results)
    assert zs3d("evaluate", "--json", workdir=copy).json() == resumed
    borrowed = recipe.train(tmp_path / "borrowed", backbone_from=run).json()
    assert borrowed["seen"]["top1"] == pytest.approx(recipe.results["seen"]["top1"], abs=6)
