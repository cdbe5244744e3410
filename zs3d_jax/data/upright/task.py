"""Tells a scan of rooms from a single shape."""

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright.frame import fits_limits
from zs3d_jax.data.upright.pose import Reading
from zs3d_jax.data.upright.scan import find_frame, scan_surfels
from zs3d_jax.data.upright.strays import usable_rows
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import parse_units

MIN_LENGTH = 2.05  # Metres. A shape in the unit ball is shorter, and hardly any room is.
# A part in millimetres reads as a closed hall in metres. So only a large cloud may be higher than a room.
MAX_HEIGHT, MIN_POINTS_OF_A_HALL = 5.5, 100_000
MIN_POINTS = 2049  # Shape datasets have at most 2,048 a shape, too few to show a room.


def looks_like_rooms(cloud: Cloud, up_axis: str | None, units: str | None) -> bool:
    """Whether it looks like the inside of a building and, once upright and in metres, has the size of one."""
    if (usable := usable_rows(cloud)).sum() < MIN_POINTS or not (surfels := scan_surfels(cloud, usable)):
        return False
    try:
        frame, _ = find_frame(cloud, surfels, up_axis, parse_units(units), "The scan")
    except InputError:
        return False
    extent = np.ptp(frame.to_upright(surfels.xyz), axis=0)
    may_be_hall = len(cloud.xyz) >= MIN_POINTS_OF_A_HALL
    fits = fits_limits(extent) and extent.max() > MIN_LENGTH
    return (
        fits
        and (extent[2] < MAX_HEIGHT or (may_be_hall and cloud.faces is None))
        and Reading.of(surfels).inside > 0.5
    )
