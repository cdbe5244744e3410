"""What the seen classes look like, and how familiar a point is beside them."""

import warnings
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.cluster.vq import kmeans2

from zs3d_jax.scenes.backbone import Points
from zs3d_jax.transfer.space import Space, mean_and_spread

SHRINKAGE = 3.0
MODES_A_CLASS = 32
POINTS_A_CLASS = 4000
SHRINK_RADII = 5  # Points of average radius that each mode is lent.


class Modes(NamedTuple):
    """Centres that cover the seen classes. One mean cannot stand for a class as varied as `wall`."""

    space: Space
    centres: np.ndarray  # (K, F), whitened
    radii: np.ndarray  # (K,) squared
    usual: np.ndarray  # (2,): the mean and spread of familiarity, over the training points

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, classes: int, radius_power: float) -> "Modes":
        space, random = Space.fit(features, labels, classes, SHRINKAGE), np.random.default_rng(0)
        members = [
            random.permutation(np.flatnonzero(labels == c))[:POINTS_A_CLASS] for c in np.unique(labels)
        ]
        with warnings.catch_warnings(action="ignore"):  # About empty clusters, which do no harm.
            groups = [space.whiten(features[rows]) for rows in members]
            centres = np.vstack(
                [kmeans2(group, group[:MODES_A_CLASS], 5, minit="matrix")[0] for group in groups]
            )
        distances = _distances(np.vstack(groups), centres)
        nearest, least = distances.argmin(1), distances.min(1)
        sums, counts = (np.bincount(nearest, weights, len(centres)) for weights in (least, None))
        radii = (((sums + SHRINK_RADII * least.mean()) / (counts + SHRINK_RADII)) ** radius_power).astype(
            np.float32
        )
        familiarity = -np.log((distances / radii).min(1))
        return cls(space, centres, radii, mean_and_spread(familiarity, labels[np.concatenate(members)]))

    def familiarity(self, features: Array) -> Array:
        """-log of the distance to the nearest centre, in that centre's radii, standardised."""
        distances = _distances(self.space.whiten(features), self.centres) / self.radii
        return (-jnp.log(distances.min(-1)) - self.usual[0]) / self.usual[1]


class Reference(NamedTuple):
    features: Modes
    geometry: Modes

    @classmethod
    def fit(cls, points: Points, labels: np.ndarray, classes: int) -> "Reference":
        # A floor's geometry hardly varies, so there a mode's own radius is trusted less.
        return cls(
            Modes.fit(points.edges, labels, classes, 1.0), Modes.fit(points.geometry, labels, classes, 0.5)
        )

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Reference":
        return cls(*(Modes(**state[name] | {"space": Space(**state[name]["space"])}) for name in cls._fields))

    def read(self, points: Points) -> dict[str, Array]:
        """The calibrated method's head. Nothing in it depends on the new names."""
        space = self.features.space
        familiarity = [self.features.familiarity(points.edges), self.geometry.familiarity(points.geometry)]
        products = space.place(points.edges) @ space.means.T
        return {"seen": points.logits, "familiarity": jnp.stack(familiarity, -1), "products": products}


def _distances(points: Any, centres: Any) -> Any:
    squares = (points * points).sum(-1, keepdims=True) + (centres * centres).sum(-1)
    return (squares - 2 * points @ centres.T).clip(1e-4)
