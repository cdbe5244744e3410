"""Reads the labels of a saved scan back, for when another program has changed them or nothing else has them."""

from pathlib import Path

import numpy as np

from zs3d_jax.data.files import read_cloud
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.io.errors import InputError
from zs3d_jax.live.scans.labels import ScanLabels
from zs3d_jax.live.scans.points import ScanPoints

MAX_ROUNDING = 1e-3  # Of a scan's length: how far writing a point may move it.
# Metres. A point sampled on a mesh's face takes the nearest saved label within this.
MAX_LABEL_DISTANCE = 0.1


def read_output(out: Path, points: ScanPoints) -> tuple[ScanLabels, np.ndarray]:
    """The labels, and the rows that the file says anything of. --keep and --drop leave some out."""
    cloud, xyz, sheet = read_cloud(out), points.building.source.xyz, ScanLabels.blank(len(points))
    if cloud.labels is None or not cloud.classes or cloud.labels.max() >= len(cloud.classes):
        raise InputError(f"{out} does not name the classes of its labels.")
    rows = _rows_in(cloud.xyz, cloud.labels >= 0, xyz, out)
    if len(points.samples) and len(known := np.flatnonzero(rows >= 0)):
        nearest = closest(points.xyz[known], points.xyz[len(xyz) :], MAX_LABEL_DISTANCE)[1]
        rows = np.append(rows, np.append(rows[known], -1)[nearest])
    known = np.flatnonzero(rows >= 0)
    sheet.labels[known] = sheet.numbers(cloud.classes)[cloud.labels[rows[known]].clip(min=-1)]
    sheet.confidence[known] = cloud.attributes.get("confidence", np.ones(len(cloud.xyz)))[rows[known]]
    return sheet, known


def _rows_in(written: np.ndarray, is_labelled: np.ndarray, xyz: np.ndarray, out: Path) -> np.ndarray:
    """(N,): the row of `written` that is each point of `xyz`, or -1."""
    finite = np.flatnonzero(np.isfinite(xyz).all(axis=1))
    rounding = MAX_ROUNDING * np.ptp(xyz[finite], axis=0).max()
    if len(written) == len(xyz) and (np.abs(written[finite] - xyz[finite]) <= rounding).all():
        return np.arange(len(xyz))
    own = np.flatnonzero(np.isfinite(written).all(axis=1))
    # LAS has no NaN, and moves such a point, unlabelled, to a corner.
    moved = closest(xyz[finite], written[own[is_labelled[own]]])[0].max(initial=0)
    if moved > rounding:
        raise InputError(f"{out} holds the labels of another input.")
    rows = np.full(len(xyz), -1)
    rows[finite] = np.append(own, -1)[closest(written[own], xyz[finite], 1.01 * moved + 1e-9)[1]]
    return rows
