"""What columns without names hold, judged by their values."""

import numpy as np

from zs3d_jax.data.cloud import are_signed_colours
from zs3d_jax.data.files.columns import AXES, CHANNELS, NORMALS, Columns, is_whole
from zs3d_jax.data.files.source import FormatError

NAME_THE_COLUMNS = "Name every column in the first line, with x, y and z for the coordinates."
MIN_ROWS_FOR_IDS = 10  # Fewer whole numbers may rise by chance.
MAX_UNNAMED_CLASSES = 64  # A column with more values than this is not taken for labels.
SAMPLE_ROWS = 100_000  # Spread through the file. Only these are judged, for speed.
MIN_CHANNEL_CORRELATION = 0.5  # Light and shade move all three channels of a real scan together.


def guess_columns(table: list[np.ndarray], is_pts: bool = False) -> Columns:
    """Names for unnamed columns, of which the first three are coordinates. PTS has an intensity after them."""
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
    first = _first_channel(sample[:3], extra, few_valued, is_pts)
    # A column of nothing but 255 is alpha.
    labels = [i for i in few_valued if (extra[i] != 255).any() and not (is_pts and i == 3)]
    if first is not None:
        names |= enumerate(CHANNELS, first)
        labels = [i for i in labels if i > first + 2][:1]
    if len(labels) == 1 and is_whole(table[labels[0]]):
        names[labels[0]] = "label"
    if is_pts:
        names.setdefault(3, "intensity")
    return {names.get(i, f"column_{i + 1}"): values for i, values in enumerate(table)}


def _check_starts_with_x(table: list[np.ndarray]) -> None:
    """Refuses what may be `id x y z` or `row col x y z`."""
    whole = next((i for i, values in enumerate(table) if not is_whole(values)), len(table))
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
    if whole <= 3 and len(following) == 3 and not is_whole(np.hstack(following[1:])) and not is_grid:
        raise FormatError(
            f"is ambiguous: x, y and z could be columns 1-3, or {whole + 1}-{whole + 3} after a point's id, "
            f"row or column. {NAME_THE_COLUMNS}"
        )


def _first_channel(
    xyz: list[np.ndarray], extra: dict[int, np.ndarray], few_valued: list[int], is_pts: bool
) -> int | None:
    # Varied bytes are likelier colours than fractions or signed values are, or than a triple that takes in a label.
    doubts = {
        start: (sum(start <= i < start + 3 for i in few_valued), np.min(triple) < 0, np.max(triple) <= 1)
        for start in extra
        if len(triple := _triple(extra, start)) == 3 and (_are_colours(triple) or _are_signed(triple, xyz))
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


def _has_few_values(values: np.ndarray) -> bool:
    if not is_whole(values):
        return False
    small = values.min() >= -1 and values.max() < MAX_UNNAMED_CLASSES
    return bool(small or len(np.unique(values)) <= min(MAX_UNNAMED_CLASSES, len(values) // 4))


def _are_normals(triple: list[np.ndarray]) -> bool:
    lengths = np.hypot.reduce(triple)
    lengths = lengths[lengths > 0]  # Exporters write zeros for a normal they could not estimate.
    return len(lengths) > 0 and bool(np.mean(np.abs(lengths - 1) < 0.02) > 0.95)


def _are_signed(triple: list[np.ndarray], xyz: list[np.ndarray]) -> bool:
    """Whether they are colours in -1 to 1, and not averaged normals or rescaled coordinates."""
    if not are_signed_colours(np.transpose(triple)) or any(np.abs(values).max() > 1.5 for values in triple):
        return False
    correlations = np.nan_to_num(np.corrcoef([*triple, *xyz])[:3])
    if (np.abs(correlations[:, 3:]).max(axis=1) > 0.999).any():
        return False
    longer_than_normals = np.mean(np.hypot.reduce(triple) > 1.05) > 0.05
    return bool(longer_than_normals or correlations[:, :3].min() > MIN_CHANNEL_CORRELATION)


def _are_colours(triple: list[np.ndarray]) -> bool:
    """Whether the three columns share one of the colour ranges."""
    ranges = set()
    for values in triple:
        top, whole = values.max(), is_whole(values)
        if values.min() < 0 or top > (65535 if whole else 255):
            return False
        if whole and top <= 1:
            continue  # A channel that is off, or on, fits any range.
        # Return numbers and the like stay under 16, which no channel of a real scan does.
        counter = top < 16 and (len(values) >= 100 or not whole)
        ranges.add("fraction" if top <= 1 else "counter" if counter else "byte" if top <= 255 else "word")
    return len(ranges) <= 1 and "counter" not in ranges
