"""Class hints: what a user says a class is like, as a few numbers."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.io import sheets
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import shipped
from zs3d_jax.io.names import name_key, same_thing, suggestion
from zs3d_jax.semantics.hint_sheets import COLUMNS, SHARE, Row, hint_row, read_sheet

SHIPPED = {"modelnet40": "objects", "s3dis": "scenes"}
Values = tuple[float | None, ...]


@dataclasses.dataclass(frozen=True)
class Hints:
    name: str
    task: str
    rows: dict[str, Values]  # by `name_key`, in the order of `COLUMNS[task]`; lengths are in metres

    def table(self, names: Sequence[str]) -> np.ndarray:
        """(C, 3) float64, NaN where nothing is known. A name with no row takes that of its singular or plural."""
        keys = [same_thing(name, self.rows) for name in names]
        rows = [(None,) * 3 if key is None else self.rows[key] for key in keys]
        return np.array(rows, np.float64).reshape(-1, 3)

    def merged(self, other: "Hints") -> "Hints":
        """Both sets of rows. A class in both takes its whole row from `other`."""
        kept = {key: row for key, row in self.rows.items() if same_thing(key, other.rows) is None}
        return Hints("+".join(dict.fromkeys([self.name, other.name])), self.task, kept | other.rows)

    def to_json(self) -> dict[str, Any]:
        """A value for `json.dumps`, which comes back equal from `json.loads`."""
        return {"name": self.name, "task": self.task, "rows": {k: list(v) for k, v in self.rows.items()}}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Hints":
        return cls(record["name"], record["task"], {k: tuple(v) for k, v in record["rows"].items()})


def read_hints(path: str | Path, task: str, known: Iterable[str]) -> Hints:
    """Reads a CSV file, or a key of `SHIPPED`, whose classes must be among `known`."""
    file = Path(path).expanduser()
    # A folder named after the dataset often lies in the working directory.
    if not file.is_file() and str(path) in SHIPPED:
        file = _shipped_file(str(path))
    elif not file.exists():
        raise InputError(
            f"--hints: {path} does not exist{suggestion(str(path), SHIPPED)}. "
            f"Give a CSV file, or one of: {', '.join(SHIPPED)}."
        )
    rows = read_sheet(file, task)
    hints = _checked(file.name, task, rows)
    originals = (read_sheet(_shipped_file(name), task) for name in SHIPPED if SHIPPED[name] == task)
    # A shipped file covers a whole dataset, of which a run may use only some classes.
    if not any(_checked("", task, original).rows == hints.rows for original in originals):
        _check_known(rows, known)
    return hints


def hints_from_mapping(mapping: Mapping[str, Any], task: str, known: Iterable[str]) -> Hints:
    """From `{"chair": {"height": 0.9}}` or `{"chair": (0.55, 0.5, None)}`."""
    columns, rows = COLUMNS[task], []
    for name, given in mapping.items():
        place = f"hints[{name!r}]"
        if isinstance(given, list | tuple | np.ndarray) and len(given) == len(columns):
            given = dict(zip(columns, given, strict=True))
        if not isinstance(given, Mapping) or not set(given) <= set(columns):
            raise InputError(f"{place} is {given!r}. Give {', '.join(columns)}, as a dict or three values.")
        cells = {column: "" if value is None else str(value) for column, value in given.items()}
        rows.append(hint_row(sheets.Row(place, {"name": str(name), **cells}), task))
    _check_known(rows, known)
    return _checked("mapping", task, rows)


def _shipped_file(name: str) -> Path:
    return shipped("hints") / f"{name}.csv"


def _checked(name: str, task: str, rows: list[Row]) -> Hints:
    table: dict[str, Values] = {}
    for place, label, values in rows:
        if name_key(label) in table:
            raise InputError(f"{place}: this class already has a row. Keep one of them.")
        for column, value in zip(COLUMNS[task], values, strict=True):
            if value is not None and (rule := _broken_rule(task, column, value)):
                raise InputError(f"{place}: {column} is {value:g}. Make it {rule}, or leave it empty.")
        low, high, _ = values
        if task == "scenes" and low is not None and high is not None and low > high:
            raise InputError(f"{place}: the range is reversed, from {low:g} to {high:g}. Swap the heights.")
        table[name_key(label)] = tuple(values)
    return Hints(name, task, table)


def _broken_rule(task: str, column: str, value: float) -> str | None:
    if column == SHARE:
        return None if 0 <= value <= 1 else "a share from 0 to 1 (or 0% to 100%)"
    if task == "objects":
        return None if 0 < value < math.inf else "a positive size"
    return None if 0 <= value < math.inf else "a height above the floor, which is not negative"


def _check_known(rows: list[Row], known: Iterable[str]) -> None:
    names = list(known)
    keys = set(map(name_key, names))
    unknown = [
        f"{row.place}: unknown class{suggestion(row.label, names)}."
        for row in rows
        if same_thing(row.label, keys) is None
    ]
    if unknown:
        raise InputError(f"{' '.join(unknown)} Correct or remove it. The classes are: {', '.join(names)}.")
