"""One run's scores as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zs3d_jax.evaluation import metrics
from zs3d_jax.evaluation.metrics import look_up
from zs3d_jax.reporting.protocol import describe_run
from zs3d_jax.reporting.tables import Row, Score, Table

Results = Mapping[str, Any]

METRICS = {"acc": "mACC", "iou": "mIoU", "iou_strict": "strict mIoU", "vacc": "mVACC"}
PER_CLASS = {
    "count": "test items",
    "accuracy": "accuracy, own side's names",
    "generalized_acc": "accuracy, all names",
    "generalized_iou": "IoU",
    "generalized_iou_strict": "strict IoU",
    "generalized_vacc": "voxel accuracy",
}
STRICT = "Strict IoU counts clutter given a class name as an error."


def chance(results: Results) -> Results:
    """Every score of a uniform guess. Its IoU depends on the class counts, so the guess is scored too."""
    names = list(results["per_class"])
    seen = sum(row["seen"] for row in results["per_class"].values())
    counts = np.sum(results["confusion"]["generalized"], axis=1)
    guesses = np.zeros((3, len(names) + 1))
    for guess, offered in zip(guesses, (slice(seen), slice(seen, -1), slice(-1)), strict=True):
        guess[offered] = 1 / max(len(guess[offered]), 1)
    matrices = counts[:, None] * guesses[:, None]
    scores = metrics.summarise(matrices, names, seen, matrices)
    top_t = dict.fromkeys(results.get("top_t", ()), look_up(scores, "unseen.top1"))
    return scores | {"top_t": top_t}


def side_names(results: Results) -> dict[bool, str]:
    """By whether a class is seen. A supervised model has no unseen class."""
    supervised = results["protocol"].get("unseen_labels")
    return {True: "seen", False: "held out elsewhere" if supervised else "unseen"}


def scores_table(results: Results) -> Table:
    seen, unseen = side_names(results).values()
    keys = {
        (seen, "their own"): ["seen.top1", *(f"seen.m{metric}" for metric in METRICS)],
        (unseen, "their own"): ["unseen.top1", *(f"unseen.m{metric}" for metric in METRICS)],
        (seen, "all"): ["generalized.", *(f"generalized.m{metric}_seen" for metric in METRICS)],
        (unseen, "all"): ["generalized.", *(f"generalized.m{metric}_unseen" for metric in METRICS)],
        ("harmonic mean", "all"): ["generalized.", *(f"generalized.h{metric}" for metric in METRICS)],
        ("all", "all"): ["all.top1", *(f"all.m{metric}" for metric in METRICS)],
    }
    guess = chance(results)
    if results["protocol"]["task"] == "objects":
        keys["all", "all"][2:] = ["all."] * (len(METRICS) - 1)  # IoU says little of whole shapes.

    def score(key: str) -> Score:
        value = look_up(results, key)
        return Score() if value is None else Score([float(value)], chance=look_up(guess, key))

    rows = [Row(labels, [score(key) for key in row]) for labels, row in keys.items()]
    rows = [row for row in rows if row.seed_counts]
    columns, note = ["top-1", *METRICS.values()], describe_run(results["protocol"])
    if (area := look_up(results, "generalized.ausuc")) is not None:
        note += f" Area under the seen against unseen curve: {area:.1f}."
    return Table("Scores in percent", ["classes", "names"], columns, rows, note, over_seeds=False)


def per_class_table(results: Results) -> Table:
    sides = side_names(results)
    rows = [
        Row(
            [name, sides[row["seen"]]],
            [Score([] if row.get(key) is None else [row[key]]) for key in PER_CLASS],
        )
        for name, row in results["per_class"].items()
        if row["count"]
    ]
    note = STRICT if results["protocol"]["task"] == "scenes" else ""
    return Table("Each class", ["class", "side"], list(PER_CLASS.values()), rows, note, over_seeds=False)
