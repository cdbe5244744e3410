"""Axes, units, and the normalised points that stand for a shape."""

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log

UNITS: dict[str, float] = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
MIN_EXTENT, MAX_EXTENT, MAX_HEIGHT = 0.1, 1000.0, 150.0


def to_z_up(xyz: np.ndarray, up_axis: str) -> np.ndarray:
    """Turns (..., 3) points a quarter, without mirroring, so that `up_axis` becomes z."""
    if up_axis == "z":
        return xyz
    x, y, z = np.moveaxis(xyz, -1, 0)
    if up_axis == "y":
        return np.stack([x, -z, y], axis=-1)
    if up_axis == "x":
        return np.stack([-z, y, x], axis=-1)
    raise InputError(f"The up axis is {up_axis!r}. Choose x, y or z.")


def normalise_shape(points: np.ndarray) -> np.ndarray:
    """(N, 3) points with their centroid at the origin and the farthest at distance 1, as float32."""
    points = np.asarray(points, np.float64)
    if not len(points) or not np.isfinite(points).all():
        raise InputError("The shape has no points, or NaN or infinite ones. Check its coordinates.")
    # Taking one point off first leaves exact zeros when all are equal, however far out they lie.
    centred = points - points[0]
    centred -= centred.mean(axis=0)
    radius = np.hypot.reduce(centred, axis=1).max()
    if not 0 < radius < np.inf:
        raise InputError("All points of the shape are equal, so it has no size. Check its coordinates.")
    return (centred / radius).astype(np.float32)


def shape_points(cloud: Cloud, count: int, up_axis: str = "z") -> np.ndarray:
    """(count, 3) normalised points, z up, the same on every call. Any prefix is a fair sample."""
    xyz = to_z_up(cloud.xyz, up_axis)
    finite = np.isfinite(xyz).all(axis=1)
    if not finite.any():
        raise InputError("The shape has no point with finite coordinates. Check its coordinates.")
    if not finite.all():
        log.warning("Dropped %d of %d points with NaN or infinite coordinates", (~finite).sum(), len(xyz))
    random = np.random.default_rng(0)
    if samples := sample_faces(cloud, count, random):
        return normalise_shape(to_z_up(samples.xyz, up_axis))
    points = xyz[finite]
    ranks = random.choice(len(points), min(count, len(points)), replace=False)
    # Choosing by rank in sorted order makes the file's own order irrelevant.
    return np.resize(normalise_shape(points[np.lexsort(points.T)[ranks]]), (count, 3))


def room_points(name: str, xyz: np.ndarray, up_axis: str, units: str) -> tuple[np.ndarray, np.ndarray]:
    """A scan's finite points, z up and in metres, and which of the rows they are."""
    if units not in UNITS:
        raise InputError(f"Unknown units {units!r}. Set --units to one of: {', '.join(UNITS)}.")
    finite = np.isfinite(xyz).all(axis=1)
    if not finite.any():
        raise InputError(f"The room {name} has no point with finite coordinates. Export it again.")
    if not finite.all():
        log.warning("%s: dropped %d points with NaN or infinite coordinates.", name, (~finite).sum())
        xyz = xyz[finite]
    xyz = to_z_up(xyz, up_axis)
    xyz = xyz if units == "m" else xyz * UNITS[units]
    _check_extent(name, np.ptp(xyz, axis=0), units)
    return xyz, finite


def _check_extent(name: str, extent: np.ndarray, units: str) -> None:
    if not MIN_EXTENT <= extent.max() <= MAX_EXTENT or extent[2] > MAX_HEIGHT:
        raise InputError(
            f"Read in {units}, the room {name} measures {' x '.join(f'{side:,.2f}' for side in extent)} m; "
            f"a room may be {MIN_EXTENT} to {MAX_EXTENT:,.0f} m across and {MAX_HEIGHT:.0f} m high. "
            f"Set --units to one of {', '.join(UNITS)}, or remove stray far points."
        )
