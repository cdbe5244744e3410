"""Finds floors and ceilings among a scan's level surfaces. Lengths are in metres, and z is up."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import ndimage, spatial

from zs3d_jax.data.upright.building import Storey
from zs3d_jax.data.upright.surfels import Surfels

BIN = 0.02
THICKNESS = 0.06  # A level holds the surfels within this of its height.
BENEATH = 0.3  # What lies further under a floor is no part of the room.
HEADROOM = 1.9  # No ceiling is lower.
THINNEST_SLAB, THICKEST_SLAB = 0.08, 1.1  # From a ceiling to the floor over it.
MIN_SHARE = 0.15  # Of the largest level's area. A floor shows at least this much between the furniture.
MIRRORED = 0.3  # Of the fullest level's density. A ceiling's image in a shiny floor is thinner.
SEALED = 0.7  # Of the plan. Between two storeys more is covered; racks and mezzanines cover less.


class Levels(NamedTuple):
    """The heights at which level surfaces gather, the lowest first."""

    heights: np.ndarray
    counts: np.ndarray  # Of surfels.

    @classmethod
    def of(cls, z: np.ndarray) -> "Levels":
        """From the heights of level surfels."""
        z = np.sort(z)
        if not len(z):
            return cls(z, z)
        start = z[0] - 5 * BIN
        histogram = np.bincount(((z - start) / BIN).astype(int), minlength=int((z[-1] - start) / BIN) + 6)
        peaks = find_peaks(ndimage.gaussian_filter1d(histogram.astype(float), 1), distance=4)
        first, last = np.searchsorted(z, start + (peaks + 0.5) * BIN + [[-THICKNESS], [THICKNESS]])
        return cls(z[((first + last) // 2).clip(max=len(z) - 1)], last - first)

    def largest(self, low: float, high: float) -> float:
        return self.counts[(self.heights > low) & (self.heights < high)].max(initial=0)


def find_peaks(values: np.ndarray, distance: int) -> np.ndarray:
    """Local maxima at least `distance` apart; the higher one wins. scipy.signal's is slow to import."""
    rises = np.flatnonzero(np.diff(values))
    is_top = (values[rises[:-1]] < values[rises[:-1] + 1]) & (values[rises[1:]] > values[rises[1:] + 1])
    peaks, free, kept = ((rises[:-1] + 1 + rises[1:]) // 2)[is_top], np.ones(len(values), bool), []
    for peak in peaks[np.argsort(values[peaks])[::-1]]:
        if free[peak]:
            free[max(peak - distance + 1, 0) : peak + distance] = False
            kept.append(peak)
    return np.sort(np.array(kept, int))


def find_floor(surfels: Surfels) -> float | None:
    """The height of the lowest large level surface with little beneath it, or None if the scan shows none."""
    levels, footprint = Levels.of(surfels.z[surfels.level]), surfels.plan().sum()
    large = levels.heights[levels.counts >= MIN_SHARE * levels.counts.max(initial=0)]
    members = [surfels.level & (np.abs(surfels.z - height) < 2 * THICKNESS) for height in large]
    plans = [surfels.plan(chosen) for chosen in members]
    cells = np.array([np.sum(plan | ndimage.binary_closing(plan, np.ones((3, 3)))) for plan in plans])
    weights = np.array([surfels.weight[chosen].sum() for chosen in members])
    for height, covered, density in zip(large, cells / footprint, weights / cells, strict=True):
        # The more of the plan it covers, the more of a reflection or a stair may lie beneath it.
        is_lowest = np.average(surfels.z < height - 0.25, weights=surfels.weight) < 0.02 + 0.3 * covered**2
        if is_lowest and density > MIRRORED * weights.max() / cells[weights.argmax()]:
            near = np.abs(levels.heights - height) < 0.2  # A warped floor has several peaks.
            return float(levels.heights[near][levels.counts[near].argmax()])
    return None


def floor_or_foot(surfels: Surfels) -> float:
    """Without a floor, the walls still stand on where it was."""
    floor = find_floor(surfels)
    return float(np.percentile(surfels.z, 0.3)) if floor is None else floor


def floor_depth(surfels: Surfels, floor: float) -> float:
    """How far under this height the room's own points may lie: little for a true floor, more for a warped one."""
    depths = floor - surfels.z[surfels.level & (np.abs(surfels.z - floor) < BENEATH)]
    if len(depths) * surfels.area < 1:
        return BENEATH
    return float(np.clip(4 * np.percentile(depths, 99) + 0.03, 0.05, BENEATH))


def find_storeys(surfels: Surfels) -> list[Storey]:
    """At least one, the lowest first."""
    levels, floors = Levels.of(surfels.z[surfels.level]), [floor_or_foot(surfels)]
    for height, count in zip(*levels, strict=True):
        # A ceiling has the next floor just above it, and a beam has the ceiling.
        is_top = (
            levels.largest(height, height + 0.33) < count / 3
            and levels.largest(height, height + 1) < 2 * count
        )
        is_large = count * surfels.area > 1.5 and count > 0.03 * levels.counts.max()
        if height > floors[-1] + HEADROOM and is_top and is_large:
            floor = _over_slab(surfels, levels, float(height))
            floors += [floor] * _divides(surfels, floor)
    tops = [floor - THICKNESS for floor in floors[1:]] + [np.inf]
    return [
        Storey(floor, _ceiling(surfels, levels, floor, top)) for floor, top in zip(floors, tops, strict=True)
    ]


def storey_of(z: np.ndarray, storeys: list[Storey]) -> np.ndarray:
    """(N,) heights -> (N,) indices. The cut lies in the slab, just under each floor."""
    cuts = []
    for lower, upper in itertools.pairwise(storeys):
        slab = np.inf if lower.ceiling_height is None else upper.floor_height - lower.ceiling_height
        cuts.append(upper.floor_height - min(slab / 3, 0.15))
    return np.searchsorted(cuts, z)


def _over_slab(surfels: Surfels, levels: Levels, height: float) -> float:
    """The inside of a slab is not scanned. If such a gap lies over this level, the floor is where the gap ends.

    The level is then a ceiling, under a floor that is smaller than it, or is missing from the scan.
    """
    rise = np.sort(surfels.z - height)
    starts = np.arange(THICKNESS, THICKEST_SLAB, BIN)
    counts = np.searchsorted(rise, starts + THINNEST_SLAB) - np.searchsorted(rise, starts)
    walls = np.median(np.histogram(rise, np.arange(THICKEST_SLAB, HEADROOM, THINNEST_SLAB))[0])
    gaps = starts[counts < 0.05 * walls]
    if not len(gaps):
        return height
    foot = height + gaps[-1] + THINNEST_SLAB
    near = levels.counts * (np.abs(levels.heights - foot) < 2 * THICKNESS)
    return float(levels.heights[near.argmax()] if near.any() else foot)


def _divides(surfels: Surfels, height: float) -> bool:
    """Whether walls rise from this height, and a slab there parts what is above from what is below."""
    rise = surfels.z - height
    walls = np.histogram(rise[~surfels.level], np.arange(0.1, 1.6, 0.2))[0]
    if walls.min() <= 0.2 * np.median(walls) or np.median(walls) * surfels.area < 0.3:
        return False
    above = ndimage.binary_fill_holes(surfels.plan((rise > -THICKNESS) & (rise < 3.5)))
    below = ndimage.binary_fill_holes(surfels.plan(rise < -THICKNESS))
    slab = surfels.plan(~surfels.vertical & (rise > -1) & (rise < 0.85))
    both = above & below
    is_broad = both.sum() > 0.4 * min(_hull_area(above), _hull_area(below))
    return bool(is_broad and slab[both].mean() > SEALED)


def _hull_area(plan: np.ndarray) -> float:
    """In cells."""
    corners = np.argwhere(plan & ~ndimage.binary_erosion(plan))[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]
    return spatial.ConvexHull(corners.reshape(-1, 2)).volume if plan.any() else 0


def _ceiling(surfels: Surfels, levels: Levels, floor: float, top: float) -> float | None:
    """The largest level overhead with little above it, if it is a fair share of the storey's floor."""
    counts = levels.counts * ((levels.heights > floor + HEADROOM) & (levels.heights < top))
    z = np.sort(surfels.z[(surfels.z > floor) & (surfels.z < top)])
    counts *= np.searchsorted(z, levels.heights + 0.6) > 0.88 * len(z)
    if counts.max(initial=0) <= 0.25 * levels.largest(floor - 0.2, floor + HEADROOM):
        return None
    return float(levels.heights[counts >= 0.8 * counts.max()][-1])
