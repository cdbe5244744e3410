"""Prepared files and cached conversions on disks that fill up, fail or lose bits."""

import errno
import os

import h5py
import numpy as np
import pytest

from tests.faults import failing, files_limited_to, python
from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.conversions import converted
from zs3d_jax.io.errors import DamagedError, InputError, ReadError, WriteError

ABOUT = store.About("made up", None, True, ("floor", "wall"))
ROOM = Cloud(np.random.default_rng(0).random((40, 3), "f4").astype(float), None, np.arange(40) % 2)


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/datasets/rooms.h5"


def save(path):
    store.save_rooms(path, ABOUT, [("a", ROOM)], stamp="stamp")


def assert_sound(rooms):
    assert (rooms.name, rooms.classes, rooms.ids) == (ABOUT.name, ABOUT.classes, ("a",))
    np.testing.assert_array_equal(rooms.read(0).xyz, ROOM.xyz)
    np.testing.assert_array_equal(rooms.read(0).labels, ROOM.labels)


def test_a_disk_that_fills_at_any_point_gives_one_message_and_no_crash(tmp_path):
    pytest.importorskip("resource")
    script = """
import os, resource, sys, numpy as np
from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.io.errors import WriteError

about, path, xyz = store.About("a", None, True, ("a",)), sys.argv[1], np.ones((500, 3))
for save in (
    lambda: store.save_rooms(path, about, ((str(n), Cloud(xyz, None, np.zeros(500, int))) for n in range(8))),
    lambda: store.save_shapes(path, about, np.ones((9, 500, 3)), np.zeros(9), np.zeros(9), list("123456789")),
):
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**9, 10**9))
    save()
    size = os.path.getsize(path)
    for limit in np.linspace(0, size - 1, 20).astype(int):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, 10**9))
        try:
            save()
        except WriteError as error:
            print(error)
        assert os.path.getsize(path) == size
"""
    child = python(script, tmp_path / "out.h5")
    out, err = child.communicate()
    assert (child.returncode, err, out.count("no space")) == (0, "", 40)
    assert os.listdir(tmp_path) == ["out.h5"]


def test_a_full_disk_stops_the_conversion_at_once(tmp_path):
    rooms = ((str(number), ROOM) for number in range(1000))
    with pytest.raises(WriteError), files_limited_to(100):
        store.save_rooms(tmp_path / "out.h5", ABOUT, rooms)
    assert len(list(rooms)) > 990


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.EIO, "Can't synchronously read data"),
        PermissionError(errno.EACCES, "Unable to open file"),
        KeyError("Unable to open object (file read failed: errno = 5, error message = 'Input/output error')"),
    ],
)
def test_a_read_error_is_not_called_damage(tmp_path, monkeypatch, error):
    save(tmp_path / "rooms.h5")
    rooms = store.load(tmp_path / "rooms.h5")
    monkeypatch.setattr(h5py.Group, "__getitem__", failing(error))
    for read in (lambda: rooms.read(0), lambda: store.load(tmp_path / "rooms.h5")):
        with pytest.raises(ReadError, match="Nothing was changed"):
            read()


def test_a_conversion_damaged_anywhere_is_made_again(cached):
    save(cached)
    sound = np.fromfile(cached, np.uint8)
    for at in np.random.default_rng(0).choice(np.flatnonzero(sound), 80):
        cached.unlink()
        (sound ^ (np.arange(len(sound)) == at)).tofile(cached)
        assert_sound(converted("rooms.h5", "stamp", save))
    assert_sound(converted("rooms.h5", "stamp", pytest.fail))


def test_rooms_never_switch_to_other_data_part_way(cached):
    save(cached)
    cached.write_bytes(cached.read_bytes().replace(ROOM.xyz[0, 0].astype("f4").tobytes(), b"lost"))
    rooms = converted("rooms.h5", "stamp", lambda path: store.save_rooms(path, ABOUT, [("b", ROOM)]))
    with pytest.raises(DamagedError, match="changed while it was in use"):
        rooms.read(0)


def test_a_cache_that_is_read_only_or_fills_up_is_done_without(cached, tmp_path, monkeypatch, caplog):
    def save_elsewhere(path):
        with files_limited_to(100 if cached.parent in path.parents else 10**9):
            save(path)

    assert_sound(converted("rooms.h5", "stamp", save_elsewhere))
    assert "$ZS3D_CACHE" in caplog.text and not cached.exists()
    save(cached)
    monkeypatch.setattr("zs3d_jax.io.locations.try_writing", failing(OSError(errno.EROFS, "Read-only")))
    assert_sound(converted("rooms.h5", "stamp", pytest.fail))
    assert_sound(converted("other.h5", "stamp", save))
    assert not cached.with_name("other.h5").exists()


def test_a_fault_in_the_source_is_not_blamed_on_the_cache(cached, caplog):
    for error in (InputError("a bad room"), PermissionError(errno.EACCES, "a locked room")):
        with pytest.raises(type(error), match="room"):
            converted("rooms.h5", "stamp", failing(error))
    assert not caplog.text
