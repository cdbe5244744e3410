"""Rows of numbers in text: the layout from the first lines, then the rest in blocks."""

import collections
import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.files.source import MAX_HEADER_BYTES, FormatError, check_limit, check_promise, open_source
from zs3d_jax.io import tables
from zs3d_jax.io.progress import log
from zs3d_jax.io.tables import MISSING, is_numeric, split_cells
from zs3d_jax.io.textfiles import decode, text_blocks

DELIMITERS = (*tables.MARKS, tables.SPACES)
LAYOUT_LINES = 200  # The first lines, from which the delimiter and the columns are judged.
MAX_LINE_CHARACTERS = 2**16
# A block that the fast parser refuses is halved down to this size, which is then read row by row.
SMALL_BLOCK_CHARACTERS = 2**12
BATCH_LINES = 50_000  # Parsed at a time, which bounds the memory that they take as Python strings.
MAX_REPORTED_ROWS = 5  # Corrupt rows that get a warning each.
# A spreadsheet's `#N/A` or `#DIV/0!` is a cell, not a comment.
COMMENT = re.compile(r'^\s*(?:#(?!N/A|[A-Z/0]+[!?][,;\t])|//)| #[^,;\t"]*$')


@dataclasses.dataclass(frozen=True)
class Layout:
    delimiter: str
    above: list[str]  # The lines before the first row: titles, column names, a count.
    rows: list[list[str]]  # The cells of the first rows, all of one width.
    ragged: bool

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def number_columns(self) -> list[int]:
        return [i for i in range(self.width) if self.holds_numbers(i)]

    def holds_numbers(self, column: int) -> bool:
        cells = [row[column] for row in self.rows if row[column].casefold() not in MISSING]
        return 2 * sum(map(is_numeric, cells)) > len(cells)

    def has_in_numbers(self, mark: str) -> bool:
        return any(mark in cell and is_numeric(cell) for row in self.rows for cell in row)


def read_table(path: str | Path) -> np.ndarray:
    """The (N, C) float64 numbers of a text file, with no meaning given to the columns."""
    with open_source(Path(path)) as file:
        layout = find_layout(file)
        numbers = layout.number_columns()
        columns = read_columns(file, Path(path), layout, numbers)
        return np.stack([columns[i] for i in numbers], axis=1)


def _first_lines(file: IO[bytes]) -> list[str]:
    file.seek(0)
    lines = decode(file.read(MAX_HEADER_BYTES)).split("\n", LAYOUT_LINES)[:LAYOUT_LINES]
    if max(map(len, lines)) > MAX_LINE_CHARACTERS:
        raise FormatError("has a line far too long for a point. Save it as text with one point a line.")
    return lines


def find_layout(file: IO[bytes]) -> Layout:
    lines = _first_lines(file)
    texts = [COMMENT.split(line)[0] for line in lines]
    # Every fifth line is enough to tell the delimiter, and a dataset has thousands of files.
    delimiter = tables.find_delimiter(texts[::5] if len(lines) == LAYOUT_LINES else texts, DELIMITERS)
    rows = [split_cells(text, delimiter) for text in texts]
    numeric = [i for i, cells in enumerate(rows) if sum(map(is_numeric, cells)) >= 3]
    if not numeric:
        raise FormatError(
            "has no rows of three or more numbers. Save it as text with x, y and z on each line."
        )
    widths = collections.Counter(len(rows[i]) for i in numeric)
    regular = [i for i in numeric if len(rows[i]) == widths.most_common(1)[0][0]]
    start = regular[0]
    while start and _is_odd_row(rows[start - 1]):
        start -= 1
    return Layout(delimiter, lines[:start], [rows[i] for i in regular], ragged=len(widths) > 1)


def _is_odd_row(cells: list[str]) -> bool:
    """Whether a line above the first sound row is a corrupt or incomplete row, rather than a title."""
    wordless = not any(map(str.isalpha, "".join(cells)))
    return any(cells[1:]) and (wordless or 2 * sum(map(is_numeric, cells)) > len(cells))


def read_columns(
    file: IO[bytes], path: Path, layout: Layout, needed: Collection[int], counts: list[int] | None = None
) -> list[np.ndarray]:
    """Every column, as float64 or as text. A few corrupt rows are skipped and reported; many are an error.

    A row is corrupt if a `needed` cell is not a number. Given `counts`, lines of one whole number go there.
    """
    parser = _Parser(layout, needed, counts)
    # Numbers grow in place, where joining blocks would copy.
    columns: list = [bytearray() if is_number else [] for is_number in parser.is_number]
    rows_read, line, faults = 0, 1, parser.faults
    file.seek(0)
    for block in text_blocks(file):
        above = block.split("\n", max(0, len(layout.above) + 1 - line))
        for part in parser.parse(above[-1], line + len(above) - 1):
            for column, values in zip(columns, part, strict=True):
                column.extend(values.data.cast("B") if values.dtype == np.float64 else values)
            rows_read += len(part[0])
        line += block.count("\n")
        check_limit(rows_read)
        if len(faults) > 1 + rows_read // 100 or (faults and not rows_read):
            raise FormatError(
                f"has {len(faults):,} bad rows, the first at line {faults[0][0]}: {faults[0][1]}. "
                "Give all rows the same columns, one decimal mark and no thousands separator."
            )
    for line, cause in faults[:MAX_REPORTED_ROWS]:
        log.warning("%s, line %d: skipped a corrupt row (%s)", path, line, cause)
    if len(faults) > MAX_REPORTED_ROWS:
        log.warning("%s: skipped %d corrupt rows in all", path, len(faults))
    return [np.array(c, object) if isinstance(c, list) else np.frombuffer(c) for c in columns]


class _Parser:
    def __init__(self, layout: Layout, needed: Collection[int], counts: list[int] | None) -> None:
        self.layout, self.needed, self.counts = layout, needed, counts
        self.is_number = [i in needed or layout.holds_numbers(i) for i in range(layout.width)]
        self.commas_are_decimal = not layout.has_in_numbers(".")
        self.decimal_mark = "," if self.commas_are_decimal and layout.has_in_numbers(",") else "."
        self.faults: list[tuple[int, str]] = []

    def parse(self, block: str, first_line: int) -> Iterator[list[np.ndarray]]:
        """The block's columns, in parts."""
        try:
            # A comment may have the cells of a row, and pass for one where the first column is text.
            if not self.is_number[0] and re.search(r"^\s*(#|//)", block, re.MULTILINE):
                raise ValueError("a comment")
            yield tables.parse_block(block, self.layout.delimiter, self.is_number, self.decimal_mark)
        except ValueError:
            middle = block.rfind("\n", 0, len(block) // 2) + 1
            if len(block) > SMALL_BLOCK_CHARACTERS and middle:
                yield from self.parse(block[:middle], first_line)
                yield from self.parse(block[middle:], first_line + block.count("\n", 0, middle))
            elif rows := list(self._rows(block, first_line)):
                kinds = [np.float64 if is_number else object for is_number in self.is_number]
                yield list(map(np.array, zip(*rows, strict=True), kinds))

    def _rows(self, block: str, first_line: int) -> Iterator[list[float | str]]:
        """The slow way, for lines among which are comments or corrupt rows."""
        width = self.layout.width
        for number, line in enumerate(block.split("\n"), first_line):
            cells = split_cells(COMMENT.split(line)[0], self.layout.delimiter)
            if self.counts is not None and line.strip().isdecimal():
                self.counts.append(int(line))
            # Spreadsheets add and drop empty cells at the end of a row.
            elif any(cells[width:]) or (any(cells) and any(self.layout.rows[0][len(cells) :])):
                self.faults.append((number, f"{len(cells)} columns where the other rows have {width}"))
            elif any(cells):
                try:
                    yield [self._value(i, cell) for i, cell in enumerate((cells + [""] * width)[:width])]
                except ValueError as error:
                    self.faults.append((number, str(error)))

    def _value(self, column: int, cell: str) -> float | str:
        if not self.is_number[column]:
            return cell
        try:
            text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
            return float(text.replace(",", ".") if self.commas_are_decimal else text)
        except ValueError:
            if cell.casefold() in MISSING or column not in self.needed:
                return np.nan
            raise ValueError(f"{cell[:30]!r} is not a plain number") from None


def take_rows(lines: Iterator[str], width: int, count: int | None = None, least: int = 0) -> np.ndarray:
    """(N, width): the first numbers of the next `count` lines, or of all.

    Given `least`, a line may have as few numbers as that, and its row ends in NaN.
    """
    wanted, numbers = itertools.islice(lines, count), bytearray()
    while batch := list(itertools.islice(wanted, BATCH_LINES)):
        numbers += tables.leading_numbers(batch, width, least or width).tobytes()
    table = np.frombuffer(numbers).reshape(-1, width)
    check_promise(count or 0, len(table))
    return table
