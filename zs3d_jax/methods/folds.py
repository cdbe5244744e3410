"""Holding seen classes out: the one way for a method to choose a setting without unseen labels."""

from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from zs3d_jax.data.training import TrainingRooms, TrainingShapes

MIN_CLASSES = 3  # With fewer, a fold would leave nothing to tell apart.
VALIDATION_SHARE = 0.15  # Of the shapes of the classes that are kept.
VALIDATION_ROOMS = 3  # For each held-out class: those that have the most of it.

Data = TypeVar("Data", TrainingShapes, TrainingRooms)


class Fold(NamedTuple, Generic[Data]):
    """The held-out classes play the unseen ones."""

    held: np.ndarray  # (C,) bool
    training: Data  # Without the held-out classes; the rest are numbered from 0.
    validation: Data  # Other items, with all C classes.


def shape_folds(data: TrainingShapes, count: int, seed: int) -> Iterator[Fold[TrainingShapes]]:
    """Up to three, each holding out another third of the classes."""
    present, firsts = np.unique(data.labels, return_index=True)
    shuffled = np.random.default_rng([seed, 2]).permutation(present)
    trains = np.random.default_rng([seed, 3]).random(len(data)) > VALIDATION_SHARE
    trains[firsts] = True
    for fold in range(count if len(present) >= MIN_CLASSES else 0):
        held = np.isin(np.arange(data.classes), shuffled[fold::3])
        training = trains & ~held[data.labels]
        yield Fold(held, data[training].without(held), data[~training])


def room_folds(data: TrainingRooms, count: int) -> Iterator[Fold[TrainingRooms]]:
    """They share out the rarer half of the classes: new names are things in a room, not its floor or walls."""
    counts, totals = data.counts, data.counts.sum(0)
    present = [label for label in np.argsort(totals, kind="stable") if totals[label]]
    rarer = present[: len(present) // 2] if len(present) >= MIN_CLASSES else []
    for fold in range(min(count, len(rarer))):
        held = np.isin(np.arange(data.classes), rarer[fold::count])
        validation = np.unique(np.argsort(-counts[:, held], axis=0, kind="stable")[:VALIDATION_ROOMS])
        rest = np.delete(np.arange(len(data)), validation)
        # With too few rooms to spare any, the backbone trains on those that score it.
        can_spare = len(rest) >= len(validation) and (counts[rest].any(0) == counts.any(0))[~held].all()
        yield Fold(held, (data.only(rest) if can_spare else data).without(held), data.only(validation))


def some_of_each_class(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The rows of at most `count` items of each class, drawn at random."""
    random = np.random.default_rng([seed, 4])
    members = (random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels))
    return np.concatenate([rows[:count] for rows in members])
