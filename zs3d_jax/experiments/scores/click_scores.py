"""The table of clicks. docs/scores.md describes its protocol."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.evaluation.answers import score_answers
from zs3d_jax.experiments.development import Development
from zs3d_jax.experiments.scores.asking import Scan, scans_of
from zs3d_jax.experiments.scores.room_scores import BOTH
from zs3d_jax.experiments.scores.tables import Row, Table
from zs3d_jax.experiments.simulated_user import touching, wrong_patches
from zs3d_jax.io.progress import track
from zs3d_jax.semantics.clicks import Click

CLICKS = 20
SETS = (("`named_rooms`", "named_rooms", "development"), ("ScanNet subset", "scannet", "training"))


def clicks(model: RoomModel, data: Development) -> Table:
    table, every = Table(), []
    for title, folder, split in SETS:
        own = [list(_corrected(scan)) for scan in track(scans_of(model, data.rooms(folder), title), "Clicks")]
        table[Row(f"{title}, {len(own)} rooms", split, "their own", f"{BOTH}, clicks")] = _figures(own)
        every += own
    return table | {
        Row(f"both, {len(every)} rooms", "development", "their own", f"{BOTH}, clicks"): _figures(every)
    }


def _corrected(scan: Scan) -> Iterator[tuple[float, int, int]]:
    """After no click, and then after each: the mIoU, and the points that the click fixed and broke."""
    (cloud, truth, names, _), given = scan.room, list[Click]()
    pairs, labels = touching(cloud.xyz), scan.label().labels
    yield score_answers(truth, labels, names).miou, 0, 0
    for _ in range(CLICKS):
        for row in wrong_patches(cloud.xyz, pairs, truth, labels, np.ones(len(truth)), 1):
            x, y, z = cloud.xyz[row]
            given.append(Click(x, y, z, names[truth[row]]))
        was_right, labels = labels == truth, scan.label(clicks=given).labels
        change = ((labels == truth).astype(int) - was_right)[truth >= 0]
        yield score_answers(truth, labels, names).miou, np.sum(change > 0), np.sum(change < 0)


def _figures(rooms: list[list[tuple[float, int, int]]]) -> dict[str, float]:
    miou, fixed, broken = np.transpose(rooms)
    return {f"mIoU after {count}": fmean(miou[count]) for count in (0, CLICKS // 2, CLICKS)} | {
        "clicks that do net harm ↓": 100 * np.mean(broken[1:] > fixed[1:]),
        "points broken for 100 fixed ↓": 100 * broken.sum() / fixed.sum(),
    }
