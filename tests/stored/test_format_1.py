"""Runs and prepared files as the first release wrote them (see write_format_1.py) still open."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests import tiny
from tests.tiny import zs3d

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
    return Path(request.param), json.loads(Path("answers.json").read_text())[request.param]


def test_a_stored_run_gives_its_answers_and_is_left_as_it_was(stored, tmp_path):
    (run, recorded), before = stored, tiny.snapshot(stored[0])
    for hints, answers in recorded["answers"].items():
        given = {"workdir": run, "hints": hints}
        if run.name.startswith("objects"):
            rows = zs3d("predict", "--json", input="shapes", **given).json()
            assert [row["label"] for row in rows] == [row["label"] for row in answers["predict"]]
        else:
            zs3d("predict", "--json", input="room.npy", out=tmp_path / "out.npy", **given).json()
            assert np.mean(np.load(tmp_path / "out.npy")["label"] == answers["predict"]) > 0.97
    assert tiny.snapshot(run) == before
