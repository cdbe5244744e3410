"""Measures a scan's storeys and rooms, and gives each point to a room or to the outside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.building import Space, Storey
from zs3d_jax.data.upright.levels import HEADROOM, commonest_height, find_levels, floor_raster
from zs3d_jax.data.upright.networks import CEILING, FLOOR, OUTSIDE
from zs3d_jax.data.upright.outlines import fitted_outlines
from zs3d_jax.data.upright.plans import INSET, MIN_ROOM, PIXEL, plan_over
from zs3d_jax.data.upright.strays import FEW_POINTS
from zs3d_jax.data.upright.voxels import COLUMN_AREA, VOXEL, Voxels
from zs3d_jax.geometry.boxes import plan_axes
from zs3d_jax.geometry.grid import voxels as voxel_numbers
from zs3d_jax.geometry.groups import group_means, group_min, group_rows
from zs3d_jax.geometry.lines import mitred
from zs3d_jax.geometry.neighbours import closest

GRAIN = 0.05  # Metres. Points in one such cell go together, and the two faces of a wall do not.
LINING = 0.2  # Metres. What lies this near a room is part of it, however it looks.
MIN_OUTSIDE = 0.15  # A probability. What is in no room needs little more to be outside.
THICKEST_WALL = 0.6  # Between two rooms. A storey's outline takes in such gaps.
MIN_CEILING = 0.15  # Of the floor's area. A scan that shows less has no ceiling.
MIN_COVER = 0.5  # The same. Whatever covers this much is the ceiling.
NEARLY = 0.8  # Of two heights that are this nearly as common, the lower is a cupboard's top or a bulkhead.
MIN_RISE = 0.25  # Metres. A floor that varies less is taken as level.
MAX_DEPTH = 0.3  # Metres. What lies further under even a rough floor is no part of its room.


class Part(NamedTuple):
    rows: np.ndarray  # Of the points.
    storey: int
    space: int  # From 1; 0 for none.
    floor: float
    slope: grid.Raster | None = None
    bottom: float = -np.inf  # What lies lower is a reflection, or stairs going down.
    is_outside: bool = False


class Layout(NamedTuple):
    storeys: list[Storey]
    spaces: list[Space]
    parts: list[Part]
    outside: float  # The share of the scan's voxels.
    surface: float


def lay_out(xyz: np.ndarray, heading: float, floors: Sequence[float]) -> Layout:
    """For points in metres with z up, most of whose walls have that heading. `floors` are the user's, if any."""
    axes, origin = plan_axes(heading), grid.middle(xyz)[:2]
    local = np.column_stack([(xyz[:, :2] - origin) @ axes, xyz[:, 2]])
    grain = voxel_numbers(local, GRAIN, local.min(0) - GRAIN / np.e)
    local = group_means(local, grain)
    voxels = Voxels.of(local)
    levels = find_levels(local, voxels, floors)

    def in_plan(places: np.ndarray) -> np.ndarray:
        return places @ axes.T + origin

    storeys, spaces, parts = list[Storey](), list[Space](), list[Part]()
    part_of, is_outside = np.empty(len(local), np.int32), _is_outside(voxels)[voxels.of_point]
    is_side = ~(voxels.are(FLOOR) | voxels.are(CEILING))[voxels.of_point]
    for level in levels:
        room, is_near = _nearest_rooms(local[level.rows], level.outlines)
        if (is_beyond := is_outside[level.rows] & ~is_near).sum() >= FEW_POINTS:
            room[is_beyond] = -1
        sides, of_side = local[level.rows[is_side[level.rows]]], room[is_side[level.rows]]
        outlines = fitted_outlines(level.outlines, [sides[of_side == n] for n in range(len(level.outlines))])
        ceiling = _ceiling(voxels, level.rows, level.height, shapely.area(level.outlines).sum())
        bottom = _bottom(voxels.xyz[level.floor, 2], level.height) if level is levels[0] else -np.inf
        if not level.is_mezzanine:
            gross = shapely.union_all(mitred(outlines, THICKEST_WALL / 2))
            outline = shapely.transform(mitred(gross, -THICKEST_WALL / 2), in_plan)
            storeys.append(Storey(level.height, ceiling, outline))
        for members in group_rows(room + 1) if len(room) else ():
            rows, number, storey = level.rows[members], room[members[0]], len(storeys) - 1
            part_of[rows] = len(parts)
            if number < 0:
                parts.append(Part(rows, storey, 0, commonest_height(local[rows, 2]), is_outside=True))
                continue
            own = voxels.xyz[np.intersect1d(level.floor, voxels.of_point[rows])]
            if level.outlines:
                own = _off_the_walls(own, outlines[number])
            own[:, :2] = in_plan(own[:, :2])
            floor, slope = _floor(own, level.height)
            if level.outlines:
                outline = shapely.transform(outlines[number], in_plan)
                spaces.append(Space(storey, outline, floor, _ceiling(voxels, rows, floor, outline.area)))
            parts.append(Part(rows, storey, len(spaces) * bool(level.outlines), floor, slope, bottom))
    parts = [part._replace(rows=rows) for part, rows in zip(parts, group_rows(part_of[grain]), strict=True)]
    surface = np.sum(~voxels.are(FLOOR) & ~voxels.are(CEILING)) * VOXEL[0] * VOXEL[2]
    return Layout(storeys, spaces, parts, float(voxels.are(OUTSIDE).mean()), float(surface))


def _is_outside(voxels: Voxels) -> np.ndarray:
    """(V,). A chair is like any other, so what is neither floor, ceiling nor outside goes by the nearest that is."""
    if not (is_outside := voxels.probabilities[:, OUTSIDE] > MIN_OUTSIDE).any():
        return is_outside
    telling = np.flatnonzero(is_outside | voxels.are(FLOOR) | voxels.are(CEILING))
    return is_outside[telling[closest(voxels.xyz[telling], voxels.xyz)[1]]]


def _nearest_rooms(xyz: np.ndarray, outlines: list[shapely.Polygon]) -> tuple[np.ndarray, np.ndarray]:
    """(N,) each point's nearest room, and whether it is in that or its lining. A wall's face goes to its own side."""
    room, is_near = np.zeros(len(xyz), np.int32), np.ones(len(xyz), bool)
    if not outlines or not len(xyz):
        return room, is_near
    column = voxel_numbers(xyz[:, :2], GRAIN / 2)
    places = group_means(xyz[:, :2], column)
    edges = shapely.segmentize(shapely.buffer(outlines, -INSET / 2), PIXEL)
    marks, owner = shapely.get_coordinates(edges, return_index=True)
    distances, nearest = closest(marks, places)
    is_near = (distances < LINING + INSET / 2) | shapely.contains_xy(shapely.union_all(outlines), *places.T)
    return owner[nearest][column], is_near[column]


def _off_the_walls(floor: np.ndarray, outline: shapely.Polygon) -> np.ndarray:
    """Of (V, 3) floor voxels, unless that leaves too few. One in a wall may be the foot of a raised room's."""
    inner = floor[shapely.contains_xy(outline.buffer(-GRAIN), *floor.T[:2])]
    return inner if 2 * len(inner) > len(floor) else floor


def _floor(xyz: np.ndarray, usual: float) -> tuple[float, grid.Raster | None]:
    """From a room's (V, 3) floor voxels: the floor's height, and its rise at each place if it has any."""
    if len(xyz) * COLUMN_AREA < MIN_ROOM:
        return usual, None
    floor = commonest_height(xyz[:, 2])
    is_level = np.ptp(np.percentile(xyz[:, 2], [2, 98])) < MIN_RISE
    return floor, None if is_level else floor_raster(plan_over(xyz), xyz - (0, 0, floor))


def _bottom(z: np.ndarray, usual: float) -> float:
    """From the heights of the lowest level's floor: a little under a true floor, and more under a rough one."""
    if not len(z):
        return usual - MAX_DEPTH
    low = float(np.percentile(z, 1))
    return min(low - min(3 * abs(usual - low), MAX_DEPTH), usual) - GRAIN


def _ceiling(voxels: Voxels, rows: np.ndarray, floor: float, area: float) -> float | None:
    """The commonest height of the lowest thing overhead: a ceiling, close joists, or a vault's crown."""
    is_own = np.bincount(voxels.of_point[rows], minlength=len(voxels.xyz)) > 0
    xyz = voxels.xyz[is_own & (voxels.xyz[:, 2] > floor + HEADROOM - VOXEL[2])]
    z = group_min(xyz[:, 2], voxel_numbers(xyz[:, :2], VOXEL[0])) if len(xyz) else xyz[:, 2]
    z = z[z > floor + HEADROOM + VOXEL[2]]  # What comes up from below is a wall.
    if len(z) * COLUMN_AREA < MIN_COVER * area:  # Then only what is known to be ceiling counts.
        z = voxels.xyz[is_own & voxels.are(CEILING) & (voxels.xyz[:, 2] > floor), 2]
    return commonest_height(z, NEARLY) if len(z) * COLUMN_AREA > MIN_CEILING * area else None
