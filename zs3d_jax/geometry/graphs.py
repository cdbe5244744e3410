"""Graphs of N nodes: their connected components, and smoothing along their links."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """(L, 2) linked nodes -> (count,) groups, numbered in order of their first nodes."""
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return csgraph.connected_components(links, directed=False)[1]


def neighbour_graph(near: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """(N, K) distinct neighbours of each node and the links' weights -> (N, N). A weight of 0 is no link."""
    rows, slots = np.nonzero(weights)
    return sparse.csr_array((weights[rows, slots], (rows, near[rows, slots])), (len(near),) * 2)


def row_shares(links: sparse.csr_array) -> sparse.csr_array:
    """The same links, with each node's weights summing to 1. A product with it takes the neighbours' mean."""
    return sparse.csr_array(sparse.diags_array(1 / links.sum(1)) @ links)


def spread_labels(shares: sparse.csr_array, values: np.ndarray, alpha: float, rounds: int) -> np.ndarray:
    """Label spreading: each round, a node takes `alpha` from its neighbours, and the rest from its first values."""
    spread = values
    for _ in range(rounds):
        spread = alpha * (shares @ spread) + (1 - alpha) * values
    return spread


def laplacian_smooth(links: sparse.csr_array, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, C) -> (N, C): the x that minimises `sum weights (x - values)^2 + sum links (x_a - x_b)^2`.

    `links` is symmetric. A node of no weight takes its neighbours' values, or 0 if it has none.
    """
    system = sparse.csc_array(sparse.diags_array(weights + links.sum(1) + 1e-9) - links)
    return linalg.splu(system).solve(weights[:, None] * values.astype(np.float64))


def min_cut(gains: np.ndarray, pairs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(N,) bool: the nodes whose gains, less the costs of the (L, 2) links that leave them, sum to the most.

    Node N stands for all that is never chosen.
    """
    nodes, sink, source = np.arange(len(gains)), len(gains), len(gains) + 1
    ends = np.where(gains > 0, [0 * nodes + source, nodes], [nodes, 0 * nodes + sink])
    capacities = np.concatenate([np.abs(gains), costs, costs])
    whole = np.rint(capacities * 2**30 / capacities.sum()).astype(np.int32)  # The solver takes integers.
    links = tuple(np.hstack([ends, pairs.T, pairs.T[::-1]]).astype(np.int32))
    graph = sparse.csr_array((whole, links), (source + 1, source + 1))
    left = (graph - csgraph.maximum_flow(graph, source, sink).flow) > 0
    return np.isin(nodes, csgraph.breadth_first_order(left, source, return_predecessors=False))
