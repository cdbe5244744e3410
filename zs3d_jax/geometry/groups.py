"""Rows in groups. `group` is always (N,): each row's group, a number from 0 to G - 1."""

import numpy as np
from scipy import sparse

# Keys that span at most so many values for each row are looked up, which is quicker than sorting.
MAX_TABLE = 8


def renumber(keys: np.ndarray) -> np.ndarray:
    """(N,) integers, none negative -> (N,) groups: 0 for the lowest key, 1 for the next, and so on."""
    span = int(keys.max(initial=0)) + 1
    if span > MAX_TABLE * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    is_used, numbers = np.zeros(span, bool), np.empty(span, np.int64)
    is_used[keys] = True
    numbers[is_used] = np.arange(np.count_nonzero(is_used))
    return numbers[keys]


def first_rows(group: np.ndarray) -> np.ndarray:
    """(G,): the first row of each group."""
    return group_min(np.arange(len(group)), group)


def group_min(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(N,) -> (G,): the least of each group's values."""
    least = np.full(group.max(initial=-1) + 1, values.max(initial=0))
    np.minimum.at(least, group, values)
    return least


def least_rows(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each group that has rows, the one with the least of (N,) values; the first, if they tie."""
    rows = np.flatnonzero(values == group_min(values, group)[group])
    return rows[first_rows(renumber(group[rows]))]


def group_rows(group: np.ndarray) -> list[np.ndarray]:
    """The rows of each group that has any, from the lowest number up."""
    # A stable sort of one or two bytes is a radix sort.
    order = np.argsort(group.astype(np.min_scalar_type(group.max(initial=0))), kind="stable")
    return [rows for rows in np.split(order, np.bincount(group).cumsum()) if len(rows)]


def membership(group: np.ndarray, weights: np.ndarray) -> sparse.csc_array:
    """(G, N): each row's weight, at its group."""
    count = len(group)
    return sparse.csc_array((weights, group, np.arange(count + 1)), (group.max(initial=-1) + 1, count))


def group_sums(values: np.ndarray, group: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """(N, ...) -> (G, ...), with a weight for each row if given. float32 stays so, and all else is float64."""
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    members = membership(group, np.ones(len(group), dtype) if weights is None else weights.astype(dtype))
    sums = members @ values.reshape(len(group), np.prod(values.shape[1:], dtype=int))
    return sums.reshape(len(sums), *values.shape[1:])


def group_means(values: np.ndarray, group: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """As `group_sums`, over each group's weight. Every group must have some."""
    sums = group_sums(values, group, weights)
    return (sums.T / np.bincount(group, weights).astype(sums.dtype)).T


def best_division(levels: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """(N, L) nested groups, from fine to coarse -> (N,): the division whose groups have the most (G,) `worth`."""
    chosen = levels[:, 0]
    for level in levels.T[1:]:
        _, first = np.unique(chosen, return_index=True)
        of_parts = np.bincount(level[first], worth[chosen[first]], len(worth))
        chosen = np.where(worth[level] >= of_parts[level], level, chosen)
    return chosen
