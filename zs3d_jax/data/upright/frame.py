"""The move from a scan's own coordinates to metres with z up, and back."""

import dataclasses
import functools

import numpy as np

from zs3d_jax.data.axes import metres_in, to_z_up, with_z_scaled

MIN_EXTENT, MAX_EXTENT, MAX_HEIGHT = 0.1, 1000.0, 150.0  # Of a scan, in metres.


def fits_limits(extent: np.ndarray) -> bool:
    return bool(MIN_EXTENT <= extent.max() <= MAX_EXTENT and extent[2] <= MAX_HEIGHT)


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """Turns `up_axis` to z, scales to metres, and then levels about `pivot`. The default moves nothing."""

    up_axis: str = "z"
    units: str | float = "m"
    levelling: np.ndarray = dataclasses.field(default_factory=lambda: np.eye(3))  # Its last row is up.
    pivot: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(3))  # In metres, after the turn.
    height_scale: float = 1.0  # The unit of the input's z over `units`.

    @property
    def tilt(self) -> float:
        """The angle that levelling takes out, in degrees."""
        return float(np.degrees(np.arccos(min(self.levelling[2, 2], 1))))

    @property
    def unit_name(self) -> str:
        return self.units if isinstance(self.units, str) else f"units of {self.units:g} m"

    @functools.cached_property
    def rotation(self) -> np.ndarray:
        """(3, 3): a direction in the input, as a row, times this is that direction upright."""
        return to_z_up(np.eye(3), self.up_axis) @ self.levelling.T

    def to_upright(self, xyz: np.ndarray) -> np.ndarray:
        """(..., 3) -> (..., 3). Points that need no move are returned as they are, not copied."""
        xyz, metres = with_z_scaled(np.asarray(xyz, np.float64), self.height_scale), metres_in(self.units)
        if not self.tilt:
            return to_z_up(xyz if metres == 1 else xyz * metres, self.up_axis)
        with np.errstate(invalid="ignore"):  # An infinite coordinate makes its row NaN.
            moved = xyz @ (self.rotation * metres)
        moved += self._shift
        return moved

    def to_input(self, xyz: np.ndarray) -> np.ndarray:
        xyz = (np.asarray(xyz, np.float64) - self._shift) @ self.rotation.T / metres_in(self.units)
        return with_z_scaled(xyz, 1 / self.height_scale)

    @property
    def _shift(self) -> np.ndarray:
        return self.pivot - self.levelling @ self.pivot
