"""Fits the probability that a reported object is a true one."""

from collections.abc import Iterable

import numpy as np

from zs3d_jax.evaluation.answers import matched_objects
from zs3d_jax.evidence.fitting import logistic_regression
from zs3d_jax.experiments.scores.asking import Scan
from zs3d_jax.io.weights import Weights
from zs3d_jax.regions.inventory import possible_objects

PRIOR = {"confidence": 0.5, "quality": 2.0, "fit": 0.5, "voxels": 0.5, "bias": -2.0}
SPREADS = {"confidence": 0.5, "quality": 2.0, "fit": 0.5, "voxels": 0.5, "bias": 2.0}


def fit_objects(scans: Iterable[Scan]) -> Weights:
    """A logistic regression, on every object that might be reported, in rooms whose true objects are known."""
    table, truth = list[Weights](), list[bool]()
    for scan in scans:
        if scan.room.instances is None:
            continue
        found, signs = scan.label(), []
        instances = np.zeros(sum(len(room.labels) for room in found.parts) + 1, int)
        for rows, values in possible_objects(scan.building, found.answers, found.classes):
            signs.append(values)
            instances[rows] = len(signs)
        is_true = matched_objects(
            scan.room.instances, scan.room.truth, instances[scan.building.index], found.labels
        )
        table += signs[: len(is_true) - 1]
        truth += is_true[1:].tolist()
    return logistic_regression(table, truth, PRIOR, SPREADS)
