"""Finds a scan's levels, from the top down, each with its rooms and its points. Metres, with walls along x and y."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from zs3d_jax.data.upright.grid import Raster
from zs3d_jax.data.upright.networks import CEILING, FLOOR, OUTSIDE
from zs3d_jax.data.upright.plans import PIXEL, find_outlines, plan_over, read_plan
from zs3d_jax.data.upright.voxels import COLUMN_AREA, VOXEL, Voxels
from zs3d_jax.geometry.grid import voxels as voxel_numbers
from zs3d_jax.geometry.groups import group_means, group_min
from zs3d_jax.geometry.neighbours import connected

HEADROOM = 1.9  # Floors that are closer in height are one storey's, raised or sunken.
MIN_FLOOR = 1.5  # Square metres. A smaller floor at a height of its own is taken for furniture.
SAME_FLOOR = 0.12  # A smaller rise is no step.
FAINT = 0.05  # A probability of floor.
GIVEN_REACH = 0.5  # From a floor height that the user gives, to the floors that still count.
MIN_VOID = 15.0  # Square metres. A smaller hole in a floor is a stairwell, which counts as a room.
HOLE = 7  # Pixels. A smaller gap in a floor or a ceiling is the scanner's, and is neither a void nor the sky.
SLAB = 0.1  # What lies further under a floor belongs to the level below.

# (the points, their heights over the floor, the plan, the level's height) -> (X, Y) depths in a room
Reader = Callable[[np.ndarray, np.ndarray, Raster, float], np.ndarray]


class Level(NamedTuple):
    """A storey, or a mezzanine in one."""

    height: float
    floor: np.ndarray  # Rows of the voxels.
    rows: np.ndarray  # Of the points.
    outlines: list[shapely.Polygon]
    is_mezzanine: bool


def commonest_height(z: np.ndarray, nearly: float = 1) -> float:
    """The median of the fullest thin layer, or of a higher one that is `nearly` as full."""
    z = np.sort(z)
    ends = np.searchsorted(z, z + SAME_FLOOR / 2)
    counts = ends - np.arange(len(z))
    counts[ends <= np.flatnonzero(counts > nearly * counts.max()).max(initial=0)] = 0
    first = int(counts.argmax())
    return float(np.median(z[first : ends[first]]))


def floor_raster(plan: Raster, floor: np.ndarray) -> Raster:
    """The floor's height all over a plan, from its (V, 3) voxels. A low rank keeps steps, and drops walls' feet."""
    return plan._replace(values=ndimage.percentile_filter(plan.nearest(floor).values, 35, 5))


def find_floors(voxels: Voxels, given: Sequence[float]) -> list[tuple[float, np.ndarray]]:
    """Each level's main height and its floor voxels, the lowest first. There is at least one."""
    rows = np.flatnonzero(voxels.are(FLOOR))
    z = voxels.xyz[rows, 2]
    patch = connected(voxels.xyz[rows] / (2 * VOXEL[0], 2 * VOXEL[1], SAME_FLOOR), 1) if len(rows) else rows
    areas = (2 * voxels.probabilities[rows, FLOOR] - 1) * COLUMN_AREA  # A doubtful voxel counts for little.
    middles, heights, left = group_means(z, patch)[patch], list(given), np.full(len(z), not given)
    while left.any():
        height = commonest_height(z[left])
        if areas[left & (np.abs(z - height) < 2 * SAME_FLOOR)].sum() < MIN_FLOOR:
            break
        heights.append(height)
        left &= (np.abs(middles - height) > HEADROOM) & (np.abs(z - height) > HEADROOM)
    # Without a floor, the walls still stand on where it was.
    heights = heights or [float(np.percentile(voxels.xyz[:, 2], 0.3))]
    column = voxel_numbers(voxels.xyz[:, :2], 2 * VOXEL[0])
    heights = sorted(heights if given else _with_unscanned(heights, voxels, column))
    level = np.abs(middles[:, None] - heights).argmin(1)
    rise = np.abs(z - np.take(heights, level))
    # Where a surface lies at a level's own height, what is over or under it is furniture or ducts.
    is_level, floors = voxels.are(FLOOR) | voxels.are(CEILING), []
    for number, height in enumerate(heights):
        is_taken = np.isin(column[rows], column[is_level & (np.abs(voxels.xyz[:, 2] - height) < SAME_FLOOR)])
        # Only the free part counts, or a ceiling that juts out under this floor would pass for a step of it.
        is_large = (np.bincount(patch, areas * ~is_taken) > MIN_FLOOR)[patch]
        is_stepped = is_large & ~is_taken & (rise < (GIVEN_REACH if given else np.inf))
        floors.append((height, rows[((rise < SAME_FLOOR) | is_stepped) & (level == number)]))
    return floors


def _with_unscanned(heights: list[float], voxels: Voxels, column: np.ndarray) -> list[float]:
    """Between two ceilings there must be a floor, so a faint sign of walls' feet is enough there."""
    z = voxels.xyz[:, 2]
    lowest, highest = (
        way * group_min(np.where(voxels.are(CEILING), way * z, np.inf), column)[column] for way in (1, -1)
    )
    z = z[(z > lowest + SAME_FLOOR) & (z < highest - HEADROOM) & (voxels.probabilities[:, FLOOR] > FAINT)]
    while len(z := z[np.abs(z[:, None] - heights).min(1) > HEADROOM]) * COLUMN_AREA > MIN_FLOOR:
        heights = [*heights, commonest_height(z) - VOXEL[2] / 2]  # A foot is at the bottom of its voxel.
    return heights


def find_levels(
    xyz: np.ndarray, voxels: Voxels, given: Sequence[float] = (), read: Reader = read_plan
) -> list[Level]:
    """The lowest first, which takes all the points that are left. Unless it is given, a floor needs a room."""
    floors, levels, left = find_floors(voxels, given), list[Level](), np.arange(len(xyz))
    is_inside = ~voxels.are(OUTSIDE)[voxels.of_point]
    for height, floor in reversed(floors):
        own = xyz[left]
        near = own[is_inside[left] & (np.abs(own[:, 2] - height - HEADROOM / 2) < HEADROOM)]
        near = near if len(near) else xyz
        plan = plan_over(near)
        under = floor_raster(plan, voxels.xyz[floor]).at(own) if len(floor) else height
        rise = own[:, 2] - under
        voids, depth = _voids(voxels, plan, height), read(own, rise, plan, height)
        if voids.any():
            depth = np.minimum(depth, (ndimage.distance_transform_edt(~voids) - 1.5) * PIXEL)
            voids = ndimage.grey_dilation(voids, HOLE) & (depth < 0)  # With their walls.
        scanned = shapely.box(*near[:, :2].min(0), *near[:, :2].max(0))
        outlines = find_outlines(plan._replace(values=depth), scanned)
        outlines = [outline for outline in outlines if _is_indoors(outline, voxels, height)]
        if outlines or given:
            over_void = plan._replace(values=voids).at(own)
            # As in building codes, a mezzanine covers less than half of the space that it is in.
            beside = ndimage.binary_propagation(
                voids & ndimage.grey_dilation(depth > PIXEL, HOLE), mask=voids
            )
            is_mezzanine = not given and beside.sum() * PIXEL**2 > shapely.area(outlines).sum()
            taken = (own[:, 2] > np.minimum(under, height) - SLAB) & ~over_void
            levels.insert(0, Level(height, floor, left[taken], outlines, is_mezzanine))
            left = left[~taken]
    lowest = levels[0] if levels else Level(*floors[0], left[:0], [], False)
    return [lowest._replace(rows=np.append(lowest.rows, left), is_mezzanine=False), *levels[1:]]


def _is_indoors(outline: shapely.Polygon, voxels: Voxels, height: float) -> bool:
    """In plan, a yard or the ground under a tree can look like a room."""
    (x, y, z), (left, front, right, back) = voxels.xyz.T, outline.bounds
    in_box = (x > left) & (x < right) & (y > front) & (y < back)
    rows = np.flatnonzero(in_box & (np.abs(z - height) < HEADROOM))
    outside = voxels.probabilities[rows[shapely.contains_xy(outline, x[rows], y[rows])], OUTSIDE]
    return bool(2 * outside.sum() < len(outside))


def _voids(voxels: Voxels, plan: Raster, height: float) -> np.ndarray:
    """(X, Y): where a room below rises past this level. Looking down shows a floor far under it, and up a roof."""
    rise, is_floor, is_ceiling = voxels.xyz[:, 2] - height, voxels.are(FLOOR), voxels.are(CEILING)
    under, over = (is_floor | is_ceiling) & (rise < HEADROOM / 2), is_ceiling & (rise > HEADROOM / 2)
    if not (is_floor & (rise < -HEADROOM)).any():
        return np.zeros(plan.values.shape, bool)
    drop = plan.nearest(np.column_stack([voxels.xyz[:, :2], -rise])[under]).values
    is_shut = ndimage.grey_closing(plan.marking(voxels.xyz[np.abs(rise) < SAME_FLOOR]), 3)
    is_roofed = ndimage.grey_closing(plan.marking(voxels.xyz[over]), 2 * HOLE - 1)
    is_void = ndimage.grey_opening((drop > HEADROOM) & ~is_shut, HOLE) & is_roofed
    voids, _ = ndimage.label(is_void)
    return is_void & (np.bincount(voids.ravel()) * PIXEL**2 > MIN_VOID)[voids]
