"""The one place where bytes become text: UTF-8, or whatever a byte-order mark says."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from zs3d_jax.io.errors import InputError

MAX_TEXT_BYTES = 16 * 2**20  # Far more than any list, hint sheet or flagfile that a person writes.
BLOCK_BYTES = 2**20  # Decoded at a time, which bounds the memory of a large file.


def _decoder(start: bytes, errors: str) -> io.IncrementalNewlineDecoder:
    encoding = "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)


def decode(content: bytes, errors: str = "replace") -> str:
    """The text, with CR and CRLF as LF. By default a byte that is not text becomes U+FFFD."""
    return _decoder(content, errors).decode(content, final=True)


def text_blocks(file: IO[bytes]) -> Iterator[str]:
    """The rest of a file of any size, as `decode` gives it, in blocks of whole lines that each end in LF."""
    start = file.read(len(codecs.BOM_UTF16))
    decoder, unfinished = _decoder(start, "replace"), list[str]()
    unfinished.append(decoder.decode(start))
    while content := file.read(BLOCK_BYTES):
        lines, line_end, rest = decoder.decode(content).rpartition("\n")
        if line_end:
            yield "".join([*unfinished, lines, line_end])
            unfinished.clear()
        unfinished.append(rest)
    if last := "".join(unfinished) + decoder.decode(b"", final=True):
        yield last.removesuffix("\n") + "\n"


def text_lines(file: IO[bytes]) -> Iterator[str]:
    """The lines of `text_blocks`, without their ends."""
    for block in text_blocks(file):
        yield from block[:-1].split("\n")


def read_text(path: str | Path) -> str:
    """A small file that a person wrote. Its names must be exact, so a byte that is not text is an error."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)
        if len(content) > MAX_TEXT_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB; is it the right file?")
        return decode(content, "strict")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
