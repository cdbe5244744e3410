"""Rows that share a number or a grid cell."""

import numpy as np


def groups(numbers: np.ndarray) -> list[np.ndarray]:
    """The rows that hold each distinct number, from the least number up."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def cell_numbers(points: np.ndarray, side: float) -> np.ndarray:
    """One number for each row's grid cell."""
    cells = [((axis - axis.min()) / side).astype(np.int64) for axis in points.T]
    return np.ravel_multi_index(cells, [axis.max() + 1 for axis in cells])


def occupied_cells(points: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The first row in each occupied grid cell, and each row's cell."""
    return np.unique(cell_numbers(points, side), return_index=True, return_inverse=True)[1:]
