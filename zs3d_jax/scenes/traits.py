"""Height and level hints as evidence about single points."""

import numpy as np
from scipy import special

from zs3d_jax.data.scans import Scan

ROOM_HEIGHT = 3.0  # Points at large are taken to lie evenly up to here,
ANY_LEVEL_SHARE = 0.3  # and this share of them to be level.
SOFTNESS = 0.06  # Of a height range's ends, in metres.
ASTRAY = 0.05  # The share of a class's points that its hint does not describe.


def traits_of(scan: Scan, rows: slice = slice(None)) -> np.ndarray:
    """(M, 2): each point's height, and how level its surface is, from 0 to 1."""
    return np.stack([scan.xyz[rows, 2], special.expit((np.abs(scan.surface[rows, 2]) - 0.7) / 0.07)], 1)


def trait_evidence(traits: np.ndarray, hints: np.ndarray) -> np.ndarray:
    """(M, 2) and (U, 3) of min_height, max_height, level_share -> (M, U): log p(traits | hint) - log p(traits)."""
    height, level = traits.T[:, :, None]
    low, high, share = hints.T.astype(np.float32)
    top = np.where(np.isnan(high), np.fmax(ROOM_HEIGHT, low + 0.5), high)
    # A range is widened by its softness, so that a point at its very end is still inside.
    start, end = np.nan_to_num(low) - SOFTNESS, top + SOFTNESS
    inside = special.expit((height - start) / SOFTNESS * 2)
    inside *= np.where(np.isnan(high), 1, special.expit((end - height) / SOFTNESS * 2))
    of_height = np.log((1 - ASTRAY) * inside * ROOM_HEIGHT / (end - start) + ASTRAY)
    share = (1 - ASTRAY) * share + ASTRAY * ANY_LEVEL_SHARE
    of_level = level * np.log(share / ANY_LEVEL_SHARE) + (1 - level) * np.log(
        (1 - share) / (1 - ANY_LEVEL_SHARE)
    )
    return np.where(np.isnan(low) & np.isnan(high), 0, of_height) + np.nan_to_num(of_level)


def guessed_hint(traits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A hint for one class's points as a person might give it: measured, and a little off."""
    heights = np.sort(np.percentile(traits[:, 0], [3, 97]) + random.normal(0, 0.1, 2)).clip(0)
    return np.append(heights, np.clip(traits[:, 1].mean() + random.normal(0, 0.1), 0.02, 0.98))
