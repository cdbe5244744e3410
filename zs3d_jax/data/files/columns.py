"""Which columns are coordinates, colours and labels: by name, or else by their values."""

import re
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud, to_rgb8
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io.progress import log

Columns = dict[str, np.ndarray]
AXES = ("x", "y", "z")
CHANNELS = ("red", "green", "blue")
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


def find_roles(names: list[str]) -> dict[str, int]:
    """The position of each role among names such as `//X`, `Z (m)` and `scalar_Label`."""
    keys = [re.sub(r"^scalar|[(\[].*|[\W_]", "", name.strip().casefold()) for name in names]
    roles = {}
    for role, aliases in ALIASES.items():
        if alias := next((alias for alias in aliases.split() if alias in keys), None):
            roles[role] = keys.index(alias)
    return roles


def named_columns(records: np.ndarray) -> Columns:
    names = list(records.dtype.names or ())
    return {role: records[names[position]] for role, position in find_roles(names).items()}


def to_cloud(columns: Columns, path: Path, faces: np.ndarray | None = None) -> Cloud:
    """Empties `columns` as it goes, so that a large table is never held twice."""
    if missing := [axis for axis in AXES if axis not in columns]:
        raise FormatError(f"has no {' or '.join(missing)} coordinate. Name the coordinates x, y and z.")
    rgb = labels = None
    if all(channel in columns for channel in CHANNELS):
        kind = np.uint8 if columns["red"].dtype == np.uint8 else np.float32
        rgb = to_rgb8(np.stack([columns.pop(channel) for channel in CHANNELS], axis=1, dtype=kind))
    if "label" in columns:
        values = columns.pop("label")
        if values.dtype.kind in "biuf" and _is_whole(values) and not (np.abs(values) >= 2**32).any():
            labels = np.nan_to_num(values, nan=-1).astype(np.int64)
        else:
            log.warning("%s: the labels are not whole numbers, so they are left out", path)
    return Cloud(np.stack([columns.pop(axis) for axis in AXES], axis=1, dtype=np.float64), rgb, labels, faces)


def guess_columns(table: list[np.ndarray], intensity_first: bool = False) -> Columns:
    """Roles for unnamed columns. The first three are coordinates; normals and intensities get none."""
    if len(table) < 3:
        raise FormatError(f"has {len(table)} columns of numbers, and points need three: x, y and z.")
    step = len(table[0]) // SAMPLE_ROWS + 1
    extra = {i: np.nan_to_num(table[i][::step].astype(np.float64)) for i in range(3, len(table))}
    for start in list(extra):
        if len(triple := _triple(extra, start)) == 3 and _are_normals(triple):
            del extra[start], extra[start + 1], extra[start + 2]
    few_valued = [i for i, values in extra.items() if _has_few_values(values)]
    first = _first_channel(extra, few_valued, intensity_first)
    roles = dict(zip(AXES, range(3), strict=True))
    # A column of nothing but 255 is alpha.
    labels = [i for i in few_valued if (extra[i] != 255).any() and not (intensity_first and i == 3)]
    if first is not None:
        roles.update(zip(CHANNELS, range(first, first + 3), strict=True))
        labels = [i for i in labels if i > first + 2][:1]
    if len(labels) == 1 and _is_whole(table[labels[0]]):
        roles["label"] = labels[0]
    return {role: table[i] for role, i in roles.items()}


def _first_channel(extra: dict[int, np.ndarray], few_valued: list[int], intensity_first: bool) -> int | None:
    # Varied bytes are likelier colours than fractions are, or than a triple that takes in a label.
    doubts = {
        start: (sum(start <= i < start + 3 for i in few_valued), bool(np.max(triple) <= 1))
        for start in extra
        if len(triple := _triple(extra, start)) == 3 and _are_colours(triple)
    }
    best = [start for start in doubts if doubts[start] == min(doubts.values())]
    if intensity_first and 4 in best:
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
