"""Scores a model on every point of every test room, in all three settings at once."""

import functools
from typing import Any

import numpy as np

from zs3d_jax import metrics
from zs3d_jax.data.scans import to_ticks, voxel_keys
from zs3d_jax.data.store import Rooms
from zs3d_jax.data.upright import split_scan
from zs3d_jax.io.progress import track
from zs3d_jax.runtime.devices import map_over_hosts
from zs3d_jax.scenes.labeller import Labeller
from zs3d_jax.scenes.predict import RoomModel
from zs3d_jax.trials import Trial

VOXEL = 0.02  # Voxel accuracy, as in PointNet++: the first point of each voxel stands for it.
SAMPLE_POINTS = 80_000


def evaluate_rooms(model: RoomModel, rooms: Rooms, trial: Trial) -> tuple[dict[str, Any], dict[str, Any]]:
    """The results, and one room's predictions."""
    model.check_colour(rooms.has_colour, rooms.name)
    labeller = Labeller(model.run, model.variables, trial.query, trial.seen_count, trial.batch_size)
    names, table = trial.query.labels, np.append(trial.table, -1)
    shown = trial.items[np.count_nonzero(rooms.class_counts[trial.items], axis=1).argmax()]

    def score(index: int) -> dict[str, Any]:
        cloud = rooms.read(index)
        truth, building = table[cloud.labels], split_scan(cloud)
        found = [labeller(room.cloud) for room in building.rooms]
        settings = zip(*(room.predictions for room in found), strict=True)
        predictions = metrics.Predictions(*(building.gather(labels, -1) for labels in settings))
        confidence = building.gather([room.confidence for room in found], 0)
        first = np.unique(voxel_keys(to_ticks(cloud.xyz), VOXEL), return_index=True)[1]
        in_voxels = metrics.Predictions(*(labels[first] for labels in predictions))
        scores: dict[str, Any] = {
            "points": metrics.confusions(truth, predictions, len(names)),
            "voxels": metrics.confusions(truth[first], in_voxels, len(names)),
        }
        if index == shown:
            rows = np.random.default_rng(0).permutation(len(truth))[:SAMPLE_POINTS]
            xyz = (cloud.xyz - cloud.xyz.min(0)).astype(np.float32)
            sample = {"xyz": xyz, "rgb": cloud.rgb, "truth": truth, "prediction": predictions.generalized}
            sample["confidence"] = confidence
            scores["sample"] = {key: array[rows] for key, array in sample.items() if array is not None}
        return scores

    scored = map_over_hosts(score, trial.items.tolist(), functools.partial(track, title="test rooms"))
    points, voxels = (np.sum([room[kind] for room in scored], axis=0) for kind in ("points", "voxels"))
    sample = next(room["sample"] for room in scored if "sample" in room) | {"name": rooms.ids[shown]}
    return metrics.summarise(points, names, trial.seen_count, voxels) | {"protocol": trial.protocol}, sample
