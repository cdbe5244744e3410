import numpy as np
import pytest

from zs3d_jax.features.cache import Cache, content_key


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path))


def test_entries_come_back_exactly():
    vector = np.random.default_rng(0).random(5, np.float32)
    Cache("test").put("a", {"vector": vector})
    found = Cache("test").get(["a", "b"])
    assert list(found) == ["a"]
    np.testing.assert_array_equal(found["a"]["vector"], vector, strict=True)


def test_the_entries_unused_for_longest_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr("zs3d_jax.features.cache.time.time", iter(range(10**6)).__next__)
    cache = Cache("test", max_bytes=100_000)
    keys = [str(number) for number in range(40)]
    for key in keys:
        cache.put(key, {"bytes": np.zeros(20_000, np.uint8)})
        cache.get(["0"])
    assert list(cache.get(keys)) == ["0", "37", "38", "39"]
    assert (tmp_path / "embeddings" / "test.sqlite").stat().st_size < 200_000


def test_a_damaged_cache_warns_once_and_holds_nothing(tmp_path, caplog):
    (tmp_path / "embeddings").mkdir()
    (tmp_path / "embeddings" / "damaged.sqlite").write_text("not a database" * 20)
    Cache("damaged").put("a", {"vector": np.ones(1)})
    assert Cache("damaged").get(["a"]) == {}
    assert caplog.text.count("embeddings/damaged.sqlite") == 1


def test_keys_tell_contents_apart():
    zeros = np.zeros(4, np.int32)
    contents = [
        ("ab",),
        ("a", "b"),
        (None,),
        ("None",),
        (zeros,),
        (zeros.reshape(2, 2),),
        (zeros.view("f4"),),
    ]
    assert len({content_key(*parts) for parts in contents}) == len(contents)
    assert content_key(np.eye(3)[:, 0]) == content_key(np.array([1.0, 0, 0]))
