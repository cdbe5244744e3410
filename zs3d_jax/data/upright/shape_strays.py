"""Tells a shape's stray points from its separate parts."""

import numpy as np

from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.strays import SMALL_PART
from zs3d_jax.geometry.neighbours import closest, connected, kd_tree, nearest
from zs3d_jax.geometry.rows import in_chunks

# How far from the shape a lone point, and a small clump, may lie. The unit is half the side of the cube that
# holds 80% of the shape. Both were set on the training shapes of seen ModelNet40 classes.
SHAPE_GAP, CLUMP_GAP = 0.5, 1.5
SPACINGS = 5.5  # In a sparse cloud, a gap must also be this many times the usual one between points.


def shape_strays(sample: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """(N,): which of `xyz` are strays, for a shape with this even `sample`. Large parts belong, however far apart."""
    centre = np.median(sample, axis=0)
    radius = np.percentile(np.abs(sample - centre).max(axis=1), 80)
    if not 0 < radius < np.inf:
        return np.zeros(len(xyz), bool)
    points, counts = grid.thinned((sample - centre) / radius, SHAPE_GAP / 4)
    gap = max(SHAPE_GAP, SPACINGS * np.median(nearest(points, points, 2)[0][:, 1]))
    part = connected(points, gap)
    sizes = np.bincount(part, counts)
    large = sizes >= min(SMALL_PART * len(sample), sizes.max())
    body = points[large[part]]
    # A clump, such as a handle or a wheel, may stand further off than a lone point.
    near = np.bincount(part, np.isfinite(closest(body, points, CLUMP_GAP)[0])) > 0
    body = points[(large | (near & (sizes >= max(4, 0.004 * len(sample)))))[part]]
    if sizes[large].sum() < 0.6 * len(sample):  # The shape is itself a scatter.
        return np.zeros(len(xyz), bool)
    tree, low, high = kd_tree(body), body.min(axis=0), body.max(axis=0)

    def is_stray(points: np.ndarray) -> np.ndarray:
        points = (points - centre) / radius
        stray = ((points < low - gap / 2) | (points > high + gap / 2)).any(axis=1)
        stray[stray] = np.isinf(closest(tree, points[stray].clip(-1e9, 1e9), 1.2 * gap)[0])
        return stray

    return in_chunks(is_stray, xyz)
