"""Which columns are coordinates, colours and labels by name, and the unit that they share."""

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud, to_rgb8
from zs3d_jax.data.files.source import FormatError, damaged
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import UNIT_NAMES
from zs3d_jax.io.tables import METRES, parse_heading

Columns = dict[str, np.ndarray]
AXES = ("x", "y", "z")
CHANNELS = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")

# Where a file has several names for one role, the earliest here wins.
ALIASES = {
    "x": "x posx positionx pointx coordx xcoord xcoordinate points0 easting east",
    "y": "y posy positiony pointy coordy ycoord ycoordinate points1 northing north",
    "z": "z posz positionz pointz coordz zcoord zcoordinate points2 elevation elev height altitude",
    "red": "scanr red r rf diffusered colorr colourr",
    "green": "scang green g gf diffusegreen colorg colourg",
    "blue": "scanb blue b bf diffuseblue colorb colourb",
    "label": "label labels labelid class classid semantic semanticlabel semclass classification category",
}


def column_key(name: str) -> str:
    """What `//X`, `x (m)` and `scalar_X` have in common."""
    return parse_heading(name)[0].removeprefix("scalar")


def find_roles(names: list[str]) -> dict[str, int]:
    """The position of each role among the names."""
    keys = list(map(column_key, names))
    roles = {}
    for role, aliases in ALIASES.items():
        if alias := next((alias for alias in aliases.split() if alias in keys), None):
            roles[role] = keys.index(alias)
    return roles


def unused_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(choice for choice in itertools.chain([name], numbered) if choice not in taken)


def with_roles(named: Columns) -> Columns:
    """Coordinates and colours under their roles' names, and the other columns under their own.

    The column of labels keeps its name too, and `to_cloud` finds it by that.
    """
    names = list(named)
    roles = {names[index]: role for role, index in find_roles(names).items() if role != "label"}
    if not set(CHANNELS) <= set(roles.values()):  # A lone `r` or `b` is something else.
        roles = {name: role for name, role in roles.items() if role in AXES}
    columns = {role: named[name] for name, role in roles.items()}
    for name in (name for name in names if name not in roles):
        columns[unused_name(name, columns)] = named[name]
    return columns


def named_columns(records: np.ndarray) -> Columns:
    return with_roles({name: records[name] for name in records.dtype.names or ()})


def as_columns(names: Sequence[str], table: np.ndarray | None) -> Columns:
    """The columns of an (N, C) table, if there is one."""
    return {} if table is None else dict(zip(names, table.T, strict=True))


def take_columns(columns: Columns, names: Sequence[str], dtype: type | None = None) -> np.ndarray:
    """Removes these columns, and returns them as an (N, C) table."""
    return np.stack([columns.pop(name) for name in names], axis=1, dtype=dtype)


def records(columns: Columns, count: int) -> np.ndarray:
    """(count,) records, with a field for each column."""
    table = np.empty(count, [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    for name, values in columns.items():
        table[name] = values
    return table


def to_cloud(columns: Columns, path: Path, faces: np.ndarray | None = None) -> Cloud:
    """Takes coordinates and colours out of `columns`, so that they are never held twice. The rest are attributes."""
    if missing := [axis for axis in AXES if axis not in columns]:
        raise FormatError(f"has no {' or '.join(missing)} coordinate. Name the coordinates x, y and z.")
    if any(columns[name].ndim != 1 for name in (*AXES, *CHANNELS) if name in columns):
        raise damaged("has several values a point for one coordinate or colour")
    rgb = labels = None
    if all(channel in columns for channel in CHANNELS):
        kind = np.uint8 if columns["red"].dtype == np.uint8 else np.float32
        rgb = to_rgb8(take_columns(columns, CHANNELS, kind))
    xyz = take_columns(columns, AXES, np.float64)
    if (position := find_roles(list(columns)).get("label")) is not None:
        values = list(columns.values())[position]
        if values.dtype.kind not in "biuf":
            log.warning("%s: the labels are words, not numbers, so they are left out", path)
        elif values.ndim == 1 and is_whole(values) and not (np.abs(values) >= 2**32).any():
            labels = np.nan_to_num(values, nan=-1).astype(np.int64)
        else:
            log.warning("%s: the labels are not whole numbers, so they are left out", path)
    return Cloud(xyz, rgb, labels, faces, attributes=columns)


def stated_units(scales: Mapping[str, float]) -> dict[str, Any]:
    """A Cloud's `units` and `height_scale`, from the metres a unit that a file states for some of its axes."""
    units = {axis: unit_name(metres) for axis, metres in scales.items() if 0 < metres < math.inf}
    if "x" in units and units["x"] != units.get("y", units["x"]):
        listed = " and ".join(f"{axis} in {_unit_text(units[axis])}" for axis in "xy")
        raise FormatError(f"has {listed}. Convert it so that they have one unit.")
    plan = next((axis for axis in AXES if axis in units), "")
    is_mixed = "z" in units and units["z"] != units[plan]
    return {"units": units.get(plan), "height_scale": scales["z"] / scales[plan] if is_mixed else 1.0}


def unit_name(metres: float) -> str | float:
    # The US survey foot is two parts in a million longer than the foot.
    return next((unit for unit in UNIT_NAMES if math.isclose(metres, METRES[unit], rel_tol=1e-4)), metres)


def _unit_text(unit: str | float) -> str:
    return unit if isinstance(unit, str) else f"units of {unit:g} m"


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or np.array_equal(values, values.round(), equal_nan=True)
