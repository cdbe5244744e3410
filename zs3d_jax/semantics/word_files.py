"""word2vec (text, binary) and GloVe files, plain or gzipped, read one row at a time."""

import gzip
import io
import itertools
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import progress
from zs3d_jax.io.textfiles import decode

MAX_WIDTH = 16_384  # Numbers in one vector. This limit and the next bound the memory that a wrong file takes.
MAX_LINE_BYTES = 32 * MAX_WIDTH
CHUNK_BYTES = 2**20  # Of a binary file, read at a time.
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)

Row = tuple[bytes, bytes]  # a word and its numbers, not yet parsed


def read_rows(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, np.ndarray]]:
    """Asks `wanted` about every word in file order, and yields the chosen ones with their (D,) vectors.

    Parsing numbers is nearly all the cost of a large file, so other rows are only checked for length.
    """
    try:
        megabytes = (path.stat().st_size >> 20) + 1
        with open(path, "rb") as raw, progress(f"Reading {path.name} (MB)", megabytes) as update:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            for index, (word, vector) in enumerate(_rows(stream, wanted), 1):
                if vector is not None:
                    yield word, vector
                if index % 10_000 == 0:
                    update(raw.tell() >> 20)
            update(megabytes)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a truncated or damaged gzip file ({error}). Get it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(
            f"{path}: {error}. --vectors takes a whole word2vec or GloVe file, plain or gzipped."
        ) from None


def _rows(
    stream: io.BufferedIOBase, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, np.ndarray | None]]:
    lines = enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 1)
    lines_with_text = ((number, line) for number, line in lines if not line.isspace())
    number, first = next(lines_with_text, (1, b""))
    promised, binary = None, False
    if header := re.fullmatch(r"\s*(\d+)\s+(\d+)\s*", decode(first)):
        promised, width = map(int, header.groups())
        number, first = next(lines_with_text, (number, b""))
        binary = _numbers_at_end(first) < min(width, 2)
    else:
        width = _numbers_at_end(first)
    if not 1 < width <= MAX_WIDTH:
        raise ValueError(f"it does not start with a word and 2 to {MAX_WIDTH:,} numbers")

    if binary:
        rows = _binary_rows(first, stream, width)
    else:
        rows = _text_rows(itertools.chain([(number, first)], lines_with_text), width)
    count = 0
    for count, (token, numbers) in enumerate(rows, 1):
        word, vector = decode(token), None
        if wanted(word):
            vector = np.frombuffer(numbers, "<f4") if binary else _parse(numbers)
            if len(vector) != width or not np.isfinite(vector).all():
                raise ValueError(f"row {count} ({word[:40]!r}) does not hold {width} finite numbers")
        yield word, vector
    if promised not in (None, count):
        raise ValueError(f"its header promises {promised:,} rows and it has {count:,}; is it truncated?")


def _numbers_at_end(line: bytes) -> int:
    return len(list(itertools.takewhile(NUMBER.fullmatch, reversed(line.split()[1:]))))


def _parse(numbers: bytes) -> np.ndarray:
    try:
        return np.array(numbers.split(), np.float64)
    except ValueError:
        return np.empty(0)


def _text_rows(lines: Iterator[tuple[int, bytes]], width: int) -> Iterator[Row]:
    for number, line in lines:
        line = line.rstrip()
        if line.count(b" ") == width:
            word, _, numbers = line.partition(b" ")
        elif (found := _numbers_at_end(line)) == width:  # tabs, or a token with spaces such as `. . .`
            word, *fields = line.rsplit(None, width)
            numbers = b" ".join(fields)
        else:
            raise ValueError(f"line {number} ends in {found} numbers, not {width}; is it truncated?")
        yield word, numbers


def _binary_rows(buffer: bytes, stream: io.BufferedIOBase, width: int) -> Iterator[Row]:
    """Each row is a word, a space and `width` float32s. Some writers add a newline."""
    start = 0
    while True:
        space = buffer.find(b" ", start)
        end = space + 1 + 4 * width
        if space >= 0 and end <= len(buffer):
            yield buffer[start:space].strip(), buffer[space + 1 : end]
            start = end
        elif len(buffer) - start < MAX_LINE_BYTES and (chunk := stream.read(CHUNK_BYTES)):
            buffer, start = buffer[start:] + chunk, 0
        elif buffer[start:].strip():
            raise ValueError("it ends in the middle of a binary row; is it truncated?")
        else:
            return
