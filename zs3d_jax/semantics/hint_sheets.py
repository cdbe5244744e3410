"""Hint files as people and spreadsheets save them."""

import csv
import difflib
import io
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.io.textfiles import read_text

SHARE = "level_share"
COLUMNS = {"objects": ("length", "width", "height"), "scenes": ("min_height", "max_height", SHARE)}
HEADINGS = {name_key(column): column for columns in COLUMNS.values() for column in columns}
HEADINGS |= dict.fromkeys(["name", "class", "classname", "label", "category"], "name")
METRES = {"": 1, "m": 1, "metres": 1, "meters": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
SHARES = {"": 1, "%": 0.01}
EMPTY = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "nan", "none", "null"}


class Row(NamedTuple):
    place: str  # how a message names this row
    label: str
    values: list[float | None]


def read_sheet(path: Path, task: str) -> list[Row]:
    """The rows below the header, with their values in the order of `COLUMNS[task]`."""
    delimiter, header_line, header, body = _find_table(path, task)
    columns = _columns(header, task, f"{path}, row {header_line}")
    last_heading = max(index for index, heading in enumerate(header) if heading)
    rows = []
    for line, cells in body:
        cell = {column: cells[index] if index < len(cells) else "" for column, (index, _) in columns.items()}
        if not any(cell.values()) or cells[0].startswith("#") or cells == header:
            continue
        place = f"{path}, row {line} ({cell['name']!r})"
        if not cell["name"]:
            raise InputError(f"{path}, row {line}: the class name is missing. Add it, or remove the row.")
        if any(re.fullmatch(r"[\d.,]+", extra) for extra in cells[last_heading + 1 :]):
            raise InputError(f"{place} has more numbers than the header has columns. Write 0.5, not 0,5.")
        values = [
            parse_number(cell[column], column, place, columns[column][1], delimiter)
            if column in cell
            else None
            for column in COLUMNS[task]
        ]
        rows.append(Row(place, cell["name"], values))
    return rows


def parse_number(cell: str, column: str, place: str, unit: str = "", delimiter: str = ",") -> float | None:
    """Metres or a share. A unit in the cell beats `unit`, which is the heading's."""
    text = cell.casefold().replace("\N{MINUS SIGN}", "-")
    if text in EMPTY:
        return None
    scales = SHARES if column == SHARE else METRES
    match = re.fullmatch(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*([a-z%]*)", text)
    if not match or (unit := match[2] or unit) not in scales:
        raise InputError(f"{place}: {column} is {cell!r}. Write one number, such as 0.5, or leave it empty.")
    # Semicolons mean a locale with decimal commas, where a point may group thousands, and the reverse.
    grouping = r"\." if delimiter == ";" else ","
    if column != SHARE and re.fullmatch(rf"[1-9]\d{{0,2}}{grouping}\d{{3}}", match[1]):
        raise InputError(
            f"{place}: {column} is {cell!r}, which has either decimals or a thousands mark. "
            "Remove the mark, or round it to two decimals."
        )
    return float(f"{float(match[1].replace(',', '.')) * scales[unit]:.12g}")  # so that 70% equals 0.7


def _heading(cell: str) -> tuple[str, str]:
    """`Min Height (cm)` and `min_height_cm` give ("minheight", "cm")."""
    text = cell.casefold().lstrip("# ")
    match = re.fullmatch(r"(.*?)(?:[(\[](.*)[)\]]|[ _,](m|cm|mm|in|ft|%))", text)
    return (name_key(match[1]), (match[2] or match[3] or "").strip()) if match else (name_key(text), "")


def _find_table(path: Path, task: str) -> tuple[str, int, list[str], list[tuple[int, list[str]]]]:
    """The delimiter and the row that give the most known headings, which passes over titles and `sep=`."""
    text = unicodedata.normalize("NFKC", read_text(path))
    tables = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}. Save it as a CSV file.") from None
        for index, (line, cells) in enumerate(rows[:50]):
            headings = {HEADINGS.get(_heading(cell)[0]) for cell in cells} - {None}
            if "name" in headings:
                tables.append(((len(headings), len(cells)), (delimiter, line, cells, rows[index + 1 :])))
    if not tables:
        raise InputError(f"{path} has no header row. Start it with: name,{','.join(COLUMNS[task])}")
    return max(tables, key=lambda table: table[0])[1]


def _columns(header: list[str], task: str, place: str) -> dict[str, tuple[int, str]]:
    """Each known column's position and unit."""
    fix = f"Hints for {task} have the columns name, {', '.join(COLUMNS[task])}."
    columns: dict[str, tuple[int, str]] = {}
    for index, cell in enumerate(header):
        key, unit = _heading(cell)
        column = HEADINGS.get(key)
        if column is None:
            if difflib.get_close_matches(key, [name_key(c) for c in COLUMNS[task]], cutoff=0.7):
                raise InputError(f"{place}: the column {cell!r} looks misspelt. {fix}")
            if cell:
                log.warning("%s: ignoring the column %r. %s", place, cell, fix)
        elif column not in ("name", *COLUMNS[task]):
            other = next(name for name in COLUMNS if name != task)
            raise InputError(f"{place}: {cell!r} is a hint for {other}, and this run is for {task}. {fix}")
        elif column in columns:
            raise InputError(f"{place}: {cell!r} is a second column for {column}. Keep one of them.")
        elif column != "name" and unit not in (scales := SHARES if column == SHARE else METRES):
            raise InputError(f"{place}: {cell!r} has an unknown unit. Use {', '.join(filter(None, scales))}.")
        else:
            columns[column] = index, unit
    return columns
