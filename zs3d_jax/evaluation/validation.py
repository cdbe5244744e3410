"""`--validate`: some seen classes play the unseen ones, and some training items the test ones."""

import dataclasses

import numpy as np

from zs3d_jax.data.datasets import places_of
from zs3d_jax.data.holdout import seeded_share
from zs3d_jax.data.splits import VALIDATION, Split, class_table
from zs3d_jax.data.store import Rooms
from zs3d_jax.io.errors import InputError
from zs3d_jax.semantics.catalogue import things_named

FOLDS = 3
MIN_SEEN = 4  # Two to learn, and two to tell apart.
GENERATIONS = 2  # Relatives share a kind that is at most this far above each.
ROOM_SHARE = 1 / 3  # Of the training rooms. Fewer would often lack a rare class.


def held_out_split(split: Split, held: np.ndarray) -> Split:
    """Of the seen classes alone, where `held` (C,) marks those that play the unseen ones."""
    seen, unseen = (tuple(split.seen[c] for c in np.flatnonzero(side)) for side in (~held, held))
    name = f"{split.name}, validation on held-out seen classes"
    return dataclasses.replace(
        split, name=name, seen=seen, unseen=unseen, unseen_data="", test_shapes=VALIDATION
    )


def held_shape_classes(split: Split, seed: int) -> np.ndarray:
    """(C,): a third of the classes that have a relative, which stays seen, as in the papers' splits.

    A class with none is named at chance by every method. The catalogue says which are related.
    """
    _check_enough(len(split.seen), split)
    kinds = [
        [kind.name for thing in things_named(name.words)[:1] for kind in thing.lineage] for name in split.seen
    ]
    # Read from the broadest kind down, relatives sort side by side, and so go to different folds.
    order = sorted(range(len(kinds)), key=lambda number: kinds[number][::-1])
    near = [set(lineage[: 1 + GENERATIONS]) for lineage in kinds]
    related = [number for number in order if sum(bool(near[number] & other) for other in near) > 1]
    candidates = related if len(related) >= 2 * FOLDS else order
    turns = np.arange(seed % FOLDS, max(len(candidates), 2 * FOLDS), FOLDS)  # At least two, to tell apart.
    return np.isin(np.arange(len(kinds)), np.take(candidates, turns, mode="wrap"))


def held_room_classes(split: Split, rooms: Rooms, is_training: np.ndarray, seed: int) -> np.ndarray:
    """(C,): two thirds of the rarer half of the classes. New names are things in a room, not its floor or walls."""
    totals = _counts(split, rooms)[is_training, : len(split.seen)].sum(0)
    present = np.argsort(totals, kind="stable")[np.sum(totals == 0) :]
    _check_enough(len(present), split)
    rarer = present[: max(FOLDS, len(present) // 2)]
    return np.isin(np.arange(len(totals)), np.delete(rarer, np.s_[seed % FOLDS :: FOLDS]))


def validation_rooms(split: Split, rooms: Rooms, is_training: np.ndarray) -> np.ndarray:
    """(R,), for a held-out `split`. Where they would lack a held-out class, its richest room joins them."""
    rows = np.flatnonzero(is_training)
    counts, (places, place_of) = (
        _counts(split, rooms)[rows, len(split.seen) :],
        places_of(np.take(rooms.ids, rows)),
    )
    chosen = seeded_share(places, np.zeros(len(places)), ROOM_SHARE)[place_of]
    chosen |= np.isin(place_of, place_of[counts.argmax(0)[~counts[chosen].any(0)]])
    if chosen.all():
        raise InputError(
            f"{rooms.name} has {len(rows)} training rooms, too few to spare any for --validate. Add rooms."
        )
    return np.isin(np.arange(len(is_training)), rows[chosen])


def _counts(split: Split, rooms: Rooms) -> np.ndarray:
    """(R, Q): each room's points of each of the split's classes."""
    return rooms.class_counts @ (
        class_table(split, rooms)[:, None] == np.arange(len(split.seen + split.unseen))
    )


def _check_enough(count: int, split: Split) -> None:
    if count < MIN_SEEN:
        raise InputError(
            f"--validate needs {MIN_SEEN} seen classes with training data, and {split.name} has {count}. "
            "List fewer unseen names."
        )
