import errno
import os

import laspy
import numpy as np
import pytest

from tests.faults import failing, files_limited_to, python
from zs3d_jax.io import outputs
from zs3d_jax.io.errors import InputError, WriteError
from zs3d_jax.io.outputs import atomic_path, check_output, write_text


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "w/deep").mkdir(parents=True)
    (tmp_path / "w/s.npy").write_text("input")
    (tmp_path / "link.npy").symlink_to("w/s.npy")
    (tmp_path / "deep").symlink_to("w/deep")
    (tmp_path / "hard.npy").hardlink_to(tmp_path / "w/s.npy")
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path


SPELLINGS = ["w/s.npy", "./w//s.npy", "~/w/s.npy", "link.npy", "hard.npy", "deep/../s.npy"]


@pytest.mark.parametrize("out", [*SPELLINGS, "w/new/../s.npy", "a/b/../../link.npy", "new/../deep/../s.npy"])
def test_an_output_never_replaces_an_input_however_either_is_spelt(folder, out):
    before = sorted(folder.rglob("*"))
    for source in SPELLINGS:
        with pytest.raises(InputError, match="is an input"):
            check_output(out, ["absent", source])
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("w", "is a folder"),
        ("new/..", "is a folder"),
        ("w/s.npy/out.ply", "Cannot write"),
        ("w/s.npy/new/out.ply", "Cannot write"),
        ("n" * 300, "Cannot write"),
        (os.devnull, "device"),
        ("w/new/../s.npy", "missing folder"),
    ],
    ids=lambda text: text[:20],
)
def test_a_place_that_cannot_be_written_is_refused_before_the_work(folder, out, cause):
    with pytest.raises(InputError, match=cause):
        check_output(out)


def test_a_full_disk_is_refused_before_the_work(folder):
    with pytest.raises(WriteError, match="no space"), files_limited_to(0):
        check_output("new/out.ply")


@pytest.mark.parametrize("out", ["a/b/out.ply", "new/../out.ply", "é" * 125 + ".ply"], ids=len)
def test_a_place_that_passes_is_left_as_it_was_and_can_be_written(folder, out):
    before = sorted(folder.rglob("*"))
    check_output(out, ["w/s.npy"])
    assert sorted(folder.rglob("*")) == before
    write_text(out, "result")
    assert (folder / out).read_text() == "result" and not list(folder.rglob(".*"))


def write_laz(path):
    points = laspy.create()
    points.xyz = np.random.default_rng(0).random((50_000, 3)) * 1000
    points.write(path)


WRITERS = {
    "bytes.html": lambda path: path.write_bytes(bytes(10**5)),
    "array.npy": lambda path: np.save(path, np.zeros(10**5)),
    "just_over.npy": lambda path: np.save(path, np.zeros(10**4, "u1")),
    "points.las": write_laz,
    "points.laz": write_laz,
}


@pytest.mark.parametrize("name", WRITERS)
def test_any_writer_on_a_full_disk_says_no_space_and_keeps_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with (
        pytest.raises(WriteError, match=f"{name}.*no space"),
        files_limited_to(10**4),
        atomic_path(tmp_path / name) as path,
    ):
        WRITERS[name](path)
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == "old"


def test_another_failure_is_passed_on_as_it_is(tmp_path):
    with pytest.raises(KeyError), atomic_path(tmp_path / "out"):
        raise KeyError
    assert not os.listdir(tmp_path)


def test_a_disk_without_fsync_is_written_and_one_that_fails_it_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(OSError(errno.EINVAL, "Invalid argument")))
    write_text(tmp_path / "out", "first")
    monkeypatch.setattr(os, "fsync", failing(OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(WriteError, match="no space"):
        write_text(tmp_path / "out", "second")
    assert (tmp_path / "out").read_text() == "first"


def test_a_killed_writer_s_files_are_removed_by_the_next_and_a_live_writer_s_are_not(tmp_path):
    script = """
import sys
from zs3d_jax.io.outputs import atomic_path
with atomic_path(sys.argv[1]) as path:
    path.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""
    (tmp_path / f"{outputs.PARTIAL}mine.lock").touch()
    with python(script, tmp_path / "killed") as killed, python(script, tmp_path / "live") as live:
        assert killed.stdout.readline() == live.stdout.readline() == "\n"
        killed.kill()
        killed.wait()
        with atomic_path(tmp_path / "outer") as path:
            path.write_text("this process's own")
            write_text(tmp_path / "inner", "whole")
        live.communicate()
    assert sorted(os.listdir(tmp_path)) == [f"{outputs.PARTIAL}mine.lock", "inner", "live", "outer"]
