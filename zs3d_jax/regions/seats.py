"""Parts chairs that touch. Lengths are in metres, and were chosen on generated rooms and ScanNet's training rooms."""

import numpy as np
from scipy import cluster

from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import first_rows, group_rows
from zs3d_jax.geometry.neighbours import nearest

CELL = 0.04  # of a footprint
CHAIR_LENGTH = 0.75  # A footprint up to this long is one seat, whatever its shape.
ARMCHAIR_LENGTH, SQUARISH = 1.15, 1.45  # So is one up to this long, and up to so many times its width.
USUAL_SIDE = 0.56
FINER = (1, 1.1, 1.2, 1.35, 1.5, 1.7)  # The counts that are compared, as multiples of the least that fits.


def is_one_seat(points: np.ndarray) -> bool:
    length, width, _ = upright_box(points).size
    return length <= CHAIR_LENGTH or length <= min(ARMCHAIR_LENGTH, SQUARISH * width)


def split_seats(points: np.ndarray) -> list[np.ndarray]:
    """The rows of each seat among (M, 3) connected points, found by clustering their footprint."""
    if is_one_seat(points):
        return [np.arange(len(points))]
    points = points[order := np.argsort(-points[:, 2])]
    cell = voxels(points[:, :2], CELL)
    tops = points[first_rows(cell)]
    least = max(2, int(len(tops) * CELL**2 / ARMCHAIR_LENGTH**2))
    # Among many seats, one odd cluster is no reason to cut them all finer.
    while np.mean([is_one_seat(tops[rows]) for rows in _members(tops, _centres(tops, least))]) <= 0.8:
        least += 1 + least // 12
    options = [_centres(tops, count) for count in sorted({round(least * factor) for factor in FINER})]
    best = min(options, key=lambda centres: _cost(tops, centres))
    return [order[rows] for rows in _members(tops[cell], best)]


def _centres(tops: np.ndarray, count: int) -> np.ndarray:
    """(count, 2): k-means, from centres that are each as far as can be from those before."""
    plan = tops[:, :2]
    distances, centres = np.linalg.norm(plan - plan.mean(0), axis=1), []
    for number in range(count):
        centres.append(plan[distances.argmax()])
        distances = np.minimum(distances if number else np.inf, np.linalg.norm(plan - centres[-1], axis=1))
    return cluster.vq.kmeans(plan, np.array(centres), thresh=1e-7)[0]


def _members(points: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
    return group_rows(cluster.vq.vq(points[:, :2], centres)[0])


def _cost(tops: np.ndarray, centres: np.ndarray) -> float:
    """Low if the clusters are of a chair's size, and their borders run along gaps and arms, not across seats."""
    seats = tops[np.abs(tops[:, 2] - np.percentile(tops[:, 2], 35)) < 0.07, :2]
    distances, pair = nearest(centres, seats, 2)
    apart = np.linalg.norm(centres[pair[:, 0]] - centres[pair[:, 1]], axis=1)
    to_border = (distances[:, 1] ** 2 - distances[:, 0] ** 2) / (2 * apart)
    # About 1 where seats are as dense on the borders as beside them, and 0 where the borders are clear.
    crossing = 6 * (to_border < 0.025).sum() / max(1, (to_border < 0.15).sum())
    sides = np.array([upright_box(tops[rows]).size[:2] for rows in _members(tops, centres)]).clip(CELL)
    return crossing + 2 * np.abs(np.log(sides / USUAL_SIDE)).mean()
