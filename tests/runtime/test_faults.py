"""Interruptions and damage, with real processes and files."""

import resource
import shutil
import signal
import time

import fsspec
import numpy as np
import pytest
from etils import epath

from tests import tiny
from tests.tiny import finish, refused, zs3d
from zs3d_jax.io.errors import InputError
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.runtime.workdir import Workdir


def steps(workdir, stage):
    return Stages(Workdir.at(workdir)).checkpoints(stage).steps()


def reaching(run, workdir, stage):
    """A process that has just saved a checkpoint of that stage."""
    process, deadline = run.start(workdir, checkpoint_seconds=0), time.monotonic() + 200
    while not steps(workdir, stage):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            pytest.fail(finish(process).err)
        time.sleep(0.002)
    return process


@pytest.mark.parametrize(("name", "later_stage"), [("shape_run", "rehearsal1"), ("pfnet_run", "gan")])
def test_after_sigterm_and_sigkill_a_run_ends_with_the_same_weights(name, later_stage, request, tmp_path):
    run, workdir = request.getfixturevalue(name), tmp_path / "run"
    process = reaching(run, workdir, "backbone")
    process.send_signal(signal.SIGSTOP)
    busy = run.train(workdir)
    process.terminate()
    process.send_signal(signal.SIGCONT)
    stopped, saved = finish(process), steps(workdir, "backbone")[-1]
    refused(busy, "in use by another run")
    assert (
        stopped.status == 143
        and f"saved step {saved}" in stopped.err
        and saved < steps(run.path, "backbone")[-1]
    )
    refused(zs3d("evaluate", workdir=workdir), "has not finished")
    process = reaching(run, workdir, later_stage)
    process.kill()
    assert f"backbone: resumed from step {saved}\n" in finish(process).err
    last = run.train(workdir)
    assert f"{later_stage}: resumed from step" in last.err and last.json() == run.results
    tiny.assert_same_weights(run.path, workdir)


def largest_file(folder):
    return max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)


def flip_a_bit(step):
    content = bytearray(largest_file(step).read_bytes())
    content[len(content) // 2] ^= 1
    largest_file(step).write_bytes(content)


DAMAGE = {
    "truncated": lambda step: largest_file(step).write_bytes(largest_file(step).read_bytes()[:999]),
    "flipped": flip_a_bit,
    "emptied": lambda step: (shutil.rmtree(step), step.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_set_aside_for_the_one_before(conse_run, damage, tmp_path):
    workdir = shutil.copytree(conse_run.path, tmp_path / "run")
    earlier, last = steps(workdir, "backbone")
    DAMAGE[damage](workdir / "checkpoints" / "backbone" / str(last))
    refused(zs3d("evaluate", workdir=workdir), "corrupt")
    reply = conse_run.train(workdir)
    assert "set aside" in reply.err and f"resumed from step {earlier}" in reply.err
    tiny.assert_same_weights(conse_run.path, workdir)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits a child's files, as only Linux can")
def test_a_disk_that_takes_no_more_loses_no_checkpoint(conse_run, tmp_path):
    workdir = shutil.copytree(conse_run.path, tmp_path / "run")
    earlier, last = steps(workdir, "backbone")
    shutil.rmtree(workdir / "checkpoints" / "backbone" / str(last))
    process = conse_run.start(workdir)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (10**5, 10**5))
    full = finish(process)
    assert full.status == 1 and "Earlier checkpoints are intact" in full.err and "Traceback" not in full.err
    assert f"resumed from step {earlier}" in conse_run.train(workdir).err
    tiny.assert_same_weights(conse_run.path, workdir)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_state(conse_run, tmp_path):
    reply = finish(conse_run.start(tmp_path / "run", learning_rate=1e30))
    assert reply.status == 1 and "non-finite" in reply.err and "Traceback" not in reply.err
    saved = Stages(Workdir.at(tmp_path / "run")).checkpoints("backbone").resume()
    assert np.isfinite(saved["state"]["params"]["to_words"]["kernel"]).all()
    assert not (tmp_path / "run" / "results.json").exists()


def test_a_bucket_is_held_by_a_lease(monkeypatch):
    bucket = fsspec.filesystem("memory")
    monkeypatch.setattr(type(epath.backend.fsspec_backend), "fs", lambda _backend, _path: bucket)
    workdir = Workdir.at("gs://bucket/run")
    with workdir.locked():
        workdir.write_json("a.json", [1])
        with pytest.raises(InputError, match="in use"), workdir.locked():
            pass
    with workdir.locked():
        assert workdir.read_json("a.json") == [1]
