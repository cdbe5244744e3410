"""Up axes and units, by name."""

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import UNIT_NAMES, parse_units
from zs3d_jax.io.tables import METRES

UNITS: dict[str, float] = {name: METRES[name] for name in UNIT_NAMES}
# For each up axis, the stored axes that become x, y and z, and their signs. None of them mirrors.
TURNS = {
    "z": ((0, 1, 2), (1, 1, 1)),
    "y": ((0, 2, 1), (1, -1, 1)),
    "x": ((2, 1, 0), (-1, 1, 1)),
    "-z": ((0, 1, 2), (1, -1, -1)),
    "-y": ((0, 2, 1), (1, 1, -1)),
    "-x": ((2, 1, 0), (1, 1, -1)),
}


def to_z_up(xyz: np.ndarray, up_axis: str) -> np.ndarray:
    """Turns (..., 3) points by quarters, without mirroring, so that `up_axis` becomes z."""
    if up_axis not in TURNS:
        raise InputError(f"The up axis is {up_axis!r}. Choose x, y or z, or -x, -y or -z.")
    order, signs = TURNS[up_axis]
    return xyz if up_axis == "z" else xyz[..., order] * np.array(signs, np.int8)


def with_z_scaled(xyz: np.ndarray, scale: float) -> np.ndarray:
    return xyz if scale == 1 else xyz * (1, 1, scale)


def metres_in(units: str | float) -> float:
    """The length of a unit, which is given by name or as that length."""
    parsed = parse_units(units) or "m"
    return UNITS[parsed] if isinstance(parsed, str) else parsed
