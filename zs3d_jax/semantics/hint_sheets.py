"""The columns of a hint file, and their units."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from zs3d_jax.io import sheets
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.tables import METRES, unit_named

SHARE = "level_share"
COLUMNS = {"objects": ("length", "width", "height"), "scenes": ("min_height", "max_height", SHARE)}
HEADINGS = {
    "name": sheets.NAME_HEADINGS,
    **dict.fromkeys(COLUMNS["objects"], ()),
    "min_height": ("minimum height", "height min"),
    "max_height": ("maximum height", "height max"),
    SHARE: (),
    "unit": ("units",),
}
SHARES = {"%": 0.01}
# Above a tall warehouse's roof, and below the height of nearly any furniture in centimetres.
MAX_UNSTATED_METRES = 20


class Row(NamedTuple):
    place: str  # how a message names this row
    label: str
    values: list[float | None]  # in the order of `COLUMNS[task]`; lengths are in metres


def read_sheet(path: Path, task: str) -> list[Row]:
    sheet = sheets.read_sheet(path, HEADINGS, required=["name"])
    for column, heading in sheet.headings.items():
        if column in ("name", "unit"):
            continue
        if column not in COLUMNS[task]:
            other = next(name for name in COLUMNS if name != task)
            raise InputError(
                f"{sheet.place}: {heading!r} is a hint for {other}, and this run is for {task}. "
                f"Hints for {task} have the columns name, {', '.join(COLUMNS[task])}."
            )
        if sheet.units[column] not in ("", *_scales(column)):
            raise InputError(
                f"{sheet.place}: {heading!r} has an unknown unit. Use {', '.join(_scales(column))}."
            )
    return [hint_row(row, task) for row in sheet.rows]


def hint_row(row: sheets.Row, task: str) -> Row:
    lengths = [column for column in COLUMNS[task] if column != SHARE]
    if row.text("unit"):
        if (unit := unit_named(row.text("unit"))) not in METRES:
            raise InputError(
                f"{row.place}: the unit {row.text('unit')!r} is unknown. Use {', '.join(METRES)}."
            )
        row = dataclasses.replace(row, units={**row.units, **dict.fromkeys(lengths, unit or "")})
    values = {column: row.number(column, _scales(column)) for column in COLUMNS[task]}
    # A shape's proportions hold in any one unit, and `real_size_evidence` passes over such a height.
    if task == "scenes" or any(map(row.unit, lengths)):
        for column in lengths:
            if not row.unit(column) and (values[column] or 0) > MAX_UNSTATED_METRES:
                raise InputError(
                    f"{row.place}: {column} is {row.text(column)}, which is unlikely in metres. "
                    f"Give the unit, as in `{row.text(column)} cm` or the heading `{column} (cm)`."
                )
    return Row(row.place, row.text("name"), list(values.values()))


def _scales(column: str) -> dict[str, float]:
    return SHARES if column == SHARE else METRES
