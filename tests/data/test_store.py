import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from tests.layouts import box_off, make_rooms, put, write_s3dis_rooms
from zs3d_jax.data import datasets, store
from zs3d_jax.data.datasets import open_dataset, prepare
from zs3d_jax.io.errors import InputError


@pytest.fixture
def shapes(tmp_path):
    for name, size in (("a/1", 2), ("a/2", 3), ("b/1", 4)):
        put(tmp_path / f"shapes/{name}.off", box_off((1, 1, size)))
    return tmp_path / "shapes"


@pytest.fixture
def rooms(tmp_path):
    return write_s3dis_rooms(tmp_path / "rooms", make_rooms(["Area_1_a_1", "Area_5_a_1"], 13))


@pytest.fixture
def conversions(monkeypatch):
    calls, convert = [], datasets.convert
    monkeypatch.setattr(datasets, "convert", lambda *args: (calls.append(args), convert(*args)))
    return calls


@pytest.mark.parametrize("kind", ["shapes", "rooms"])
def test_the_fingerprint_follows_content_and_not_place(kind, request, tmp_path):
    folder = request.getfixturevalue(kind)
    prepared = prepare(folder, tmp_path / "one.h5")
    moved = shutil.copytree(folder, tmp_path / "elsewhere")
    same = [open_dataset(folder), open_dataset(moved), prepare(tmp_path / "one.h5", tmp_path / "two.h5")]
    assert {dataset.fingerprint for dataset in same} == {prepared.fingerprint}
    assert open_dataset(folder, up_axis="y").fingerprint != prepared.fingerprint


def test_a_folder_is_converted_again_only_when_a_file_changes(shapes, conversions):
    before = sorted(shapes.rglob("*"))
    open_dataset(shapes)
    open_dataset(shapes)
    assert len(conversions) == 1 and sorted(shapes.rglob("*")) == before
    os.utime(shapes / "a/1.off", (1, 1))
    open_dataset(shapes)
    (shapes / "a/1.off").rename(shapes / "b/2.off")
    assert open_dataset(shapes).labels.tolist() == [0, 1, 1]
    assert len(conversions) == 3 and len({call[1] for call in conversions}) == 1


def test_a_cut_cache_file_is_made_again(shapes, conversions):
    first = open_dataset(shapes)
    os.truncate(conversions[0][1], 1000)
    assert open_dataset(shapes).fingerprint == first.fingerprint


def test_simultaneous_openers_share_one_conversion_and_read_in_threads(rooms, conversions):
    with ThreadPoolExecutor(3) as pool:
        opened = list(pool.map(open_dataset, [rooms] * 3))
        sizes = list(pool.map(lambda index: len(opened[0].read(index).xyz), [0, 1] * 4))
    assert len(conversions) == 1 and sizes == opened[2].sizes.tolist() * 4


def test_open_rooms_outlive_a_newer_conversion(rooms):
    old = open_dataset(rooms)
    (rooms / "Area_1_a_1.npy").unlink()
    assert open_dataset(rooms).ids == ("Area_5_a_1",)
    assert [len(old.read(index).xyz) for index in range(2)] == old.sizes.tolist()


def test_prepare_replaces_only_an_earlier_prepared_file(shapes, tmp_path):
    out = tmp_path / "out.h5"
    prepare(shapes, out, up_axis="y")
    assert prepare(shapes, out).fingerprint == open_dataset(shapes).fingerprint
    for source, target in (
        (shapes, shapes / "a/1.off"),
        (shapes, put(tmp_path / "notes.h5", "mine")),
        (out, out),
    ):
        before = target.read_bytes()
        with pytest.raises(InputError, match="Choose another name"):
            prepare(source, target)
        assert target.read_bytes() == before


def test_a_failure_part_way_leaves_no_file(rooms, tmp_path):
    put(rooms / "Area_6_a_1.npy", "cut")
    with pytest.raises(InputError, match="Area_6_a_1"):
        prepare(rooms, tmp_path / "out/rooms.h5")
    assert not list((tmp_path / "out").iterdir())


def test_a_newer_format_asks_for_an_upgrade(shapes, tmp_path):
    prepare(shapes, tmp_path / "new.h5")
    with h5py.File(tmp_path / "new.h5", "r+") as file:
        file.attrs[store.VERSION_KEY] = store.VERSION + 1
    with pytest.raises(InputError, match="Upgrade"):
        open_dataset(tmp_path / "new.h5")


def test_a_flipped_bit_is_noticed(shapes, tmp_path):
    points = prepare(shapes, tmp_path / "a.h5").points
    content = np.fromfile(tmp_path / "a.h5", np.uint8)
    content[content.tobytes().index(points[0, 0, 0].tobytes())] ^= 1
    with pytest.raises(InputError, match="damaged"):
        open_dataset(put(tmp_path / "b.h5", content.tobytes()))


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "no data at"), ("a/1.off", "not a prepared dataset"), ("a", "known layout")],
)
def test_a_path_that_is_no_dataset(shapes, name, message):
    with pytest.raises(InputError, match=message):
        open_dataset(shapes / name)
