"""Groups a room's regions into candidate objects, from fine to coarse, and measures each for the object network."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from zs3d_jax.features.geometry.graph import BOTTOM_HEIGHTS, MIDDLE_HEIGHTS, TOP_HEIGHTS, Graph, soft_steps
from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.groups import group_min, least_rows, membership

# The mean probability across a border above which two groups merge. Every third gives a level of candidates.
THRESHOLDS = np.array(
    [0.99, 0.97, 0.94, 0.9, 0.86, 0.82, 0.77, 0.72, 0.66, 0.6, 0.55, 0.5, 0.44, 0.39, 0.33, 0.28, 0.23, 0.18]
)
STEPS_PER_LEVEL = 3
LEVELS = len(THRESHOLDS) // STEPS_PER_LEVEL
GAP_WEIGHT = 0.03  # Metres of border that two near regions count for, besides any that they share.


class Groups(NamedTuple):
    """K groups of R regions. Each level divides the room, and a group may last for several."""

    of_region: np.ndarray  # (R, LEVELS)
    # (K, 4): the mean probability inside it, across its rim and to its likeliest neighbour, and its rim's length
    links: np.ndarray


def members(of_region: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """(K, R): each region's weight, in every group that holds it."""
    region, level = np.nonzero(np.diff(of_region, prepend=-1))
    return sparse.csr_array((weights[region], (of_region[region, level], region)))


def group_regions(graph: Graph, together: np.ndarray) -> Groups:
    """Average linkage on the (R, NEAR) probabilities. In each round, a group joins its likeliest larger neighbour."""
    count, weights = len(together), graph.borders[..., 0] + GAP_WEIGHT
    # The real part of a link is its weight, and the imaginary part that times its probability.
    rows = np.repeat(np.arange(count), together.shape[1])
    links = sparse.csr_array(
        ((weights * (1 + 1j * together)).ravel(), (rows, graph.near.ravel())), (count, count)
    )
    links, group, areas = (links + links.T).tocoo(), np.arange(count), graph.areas.astype(np.float64)
    numbers, levels, measures = np.full(count, -1), [], list[np.ndarray]()
    for step, threshold in enumerate(THRESHOLDS, 1):
        while len(likely := _likeliest(links, areas, threshold)):
            joined = components(np.column_stack([links.row[likely], links.col[likely]]), len(areas))
            merged = membership(joined, np.ones(len(areas))).tocsr()
            numbers = np.where(np.bincount(joined) > 1, -1, merged @ numbers).astype(int)
            links, areas, group = (merged @ links @ merged.T).tocoo(), merged @ areas, joined[group]
        if step % STEPS_PER_LEVEL == 0:
            is_new = numbers < 0
            numbers[is_new] = sum(map(len, measures)) + np.arange(is_new.sum())
            measures.append(_link_measures(links)[is_new])
            levels.append(numbers[group])
    return Groups(np.column_stack(levels).astype(np.int32), np.concatenate(measures))


def _likeliest(links: sparse.coo_array, areas: np.ndarray, threshold: float) -> np.ndarray:
    """Rows of the links. Only the smaller of a pair chooses, or two objects would join through a sliver of both."""
    means, sizes = links.data.imag / links.data.real, areas + 1e-9 * np.arange(len(areas))
    rows = np.flatnonzero((means > threshold) & (sizes[links.row] < sizes[links.col]))
    return rows[least_rows(-means[rows], links.row[rows])]


def _link_measures(links: sparse.coo_array) -> np.ndarray:
    inside, is_rim = links.diagonal(), links.row != links.col
    rim, best = links.sum(1) - inside, np.zeros(links.shape[0])
    np.maximum.at(best, links.row[is_rim], (links.data.imag / links.data.real)[is_rim])
    means = ((one.imag + 0.01 * prior) / (one.real + 0.01) for one, prior in ((inside, 1), (rim, 0)))
    return np.column_stack([*means, best, rim.real])


def boxes(graph: Graph, groups: Groups) -> np.ndarray:
    """(K, 4): each group's length, width and height, and the height of its middle."""
    group, bounds = (
        groups.of_region.T.ravel(),
        np.tile(graph.bounds * np.array([[1], [-1]], np.float32), (LEVELS, 1, 1)),
    )
    low, high = (
        np.column_stack([group_min(way, group) for way in bounds.reshape(len(group), -1).T])
        .reshape(-1, 2, 5)
        .swapaxes(0, 1)
    )
    square, diagonal, height = np.split(-high - low, [2, 4], axis=1)
    sides = np.where(square.sum(1, keepdims=True) < diagonal.sum(1, keepdims=True), square, diagonal)
    return np.column_stack([sides.max(1), sides.min(1), height, low[:, 4] + height[:, 0] / 2])


def group_features(graph: Graph, features: np.ndarray, groups: Groups, box: np.ndarray) -> np.ndarray:
    """(K, W + more): the mean of its regions' (R, W) features, and then its own measures."""
    weights, areas = (
        members(groups.of_region, np.sqrt(graph.areas)),
        members(groups.of_region, graph.areas).sum(1),
    )
    own = np.column_stack(
        [features, np.abs(graph.normals[:, 2]), np.square(graph.colours).sum(1), graph.colours]
    )
    means, level, squares, colours = np.split(
        (weights @ own) / weights.sum(1)[:, None], np.cumsum([features.shape[1], 1, 1]), axis=1
    )
    lengths = np.column_stack(
        [box[:, :3], np.sqrt(areas), groups.links[:, 3] / np.sqrt(areas) / 20, weights.sum(1) / 4]
    )
    heights = [
        soft_steps(box[:, 3] + side * box[:, 2] / 2, levels)
        for side, levels in ((-1, BOTTOM_HEIGHTS), (0, MIDDLE_HEIGHTS), (1, TOP_HEIGHTS))
    ]
    variety = np.sqrt((squares - np.square(colours).sum(1, keepdims=True)).clip(0))
    measures = [
        np.log(lengths.clip(0.02, 8)) + 0.7,
        *heights,
        4 * groups.links[:, :3] - 2,
        level,
        5 * variety,
    ]
    return np.column_stack([means, *measures, 4 * np.square(means).mean(1) - 3]).astype(np.float32)
