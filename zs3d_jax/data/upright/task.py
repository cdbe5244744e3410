"""Tells a scan of rooms from a single shape."""

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright.cues import Pose, is_inside
from zs3d_jax.data.upright.scan import find_frame
from zs3d_jax.data.upright.split import measure, upright_points
from zs3d_jax.data.upright.strays import FEW_POINTS, usable_rows
from zs3d_jax.io.errors import InputError

MIN_LENGTH = 2.05  # Metres. A shape in the unit ball is shorter, and hardly any room is.
# A part in millimetres reads as a closed hall in metres. So only a large cloud may be higher than a room.
MAX_HEIGHT, MIN_POINTS_OF_A_HALL = 5.5, 100_000
MIN_POINTS = 2049  # Shape datasets have at most 2,048 a shape, too few to show a room.


def looks_like_rooms(cloud: Cloud, up_axis: str | None, units: str | None) -> bool:
    """Whether, once upright and in metres, it has a room's size and a roof or walls."""
    if (usable := usable_rows(cloud)).sum() < MIN_POINTS:
        return False
    try:
        frame, _ = find_frame(cloud, usable, up_axis or cloud.up_axis, units or cloud.units, "The scan")
        points = upright_points(cloud, usable, frame)
        surfels = measure(points, frame, "The scan").surfels
    except InputError:  # No building has that size, or no axis makes one of it.
        return False
    if len(surfels.z) < FEW_POINTS or np.ptp(surfels.xyz, axis=0).max() < MIN_LENGTH:
        return False
    pose, may_be_hall = Pose.of(surfels), cloud.faces is None and len(cloud.xyz) >= MIN_POINTS_OF_A_HALL
    return is_inside(pose) and bool(pose.height < MAX_HEIGHT or may_be_hall)
