"""A floor slab for each level of each storey."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.building.faces import THICKEST, SlicedPoints
from zs3d_jax.building.walls import CELL, SEAM, Wall
from zs3d_jax.data.upright.building import Space
from zs3d_jax.data.upright.levels import SAME_FLOOR
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import group_means
from zs3d_jax.geometry.lines import mitred

USUAL_THICKNESS, THICKNESSES = 0.2, (0.05, 1.2)  # Metres: what is assumed, and what a measured one may be.


class Slab(NamedTuple):
    storey: int
    outline: shapely.Geometry
    top: float
    thickness: float
    is_measured: bool  # Whether a ceiling was seen under it.
    rooms: shapely.Geometry  # Those that stand on it.


def share_seen(slab: Slab, points: SlicedPoints) -> float:
    """Of the floor of its rooms, in squares of `CELL`."""
    is_level = np.abs(points.z - slab.top) < SAME_FLOOR / 2
    plan = np.column_stack([points.x[is_level], points.y[is_level]])
    squares = group_means(plan, voxels(plan, CELL)) if len(plan) else plan
    return min(float(shapely.contains_xy(slab.rooms, *squares.T).sum() * CELL**2 / slab.rooms.area), 1)


def find_slabs(
    spaces: Sequence[Space], walls: Sequence[Wall], wells: Sequence[tuple[shapely.Geometry, float]]
) -> list[Slab]:
    """`wells` are the outlines of stairs, each with the height that it climbs to."""
    slabs, left = list[Slab](), sorted(spaces, key=lambda space: -space.outline.area)
    while left:
        storey, _, top, _ = left[0]
        own = [one for one in left if one.storey == storey and abs(one.floor_height - top) < SAME_FLOOR / 2]
        left = [one for one in left if one not in own]
        rooms = shapely.union_all([space.outline for space in own])
        solid = shapely.union_all([wall.footprint for wall in walls if wall.storey == storey])
        taken = [
            slab.outline for slab in slabs if slab.storey == storey and abs(slab.top - top) < THICKNESSES[1]
        ]
        taken += [well for well, height in wells if abs(height - top) < THICKEST and storey]
        outline = mitred(rooms | (solid & mitred(rooms, THICKEST)), 3 * SEAM)
        under = [
            ((one.outline & rooms).area, top - one.ceiling_height)
            for one in spaces
            if one.ceiling_height is not None and THICKNESSES[0] < top - one.ceiling_height < THICKNESSES[1]
        ]
        shared, thickness = max(under, default=(0, 0))
        outline -= shapely.union_all(taken)
        slabs += [
            Slab(storey, outline, top, thickness if shared else USUAL_THICKNESS, shared > 0, rooms)
        ] * bool(outline.area)
    return slabs
