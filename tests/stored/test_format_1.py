"""Runs and prepared files as the first release wrote them (see write_format_1.py) still open."""

import json
import shutil

import pytest

from tests.stored import checks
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
    return checks.unpack("format_1", tmp_path_factory.mktemp("stored"))


@pytest.fixture(params=NAMES)
def stored(request, unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    # The one deliberate change to a run's answers for shapes: a new name must now earn its win.
    monkeypatch.setattr("zs3d_jax.methods.calibrated.shapes._handicap", lambda *given: 0)
    return request.param


def test_a_stored_run_predicts_scores_and_reports_as_it_did_and_is_left_as_it_was(stored, tmp_path):
    checks.assert_answers_as_it_did(stored, tmp_path)


def test_a_stored_run_keeps_the_defaults_that_have_changed_since(unpacked, monkeypatch, tmp_path):
    monkeypatch.chdir(unpacked)
    copy = shutil.copytree("scenes_pfnet", tmp_path / "copy")
    record = json.loads((copy / "run.json").read_text())
    record["config"]["synthetic_unseen"] = 20000  # As if its command had left that out too.
    (copy / "run.json").write_text(json.dumps(record))
    command = checks.recipe("scenes_pfnet").flags
    given = flags.parse([*command, "--rehearsal_steps=9"], *training_flags())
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
    command = checks.recipe("objects_calibrated").flags
    given = flags.parse(command, *training_flags())
    del given["narrow"]
    old, new = (plan(given, workdir, open_data("shapes.h5")) for workdir in (copy, tmp_path / "new"))
    check_folder(old)
    assert (old.method.narrow, new.method.narrow) == (1, 2)


def test_a_stored_run_resumes_and_lends_its_backbone(stored, tmp_path):
    checks.assert_resumes(stored, tmp_path / "copy")
    recipe = checks.recipe(stored)
    borrowed = recipe.train(tmp_path / "borrowed", backbone_from=stored).json()
    assert borrowed["seen"]["top1"] == pytest.approx(recipe.results["seen"]["top1"], abs=6)
