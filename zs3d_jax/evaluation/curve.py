"""The seen against unseen accuracy curve and its area, AUSUC (Chao et al., 2016).

A constant added to the unseen names' scores trades one side's accuracy for the other's. The curve tries them all.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.evaluation.score_matrix import ScoreMatrix

KEPT_POINTS = 101  # Of the curve, in the results. The area is of all of them.
Steps = dict[
    str, np.ndarray
]  # `counts` of the items that their own side names rightly, by `classes` and `margins`.


def curve_steps(truth: np.ndarray, matrix: ScoreMatrix, seen_count: int) -> Steps:
    """Margins are rounded to 16 bits, so that a room of millions of points has a few thousand steps."""
    width, largest = matrix.scores.shape[1], np.finfo(np.float16).max
    is_right = truth == np.where(
        truth < seen_count, matrix.best(0, seen_count), matrix.best(seen_count, width)
    )
    margins = matrix.margins(seen_count)[is_right].clip(-largest, largest).astype(np.float16)
    keys, counts = np.unique(
        truth[is_right].astype(np.int64) << 16 | margins.view(np.uint16), return_counts=True
    )
    return {"classes": keys >> 16, "margins": keys.astype(np.uint16).view(np.float16), "counts": counts}


def seen_unseen_curve(parts: Sequence[Steps], totals: np.ndarray, seen_count: int) -> tuple[np.ndarray, ...]:
    """Each side's mean class accuracy in percent, as the seen side is favoured more. `totals` (Q,) are the counts."""
    classes, margins, counts = (
        np.concatenate([p[key] for p in parts]) for key in ("classes", "margins", "counts")
    )
    is_seen, (levels, level) = classes < seen_count, np.unique(margins, return_inverse=True)
    present = np.where(is_seen, *map(np.count_nonzero, np.split(totals, [seen_count])))
    worth = 100 * counts / totals[classes] / present
    seen, unseen = (
        np.append(0, np.bincount(level, worth * side, len(levels)).cumsum()) for side in (is_seen, ~is_seen)
    )
    return seen, unseen[-1] - unseen


def with_curve(results: dict[str, Any], parts: Sequence[Steps], seen_count: int) -> dict[str, Any]:
    """The results with `generalized.ausuc` and `curve`, if they have both sides."""
    if "generalized" not in results:
        return results
    totals = np.array([row["count"] for row in results["per_class"].values()])
    seen, unseen = seen_unseen_curve(parts, totals, seen_count)
    travelled = seen + unseen[0] - unseen
    kept = np.unique(
        np.searchsorted(travelled, np.linspace(0, travelled[-1], KEPT_POINTS)).clip(max=len(seen) - 1)
    )
    return results | {
        "generalized": results["generalized"] | {"ausuc": float(np.trapezoid(unseen, seen) / 100)},
        "curve": {"seen": seen[kept].round(2).tolist(), "unseen": unseen[kept].round(2).tolist()},
    }
