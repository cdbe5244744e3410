"""Hints for rooms as evidence: how high a class lies, and how much of it is level."""

import numpy as np
from scipy import special

from zs3d_jax.data.scans import Scan
from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.features.scans.describing import RegionFeatures
from zs3d_jax.regions.patches import Pooling
from zs3d_jax.runtime.chunks import Lazy

ROOM_HEIGHT = 3.0  # Points at large are taken to lie evenly up to here,
ANY_LEVEL_SHARE = 0.3  # and this share of them to be level.
SOFTNESS = 0.06  # Of a height range's ends, in metres.
MISFIT_SHARE = 0.05  # The share of a class's points that its hint does not describe.


def height_evidence(scan: Scan, pooling: Pooling, hints: np.ndarray) -> Evidence:
    """(P, U), for each patch and each row of `hints`."""
    hinted = np.isfinite(hints).any(1)
    scores = np.zeros((len(pooling.patches), len(hints)), np.float32)
    shape = (len(scan.xyz), int(hinted.sum()))
    scores[:, hinted] = pooling(
        Lazy(shape, lambda rows: point_evidence(height_and_level(scan, rows), hints[hinted]))
    )
    return Evidence(scores, hinted)


def region_evidence(regions: RegionFeatures, hints: np.ndarray) -> Evidence:
    """(R, U): the same for the pretrained model's regions."""
    level, hinted = levelness(np.sqrt(regions.slope)), np.isfinite(hints).any(1)
    scores = np.zeros((len(level), len(hints)), np.float32)
    for height in regions.heights.T:
        scores[:, hinted] += point_evidence(np.column_stack([height, level]), hints[hinted])
    return Evidence(scores / regions.heights.shape[1], hinted)


def height_and_level(scan: Scan, rows: slice = slice(None)) -> np.ndarray:
    """(M, 2): each point's height, and how level its surface is, from 0 to 1."""
    return np.stack([scan.xyz[rows, 2], levelness(scan.surface[rows, 2])], 1)


def levelness(normal_z: np.ndarray) -> np.ndarray:
    return special.expit((np.abs(normal_z) - 0.7) / 0.07)


def point_evidence(points: np.ndarray, hints: np.ndarray) -> np.ndarray:
    """(M, 2) and (U, 3) of min_height, max_height, level_share -> (M, U): log p(points | hint) - log p(points)."""
    height, level = points.T[:, :, None]
    low, high, share = hints.T.astype(np.float32)
    top = np.where(np.isnan(high), np.fmax(ROOM_HEIGHT, low + 0.5), high)
    # A range is widened by its softness, so that a point at its very end is still inside.
    start, end = np.nan_to_num(low) - SOFTNESS, top + SOFTNESS
    inside = special.expit((height - start) / SOFTNESS * 2)
    inside *= np.where(np.isnan(high), 1, special.expit((end - height) / SOFTNESS * 2))
    of_height = np.log((1 - MISFIT_SHARE) * inside * ROOM_HEIGHT / (end - start) + MISFIT_SHARE)
    share = (1 - MISFIT_SHARE) * share + MISFIT_SHARE * ANY_LEVEL_SHARE
    of_level = level * np.log(share / ANY_LEVEL_SHARE) + (1 - level) * np.log(
        (1 - share) / (1 - ANY_LEVEL_SHARE)
    )
    return np.where(np.isnan(low) & np.isnan(high), 0, of_height) + np.nan_to_num(of_level)


def guessed_hint(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A hint for one class's points as a person might give it: measured, and a little off."""
    heights = np.sort(np.percentile(points[:, 0], [3, 97]) + random.normal(0, 0.1, 2)).clip(0)
    return np.append(heights, np.clip(points[:, 1].mean() + random.normal(0, 0.1), 0.02, 0.98))
