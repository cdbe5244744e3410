"""The points of one file, in the file's order."""

import dataclasses
from typing import Any

import numpy as np

from zs3d_jax.io.errors import InputError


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "xyz", np.asarray(self.xyz, np.float64))
        if self.rgb is not None:
            object.__setattr__(self, "rgb", to_rgb8(np.asarray(self.rgb)))


def to_rgb8(colours: np.ndarray) -> np.ndarray:
    """Colours in 0-1, 0-255 or 16 bits as uint8. The brightest value tells the range."""
    if colours.dtype == np.uint8:
        return colours
    values = np.nan_to_num(colours.astype(np.float32), copy=False, posinf=0, neginf=0)
    brightest = values.max(initial=0)
    if brightest < 1.5:  # Resampling leaves some 0-1 colours a little above 1.
        values *= 255
    elif brightest > 256:
        values //= 256  # Undoes both ways of widening a byte: times 256 and times 257.
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)


def as_cloud(points: Any) -> Cloud:
    """A Cloud as it is, or an array of x y z, or of x y z r g b."""
    if isinstance(points, Cloud):
        return points
    fix = "Give what `read_cloud` returns, or an (N, 3) array of x y z, or (N, 6) with r g b."
    try:
        table = np.asarray(points, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The points are not an array of numbers. {fix}") from None
    if table.ndim != 2 or table.shape[1] not in (3, 6) or not len(table):
        raise InputError(f"The points have shape {table.shape}. {fix}")
    return Cloud(table[:, :3], table[:, 3:] if table.shape[1] == 6 else None)
