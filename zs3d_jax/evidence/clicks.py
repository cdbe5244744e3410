"""Which regions have the class of a clicked one. A small network decides, trained on clicks in generated rooms."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.data.upright.networks import Linear, relu, shipped
from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.features.geometry.candidates import members
from zs3d_jax.features.geometry.labelling import bareness
from zs3d_jax.features.scans.describing import RegionFeatures
from zs3d_jax.features.space import unit
from zs3d_jax.io.weights import fitted

WEIGHTS = Path(__file__).with_name("clicks.safetensors")
# A click spreads to the regions that are at least this likely to have its class. On development rooms, 0.6 breaks
# half as many points again for each that it fixes, and 0.8 gains half as much.
SURE = 0.65
RULED_OUT = 0.0025  # What the network finds less likely, no other sign can bring in.
# A region is considered if it is within so many metres, or if the network's features have this cosine.
NEAR, ALIKE = 1.5, 0.4
MIN_PROBABILITY = 1e-3


class Places(NamedTuple):
    """R regions, as clicks compare them."""

    centres: np.ndarray  # (R, 3) in the building's frame
    groups: np.ndarray  # (R, L + 3): itself, its candidates from fine to coarse, its object, and its surface
    wholes: np.ndarray  # (R, L + 3, 2): the log area of each of those, and the logit that it is an object
    measures: np.ndarray  # (R, K) of its shape, and of its object's
    colours: np.ndarray  # (R, 3)
    features: np.ndarray  # (R, W) unit
    object_features: np.ndarray  # (R, W) unit
    classes: np.ndarray  # (R, C): the roots of the geometry network's probabilities
    answers: np.ndarray  # (R, Q): the probabilities that are to be corrected

    @classmethod
    def of(cls, regions: RegionFeatures, offset: np.ndarray, answers: np.ndarray) -> "Places":
        objects, areas, classes = regions.objects, regions.areas, regions.classes
        candidates = np.column_stack([objects.of_region, objects.chosen])
        held, of_surface = members(objects.of_region, areas).sum(1), np.bincount(regions.surface, areas)
        sizes = np.column_stack([areas, held[candidates], of_surface[regions.surface]])
        quality = np.pad(objects.quality[candidates], ((0, 0), (1, 1)))
        box = np.log(objects.boxes[objects.chosen].clip(0) + 0.1)
        shape = np.tanh(regions.centres[:, 2:] / (0.2, 1.5)), regions.slope, bareness(classes)
        return cls(
            regions.centres + offset,
            np.column_stack([np.arange(len(areas)), candidates, regions.surface]),
            np.stack([np.log(sizes + 0.01) / 2, np.tanh(quality / 2)], -1),
            np.column_stack([*shape, classes.max(1), box]),
            regions.colours,
            unit(regions.network_features.astype(np.float32)),
            unit(objects.features.astype(np.float32))[objects.chosen],
            np.sqrt(classes),
            answers,
        )

    def only(self, rows: Any) -> "Places":
        return Places(*(array[rows] for array in self))


def considered(places: Places, click: Places) -> np.ndarray:
    """The rows that a click may reach. `click` is one region, without the first axis."""
    is_near = np.linalg.norm(places.centres - click.centres, axis=1) < NEAR
    return np.flatnonzero(is_near | (places.features @ click.features > ALIKE))


def pair_features(places: Places, click: Places, label: int, is_same_room: bool) -> np.ndarray:
    """(R, F). The network was trained on these, so a change to any number here needs new weights."""
    is_shared, rows = (places.groups == click.groups) & is_same_room, np.arange(len(places.groups))
    smallest = click.wholes[is_shared.argmax(1)] * is_shared.any(1)[:, None]
    x, y, z = (places.centres - click.centres).T
    apart = np.column_stack([np.hypot(x, y), np.abs(z)])
    own, clicked = places.answers.argmax(1), click.answers.argmax()
    probabilities = np.broadcast_arrays(
        *(places.answers[rows, column] for column in (label, clicked, own)),
        *(click.answers[column] for column in (label, clicked, own)),
    )
    tints = np.abs(places.colours - click.colours)
    columns = [
        is_shared,
        smallest,
        *(np.exp(-apart / scale) for scale in (0.1, 0.4, 1.5)),
        *(np.exp(-tints / scale) for scale in (0.05, 0.2)),
        np.exp(-4 * np.abs(places.measures - click.measures)),
        places.features @ click.features,
        places.object_features @ click.object_features,
        places.classes @ click.classes,
        np.sqrt(places.answers) @ np.sqrt(click.answers),
        *(np.log(one + MIN_PROBABILITY) / 4 + 1 for one in probabilities),
        own == clicked,
        own == label,
        np.full((len(rows), 2), (clicked == label, click.colours.any())),
    ]
    for one in (places, click):
        wholes = one.wholes[..., (0, -2, -2, -1), (0, 0, 1, 0)]
        columns += [np.broadcast_to(part, (len(rows), part.shape[-1])) for part in (one.measures, wholes)]
    return np.column_stack(columns).astype(np.float32)


def click_network(linear: Linear, pairs: Any, width: int = 64) -> Any:
    """(..., F) -> (...) logits."""
    x = linear("in", pairs, width)
    x = x + linear("hidden1", relu(linear("hidden0", relu(x), width)), width)
    return linear("out", relu(x), 1)[..., 0]


def same_class(places: Places, click: Places, label: int, is_same_room: bool) -> np.ndarray:
    """(R,): the probability that each region is of `label`, given that the clicked one is."""
    rows, found = considered(places, click), np.zeros(len(places.centres), np.float32)
    if len(rows):
        pairs = pair_features(places.only(rows), click, label, is_same_room)
        found[rows] = special.expit(click_network(shipped("clicks", WEIGHTS), pairs))
    return found


def signs_of(places: Places, click: Places, label: int, alike: np.ndarray) -> dict[str, Evidence]:
    """Each (R,), where `alike` is from `same_class`. On real rooms the network alone is too sure of what is far."""
    return {
        "network": Evidence(special.logit(alike.clip(RULED_OUT, 1 - 1e-4))),
        "near": Evidence(np.exp(-np.linalg.norm(places.centres - click.centres, axis=1))),
        "name": Evidence(np.log(places.answers[:, label] + MIN_PROBABILITY)),
        "bias": Evidence(np.ones(len(alike))),
    }


def sureness(places: Places, click: Places, label: int, is_same_room: bool) -> np.ndarray:
    """`same_class`, weighed with the other signs. For a name that only clicks have, the network decides."""
    alike = same_class(places, click, label, is_same_room)
    if not places.answers[:, label].any():
        return alike
    return special.expit(fuse(signs_of(places, click, label, alike), fitted()["clicks"])) * (
        alike > RULED_OUT
    )
