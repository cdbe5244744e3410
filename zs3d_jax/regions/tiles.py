"""Cuts a hall into parts of a room's size, which bounds the memory and the work of whatever runs on each."""

from collections.abc import Iterator

import numpy as np


def tiles(xyz: np.ndarray, side: float, margin: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halves the plan until each part fits `side`. Yields a part's rows with its margin, and which are its own."""
    waiting = [(np.arange(len(xyz)), np.ones(len(xyz), bool))]
    while waiting:
        rows, is_own = waiting.pop()
        plan = xyz[rows, :2]
        low, high = plan[is_own].min(0), plan[is_own].max(0)
        near, axis = ((plan >= low - margin) & (plan <= high + margin)).all(1), (high - low).argmax()
        is_first = plan[near, axis] < (low[axis] + high[axis]) / 2
        rows, is_own = rows[near], is_own[near]
        if high[axis] - low[axis] <= side:
            yield rows, is_own
        else:
            waiting += [(rows, is_own & ~is_first), (rows, is_own & is_first)]
