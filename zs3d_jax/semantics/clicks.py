"""Clicks: a few points of a scan, each with the name that a user gave it."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.sheets import NAME_HEADINGS, Row, read_sheet, unescaped

MAX_CLICKS = 2000  # Each is compared with every region of the scan.
COLUMNS = {"x": (), "y": (), "z": (), "name": NAME_HEADINGS, "spread": ()}
SPREAD = {"": True} | dict.fromkeys(["1", "true", "yes"], True) | dict.fromkeys(["0", "false", "no"], False)

ClickSource = str | os.PathLike | Iterable[Sequence[Any]] | None


class Click(NamedTuple):
    """In the scan's own coordinates."""

    x: float
    y: float
    z: float
    name: str
    spread: bool = True  # Whether similar surfaces get the name too, or only the clicked one.


def read_clicks(source: ClickSource) -> list[Click]:
    """From a CSV file with the columns x, y, z, name and perhaps spread, or from rows of those."""
    if source is None or (isinstance(source, str) and not source):
        return []
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.is_file():
            raise InputError(
                f"--examples: {source} is not a file. For a scan, give a CSV file of x,y,z,name."
            )
        rows = read_sheet(path, COLUMNS, required=["x", "y", "z", "name"]).rows
    else:
        rows = [_given_row(f"examples[{number}]", given) for number, given in enumerate(source)]
    if len(rows) > MAX_CLICKS:
        raise InputError(
            f"There are {len(rows):,} examples, and at most {MAX_CLICKS:,} are spread. "
            "Keep a few of each class, or train on the labelled scan with `zs3d train`."
        )
    return [_click(row) for row in rows]


def _given_row(place: str, given: Any) -> Row:
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) not in (4, 5):
        raise InputError(f"{place} is {given!r}. Give (x, y, z, name) or (x, y, z, name, spread).")
    return Row(place, dict(zip(COLUMNS, map(str, given), strict=False)), grouping="")


def _click(row: Row) -> Click:
    x, y, z = (_coordinate(row, axis) for axis in "xyz")
    name, spread = row.text("name").strip(), row.text("spread").casefold().removesuffix(".0")
    name = unescaped(name)
    if not name:
        raise InputError(f"{row.place}: the name is missing. Add it, or remove the row.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise InputError(f"{row.place}: the name holds a control character. Type it again.")
    if spread not in SPREAD:
        raise InputError(f"{row.place}: spread is {row.text('spread')!r}. Write 1 or 0, or leave it empty.")
    return Click(x, y, z, name, SPREAD[spread])


def _coordinate(row: Row, axis: str) -> float:
    value = row.number(axis)
    if value is None or not math.isfinite(value):
        raise InputError(f"{row.place}: {axis} is {row.text(axis)!r}. Write the point's coordinate.")
    return value
