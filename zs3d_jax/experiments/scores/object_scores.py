"""The tables of objects. docs/scores.md describes the protocol."""

from collections.abc import Sequence

import numpy as np

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.evaluation.answers import calibration_error, matched_objects, object_labels, object_overlaps
from zs3d_jax.experiments.development import MIN_POINTS_PER_NAME, Development
from zs3d_jax.experiments.scores.asking import Scan, scans_of
from zs3d_jax.experiments.scores.room_scores import BOTH
from zs3d_jax.experiments.scores.tables import Row, Table
from zs3d_jax.regions.objects import has_objects

SEATS_AND_TABLES = ("chair", "table", "sofa")


def objects(model: RoomModel, data: Development, test: bool = False) -> Table:
    sets = [("ScanNet subset", "scannet", "test" if test else "training")]
    table = Table()
    for title, folder, split in sets + [("`named_rooms`", "named_rooms", "development")] * (not test):
        scans = scans_of(
            model, (room for room in data.rooms(folder, test) if room.instances is not None), title
        )
        table[Row(f"{title}, {len(scans)} rooms", split, "their own", BOTH)] = _figures(scans)
    return table


def _figures(scans: Sequence[Scan]) -> dict[str, float]:
    # A row for each object: whether it is a seat or a table, and whether it is matched.
    reported, true = [], []
    confidence = []
    for scan in scans:
        (_, truth, names, instances), found = scan.room, scan.label()
        assert instances is not None
        is_matched = matched_objects(instances, truth, found.instances, found.labels)
        # A hole has no points to match, and counts as wrong.
        reported += [
            (one.name in SEATS_AND_TABLES, bool(one.points and is_matched[one.instance]))
            for one in found.objects
        ]
        confidence += [one.confidence for one in found.objects]
        regions = [room.regions for room in scan.described]
        firsts = np.cumsum([1, *(len(one.objects.quality) for one in regions)])
        chosen = (
            first + one.objects.chosen[one.of_point] for first, one in zip(firsts, regions, strict=False)
        )
        is_found = object_overlaps(instances, scan.building.gather(chosen, 0)).max(1) > 0.5
        for number, label in enumerate(object_labels(instances, truth)):
            if (
                label >= 0
                and has_objects(names[label])
                and np.sum(instances == number) >= MIN_POINTS_PER_NAME
            ):
                true.append((names[label] in SEATS_AND_TABLES, is_found[number]))
    (is_seat, is_right), (is_true_seat, was_found) = np.transpose(reported), np.transpose(true)
    return {
        "F1 of chairs, tables and sofas": 200
        * is_right[is_seat].sum()
        / (is_seat.sum() + is_true_seat.sum()),
        "F1 of all names": 200 * is_right.sum() / (len(is_right) + len(was_found)),
        "calibration error ↓": calibration_error(
            np.ones(len(is_right), int), is_right * 1, np.array(confidence), 2
        ),
        "recall, whatever the name": 100 * was_found.mean(),
    }
