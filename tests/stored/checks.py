"""What a stored run must still do, whichever release wrote it."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests import tiny
from tests.tiny import zs3d

LAST_STAGES = ("calibration", "balance", "gan", "backbone")  # A run's last stage is the first that it has.


def unpack(name, folder):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / name


def recorded(name):
    """The flags and the answers of a run in the current folder."""
    return json.loads(Path("answers.json").read_text())[name]


def recipe(name):
    return tiny.Recipe((*recorded(name)["flags"], "--vectors=words.txt"), Path(name))


def assert_same_scores(results, expected):
    """A change to how rooms are levelled and cut moves a few of their points' labels."""
    tolerance = 1e-6 if expected["protocol"]["task"] == "objects" else 1.5
    for side in ("seen", "unseen", "generalized"):
        assert {key: results[side][key] for key in expected[side]} == pytest.approx(
            expected[side], abs=tolerance
        )
    assert results["protocol"].items() >= expected["protocol"].items() and results.keys() >= expected.keys()


def assert_answers_as_it_did(name, scratch, **data):
    run, before = Path(name), tiny.snapshot(Path(name))
    for hints, answers in recorded(name)["answers"].items():
        given = {"workdir": run, "hints": hints, "use_pictures": "false"}
        assert_same_scores(zs3d("evaluate", "--json", **given, **data).json(), answers["evaluate"])
        if name.startswith("objects"):
            rows = zs3d("predict", "--json", input="shapes", **given).json()
            for row, expected in zip(rows, answers["predict"], strict=True):
                assert row["scores"] == pytest.approx(expected["scores"], abs=1e-3)
        else:
            zs3d("predict", "--json", input="room.npy", out=scratch / "out.npy", **given).json()
            assert np.mean(np.load(scratch / "out.npy")["label"] == answers["predict"]) > 0.97
    assert zs3d("report", runs=run, out=scratch / "report.md").status == 0
    assert ("fully supervised" in (scratch / "report.md").read_text()) == name.endswith("supervised")
    assert tiny.snapshot(run) == before


def interrupted(name, copy):
    """Copies a run without its last checkpoint, and returns the stage that lost it."""
    shutil.copytree(name, copy)
    stages = {stage.name: stage for stage in (copy / "checkpoints").iterdir()}
    last = next(stages[stage] for stage in LAST_STAGES if stage in stages)
    shutil.rmtree(max(last.iterdir(), key=lambda step: int(step.name)))
    return last.name


def assert_resumes(name, copy, **data):
    stage, stored = interrupted(name, copy), recipe(name)
    resumed = stored.train(copy, **data).json()
    assert resumed["seen"]["top1"] == pytest.approx(stored.results["seen"]["top1"], abs=6)
    if stage == "calibration":  # Fitted again, from the stored rehearsals.
        assert_same_scores(resumed, stored.results)
    assert zs3d("evaluate", "--json", workdir=copy).json() == resumed
