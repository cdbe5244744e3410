"""Rows of numbers in text: the layout from the first lines, then the rest in blocks."""

import collections
import csv
import dataclasses
import io
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import webencodings

from zs3d_jax.data.files.source import FormatError, check_limit
from zs3d_jax.io.progress import log

BLOCK_CHARACTERS = 2**20
LAYOUT_LINES = 200
MAX_REPORTED_ROWS = 5
DELIMITERS = (None, ",", ";", "\t", "|")  # None stands for any run of white space.
# A spreadsheet's `#N/A` or `#DIV/0!` is a cell, not a comment.
COMMENT = re.compile(r'^\s*(?:#(?!N/A|[A-Z/0]+[!?][,;\t])|//)| #[^,;\t"]*$')
# Wider than a number, so that `1.234,5` is a fault in a column of numbers rather than a word to pass over.
NUMERIC = re.compile(
    r"[-+\u2212]?([.,]?\d[\d.,'\u2019\xa0\u202f]*(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE
)
MISSING = ("", "na", "n/a", "#n/a", "null", "none")


@dataclasses.dataclass(frozen=True)
class Layout:
    delimiter: str | None
    decimal_comma: bool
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
        return 2 * sum(map(_is_numeric, cells)) > len(cells)


def split_cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|[^ \t]+', line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _row_cells(line: str, delimiter: str | None) -> list[str]:
    return split_cells(COMMENT.split(line)[0], delimiter)


def _is_numeric(cell: str) -> bool:
    return NUMERIC.fullmatch(cell) is not None


def _line_blocks(file: IO[bytes]) -> Iterator[list[str]]:
    file.seek(0)
    blocks, _ = webencodings.iter_decode(iter(lambda: file.read(BLOCK_CHARACTERS), b""), "utf-8")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for block in blocks:
        *lines, rest = (rest + newlines.decode(block)).split("\n")
        if len(rest) > BLOCK_CHARACTERS // 16:
            raise FormatError("has a line far too long for a point. Save it as text with one point a line.")
        if lines:
            yield lines
    yield [rest]


def find_layout(file: IO[bytes]) -> Layout:
    lines = list(itertools.islice(itertools.chain.from_iterable(_line_blocks(file)), LAYOUT_LINES))
    # Every fifth line is enough to tell the delimiter, and a dataset has thousands of files.
    probe = lines[::5] if len(lines) == LAYOUT_LINES else lines
    delimiter = max(DELIMITERS, key=lambda mark: (sum(_fit(line, mark) for line in probe), mark == "\t"))
    rows = {i: _row_cells(line, delimiter) for i, line in enumerate(lines)}
    numeric = [i for i, cells in rows.items() if sum(map(_is_numeric, cells)) >= 3]
    if not numeric:
        raise FormatError(
            "has no rows of three or more numbers. Save it as text with x, y and z on each line."
        )
    widths = collections.Counter(len(rows[i]) for i in numeric)
    width = widths.most_common(1)[0][0]
    regular = [i for i in numeric if len(rows[i]) == width]
    start = regular[0]
    while start - 1 in rows and _is_odd_row(rows[start - 1]):
        start -= 1
    sample = [rows[i] for i in regular]
    dotted = any("." in cell and _is_numeric(cell) for row in sample for cell in row)
    return Layout(delimiter, not dotted, lines[:start], sample, ragged=len(widths) > 1)


def _is_odd_row(cells: list[str]) -> bool:
    """Whether a line above the first sound row is a corrupt or incomplete row, rather than a title."""
    wordless = not any(map(str.isalpha, "".join(cells)))
    return any(cells[1:]) and (wordless or 2 * sum(map(_is_numeric, cells)) > len(cells))


def _fit(line: str, delimiter: str | None) -> float:
    """How well the delimiter cuts the line into numbers."""
    if delimiter is not None and delimiter not in line:
        return 0
    numbers = sum(_is_numeric(cell) and not cell.endswith(",") for cell in split_cells(line, delimiter))
    return numbers if numbers >= 3 else 0


def read_columns(file: IO[bytes], path: Path, layout: Layout, wanted: Sequence[int]) -> list[np.ndarray]:
    """The wanted columns as float64. A few corrupt rows are skipped and reported; many are an error."""
    columns = [bytearray() for _ in wanted]  # These grow in place, where joining blocks would copy.
    faults: list[tuple[int, str]] = []
    lines_read = rows_read = 0
    for lines in _line_blocks(file):
        skipped = min(len(lines), max(0, len(layout.above) - lines_read))
        try:
            block = _parse_block(lines[skipped:], layout, wanted)
        except ValueError:
            block = _parse_rows(lines[skipped:], lines_read + skipped + 1, layout, wanted, faults)
        for column, values in zip(columns, block, strict=True):
            column += values.tobytes()
        lines_read += len(lines)
        rows_read += len(block[0])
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
    return [np.frombuffer(column) for column in columns]


def _parse_block(lines: list[str], layout: Layout, wanted: Sequence[int]) -> list[np.ndarray]:
    if layout.decimal_comma and layout.delimiter != ",":
        lines = [line.replace(",", ".") for line in lines]
    # Unlike `usecols`, a field for every column notices a row that has gained or lost one.
    fields = [(str(i), "f8" if i in wanted else "U1") for i in range(layout.width)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A block may be blank.
        records = np.loadtxt(lines, fields, comments=None, delimiter=layout.delimiter, quotechar='"', ndmin=1)
    if len(records) != len(lines) - lines.count(""):
        raise ValueError("an open quote may have swallowed rows")
    return [records[str(i)] for i in wanted]


def _parse_rows(
    lines: list[str], first_line: int, layout: Layout, wanted: Sequence[int], faults: list[tuple[int, str]]
) -> list[np.ndarray]:
    """The slow way, for a block with comments, empty cells or corrupt rows."""
    rows = []
    for number, line in enumerate(lines, first_line):
        cells = _row_cells(line, layout.delimiter)
        if not any(cells):
            continue
        try:
            # Spreadsheets add and drop empty cells at the end of a row.
            if any(cells[layout.width :]) or any(layout.rows[0][len(cells) :]):
                raise ValueError(f"{len(cells)} columns where the other rows have {layout.width}")
            cells += [""] * (layout.width - len(cells))
            rows.append([_number(cells[i], layout.decimal_comma) for i in wanted])
        except ValueError as error:
            faults.append((number, str(error)))
    return list(np.array(rows, np.float64).reshape(-1, len(wanted)).T)


def _number(cell: str, decimal_comma: bool) -> float:
    try:
        return float((cell.replace(",", ".") if decimal_comma else cell).replace("\u2212", "-"))
    except ValueError:
        if cell.casefold() in MISSING:
            return np.nan
        raise ValueError(f"{cell[:30]!r} is not a plain number") from None
