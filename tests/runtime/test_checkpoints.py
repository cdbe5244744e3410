"""What counts as a damaged checkpoint, and what as storage that cannot be read just now."""

import errno
import os
import shutil

import numpy as np
import orbax.checkpoint as ocp
import pytest
from etils import epath

from tests.faults import failing, files_limited_to
from tests.tiny import snapshot
from zs3d_jax.io.errors import DamagedError, ReadError, RunStoppedError
from zs3d_jax.runtime.checkpoints import Checkpoints
from zs3d_jax.runtime.damage import CHECKSUMS
from zs3d_jax.runtime.workdir import Workdir

# After a failed read, TensorStore calls back into the event loop that Orbax has closed.
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*Event loop is closed")

WEIGHTS = np.random.default_rng(0).random(2000)
EIO = OSError(errno.EIO, "Input/output error")


class HttpError(Exception):
    """As a bucket's client raises it."""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for step in (1, 2):
        Checkpoints(epath.Path(folder)).save(step, {"weights": step * WEIGHTS}, finished=step == 2)
    return folder


@pytest.fixture(params=["with checksums", "from before checksums"])
def folder(saved, tmp_path, request):
    ignored = shutil.ignore_patterns(CHECKSUMS) if "before" in request.param else None
    return shutil.copytree(saved, tmp_path / "stage", ignore=ignored)


@pytest.mark.parametrize("files_fail_too", [False, True])
@pytest.mark.parametrize(
    "error",
    [
        EIO,
        PermissionError(errno.EACCES, "Permission denied"),
        ValueError("PERMISSION_DENIED: 403"),
        HttpError("503"),
    ],
    ids=repr,
)
def test_a_read_error_is_reported_and_changes_nothing(folder, error, files_fail_too, monkeypatch):
    checkpoints, before = Checkpoints(epath.Path(folder)), snapshot(folder)
    with monkeypatch.context() as patch:
        patch.setattr(ocp.Checkpointer, "restore", failing(error))
        if files_fail_too:
            patch.setattr(epath.backend.os_backend, "open", failing(error))
        for read in (checkpoints.resume, checkpoints.final):
            with pytest.raises(ReadError, match=f"{error.args[-1]}.*Nothing was changed"):
                read()
    assert snapshot(folder) == before and checkpoints.resume()["step"] == 2


def test_a_file_that_the_system_cannot_open_is_a_read_error(folder):
    for path in snapshot(folder / "2"):
        if path.parent.name == "d":
            path.unlink()
            path.symlink_to(path.name)  # A loop fails even for root, whom permissions do not stop.
    with pytest.raises(ReadError, match=os.strerror(errno.ELOOP)):
        Checkpoints(epath.Path(folder)).resume()
    assert sorted(os.listdir(folder)) == ["1", "2"]


def test_a_folder_that_cannot_be_looked_at_is_not_taken_for_an_empty_one(saved, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ReadError):
        patch.setattr(os, "stat", failing(EIO))
        Checkpoints(epath.Path(saved)).resume()
    with monkeypatch.context() as patch, pytest.raises(ReadError):
        patch.setattr(os, "stat", failing(EIO))
        Workdir.at(saved).has("run.json")


def test_a_save_that_does_not_fit_gives_the_system_s_reason_and_loses_nothing(folder):
    checkpoints = Checkpoints(epath.Path(folder))
    with pytest.raises(RunStoppedError, match=os.strerror(errno.EFBIG)), files_limited_to(5000):
        checkpoints.save(3, {"weights": WEIGHTS}, finished=True)
    assert checkpoints.steps() == [1, 2] and checkpoints.resume()["step"] == 2


DAMAGE = {
    "gone": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_resumes_from_sound_weights(folder, damage, tmp_path):
    resumed = set()
    for number, path in enumerate(snapshot(folder / "2")):
        copy = shutil.copytree(folder, tmp_path / str(number))
        DAMAGE[damage](copy / path.relative_to(folder))
        found = Checkpoints(epath.Path(copy)).resume()
        np.testing.assert_array_equal(found["state"]["weights"], found["step"] * WEIGHTS)
        assert len(list(copy.glob("damaged-2-*"))) == (found["step"] == 1)
        resumed.add(found["step"])
    assert 1 in resumed


def test_a_run_s_file_is_called_damaged_only_if_it_was_read(tmp_path, monkeypatch):
    workdir = Workdir.at(tmp_path)
    workdir.write("cut.json", b"[1,")
    for name in ("cut.json", "absent.json"):
        with pytest.raises(DamagedError, match="Copy the run again"):
            workdir.read_json(name)
    monkeypatch.setattr(epath.backend.os_backend, "open", failing(EIO))
    with pytest.raises(ReadError, match="Input/output error"):
        workdir.read_json("cut.json")
