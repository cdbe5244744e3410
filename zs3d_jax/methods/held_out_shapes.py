"""A few training shapes of each fold, kept with a run so that later evidence can be weighted on held-out classes."""

import itertools
from typing import Any

import numpy as np

from zs3d_jax.data.training import TrainingShapes
from zs3d_jax.runtime.loop import Stages

SHAPES_PER_SIDE = 24  # Of the held-out classes, and of the rest. Each costs a picture or two when it is used.
POINTS = 1024


def keep_held_out(stages: Stages, number: int, scored: TrainingShapes, held: np.ndarray) -> None:
    """`scored` are the shapes of that validation fold's evidence, in its order. The classes take turns."""
    turn = np.zeros(len(scored.labels), int)
    for label in np.unique(scored.labels):
        turn[scored.labels == label] = np.arange(np.sum(scored.labels == label))
    order = np.argsort(turn, kind="stable")
    rows = np.concatenate(
        [order[held[scored.labels[order]] == side][:SHAPES_PER_SIDE] for side in (False, True)]
    )
    stages.once(f"rehearsal{number}_shapes", lambda: {"rows": rows, "points": scored.points[rows, :POINTS]})


def held_out(stages: Stages) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each validation fold's kept shapes and its evidence. A run of another method, or of format 1, has none."""
    numbers = itertools.takewhile(lambda number: stages.has(f"rehearsal{number}_shapes"), itertools.count(1))
    return [(stages.final(f"rehearsal{n}_shapes"), stages.final(f"rehearsal{n}_evidence")) for n in numbers]
