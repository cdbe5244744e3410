"""Clouds as columns of text: XYZ, CSV, PTS and their kin."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import colmap
from zs3d_jax.data.files.columns import (
    AXES,
    Columns,
    find_roles,
    stated_units,
    to_cloud,
    unused_name,
    with_roles,
)
from zs3d_jax.data.files.source import FormatError, check_promise, format_of
from zs3d_jax.data.files.table import DELIMITERS, Layout, find_layout, read_columns
from zs3d_jax.data.files.unnamed_columns import NAME_THE_COLUMNS, guess_columns
from zs3d_jax.io.tables import METRES, parse_heading, split_cells

# Endings that spell out their columns. A file with another number of columns is read like any other.
SPELT_OUT = {
    ".xyzrgb": "x y z r g b",
    ".xyzn": "x y z nx ny nz",
    ".xyzi": "x y z intensity",
    ".xyzirgb": "x y z intensity r g b",
    ".xyzrgbi": "x y z r g b intensity",
    ".xyzrgbn": "x y z r g b nx ny nz",
}
ENDINGS = (".xyz", ".txt", ".csv", ".pts", ".asc", *SPELT_OUT)


def read_text_cloud(file: IO[bytes], path: Path) -> Cloud:
    if re.match(rb"\s*ncols\s", file.read(20), re.IGNORECASE):
        raise FormatError("is an Esri grid of heights, not a list of points. Export it as XYZ.")
    if colmap.is_colmap_text(file, path):
        return colmap.read_colmap_text(file, path)
    layout = _without_numbered_header(find_layout(file))
    names = _header_names(layout)
    if not names and len(spelt := SPELT_OUT.get(format_of(path), "").split()) == layout.width:
        names = spelt
    # Only PTS defines a lone number as the count of the scan below it; elsewhere it may be a title.
    is_pts = format_of(path) == ".pts"
    counts = [int(line) for line in layout.above[-1:] if line.strip().isdecimal()] if is_pts else None
    needed = _named_numbers(layout, names) if names else _unnamed_numbers(layout)
    table = read_columns(file, path, layout, needed, counts)
    check_promise(sum(counts or ()), len(table[0]) + len(table[0]) // 100)  # Corrupt rows were skipped.
    if names:
        columns = with_roles(_by_name(table, names))
    else:
        words = {f"column_{i + 1}": values for i, values in enumerate(table) if i not in needed}
        columns = guess_columns([table[i] for i in needed], is_pts) | _by_name([*words.values()], [*words])
    table.clear()
    return dataclasses.replace(to_cloud(columns, path), **_heading_units(names))


def _without_numbered_header(layout: Layout) -> Layout:
    """pandas names unnamed columns 0, 1, 2, which looks like a point until fractions follow."""
    names = [cell for cell in layout.rows[0] if cell]
    numbered = layout.delimiter == "," and names == [str(i) for i in range(len(names))]
    if numbered and 2 * sum("." in row[1] for row in layout.rows) >= len(layout.rows):
        return dataclasses.replace(layout, above=[*layout.above, ""], rows=layout.rows[1:])
    return layout


def _header_names(layout: Layout) -> list[str]:
    """The cells of the line that names the columns. Empty if the lines above the rows are only titles."""
    filled = max(i for row in layout.rows for i, cell in enumerate(row, 1) if cell)
    unmatched = None
    for line in reversed(layout.above):
        header = re.sub(r"^\s*(#|//|%)+ *(\w+: )?", "", line)
        # `X (US ft)` stays one cell even where spaces separate the columns.
        header = re.sub(r" *[(\[][^,;\t]*?[)\]]", lambda unit: unit[0].replace(" ", ""), header)
        for delimiter in (layout.delimiter, *DELIMITERS):
            names = split_cells(header, delimiter)
            roles = find_roles(names)
            if all(axis in roles for axis in AXES):
                if filled <= len(names) and max(roles.values()) < layout.width:
                    return names
                # Unnamed columns may follow, unless the first could be a row number or half a decimal.
                if len(names) == 3 and layout.holds_numbers(0) and not _only_whole_numbers(layout, [0]):
                    return names
                raise FormatError(
                    f"names {len(names)} columns in {line[:60]!r}, but its rows have {filled}. "
                    "Name every column; with decimal commas, separate the columns by semicolons."
                )
        names = split_cells(header, layout.delimiter)
        if len(names) == layout.width and all(names):
            known = find_roles(names)
            if len(known) > 1 or (layout.delimiter in ",;|\t" and layout.width > 3):
                unmatched = line
    if unmatched:
        raise FormatError(f"has no x, y and z among its columns {unmatched[:60]!r}. {NAME_THE_COLUMNS}")
    return []


def _heading_units(names: list[str]) -> dict[str, Any]:
    roles = find_roles(names)
    units = {axis: parse_heading(names[roles[axis]])[1] for axis in AXES if axis in roles}
    if "degrees" in units.values():
        raise FormatError("has coordinates in degrees. Convert them to a projected CRS, such as UTM.")
    return stated_units({axis: METRES[unit] for axis, unit in units.items() if unit in METRES})


def _named_numbers(layout: Layout, names: list[str]) -> list[int]:
    """The columns that must hold numbers: those with a role, unless they are labels given as words."""
    roles = find_roles(names)
    if "label" in roles:
        cells = (row[roles["label"]] for row in layout.rows)
        if any(re.match(r"(?!(nan?|n/a|null)$)[^\W\d]", cell, re.IGNORECASE) for cell in cells):
            del roles["label"]
    return list(roles.values())


def _unnamed_numbers(layout: Layout) -> list[int]:
    numbers = layout.number_columns()
    if len(numbers) < 3 or numbers[2] - numbers[0] != 2:
        raise FormatError(f"does not start its rows with three columns of numbers. {NAME_THE_COLUMNS}")
    if _commas_may_be_decimal(layout):
        raise FormatError(
            f"is ambiguous: commas may also mark decimals in {','.join(layout.rows[0])[:60]!r}. "
            "Separate the columns by semicolons, or name them in the first line."
        )
    return numbers


def _by_name(table: list[np.ndarray], names: list[str]) -> Columns:
    """The columns that hold anything, each under a name of its own."""
    columns: Columns = {}
    for index, values in enumerate(table):
        if values.dtype == object:
            if not any(values):
                continue
            with contextlib.suppress(ValueError):  # Numbers may begin after the rows that gave the layout.
                values = np.where(values == "", "nan", values).astype(np.float64)
        name = names[index] if index < len(names) else ""
        columns[unused_name(name or f"column_{index + 1}", columns)] = values
    return columns


def _only_whole_numbers(layout: Layout, columns: Sequence[int]) -> bool:
    return all(row[i].lstrip("-").isdecimal() for row in layout.rows for i in columns)


def _commas_may_be_decimal(layout: Layout) -> bool:
    """Whether `1,050,-2,5,3,725` reads better as three numbers than as a point and its colour."""
    if layout.delimiter != "," or layout.width < 4 or not _only_whole_numbers(layout, range(layout.width)):
        return False
    if layout.ragged or any(re.match(r"0\d|-0", cell) for row in layout.rows for cell in row):
        return True
    unsigned = layout.width >= 6 and all(row[i].isdecimal() for row in layout.rows for i in (1, 3, 5))
    return unsigned and any(not 0 <= int(cell) <= 255 for row in layout.rows for cell in row[3:6])
