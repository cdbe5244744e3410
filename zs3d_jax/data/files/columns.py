"""Which columns are coordinates, colours and labels: by name, or else by their values."""

import itertools
import math
from collections.abc import Container, Mapping
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud, to_rgb8
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io.progress import log
from zs3d_jax.io.tables import METRES, parse_heading

Columns = dict[str, np.ndarray]
AXES = ("x", "y", "z")
CHANNELS = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")
NAMED_UNITS = ("m", "cm", "mm", "in", "ft")
NAME_THE_COLUMNS = "Name every column in the first line, with x, y and z for the coordinates."
MIN_ROWS_FOR_IDS = 10  # Fewer whole numbers may rise by chance.
MAX_UNNAMED_CLASSES = 64
SAMPLE_ROWS = 100_000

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


def to_cloud(columns: Columns, path: Path, faces: np.ndarray | None = None) -> Cloud:
    """Takes coordinates and colours out of `columns`, so that they are never held twice. The rest are attributes."""
    if missing := [axis for axis in AXES if axis not in columns]:
        raise FormatError(f"has no {' or '.join(missing)} coordinate. Name the coordinates x, y and z.")
    if any(columns[name].ndim != 1 for name in (*AXES, *CHANNELS) if name in columns):
        raise FormatError("has several values a point for one coordinate or colour. Export it again.")
    rgb = labels = None
    if all(channel in columns for channel in CHANNELS):
        kind = np.uint8 if columns["red"].dtype == np.uint8 else np.float32
        rgb = to_rgb8(np.stack([columns.pop(channel) for channel in CHANNELS], axis=1, dtype=kind))
    xyz = np.stack([columns.pop(axis) for axis in AXES], axis=1, dtype=np.float64)
    if (position := find_roles(list(columns)).get("label")) is not None:
        values = list(columns.values())[position]
        if values.dtype.kind not in "biuf":
            log.warning("%s: the labels are words, not numbers, so they are left out", path)
        elif values.ndim == 1 and _is_whole(values) and not (np.abs(values) >= 2**32).any():
            labels = np.nan_to_num(values, nan=-1).astype(np.int64)
        else:
            log.warning("%s: the labels are not whole numbers, so they are left out", path)
    return Cloud(xyz, rgb, labels, faces, attributes=columns)


def stated_units(scales: Mapping[str, float]) -> str | float | None:
    """`Cloud.units`, from the metres a unit that a file states for some of its axes."""
    units = {axes: _unit(metres) for axes, metres in scales.items() if 0 < metres < math.inf}
    if len(set(units.values())) > 1:
        listed = " and ".join(f"{axes} in {_unit_text(unit)}" for axes, unit in units.items())
        raise FormatError(f"has {listed}. Convert it so that all three axes have one unit.")
    return next(iter(units.values()), None)


def _unit(metres: float) -> str | float:
    # The US survey foot is two parts in a million longer than the foot.
    return next((unit for unit in NAMED_UNITS if math.isclose(metres, METRES[unit], rel_tol=1e-4)), metres)


def _unit_text(unit: str | float) -> str:
    return unit if isinstance(unit, str) else f"units of {unit:g} m"


def guess_columns(table: list[np.ndarray], is_pts: bool = False) -> Columns:
    """Names for unnamed columns, of which the first three are coordinates. PTS has an intensity after them."""
    if len(table) < 3:
        raise FormatError(f"has {len(table)} columns of numbers, and points need three: x, y and z.")
    step = len(table[0]) // SAMPLE_ROWS + 1
    sample = [np.nan_to_num(values[::step].astype(np.float64), posinf=0, neginf=0) for values in table]
    _check_starts_with_x(sample)
    names = dict(enumerate(AXES))
    extra = dict(enumerate(sample[3:], 3))
    for start in list(extra):
        if len(triple := _triple(extra, start)) == 3 and _are_normals(triple):
            del extra[start], extra[start + 1], extra[start + 2]
            names |= {} if NORMALS[0] in names.values() else dict(enumerate(NORMALS, start))
    few_valued = [i for i, values in extra.items() if _has_few_values(values)]
    first = _first_channel(extra, few_valued, is_pts)
    # A column of nothing but 255 is alpha.
    labels = [i for i in few_valued if (extra[i] != 255).any() and not (is_pts and i == 3)]
    if first is not None:
        names |= enumerate(CHANNELS, first)
        labels = [i for i in labels if i > first + 2][:1]
    if len(labels) == 1 and _is_whole(table[labels[0]]):
        names[labels[0]] = "label"
    if is_pts:
        names.setdefault(3, "intensity")
    return {names.get(i, f"column_{i + 1}"): values for i, values in enumerate(table)}


def _check_starts_with_x(table: list[np.ndarray]) -> None:
    """Refuses what may be `id x y z` or `row col x y z`."""
    whole = next((i for i, values in enumerate(table) if not _is_whole(values)), len(table))
    if not whole or len(table) == 3:
        return
    rises = (np.diff(table[0]) > 0).all()
    if rises and len(table[0]) >= MIN_ROWS_FOR_IDS:
        raise FormatError(
            f"is ambiguous: its first column counts the rows, so may not be x. {NAME_THE_COLUMNS}"
        )
    # Heights on a grid also start with whole numbers, and may go on with normals or with colours in 0-1.
    following, after_z = table[whole : whole + 3], table[3:6]
    is_grid = len(after_z) == 3 and (_are_normals(after_z) or 0 <= np.min(after_z) <= np.max(after_z) <= 1)
    is_grid &= len(np.unique(table[0])) < len(table[0]) or whole > 1
    if whole <= 3 and len(following) == 3 and not _is_whole(np.hstack(following[1:])) and not is_grid:
        raise FormatError(
            f"is ambiguous: x, y and z could be columns 1-3, or {whole + 1}-{whole + 3} after a point's id, "
            f"row or column. {NAME_THE_COLUMNS}"
        )


def _first_channel(extra: dict[int, np.ndarray], few_valued: list[int], is_pts: bool) -> int | None:
    # Varied bytes are likelier colours than fractions are, or than a triple that takes in a label.
    doubts = {
        start: (sum(start <= i < start + 3 for i in few_valued), bool(np.max(triple) <= 1))
        for start in extra
        if len(triple := _triple(extra, start)) == 3 and _are_colours(triple)
    }
    best = [start for start in doubts if doubts[start] == min(doubts.values())]
    if is_pts and 4 in best:
        return 4
    if len(best) > 1 and doubts[best[0]][0] == 0:
        one, other = (f"{start + 1}-{start + 3}" for start in best[:2])
        raise FormatError(
            f"is ambiguous: the colours could be columns {one} or {other}. "
            "Name the columns, as in a first line `x y z intensity r g b`, or remove the extra ones."
        )
    return best[0] if best else None


def _triple(columns: dict[int, np.ndarray], start: int) -> list[np.ndarray]:
    return [columns[i] for i in range(start, start + 3) if i in columns]


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or np.array_equal(values, values.round(), equal_nan=True)


def _has_few_values(values: np.ndarray) -> bool:
    if not _is_whole(values):
        return False
    small = values.min() >= -1 and values.max() < MAX_UNNAMED_CLASSES
    return bool(small or len(np.unique(values)) <= min(MAX_UNNAMED_CLASSES, len(values) // 4))


def _are_normals(triple: list[np.ndarray]) -> bool:
    lengths = np.hypot.reduce(triple)
    lengths = lengths[lengths > 0]  # Exporters write zeros for a normal they could not estimate.
    return len(lengths) > 0 and bool(np.mean(np.abs(lengths - 1) < 0.02) > 0.95)


def _are_colours(triple: list[np.ndarray]) -> bool:
    """Whether the three columns share one of the colour ranges."""
    ranges = set()
    for values in triple:
        top, whole = values.max(), _is_whole(values)
        if values.min() < 0 or top > (65535 if whole else 255):
            return False
        if whole and top <= 1:
            continue  # A channel that is off, or on, fits any range.
        # Return numbers and the like stay under 16, which no channel of a real scan does.
        counter = top < 16 and (len(values) >= 100 or not whole)
        ranges.add("fraction" if top <= 1 else "counter" if counter else "byte" if top <= 255 else "word")
    return len(ranges) <= 1 and "counter" not in ranges
