"""Joint refinement: shapes of one collection that look alike share their evidence. No class count is assumed."""

import numpy as np
from scipy import sparse, special

from zs3d_jax.features.space import unit
from zs3d_jax.geometry.graphs import neighbour_graph, row_shares, spread_labels
from zs3d_jax.geometry.rows import in_chunks

MIN_SHAPES = 20  # Fewer show no clusters.
ONE_WAY = 0.03  # The weight of a link between shapes that are not each other's neighbours.
NAME_SHARING, GATE_SHARING, SHARING_ROUNDS = 0.9, 0.5, 20
CLUSTER_ROUNDS = 6
PULL = 4.0  # Of a cluster's centre. A stronger one splits a large class to fill an absent name.
PRIOR_WEIGHT = 0.3  # Of a cluster's estimated share.
MIN_LOG = -8.0  # So that one sure mistake cannot outvote a cluster.


def refine(scores: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(M, U) logits of new names and (M, F) unit features -> (M, U) logits."""
    return scores if len(scores) < MIN_SHAPES else _named(_neighbours(features), scores, features, False)


def refine_with_gate(
    scores: np.ndarray, novelty: np.ndarray, features: np.ndarray, cluster: bool
) -> tuple[np.ndarray, np.ndarray]:
    """As `refine`, and the gate's logits are shared among the same neighbours.

    `cluster` adds soft k-means with a cluster for each name. It needs first scores as good as hints give:
    from names alone it spreads the mistakes.
    """
    if len(scores) < MIN_SHAPES:
        return scores, novelty
    graph = _neighbours(features)
    return _named(graph, scores, features, cluster), spread_labels(
        graph, novelty, GATE_SHARING, SHARING_ROUNDS
    )


def _named(graph: sparse.csr_array, scores: np.ndarray, features: np.ndarray, cluster: bool) -> np.ndarray:
    logs = special.log_softmax(scores, axis=1).clip(MIN_LOG)
    refined = shared = spread_labels(graph, logs, NAME_SHARING, SHARING_ROUNDS)
    for _ in range(CLUSTER_ROUNDS if cluster else 0):
        members = special.softmax(refined, axis=1)
        closeness = features @ unit(members.T @ features).T
        refined = shared + PULL * closeness + PRIOR_WEIGHT * np.log(members.mean(0) + 0.01)
    return refined


def _neighbours(features: np.ndarray) -> sparse.csr_array:
    """(M, M), rows summing to 1."""
    k = int(np.clip(len(features) // 20, 2, 10))
    near = in_chunks(lambda part: np.argpartition(-part @ features.T, k)[:, : k + 1].copy(), features, 1024)
    graph = neighbour_graph(near, np.ones(near.shape))
    return row_shares(graph.minimum(graph.T) + ONE_WAY * graph.maximum(graph.T))
