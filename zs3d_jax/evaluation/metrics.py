"""Scores in percent, all from confusion matrices.

With S seen and U unseen classes, a matrix has S + U + 1 rows (truth) and columns (prediction). The last row
is clutter, which the benchmarks do not score. The last column is `other`, which is wrong for any scored item.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from zs3d_jax.evidence.calibration import harmonic_mean

COUNTED_AT_ONCE = 2**16  # Items. One size means one compilation, whatever the room.

# What a comparison of methods shows, by task.
HEADLINE = {
    "objects": {"unseen top-1": "unseen.top1", "HACC": "generalized.hacc"},
    "scenes": {"Z mACC": "unseen.macc", "HACC": "generalized.hacc", "HIoU": "generalized.hiou"},
}


class Predictions(NamedTuple):
    """Each item's class, as an index into seen + unseen + [other], in the three settings."""

    seen: np.ndarray  # Given the seen names only.
    unseen: np.ndarray  # Given the unseen names only.
    generalized: np.ndarray  # Given all names.


def confusions(truth: np.ndarray, predictions: Predictions, classes: int) -> np.ndarray:
    """(3, classes + 1, classes + 1): a matrix for each setting. Truth -1 is clutter."""
    size = classes + 1
    labels = np.stack([np.where(truth < 0, classes, truth), *predictions]).astype(np.int32)
    labels = np.pad(labels, ((0, 0), (0, -len(truth) % COUNTED_AT_ONCE)), constant_values=size)
    parts = [_count(part, size) for part in np.split(labels, labels.shape[1] // COUNTED_AT_ONCE, axis=1)]
    return np.array(parts, np.int64).sum(0)


@functools.partial(jax.jit, static_argnums=1)
def _count(labels: jax.Array, size: int) -> jax.Array:
    """(4, N) of the truth and the three predictions. Padding is out of range, and is dropped."""
    cells = jnp.zeros((3, size, size), jnp.int32).at[jnp.arange(3)[:, None], labels[0], labels[1:]]
    return cells.add(1, mode="drop")


def accuracies(matrix: np.ndarray) -> np.ndarray:
    """Each class's recall; NaN for a class that is absent."""
    return _percent(matrix.diagonal(), matrix.sum(1))


def ious(matrix: np.ndarray, rows: slice) -> np.ndarray:
    """Each class's IoU over the items of `rows`; NaN for a class that is absent."""
    truth, hits = matrix.sum(1), matrix.diagonal()
    return _percent(hits, (truth + matrix[rows].sum(0) - hits) * (truth > 0))


def harmonic(seen: float | None, unseen: float | None) -> float | None:
    if seen is None or unseen is None:
        return None
    return float(harmonic_mean(seen, unseen))


def look_up(results: Mapping[str, Any], key: str) -> float | None:
    """`key` is a path such as `unseen.top1`."""
    group, name = key.split(".", 1)
    return (results.get(group) or {}).get(name)


def mean_scores(matrices: np.ndarray, seen_count: int, voxels: np.ndarray | None = None) -> dict[str, Any]:
    """The means over classes. `voxels`, the same matrices for one point a voxel, marks a scene task."""
    both, named = matrices[2], slice(len(matrices[2]) - 1)
    sides, counts = _sides(seen_count, named.stop), both.sum(1)
    results: dict[str, Any] = {}
    for setting, (side, rows) in enumerate(sides.items()):
        if counts[rows].any():
            matrix = matrices[setting]
            results[side] = {
                "top1": float(_percent(matrix.diagonal()[rows].sum(), counts[rows].sum())),
                "macc": _mean(accuracies(matrix)[rows]),
            }
            if voxels is not None:
                results[side]["miou"] = _mean(ious(matrix, rows)[rows])
                results[side]["mvacc"] = _mean(accuracies(voxels[setting])[rows])
    has_both_sides = len(results) == 2
    results["all"] = {"top1": float(_percent(both.diagonal()[named].sum(), counts[named].sum()))}
    results["all"] |= {"macc": _mean(accuracies(both)[named]), "miou": _mean(ious(both, named)[named])}
    if has_both_sides:
        results["generalized"] = {}
        for metric, values in _by_class(both, voxels).items():
            means = {f"m{metric}_{side}": _mean(values[rows]) for side, rows in sides.items()}
            results["generalized"] |= {**means, f"h{metric}": harmonic(*means.values())}
    return results


def summarise(
    matrices: np.ndarray, names: list[str], seen_count: int, voxels: np.ndarray | None = None
) -> dict[str, Any]:
    """The scores of `results.json`: `mean_scores`, and those of each class."""
    results, sides = mean_scores(matrices, seen_count, voxels), _sides(seen_count, len(names))
    both, counts, by_class = matrices[2], matrices[2].sum(1), _by_class(matrices[2], voxels)
    within = np.concatenate(
        [accuracies(matrices[0])[sides["seen"]], accuracies(matrices[1])[sides["unseen"]]]
    )
    columns = {"accuracy": within, **{f"generalized_{metric}": values for metric, values in by_class.items()}}
    results["per_class"] = {
        name: {"seen": index < seen_count, "count": int(counts[index])}
        | {column: _mean(values[index : index + 1]) for column, values in columns.items()}
        for index, name in enumerate(names)
    }
    results["chance"] = {side: 100 / len(names[rows]) for side, rows in sides.items() if side in results}
    results["chance"]["generalized"] = 100 / len(names)
    results["confusion"] = {
        "unseen": matrices[1][sides["unseen"], sides["unseen"]].tolist(),
        "generalized": both.tolist(),
    }
    return results


def _sides(seen_count: int, count: int) -> dict[str, slice]:
    return {"seen": slice(0, seen_count), "unseen": slice(seen_count, count)}


def _by_class(both: np.ndarray, voxels: np.ndarray | None) -> dict[str, np.ndarray]:
    """Each class's scores, given all names."""
    if voxels is None:
        return {"acc": accuracies(both)}
    return {
        "acc": accuracies(both),
        "iou": ious(both, slice(len(both) - 1)),
        "vacc": accuracies(voxels[2]),
        "iou_strict": ious(both, slice(None)),
    }


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, 100 * part / np.maximum(whole, 1), np.nan)


def _mean(values: np.ndarray) -> float | None:
    present = values[~np.isnan(values)]
    return float(present.mean()) if len(present) else None
