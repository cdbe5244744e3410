"""Finds the ground under a shape: one thin, level sheet at its foot that reaches out on opposite sides of it.

A table's top is not at the foot. A plate's base does not reach out. A lamp's base does, but has two sheets.
A cone's or a tent's does, but only as far as its sides slope.
"""

from typing import NamedTuple

import numpy as np

from zs3d_jax.data.upright.shape_strays import shape_strays
from zs3d_jax.geometry.neighbours import nearest
from zs3d_jax.geometry.rows import some_rows

BAND = 0.06  # Of the shape's height. The ground is looked for in a slab this far each side of a plane.
STEEPEST = np.tan(np.radians(12))
MIN_POINTS = 16
OUTSIDE = 0.08  # The least share of the ground that lies beyond the shape's outline.
NARROWEST = 0.7  # Of the shape's height. The foot of a glass is narrower.
ONE_SHEET = 2.2  # Kurtosis. Noise on one sheet has about 3, and two sheets have about 1.
# A cone's upper half has at most this share of its width, and its foot is at most this many times its height.
# Both were set on the training cones of ModelNet40.
TAPER, WIDEST_CONE_FOOT = 0.8, 1.7
FLARE_BANDS = 4  # The slope of a shape's sides is measured over this many bands.
FLARE_MARGIN = 2  # Its own base may reach as far as that slope takes them in this many. One is the least.
ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
HEADINGS = np.stack([np.cos(ANGLES), np.sin(ANGLES)])  # (2, 16)


class Ground(NamedTuple):
    plane: np.ndarray  # (3,): its height is a x + b y + c
    thickness: float  # Each side of the plane.
    outline: np.ndarray  # (16,): how far the shape reaches along each heading

    def touches(self, xyz: np.ndarray) -> np.ndarray:
        return np.abs(_above(self.plane, xyz)) <= self.thickness

    def overhang(self, xyz: np.ndarray) -> np.ndarray:
        """(N,): how far each point lies outside the shape's outline; negative inside it."""
        return (xyz[:, :2] @ HEADINGS - self.outline).max(axis=1)


def find_ground(xyz: np.ndarray) -> Ground | None:
    """For a few thousand even points near the origin, z up."""
    band = BAND * np.ptp(np.percentile(xyz[:, 2], [2, 98]))
    if (plane := _lowest_plane(xyz, band)) is None:
        return None
    height = _above(plane, xyz)
    slab, shape = xyz[np.abs(height) <= band], xyz[height > band]
    if min(len(shape), len(slab)) < MIN_POINTS:
        return None
    shape = shape[~shape_strays(shape, shape)]
    heights = _above(plane, shape)
    foot, top = heights.min(), heights.max()
    is_cone = (_widths(shape[heights >= top / 2]) < TAPER * _widths(shape)).all()
    if foot > top / 3 or _widths(slab).max() < (WIDEST_CONE_FOOT if is_cone else NARROWEST) * top:
        return None
    if (rim := _past_the_shape(slab, shape)) is None:
        return None
    if _past_the_shape(slab, shape, FLARE_MARGIN * _flare(shape, heights, band)) is None:
        return None
    outside, outline = rim
    for _ in range(2):  # The second fit is without the odd stray in the slab.
        plane = _fitted(outside)
        error = np.abs(_above(plane, outside))
        near = error <= 6 * np.median(error) + band / 500
        if near.mean() < 0.95:
            return None
        outside, error = outside[near], error[near]
    noise = np.sqrt(np.mean(error**2))
    is_one_sheet = noise < band / 500 or (noise < band / 2 and _is_noise(outside, _above(plane, outside)))
    # A narrow rim could be the rounded edge of an underside, unless it is exactly flat.
    is_one_sheet &= noise < band / 500 or len(outside) > 0.2 * len(slab)
    return Ground(plane, 3.5 * noise + band / 100, outline) if is_one_sheet else None


def _widths(xyz: np.ndarray) -> np.ndarray:
    return np.ptp(xyz[:, :2] @ HEADINGS, axis=0)


def _flare(shape: np.ndarray, heights: np.ndarray, band: float) -> np.ndarray:
    """(16,): how much the shape's foot widens along each heading, for each band that it comes down."""
    reach, is_high = shape[:, :2] @ HEADINGS, heights >= min((1 + FLARE_BANDS) * band, heights.max())
    return (reach.max(axis=0) - reach[is_high].max(axis=0)) / FLARE_BANDS


def _past_the_shape(
    slab: np.ndarray, shape: np.ndarray, margin: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray] | None:
    """The slab's points beyond the shape's outline, and that outline, if they lie on opposite sides of it."""
    reach = shape[:, :2] @ HEADINGS
    outline = reach.max(axis=0) + 0.015 * np.ptp(reach, axis=0) + margin
    past = slab[:, :2] @ HEADINGS > outline
    outside = slab[past.any(axis=1)]
    sides = past.sum(axis=0) >= max(3, 0.1 * len(outside))
    is_wide = len(outside) >= max(MIN_POINTS, OUTSIDE * len(slab))
    return (outside, outline) if is_wide and (sides[:8] & sides[8:]).any() else None


def _is_noise(xyz: np.ndarray, error: np.ndarray) -> bool:
    """Whether the points' heights about their plane are those of one noisy sheet: not two, nor a curved one."""
    variance, neighbour = np.mean(error**2), nearest(xyz[:, :2], xyz[:, :2], 2)[1][:, 1]
    return bool(
        np.mean(error**4) > ONE_SHEET * variance**2 and np.mean(error * error[neighbour]) < 0.3 * variance
    )


def own_share(ground: Ground, xyz: np.ndarray) -> float:
    """Of the points in the ground's plane and within the outline, the share that is the shape's own underside."""
    sheet = xyz[ground.touches(xyz)]
    reach = sheet[:, :2] @ HEADINGS
    # The areas of the sheet outside and inside the outline, from even probes.
    probes = np.random.default_rng(0).uniform(sheet.min(axis=0), sheet.max(axis=0), (4000, 3))
    probes = probes[(probes[:, :2] @ HEADINGS <= reach.max(axis=0)).all(axis=1)]
    outer = np.sum(ground.overhang(probes) > 0) / max(len(probes), 1)
    outside = np.sum(ground.overhang(sheet) > 0)
    inside, expected = len(sheet) - outside, outside * (1 - outer) / max(outer, 1e-3)
    return float(1 - expected / inside) if inside > 1.25 * expected + 3 * np.sqrt(expected + 1) else 0.0


def _lowest_plane(xyz: np.ndarray, band: float) -> np.ndarray | None:
    """Of the nearly level planes with next to nothing beneath, the one that passes closest to the most points."""
    xyz = xyz[some_rows(len(xyz), 1000)]
    low = xyz[xyz[:, 2] <= np.percentile(xyz[:, 2], 35)]
    ranks = (np.random.default_rng(0).random((200, 3)) ** np.linspace(1, 4, 200)[:, None] * len(low)).astype(
        int
    )
    a, b, c = np.moveaxis(low[np.argsort(low[:, 2], kind="stable")][ranks], 1, 0)
    normals = np.cross(b - a, c - a)
    gentle = np.hypot(*normals.T[:2]) < STEEPEST * np.abs(normals[:, 2])
    planes = np.vstack([-normals[gentle].T[:2], np.sum(normals * a, axis=1)[gentle]]) / normals[gentle, 2]
    heights = xyz[:, 2:] - xyz[:, :2] @ planes[:2] - planes[2]
    support = (1 - np.abs(heights) / (band + 1e-30)).clip(0).sum(axis=0) * (
        np.mean(heights < -band, axis=0) < 0.04
    )
    return planes[:, support.argmax()] if support.any() else None


def _fitted(xyz: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(np.column_stack([xyz[:, :2], np.ones(len(xyz))]), xyz[:, 2])[0]


def _above(plane: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    return xyz[:, 2] - xyz[:, :2] @ plane[:2] - plane[2]
