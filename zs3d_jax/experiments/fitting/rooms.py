"""Fits the weights of a room's evidence, for IoU and for calibration together."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from zs3d_jax.evidence.fitting import most_probable
from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.experiments.development import hidden_classes, is_basic
from zs3d_jax.experiments.scores.asking import Scan, without_notes
from zs3d_jax.io.weights import Weights
from zs3d_jax.methods.pretrained.rooms import TINY, PretrainedRooms, RoomEvidence, condition_of, probabilities

# Each weight's prior, and its spread.
PRIOR = {
    **dict.fromkeys(("geometry", "geometry_with_no_colour", "close_up_pictures", "size_of_new"), (0.5, 0.25)),
    **dict.fromkeys(("geometry_of_like_classes", "geometry_of_the_name", "size"), (0.2, 0.2)),
    **dict.fromkeys(("pictures", "hints"), (1.0, 0.25)),
    **dict.fromkeys(("whole", "large"), (0.0, 0.5)),
    "pictures_with_no_colour": (0.4, 0.25),
    **dict.fromkeys(("asked", "new_name", "region_alone", "host"), (1.0, 1.0)),
    "narrower_name": (-3.0, 1.0),
    "other": (0.0, 1.0),
    **dict.fromkeys(("kin_words", "kin_size"), (0.7, 0.25)),
    "kin_family": (4.0, 0.5),
    # Narrow, since it pays only where few names are asked, and these rooms are asked with all of theirs.
    "kin_everyday": (-2.0, 0.1),
    "kin": (-7.0, 1.0),
}
# Users ask about things that are not there, too. No development room has these.
ABSENT = ("piano", "car", "horse", "tent", "canoe", "marble floor", "brick wall")
SHARPNESS = 4.0  # Probabilities to this power stand in for hard labels, so that the IoU has a slope.
CALIBRATION_SHARE = 0.05  # The weight of the cross-entropy beside the mean IoU. More gives IoU up to `other`.
ABSENT_COST = 2.0  # Of the share of the points that absent names take, beside the mean IoU.
RARE_NAME_WEIGHT = 2.0  # Of the IoU of a name that is not basic. They are few, and would be given up.
# Of the rooms with their own names, beside one pooled set. They alone have the rarer names.
SINGLE_SHARE = 2.0
STRENGTH = 2000.0  # Of the data against the prior.


class AskedRooms(NamedTuple):
    """Rooms that have the same names, as one."""

    evidence: RoomEvidence
    counts: np.ndarray  # (R, Q + 1): each region's points of each name, and last those of none
    weights: np.ndarray  # (Q,) of each name's IoU
    share: float  # Of the loss.


def pooled_rooms(scans: Sequence[Scan], hints: str = "") -> tuple[AskedRooms, str]:
    """The IoU of a name is over all the rooms, and the points with no name are `other`."""
    evidence, counts, condition = _asked(scans, PretrainedRooms({}), hints)
    occurs = counts[:, :-1].any(0)
    return AskedRooms(evidence, counts, occurs / occurs.sum(), 1.0), condition


def single_rooms(scans: Sequence[Scan], hides: bool) -> Iterable[tuple[AskedRooms, str]]:
    """Each has its own names. If it `hides` their classes from the network, they are found as new names are."""
    weights = [[1 if is_basic(name) else RARE_NAME_WEIGHT for name in scan.room.names] for scan in scans]
    for scan, own in zip(scans, weights, strict=True):
        predictor = PretrainedRooms({}, hidden_classes(scan.room.names) if hides else frozenset())
        evidence, counts, condition = _asked([scan], predictor, "")
        counts[:, -1] = 0
        own = np.pad(own, (0, len(ABSENT))) * SINGLE_SHARE / sum(map(len, weights))
        yield AskedRooms(evidence, counts, own, SINGLE_SHARE / len(scans)), condition


def fit_rooms(sets: Sequence[tuple[AskedRooms, str]]) -> Weights:
    sets = [(jax.device_put(rooms), condition) for rooms, condition in sets]

    def loss(weights: Weights) -> Any:
        parts = jax.device_get([_loss_and_slopes(weights, *one) for one in sets])
        total = sum(float(rooms.share) for rooms, _ in sets)
        return jax.tree.map(lambda *values: STRENGTH * float(np.sum(values, dtype=float)) / total, *parts)

    prior, spreads = ({name: pair[part] for name, pair in PRIOR.items()} for part in (0, 1))
    return most_probable(loss, prior, spreads, has_gradient=True)


@functools.partial(jax.jit, static_argnums=2)
@jax.value_and_grad
def _loss_and_slopes(weights: Weights, rooms: AskedRooms, condition: str) -> jax.Array:
    logs, named = jnp.log(probabilities(rooms.evidence, weights, condition) + TINY), rooms.counts[:, :-1]
    labels, points = jax.nn.softmax(SHARPNESS * logs)[:, :-1], rooms.counts.sum()
    both = (labels * named).sum(0)
    ious = both / (named.sum(1) @ labels + named.sum(0) - both + 1)
    absent = rooms.counts.sum(1) @ labels[:, -len(ABSENT) :].sum(1)
    costs = ABSENT_COST * absent - CALIBRATION_SHARE * (rooms.counts * logs).sum()
    return rooms.share * costs / points - rooms.weights @ ious


def _asked(
    scans: Sequence[Scan], predictor: PretrainedRooms, hints: str
) -> tuple[RoomEvidence, np.ndarray, str]:
    with without_notes():
        vocabulary = scans[0].model.vocabulary([*scans[0].room.names, *ABSENT], hints)
    parts, counts = list[RoomEvidence](), []
    for scan in scans:
        parts += [predictor.evidence(room.regions, vocabulary) for room in scan.described]
        counts.append(scan.region_counts(len(vocabulary) + 1))
    return _joined(parts), np.vstack(counts), condition_of(scans[0].described[0].regions)


def _joined(parts: list[RoomEvidence]) -> RoomEvidence:
    def stacked(kinds: Sequence[Evidence]) -> Evidence:
        return Evidence(np.vstack([one.scores for one in kinds]), kinds[0].applies)

    def of_field(field: str) -> dict[str, Evidence]:
        tables = [getattr(part, field) for part in parts]
        return {kind: stacked([table[kind] for table in tables]) for kind in tables[0]}

    firsts = np.cumsum([0, *(len(part.of_rows["pictures"].scores) for part in parts)])
    return parts[0]._replace(
        of_rows=of_field("of_rows"),
        choices=np.vstack([first + part.choices for first, part in zip(firsts, parts, strict=False)]),
        of_choices=of_field("of_choices"),
        hosts=np.vstack([part.hosts for part in parts]),
        hints=stacked([part.hints for part in parts]),
    )
