"""The points of one file, in the file's order."""

import dataclasses
from typing import Any

import numpy as np

from zs3d_jax.data.paint import Paint
from zs3d_jax.data.precision import check_precision
from zs3d_jax.io.errors import InputError

# The range of colours is judged on this many rows, spread through the cloud.
RANGE_ROWS = 100_000
# Fewer points than this, as in a marker or a test, may well share a real colour.
MIN_POINTS_FOR_VARIED_COLOUR = 100
# Resampling takes colours in 0-1 a little below 0. Colours are in -1 to 1 if this share is further below.
MAX_UNDERSHOOT, MIN_NEGATIVE_SHARE = 0.1, 0.002
MAX_OVERSHOOT = 1.5  # Resampling also takes colours above their range, by less than this factor.


@dataclasses.dataclass(frozen=True, eq=False)
class Cloud:
    """Rows with NaN or infinite coordinates stay in place, so that outputs line up with inputs."""

    xyz: np.ndarray  # (N, 3) float64
    rgb: np.ndarray | None = None  # (N, 3) uint8
    labels: np.ndarray | None = None  # (N,) integers
    faces: np.ndarray | None = None  # (F, 3) rows of xyz
    up_axis: str | None = None  # As the file states it: x, y, z, -x, -y or -z.
    units: str | float | None = None  # As the file states them: m, cm, mm, in, ft, or else metres a unit.
    withheld: np.ndarray | None = None  # (N,) bool: points that the file marks as noise or deleted
    paint: Paint | None = None  # A row a face. `rgb` then holds its colour at the vertices.
    # The file's other columns, (N,) or (N, K), under its own names. Labelled output keeps them.
    attributes: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    classes: tuple[str, ...] | None = None  # The names of the labels, as the file states them.
    model_labelled: bool = False  # Whether the file says that this program wrote its labels.
    height_scale: float = 1.0  # The unit of z over that of x and y, which is `units`.
    crs: str | None = None  # The coordinate reference system, as WKT.
    is_cad: bool = False  # Whether it was meshed from STEP or IGES.
    # What else a LAS or PLY file held. Output in that format is written from this: the file may have changed.
    stored: Any = dataclasses.field(default=None, repr=False)
    survey: Any = dataclasses.field(default=None, repr=False)  # The large file that it was thinned from.

    def __post_init__(self) -> None:
        object.__setattr__(self, "xyz", np.asarray(self.xyz, np.float64))
        if self.rgb is not None:
            object.__setattr__(self, "rgb", to_rgb8(np.asarray(self.rgb)))


def to_rgb8(colours: np.ndarray) -> np.ndarray:
    """(N, 3) colours in 0-1 or -1 to 1, or of 8, 10, 12 or 16 bits, as uint8. Values beyond the range are clipped."""
    if colours.dtype == np.uint8:
        return colours
    with np.errstate(over="ignore"):
        values = np.nan_to_num(colours.astype(np.float32), copy=False, posinf=0, neginf=0)
        if are_signed_colours(values):
            values[:] = (values + 1) / 2
        levels = _levels(values)
        if levels == 1:
            values *= 255
        elif levels > 256:
            values //= levels // 256  # Undoes both ways of widening a byte: times 256 and times 257.
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)


def are_signed_colours(values: np.ndarray) -> bool:
    """Whether they span -1 to 1, as networks take them. -1 itself says nothing: it also marks a missing colour."""
    sample = values[:: len(values) // RANGE_ROWS + 1]
    negative = int(np.count_nonzero((sample > -1) & (sample < -MAX_UNDERSHOOT)))
    beyond = int(np.count_nonzero(np.abs(sample) > 1 + MAX_UNDERSHOOT))
    strays = max(1, min(negative / 10, sample.size / 100))
    return negative > max(1, MIN_NEGATIVE_SHARE * sample.size) and beyond <= strays


def _levels(values: np.ndarray) -> int:
    """The range of the colours, from the brightest value once the top 1% are set aside as strays."""
    sample = values[:: len(values) // RANGE_ROWS + 1]
    lit = np.sort(sample[sample > 0] if sample.any() else values[values > 0])
    if not len(lit):
        return 256
    strays = (len(lit) + 90) // 100  # None among fewer than ten values.
    lit = lit[: len(lit) - strays]
    if lit[-1] < MAX_OVERSHOOT:
        return 1
    if lit[-1] < 256 * MAX_OVERSHOOT:
        return 256
    widened_bytes = not (lit % 256).any() or not (lit % 257).any()
    return 2**16 if widened_bytes or lit[-1] >= 2**12 else 2**12 if lit[-1] >= 2**10 else 2**10


def has_placeholder_colour(cloud: Cloud) -> bool:
    """Whether every point has the one colour that a tool fills in when it has measured none."""
    if cloud.rgb is None or cloud.paint is not None or len(cloud.rgb) < 2:
        return False
    first = cloud.rgb[0]
    if (cloud.rgb[:RANGE_ROWS] != first).any() or (cloud.rgb != first).any():
        return False
    is_scan = cloud.faces is None and len(cloud.rgb) >= MIN_POINTS_FOR_VARIED_COLOUR
    return is_scan or first.tolist() in ([0, 0, 0], [255, 255, 255])


def as_cloud(points: Any) -> Cloud:
    """A Cloud as it is, or an array of x y z, or of x y z r g b."""
    if isinstance(points, Cloud):
        check_precision(points.xyz, "The cloud")
        return points
    fix = "Give what `read_cloud` returns, or an (N, 3) array of x y z, or (N, 6) with r g b."
    try:
        table = np.asarray(points, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The points are not an array of numbers. {fix}") from None
    if table.ndim != 2 or table.shape[1] not in (3, 6) or not len(table):
        raise InputError(f"The points have shape {table.shape}. {fix}")
    check_precision(table[:, :3], "The array")
    cloud = Cloud(table[:, :3], table[:, 3:] if table.shape[1] == 6 else None)
    return Cloud(cloud.xyz) if has_placeholder_colour(cloud) else cloud
