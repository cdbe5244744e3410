"""XYZ, TXT, CSV and PTS clouds."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import AXES, Columns, find_roles, guess_columns, to_cloud
from zs3d_jax.data.files.source import FormatError, check_promise, format_of
from zs3d_jax.data.files.table import DELIMITERS, Layout, find_layout, read_columns, split_cells
from zs3d_jax.io.progress import log

NAME_THE_COLUMNS = "Name every column in the first line, with x, y and z for the coordinates."


def read_text_cloud(file: IO[bytes], path: Path) -> Cloud:
    layout = _without_numbered_header(find_layout(file))
    roles = _header_roles(layout)
    columns = _read_named(file, path, layout, roles) if roles else _read_unnamed(file, path, layout)
    # Only PTS defines a lone number as the count; elsewhere it may be a title.
    if format_of(path) == ".pts" and layout.above and layout.above[-1].strip().isdecimal():
        count = len(columns["x"])
        check_promise(int(layout.above[-1]), count + count // 100)  # Corrupt rows may have been skipped.
    return to_cloud(columns, path)


def _without_numbered_header(layout: Layout) -> Layout:
    """pandas names unnamed columns 0, 1, 2, which looks like a point until fractions follow."""
    names = [cell for cell in layout.rows[0] if cell]
    numbered = layout.delimiter == "," and names == [str(i) for i in range(len(names))]
    if numbered and 2 * sum("." in row[1] for row in layout.rows) >= len(layout.rows):
        return dataclasses.replace(layout, above=[*layout.above, ""], rows=layout.rows[1:])
    return layout


def _header_roles(layout: Layout) -> dict[str, int]:
    """Roles from the line that names the columns. Empty if the lines above the rows are only titles."""
    filled = max(i for row in layout.rows for i, cell in enumerate(row, 1) if cell)
    unmatched = None
    for line in reversed(layout.above):
        header = re.sub(r"^\s*(#|//|%)+ *(\w+: )?| +[(\[][^,;\t]*?[)\]]", "", line)
        for delimiter in (layout.delimiter, *DELIMITERS):
            names = split_cells(header, delimiter)
            roles = find_roles(names)
            if all(axis in roles for axis in AXES):
                if filled <= len(names) and max(roles.values()) < layout.width:
                    return roles
                # Unnamed columns may follow, unless the first could be a row number or half a decimal.
                if len(names) == 3 and layout.holds_numbers(0) and not _only_whole_numbers(layout, [0]):
                    return roles
                raise FormatError(
                    f"names {len(names)} columns in {line[:60]!r}, but its rows have {filled}. "
                    "Name every column; with decimal commas, separate the columns by semicolons."
                )
        names = split_cells(header, layout.delimiter)
        if len(names) == layout.width and all(names):
            known = find_roles(names)
            if len(known) > 1 or (layout.delimiter and layout.width > 3):
                unmatched = line
    if unmatched:
        raise FormatError(f"has no x, y and z among its columns {unmatched[:60]!r}. {NAME_THE_COLUMNS}")
    return {}


def _read_named(file: IO[bytes], path: Path, layout: Layout, roles: dict[str, int]) -> Columns:
    if "label" in roles and any(
        re.match(r"(?!nan?$)[^\W\d]", row[roles["label"]], re.I) for row in layout.rows
    ):
        log.warning("%s: the labels are words, not numbers, so they are left out", path)
        del roles["label"]
    return dict(zip(roles, read_columns(file, path, layout, list(roles.values())), strict=True))


def _read_unnamed(file: IO[bytes], path: Path, layout: Layout) -> Columns:
    wanted = layout.number_columns()
    if len(wanted) < 3 or wanted[2] - wanted[0] != 2:
        raise FormatError(f"does not start its rows with three columns of numbers. {NAME_THE_COLUMNS}")
    if _commas_may_be_decimal(layout):
        raise FormatError(
            f"is ambiguous: commas may also mark decimals in {','.join(layout.rows[0])[:60]!r}. "
            "Separate the columns by semicolons, or name them in the first line."
        )
    table = read_columns(file, path, layout, wanted)
    if len(table) > 3 and len(table[0]) >= 10 and table[0][0] in (0, 1) and (np.diff(table[0]) == 1).all():
        raise FormatError(
            f"is ambiguous: its first column counts the rows, so may not be x. {NAME_THE_COLUMNS}"
        )
    return guess_columns(table, intensity_first=format_of(path) == ".pts")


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
