"""Rows that share a number or a grid cell."""

import numpy as np


def groups(numbers: np.ndarray) -> list[np.ndarray]:
    """The rows that hold each distinct number, from the least number up."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def occupied_cells(points: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The first row in each occupied grid cell, and each row's cell."""
    cells = ((points - points.min(0)) / side).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
