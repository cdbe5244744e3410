"""What the seen classes look like to a backbone, and how far an item lies from them."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from zs3d_jax.features.space import Space, mean_and_spread

MODES_PER_CLASS = 32
CLUSTERED_PER_CLASS = 4000  # Items, at most.
PRIOR_MEMBERS = 5  # A mode's radius is pulled towards the average, as if by this many more members.


class Modes(NamedTuple):
    """Centres that cover the seen classes. One mean cannot stand for a class as varied as `wall`."""

    space: Space
    centres: np.ndarray  # (K, F), whitened
    radii: np.ndarray  # (K,) squared

    @classmethod
    def fit(cls, space: Space, features: np.ndarray, labels: np.ndarray, radius_power: float) -> "Modes":
        """With a `radius_power` below 1, a mode's own radius is trusted less."""
        random = np.random.default_rng(0)
        members = (random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels))
        groups = [space.whiten(features[rows[:CLUSTERED_PER_CLASS]]) for rows in members]
        with warnings.catch_warnings(action="ignore"):  # About empty clusters, which do no harm.
            centres = np.vstack(
                [kmeans2(group, group[:MODES_PER_CLASS], 5, minit="matrix")[0] for group in groups]
            )
        distances = _squared_distances(np.vstack(groups), centres)
        nearest, least = distances.argmin(1), distances.min(1)
        sums, counts = (np.bincount(nearest, weights, len(centres)) for weights in (least, None))
        radii = (sums + PRIOR_MEMBERS * least.mean()) / (counts + PRIOR_MEMBERS)
        return cls(space, centres, (radii**radius_power).astype(np.float32))

    def distance(self, features: Any) -> Any:
        """The log of the squared distance to the nearest centre, in that centre's radii."""
        least = (_squared_distances(self.space.whiten(features), self.centres) / self.radii).min(-1)
        return least.__array_namespace__().log(least)


class SeenClasses(NamedTuple):
    """The model of novelty. It takes an item's layers by name, `features` and `logits` among them, in numpy or JAX."""

    space: Space  # Of `features`.
    modes: dict[str, Modes]  # By layer.
    usual: dict[str, np.ndarray]  # Each measure's mean and spread, over the training items.
    plain: dict[str, Space]  # Of measurements that are not learnt, by name. They help to name a new thing.

    @classmethod
    def fit(
        cls,
        layers: Mapping[str, np.ndarray],
        labels: np.ndarray,
        shrinkage: float,
        radius_powers: Mapping[str, float],
    ) -> "SeenClasses":
        """The layers named in `radius_powers` get modes."""
        classes = layers["logits"].shape[1]
        spaces = {
            name: Space.fit(layers[name], labels, classes, shrinkage) for name in {"features", *radius_powers}
        }
        modes = {
            name: Modes.fit(spaces[name], layers[name], labels, power)
            for name, power in radius_powers.items()
        }
        seen = cls(spaces["features"], modes, {}, {})
        return seen._replace(
            usual={name: mean_and_spread(d, labels) for name, d in seen._distances(layers).items()}
        )

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "SeenClasses":
        modes = {
            name: Modes(**one | {"space": Space(**one["space"])}) for name, one in state["modes"].items()
        }
        plain = {name: Space(**one) for name, one in state["plain"].items()}
        return cls(Space(**state["space"]), modes, state["usual"], plain)

    def novelty(self, layers: Mapping[str, Any]) -> dict[str, Any]:
        """Two measures, in standard deviations from the training items'. The gate weighs them."""
        return {
            name: (d - self.usual[name][0]) / self.usual[name][1]
            for name, d in self._distances(layers).items()
        }

    def _distances(self, layers: Mapping[str, Any]) -> dict[str, Any]:
        """From the nearest mode in each layer that has modes. With none, from the nearest class mean and logit."""
        if self.modes:
            return {name: modes.distance(layers[name]) for name, modes in self.modes.items()}
        cosines = self.space.cosines(self.space.place(layers["features"]))
        return {"mean": -cosines.max(-1), "logit": -layers["logits"].max(-1)}


def _squared_distances(points: Any, centres: Any) -> Any:
    squares = (points * points).sum(-1, keepdims=True) + (centres * centres).sum(-1)
    return (squares - 2 * points @ centres.T).clip(1e-4)
