import gzip
import tracemalloc

import numpy as np
import pytest

from zs3d_jax.io.errors import InputError
from zs3d_jax.semantics import word_files
from zs3d_jax.semantics.word_files import read_rows

WORDS = ["the", "café", "1990", "chair"]
VECTORS = np.random.default_rng(0).normal(size=(4, 6)).astype("<f4")
VECTORS[0, 0] = np.frombuffer(b" \n \x3f", "<f4")[0]  # separators inside a binary row
GLOVE = "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(WORDS, VECTORS, strict=True)).encode()
TEXT = b"4 6\n" + GLOVE


def binary(end):
    return b"4 6\n" + b"".join(
        f"{w} ".encode() + v.tobytes() + end for w, v in zip(WORDS, VECTORS, strict=True)
    )


def read(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    return dict(read_rows(tmp_path / "vectors", lambda word: True))


FORMS = {
    "glove": GLOVE,
    "text": TEXT,
    "binary": binary(b""),
    "binary with newlines": binary(b"\n"),
    "gzipped binary": gzip.compress(binary(b"\n")),
    "gzipped glove": gzip.compress(GLOVE),
    "windows glove": b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n"),
    "windows text": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b" \r\n"),
    "tabs": GLOVE.replace(b" ", b"\t"),
    "blank lines": b"\n" + TEXT.replace(b"\n", b"\n\n"),
    "no last newline": GLOVE.rstrip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, monkeypatch, form):
    monkeypatch.setattr(word_files, "CHUNK_BYTES", 7)
    rows = read(tmp_path, FORMS[form])
    assert list(rows) == WORDS
    np.testing.assert_array_equal(np.float32(list(rows.values())), VECTORS)


def test_tokens_may_hold_spaces(tmp_path):
    rows = read(tmp_path, b". . . 1 2\nat name@domain.com 3 4\nchair 5 6\n")
    assert list(rows) == [". . .", "at name@domain.com", "chair"]
    assert rows["at name@domain.com"].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "does not start with"),
        (b"<html><body>Sign in</body></html>", "does not start with"),
        (b"3 999999999999\nchair 1 2\n", "does not start with"),
        (GLOVE[:-30], "line 4 ends in . numbers, not 6"),
        (b"a 1 2\nb 1 2 3\n", "line 2 ends in 3 numbers, not 2"),
        (b"2 3\na 1 2\nb 1 2\n", "line 2 ends in 2 numbers, not 3"),
        (b"9 6\n" + GLOVE, "promises 9 rows and it has 4"),
        (binary(b"")[:-5], "middle of a binary row"),
        (gzip.compress(TEXT)[:-12], "truncated or damaged gzip"),
        (b"a 1 2\nb nan 2\n", r"row 2 \('b'\)"),
        (b"a 1 2\nb one 2\n", r"row 2 \('b'\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"vectors.*{cause}"):
        read(tmp_path, content)


def test_memory_does_not_follow_the_size_of_the_file(tmp_path):
    path = tmp_path / "large.txt"
    path.write_bytes((b"word" + b" 0.12345" * 300 + b"\n") * 5000 + b"last" + b" 1" * 300)
    tracemalloc.start()
    rows = dict(read_rows(path, lambda word: word == "last"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(rows) == ["last"]
    assert peak < path.stat().st_size / 10
