"""LAS keeps classes 7 and 18 for noise, but people also use them for things: 7 is table in S3DIS and NYU40."""

import numpy as np

from zs3d_jax.geometry.neighbours import nearest

NOISE_CLASSES = (7, 18)  # Low and high noise.
MAX_POINTS, MAX_QUERIES = 100_000, 1000
# The wider neighbourhood shows a surface whose points are closer together than the scanner's error.
NEIGHBOURS, WIDE_NEIGHBOURS = 16, 128
# A neighbourhood's least variance over its greatest: over 0.3 in a volume, and under 0.2 on furniture.
MAX_THICKNESS = 0.25
MAX_SPACING = 2.0  # Times that of the sparsest tenth of the scan's other points.


def noise_rows(xyz: np.ndarray, classification: np.ndarray) -> np.ndarray:
    """(N,) bool: the points of a noise class, unless that class forms surfaces like the rest of the scan."""
    noise = np.isin(classification, NOISE_CLASSES)
    if not noise.any() or not np.isfinite(np.square([xyz.min(), xyz.max()])).all():
        return noise
    others = np.flatnonzero(~noise)
    usual = np.percentile(_neighbourhoods(xyz, others)[0], 90) if len(others) > NEIGHBOURS else np.inf
    for code in NOISE_CLASSES:
        if len(rows := np.flatnonzero(classification == code)) > NEIGHBOURS:
            spacing, around = _neighbourhoods(xyz, rows)
            thickness = min(_thickness(around[:, :NEIGHBOURS]), _thickness(around))
            noise[rows] = np.median(spacing) > MAX_SPACING * usual or thickness > MAX_THICKNESS
    return noise


def _neighbourhoods(xyz: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For M of the rows: (M,) the reach of the narrow neighbourhood, and (M, K, 3) the wide one, nearest first."""
    points = xyz[np.random.default_rng(0).choice(rows, min(len(rows), MAX_POINTS), replace=False)]
    distances, near = nearest(points, points[:MAX_QUERIES], min(WIDE_NEIGHBOURS, len(points)))
    # Thinning a surface widens its spacing by the square root.
    return distances[:, NEIGHBOURS] * np.sqrt(len(points) / len(rows)), points[near]


def _thickness(around: np.ndarray) -> float:
    variances = np.linalg.svd(around - around.mean(axis=1, keepdims=True), compute_uv=False) ** 2
    return float(np.median(np.nan_to_num(variances[:, 2] / variances[:, 0], nan=1)))
