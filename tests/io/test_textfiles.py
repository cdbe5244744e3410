import io

import pytest

from zs3d_jax.io import textfiles
from zs3d_jax.io.errors import InputError

LINES = ["Tür 椅子", "", "1 2 3", "a line that is longer than a block"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_encoding_and_line_end_gives_the_same_lines_wherever_blocks_are_cut(
    monkeypatch, encoding, line_end
):
    for ending in "", line_end:
        content = (line_end.join(LINES) + ending).encode(encoding)
        assert textfiles.decode(content).splitlines() == LINES
        for size in range(1, 12):
            monkeypatch.setattr(textfiles, "BLOCK_BYTES", size)
            assert list(textfiles.text_lines(io.BytesIO(content))) == LINES


def test_a_byte_that_is_not_text_is_an_error_only_where_names_must_be_exact(tmp_path):
    (tmp_path / "names.txt").write_bytes(b"T\xfcr")
    assert textfiles.decode(b"T\xfcr") == "T\ufffdr"
    assert [textfiles.decode(short) for short in (b"", b"a")] == ["", "a"]
    with pytest.raises(InputError, match="Save it as UTF-8"):
        textfiles.read_text(tmp_path / "names.txt")
