import os
import tempfile
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from zs3d_jax.io import cache, locations
from zs3d_jax.io.cache import cached_arrays, content_key, load_arrays, store_arrays
from zs3d_jax.io.locations import cache_folder

ARRAYS = {
    "xyz": np.arange(12.0).reshape(3, 4).T,
    "names": np.array(["é", "b"]),
    "none": np.zeros((0, 3), "i2"),
}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_arrays_are_computed_once_and_come_back_as_they_were():
    cached_arrays("test", "any/text: at all", lambda: ARRAYS)
    again = cached_arrays("test", "any/text: at all", pytest.fail)
    assert list(again) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(again[name], array, strict=True)
    assert load_arrays("test", "other") is None and load_arrays("other", "any/text: at all") is None


def test_keys_differ_exactly_when_the_content_does():
    ones = np.ones((2, 3), "f4")
    contents = [("ab",), ("a", "b"), (b"ab",), (1,), (1.0,), ("1",), (None,), (ones,), (ones.T,), (ones * 2,)]
    contents += [(ones.view("i4"),), (ones[:0],), (ones, ones), ()]
    assert len({content_key(*parts) for parts in contents}) == len(contents)
    assert content_key(ARRAYS["xyz"]) == content_key(ARRAYS["xyz"].copy())
    assert content_key(ARRAYS["xyz"][::2, 0]) == content_key(ARRAYS["xyz"][::2, 0].copy())


def test_python_objects_are_neither_keyed_nor_pickled():
    with pytest.raises(TypeError):
        content_key(np.array([{}]))
    with pytest.raises(ValueError, match="allow_pickle"):
        store_arrays("test", "key", {"objects": np.array([{}])})


def test_any_flipped_bit_or_cut_is_noticed_and_the_entry_is_made_again(root):
    store_arrays("test", "key", ARRAYS)
    (path,) = (root / "test").iterdir()
    sound = path.read_bytes()
    for at in range(0, len(sound), 7):
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]):
            path.write_bytes(damaged)
            assert load_arrays("test", "key") is None
    cached_arrays("test", "key", lambda: ARRAYS)
    np.testing.assert_equal(load_arrays("test", "key"), ARRAYS)


def test_a_cache_that_cannot_be_written_is_done_without(root, caplog):
    root.write_text("a file in the folder's place")
    np.testing.assert_equal(cached_arrays("test", "key", lambda: ARRAYS), ARRAYS)
    (cache_folder("test") / "file").write_text("kept")
    assert (cache_folder("test") / "file").read_text() == "kept"
    assert caplog.text.count("$ZS3D_CACHE") == 1


def test_the_least_recently_used_entries_go_and_the_folder_is_seldom_listed(root, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 160 * cache.BLOCK_BYTES)
    listings, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listings.append(folder) or scandir(folder))
    for number in range(400):
        store_arrays("test", str(number), {"number": np.array(number)})
        os.utime(cache._entry("test", str(number)), (number, number))
        assert load_arrays("test", "0") is not None
    assert len(listings) <= 40 and 150 <= len(os.listdir(root / "test")) <= 160
    assert load_arrays("test", "1") is None and load_arrays("test", "399")["number"] == 399


def test_threads_that_share_a_key_each_get_whole_arrays(root):
    with ThreadPoolExecutor(4) as pool:
        for arrays in pool.map(lambda n: cached_arrays("test", str(n // 4), lambda: ARRAYS), range(40)):
            np.testing.assert_equal(arrays, ARRAYS)
    assert len(os.listdir(root / "test")) == 10


def test_a_denied_folder_is_tried_once_even_on_windows(tmp_path, monkeypatch):
    tries = []

    def deny(path, *how, **named):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    locations.try_writing(tmp_path)
    assert not os.listdir(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(tempfile, "_os", types.SimpleNamespace(**vars(os) | {"name": "nt", "open": deny}))
        patch.setattr(tempfile, "TMP_MAX", 9)
        patch.setattr(locations, "open", deny, raising=False)
        locations.try_writing(tmp_path)
    assert len(tries) == 1
