"""Follows a floor that is not level: a ramp, or one that the scanner's drift has warped."""

import numpy as np
from scipy import ndimage

from zs3d_jax.data.upright.grid import Raster
from zs3d_jax.data.upright.surfels import Surfels
from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.neighbours import closest, nearest

MIN_RISE = 0.25  # Metres. A floor that varies less is taken as level.
STEP = 0.03  # Neighbours on one surface lie within this of each other's planes.
NEIGHBOURS = 8
SMOOTHING = 0.15  # Metres.


def find_slope(surfels: Surfels, floor: float) -> Raster | None:
    """For one room, the floor's height above `floor` at each place. None if it is level."""
    ground = _joined_to_floor(surfels.part(surfels.level), floor)
    if len(ground) * surfels.area < 1 or np.ptp(np.percentile(ground[:, 2], [2, 98])) < MIN_RISE:
        return None
    raster = Raster.over(surfels.xyz, 0.1, 250_000)
    centres = raster.corner + (np.moveaxis(np.indices(raster.values.shape), 0, -1) + 0.5) * raster.side
    rise = ground[closest(ground[:, :2], centres)[1], 2] - floor
    return raster._replace(values=ndimage.gaussian_filter(rise, SMOOTHING / raster.side, mode="nearest"))


def _joined_to_floor(level: Surfels, floor: float) -> np.ndarray:
    """(G, 3): the surfels that can be reached from the floor's height without a step."""
    xyz, count = level.xyz, len(level.xyz)
    if count <= NEIGHBOURS:
        return xyz[:0]
    near = nearest(xyz, xyz, NEIGHBOURS)[1]
    pairs = np.stack([np.repeat(np.arange(count), NEIGHBOURS), near.ravel()], 1)
    normal, apart = level.normal * np.sign(level.normal[:, 2:]), xyz[pairs[:, 0]] - xyz[pairs[:, 1]]
    smooth = np.abs(np.einsum("pd,pd->p", normal[pairs[:, 0]] + normal[pairs[:, 1]], apart)) < 2 * STEP
    near_enough = np.linalg.norm(apart, axis=1) < 4 * np.sqrt(level.area)
    surface = components(pairs[smooth & near_enough], count)
    on_floor = np.bincount(surface, np.abs(xyz[:, 2] - floor) < 0.1) > NEIGHBOURS
    return xyz[on_floor[surface]]
