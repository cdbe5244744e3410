"""Rows of numbers whose lengths may differ, such as faces, read without a loop over the rows."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.files.polygons import ranks
from zs3d_jax.data.files.source import check_promise, damaged

BLOCK_ROWS = 2**16  # Bounds the memory that lines take as Python strings.
# How programs built on Windows print NaN, as in the normals that they could not estimate.
WINDOWS_NAN = re.compile(r"\S*(?:#(?:IND|QNAN|SNAN|INF)|nan\()\S*")


class Lists(NamedTuple):
    sizes: np.ndarray  # (R,) int64
    values: np.ndarray  # The R lists, end to end.

    @classmethod
    def joined(cls, blocks: list["Lists"]) -> "Lists":
        return cls(*(np.concatenate(arrays) for arrays in zip(*blocks, strict=True)))

    def rows(self, wanted: np.ndarray) -> "Lists":
        """The lists where the (R,) mask is true."""
        return Lists(self.sizes[wanted], self.values[np.repeat(wanted, self.sizes)])


def spans(starts: np.ndarray, sizes: np.ndarray, step: int = 1) -> np.ndarray:
    """`sizes[i]` positions from each `starts[i]`, end to end."""
    if len(sizes) and (sizes == sizes[0]).all():
        return (starts[:, None] + step * np.arange(sizes[0])).ravel()
    return np.repeat(starts, sizes) + step * ranks(sizes)


class TextRows:
    """Lines of numbers. Each call takes the next values from every line at once."""

    def __init__(self, lines: list[str], what: str) -> None:
        try:
            # Faces are whole numbers, which parse twice as fast.
            whole = "." not in lines[0] and "".join(lines).encode().replace(b" ", b"").isdigit()
            table = np.loadtxt(lines, np.int64 if whole else np.float64, ndmin=2, comments=None)
            lengths, self.numbers = np.full(len(table), table.shape[1]), table.ravel()
        except ValueError:
            words = [WINDOWS_NAN.sub("nan", line.partition(" # ")[0]).split() for line in lines]
            lengths = np.fromiter(map(len, words), np.int64)
            self.numbers = np.fromiter(map(float, itertools.chain.from_iterable(words)), np.float64)
        self.what, self.ends = what, np.cumsum(lengths)
        self.next = self.ends - lengths

    @property
    def left(self) -> np.ndarray:
        return self.ends - self.next

    def column(self) -> np.ndarray:
        self._check(self.left >= 1)
        self.next = self.next + 1
        return self.numbers[self.next - 1]

    def counted_lists(self) -> Lists:
        """A length, and then that many values."""
        sizes = self.column()
        self._check((sizes >= 0) & (sizes <= self.left))
        return self.lists(sizes.astype(np.int64))

    def lists(self, sizes: np.ndarray) -> Lists:
        self.next = self.next + sizes
        return Lists(sizes, self.numbers[spans(self.next - sizes, sizes)])

    def _check(self, sound: np.ndarray) -> None:
        if not sound.all():
            raise damaged(f"is cut short or damaged: one of its {self.what} lacks values")


def text_rows(lines: Iterator[str], count: int, what: str) -> Iterator[TextRows]:
    """The next `count` lines, in blocks."""
    for done in range(0, count, BLOCK_ROWS):
        block = list(itertools.islice(lines, wanted := min(BLOCK_ROWS, count - done)))
        if len(block) < wanted:
            check_promise(count, done + len(block), what)
        yield TextRows(block, what)


def as_indices(values: np.ndarray) -> np.ndarray:
    indices = values.astype(np.int64)
    if values.dtype.kind == "f" and (indices != values).any():
        raise damaged("is damaged: a face has a corner that is not a whole number")
    return indices
