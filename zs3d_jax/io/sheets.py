"""Small tables with named columns of text and numbers, as people and spreadsheets save them."""

import csv
import dataclasses
import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.io.tables import (
    MARKS,
    MISSING,
    SPACES,
    find_delimiter,
    is_numeric,
    parse_heading,
    split_rows,
    unit_named,
)
from zs3d_jax.io.textfiles import read_text

NAME_HEADINGS = ("name", "class", "class name", "label", "category")
NO_NUMBER = (*MISSING, "nan", "?", "-", "\N{EN DASH}", "\N{EM DASH}")
MAX_TITLE_ROWS = 50  # The header is looked for within this many rows.
SAMPLE_LINES = 200  # The delimiter is found from this many.
QUANTITY = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(\D*)")


@dataclasses.dataclass(frozen=True)
class Row:
    place: str  # How a message names this row.
    cells: Mapping[str, str]
    units: Mapping[str, str] = dataclasses.field(default_factory=dict)  # Those that the headings state.
    grouping: str = ","  # The mark that may separate thousands, so that `1,500` is ambiguous.

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def unit(self, column: str) -> str:
        """The cell's unit, else the heading's, else an empty string."""
        match = QUANTITY.fullmatch(self._plain(column))
        return (unit_named(match[2]) or match[2]) if match and match[2] else self.units.get(column, "")

    def number(self, column: str, scales: Mapping[str, float] | None = None) -> float | None:
        """None for an empty cell. `scales` has the units allowed, and what each multiplies the number by."""
        if self._plain(column) in NO_NUMBER:
            return None
        match = QUANTITY.fullmatch(self._plain(column))
        scale = {"": 1, **(scales or {})}.get(self.unit(column))
        found = f"{self.place}: {column} is {self.text(column)!r}"
        if not match or scale is None:
            raise InputError(f"{found}. Write one number, such as 0.5, or leave it empty.")
        if self.grouping and re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{self.grouping}]\d{{3}}", match[1]):
            raise InputError(
                f"{found}, which has either decimals or a thousands mark. "
                "Remove the mark, or round it to two decimals."
            )
        value = float(match[1].replace(",", "."))
        return value if scale == 1 else float(f"{value * scale:.12g}")  # so that 70% equals 0.7

    def _plain(self, column: str) -> str:
        return self.text(column).casefold().replace("\N{MINUS SIGN}", "-")


@dataclasses.dataclass(frozen=True)
class Sheet:
    place: str  # How a message names the header row.
    headings: dict[str, str]  # Of the columns that the file has, as it spells them.
    units: dict[str, str]
    rows: list[Row]


def read_sheet(
    path: str | Path,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    filled: Sequence[str] = (),
) -> Sheet:
    """The rows below the header. `columns` gives each column's headings; case and punctuation do not matter.

    The `required` columns must be in the header. Those in `filled`, by default the same, must be in every row.
    """
    known = {parse_heading(text)[0]: column for column in columns for text in (column, *columns[column])}
    delimiter, table = _read_cells(path)
    found = [
        {known.get(parse_heading(cell)[0]) for cell in cells} - {None} for _, cells in table[:MAX_TITLE_ROWS]
    ]
    start = max(range(len(found)), key=lambda index: len(found[index]), default=None)
    if start is None or not found[start] >= set(required):
        raise InputError(f"{path} has no header row. Start it with one that has: {', '.join(required)}")
    line, header = table[start]
    positions = _positions(header, known, f"{path}, row {line}")
    units = {column: parse_heading(header[index])[1] for column, index in positions.items()}
    body = [(number, cells) for number, cells in table[start + 1 :] if _is_data(cells, header)]
    grouping = _grouping([cell for _, cells in body for cell in cells], delimiter)
    width = max(index for index, heading in enumerate(header, 1) if heading)
    rows = []
    for number, cells in body:
        named = {column: cells[index] for column, index in positions.items() if index < len(cells)}
        if not any(named.values()):
            continue
        place = f"{path}, row {number}" + (f" ({named['name']!r})" if named.get("name") else "")
        if empty := [column for column in filled or required if not named.get(column)]:
            raise InputError(f"{place}: the {empty[0]} is missing. Add it, or remove the row.")
        if any(map(is_numeric, cells[width:])) or (delimiter == SPACES and cells[width:]):
            raise InputError(
                f"{place} has more numbers or cells than the header has columns. "
                "Separate the columns by commas, and write 0.5, not 0,5."
            )
        rows.append(Row(place, named, units, grouping))
    return Sheet(f"{path}, row {line}", {column: header[i] for column, i in positions.items()}, units, rows)


def has_column(path: str | Path, headings: Sequence[str]) -> bool:
    """Whether a row that could be the header has one of them."""
    keys = {parse_heading(text)[0] for text in headings}
    return any(
        parse_heading(cell)[0] in keys for _, cells in _read_cells(path)[1][:MAX_TITLE_ROWS] for cell in cells
    )


def _read_cells(path: str | Path) -> tuple[str, list[tuple[int, list[str]]]]:
    lines = unicodedata.normalize("NFKC", read_text(path)).split("\n")
    try:
        sample = [line for line in lines[:SAMPLE_LINES] if not line.startswith("#")]
        has_mark = any(mark in line for line in sample for mark in MARKS)
        delimiter = find_delimiter(sample) if has_mark else SPACES
        table = list(split_rows(lines, delimiter))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Save it as a CSV file.") from None
    return delimiter, table


def _is_data(cells: list[str], header: list[str]) -> bool:
    """False for a comment, a repeated header or a line ruled under it. `#REF!` is a cell, and no comment."""
    return (
        cells != header
        and bool("".join(cells).strip("-=:"))
        and not re.match("#(?!N/A|[A-Z/0]+[!?]$)|```", cells[0])
    )


def _grouping(cells: list[str], delimiter: str) -> str:
    """The mark that may group thousands: whichever the sheet does not plainly use for decimals."""
    marks = {match[1] for cell in cells if (match := re.match(r"-?\d*([.,])(\d\d?|\d{4,})\b", cell))}
    if len(marks) == 1:
        return "," if marks == {"."} else "."
    return "." if delimiter == ";" else ","  # Semicolons come from places that write decimal commas.


def _positions(header: list[str], known: Mapping[str, str], place: str) -> dict[str, int]:
    fix = f"The known columns are {', '.join(dict.fromkeys(known.values()))}."
    positions: dict[str, int] = {}
    for index, cell in enumerate(header):
        key = parse_heading(cell)[0]
        if known.get(key) in positions:
            raise InputError(f"{place}: {cell!r} is a second column for {known[key]}. Keep one of them.")
        if key in known:
            positions[known[key]] = index
        # Short names are near too many words: `notes` is not a misspelt `name`.
        elif difflib.get_close_matches(key, [k for k, c in known.items() if len(c) > 4], cutoff=0.7):
            raise InputError(f"{place}: the column {cell!r} looks misspelt. {fix}")
        elif key:
            log.warning("%s: ignoring the column %r. %s", place, cell, fix)
    return positions


def unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub(r"^'(?=[=+@-])", "", cell)
