"""Spreads a few labelled regions to like ones, by kernel ridge regression on what the model got wrong there."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import spatial

from zs3d_jax.features.scans.describing import RegionFeatures
from zs3d_jax.features.space import unit
from zs3d_jax.geometry.neighbours import closest

# What a squared difference in each feature costs. All were chosen with random clicks on training rooms.
SIMILARITY = {
    "image_features": 0.25,
    "network_features": 0.25,
    "classes": 0.35,
    "colours": 0.6,
    "height": 0.03,
    "slope": 0.1,
}
# This share of a click acts only within about so many metres, where it also reaches less like things.
NEAR_SHARE, NEAR = 0.15, 1.0
NOISE = 0.075  # How far a click may be doubted, where others like it disagree.
# Metres. A click so near a surface's border may be meant for its neighbour, so it claims only so much around it.
BORDER, BORDER_REACH = 0.05, 0.5


class Places(NamedTuple):
    """R regions, as clicks compare them."""

    features: np.ndarray  # (R, F)
    centres: np.ndarray  # (R, 3) in the building's frame

    @classmethod
    def of(cls, regions: RegionFeatures, offset: np.ndarray) -> "Places":
        parts = {
            "image_features": unit(regions.image_features.astype(np.float32)),
            "network_features": unit(regions.network_features.astype(np.float32)),
            "classes": np.sqrt(regions.classes),
            "colours": regions.colours,
            "height": regions.centres[:, 2:],
            "slope": regions.slope[:, None],
        }
        features = np.hstack(
            [np.sqrt(SIMILARITY[name]) * part for name, part in parts.items()], dtype=np.float32
        )
        return cls(features, regions.centres + offset)

    def similarity(self, other: "Places") -> np.ndarray:
        """(R, K) from 0 to 1."""
        squares = np.square(self.features).sum(1)[:, None] + np.square(other.features).sum(1)
        unlike = (squares - 2 * self.features @ other.features.T).clip(0)
        apart = spatial.distance.cdist(self.centres, other.centres)
        return (1 - NEAR_SHARE) * np.exp(-unlike) + NEAR_SHARE * np.exp(-unlike / 2 - apart / NEAR)


@dataclasses.dataclass(frozen=True, eq=False)
class Spread:
    clicked: Places
    weights: np.ndarray  # (K, Q)

    @classmethod
    def fit(cls, clicked: Places, errors: np.ndarray) -> "Spread":
        """`errors` (K, Q) is each click's one-hot label minus the model's probabilities there.

        A click that the model already agrees with changes nothing by itself, and holds the other clicks back.
        """
        return cls(
            clicked, np.linalg.solve(clicked.similarity(clicked) + NOISE * np.eye(len(errors)), errors)
        )

    def corrections(self, places: Places) -> np.ndarray:
        """(R, Q), to add to the model's probabilities."""
        return (places.similarity(self.clicked) @ self.weights).astype(np.float32)


def clicked_labels(
    regions: RegionFeatures, points: spatial.KDTree, rows: np.ndarray, labels: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """(N,): the label of each point on a clicked surface, and -1 elsewhere. `rows` (K,) are the points clicked.

    Clicks that disagree share their surface, or even their region, by distance.
    """
    xyz, clicked = points.data, regions.of_point[rows]
    around = (regions.surface[regions.of_point[near]] for near in points.query_ball_point(xyz[rows], BORDER))
    on_border = np.array([np.ptp(surfaces) > 0 for surfaces in around])
    distances = spatial.distance.cdist(regions.centres, regions.centres[clicked])
    claimed = regions.surface[:, None] == regions.surface[clicked]
    claimed &= (distances < BORDER_REACH) | ~(on_border & spreads)
    of_regions = np.where(claimed.any(1), labels[np.where(claimed, distances, np.inf).argmin(1)], -1)
    of_points = of_regions[regions.of_point]
    for region in np.unique(clicked[of_regions[clicked] != labels]):
        members, own = regions.of_point == region, clicked == region
        of_points[members] = labels[own][closest(xyz[rows[own]], xyz[members])[1]]
    return of_points
