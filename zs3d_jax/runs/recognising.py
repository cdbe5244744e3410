"""Whether a dataset, or a room, is the one that a run was trained on.

A new release may read and upright the same files differently, so a run knows its data by those files' content.
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from zs3d_jax.data.splits import Split
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.evaluation.protocol import Dataset, EvaluationSet
from zs3d_jax.io.errors import InputError
from zs3d_jax.runs.record import RESULTS, VECTORS, read_record, read_samples
from zs3d_jax.runtime.workdir import Workdir

MAX_DROPPED = 0.25  # The share of a room's points that an earlier release may have taken for noise or strays.
COMPARED_POINTS = 16  # The distances of this many points from a shape's centre identify it.
ROUNDING = 2e-3  # The samples are float16.


def is_same_data(workdir: Workdir, data: Mapping[str, Any], dataset: Dataset, place: str) -> bool:
    """`data` is the run's record of its data, and `place` is where `dataset` was opened, if that is known."""
    if data["fingerprint"] == dataset.fingerprint:
        return True
    if not dataset.source or data["classes"] != list(dataset.classes):
        return False
    if data["source"] is not None:
        return data["source"] == dataset.source.digest
    return _fits_earlier_record(workdir, dataset, place)


def room_digests(rooms: Rooms, names: Mapping[str, Any]) -> list[str]:
    return [rooms.source.rooms[name][0] for name in names] if rooms.source else []


def check_rooms(
    workdir: Workdir,
    sizes: Mapping[str, int],
    digests: list[str],
    rooms: Rooms,
    tested: list[str],
    is_own_data: bool,
    fix: str,
) -> None:
    """Refuses a tested room that has a training room's name, and also its files or its number of points."""
    leaked = [
        name
        for name in tested
        if name in sizes
        and (
            is_own_data
            or _has_size(rooms, name, sizes[name])
            or (rooms.source and rooms.source.rooms[name][0] in digests)
        )
    ]
    if leaked:
        raise InputError(f"{workdir.path} was trained on the test rooms {', '.join(leaked[:8])}. {fix}")


def _has_size(rooms: Rooms, name: str, size: int, dropped: float = 0) -> bool:
    """Another release may have kept any number of points, from those kept now to all that the file has."""
    kept = int(rooms.sizes[rooms.ids.index(name)])
    return kept * (1 - dropped) <= size <= max(kept, rooms.source.rooms[name][1] if rooms.source else 0)


def _fits_earlier_record(workdir: Workdir, dataset: Dataset, place: str) -> bool:
    """Runs of formats 1 and 2 have no digest of their data's files, so all that they did record must match."""
    record, source, began = read_record(workdir), dataset.source, (workdir.path / VECTORS).stat().mtime
    assert source
    # An edit makes some files newer than the run. A copy makes all of them newer.
    if source.oldest <= began < source.newest:
        return False
    is_untouched = source.newest <= began and os.path.abspath(record["config"]["data"]) == place != ""
    if isinstance(dataset, Rooms):
        sizes = record["data"]["training_rooms"] | record["data"]["test_rooms"]
        return sizes.keys() == set(dataset.ids) and all(
            _has_size(dataset, name, size, MAX_DROPPED * is_untouched) for name, size in sizes.items()
        )
    if not (workdir.has(RESULTS) and (samples := read_samples(workdir))):
        return dataset.name == record["data"]["name"]
    test = EvaluationSet.of(dataset, Split.from_json(record["split"]))
    counts = np.bincount(test.table[dataset.labels[test.items]], minlength=len(test.names))
    scored = [row["count"] for row in workdir.read_json(RESULTS)["per_class"].values()]
    return scored == counts.tolist() and (is_untouched or _holds_samples(samples["points"], dataset))


def _holds_samples(kept: np.ndarray, shapes: Shapes) -> bool:
    """Whether most of the test shapes that the run kept for its report are here, however they are turned."""
    then, now = (np.linalg.norm(points[:, :COMPARED_POINTS], axis=2) for points in (kept, shapes.points))
    return bool(np.mean([np.abs(now - radii).max(axis=1).min() < ROUNDING for radii in then]) > 0.5)
