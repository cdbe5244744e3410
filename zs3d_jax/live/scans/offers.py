"""What the page offers to look at next: the look-alikes of an edit, and the surfaces that are most in doubt."""

from collections.abc import Sequence

import numpy as np

from zs3d_jax.live.scans.labels import ScanLabels
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.live.scans.selecting import Groups
from zs3d_jax.methods.clicking import Clicked
from zs3d_jax.methods.labelling import DescribedRoom, through_rooms

LIKELY = 0.3  # Far less than a click needs to spread by itself, since the user looks before accepting.
MAX_RATIO = 3.0  # Between the area of a look-alike and that of what was edited.
MAX_OFFERS = 24
LARGE = 0.2  # Square metres: about the seat of a chair.


def look_alikes(
    points: ScanPoints,
    groups: Groups,
    sheet: ScanLabels,
    rooms: Sequence[DescribedRoom],
    click: Clicked,
    row: int,
    step: int,
    hidden: np.ndarray,
) -> list[np.ndarray]:
    """The rows of each surface or object that may have the class of the clicked `row` too, the likeliest first."""
    of_regions = np.concatenate([*through_rooms(dict(enumerate(rooms)), click.likelihoods), [0]])
    group = groups.at(max(step, 1))
    is_open = _is_free(sheet, hidden) & (sheet.labels != sheet.labels[row]) & (points.in_rooms >= 0)
    whole, areas = np.bincount(group, groups.areas), np.bincount(group, groups.areas * is_open)
    likely = np.bincount(group, groups.areas * is_open * of_regions[groups.of_point]) / areas.clip(1e-9)
    is_alike = (
        (likely > LIKELY)
        & (2 * areas > whole)
        & (np.abs(np.log(whole.clip(1e-9) / whole[group[row]])) < np.log(MAX_RATIO))
    )
    chosen = np.argsort(-likely * is_alike, kind="stable")[: min(MAX_OFFERS, is_alike.sum())]
    rows = np.flatnonzero(is_open & is_alike[group])
    return [rows[group[rows] == one] for one in chosen]


def doubtful_surface(groups: Groups, sheet: ScanLabels, rank: int, hidden: np.ndarray) -> np.ndarray:
    """The rows of a large surface, from the least confident on and then round again. None is left once all are set."""
    surface, is_free = groups.at(1), _is_free(sheet, hidden)
    weights = groups.areas * is_free
    areas = np.bincount(surface, weights)
    doubt = np.bincount(surface, weights * (1 - sheet.confidence)) / areas.clip(LARGE)
    if not len(large := np.flatnonzero((areas >= LARGE) & (doubt > 0))):
        return large
    return np.flatnonzero(
        (surface == large[np.argsort(-doubt[large], kind="stable")[rank % len(large)]]) & is_free
    )


def _is_free(sheet: ScanLabels, hidden: np.ndarray) -> np.ndarray:
    return ~sheet.is_set & ~np.isin(sheet.labels, hidden)
