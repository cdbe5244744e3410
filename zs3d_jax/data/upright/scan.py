"""From a scan as it was saved to a building."""

import numpy as np

from zs3d_jax.data.axes import UNITS
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright.building import Building, Room, Storey
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log

MIN_EXTENT, MAX_EXTENT, MAX_HEIGHT = 0.1, 1000.0, 150.0


def upright_scan(
    cloud: Cloud, up_axis: str | None = None, units: str | float | None = None, name: str = ""
) -> Building:
    """The axis and the unit are those given, else those that the cloud states, else z and metres."""
    return _split(cloud, Frame(up_axis or cloud.up_axis or "z", units or cloud.units or "m"), name)


def split_scan(cloud: Cloud) -> Building:
    """For a cloud that is known to be level, z up and in metres."""
    return _split(cloud, Frame(), "")


def _split(cloud: Cloud, frame: Frame, name: str) -> Building:
    usable = np.isfinite(cloud.xyz).all(axis=1)
    if not usable.any():
        raise InputError(f"The room {name} has no point with finite coordinates. Export it again.")
    if not usable.all():
        log.warning("%s: dropped %d points with NaN or infinite coordinates.", name, (~usable).sum())
    xyz = frame.to_upright(cloud.xyz[usable])
    extent = np.ptp(xyz, axis=0)
    if not MIN_EXTENT <= extent.max() <= MAX_EXTENT or extent[2] > MAX_HEIGHT:
        raise InputError(
            f"Read in {frame.units}, the room {name} measures {' x '.join(f'{side:,.2f}' for side in extent)} m; "
            f"a room may be {MIN_EXTENT} to {MAX_EXTENT:,.0f} m across and {MAX_HEIGHT:.0f} m high. "
            f"Set --units to one of {', '.join(UNITS)}, or remove stray far points."
        )
    offset = np.array([0, 0, np.percentile(xyz[:, 2], 0.1, method="nearest")])
    rgb, labels = (None if field is None else field[usable] for field in (cloud.rgb, cloud.labels))
    rooms = [Room(Cloud(xyz - offset, rgb, labels), 0, offset)]
    return Building(
        cloud, frame, [Storey(float(offset[2]), None)], rooms, np.where(usable, usable.cumsum() - 1, -1)
    )
