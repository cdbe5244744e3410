"""Nearest neighbours, and what they tell of a surface: its normals, its points' spacing and its pieces."""

import itertools

import numpy as np
from scipy import spatial

from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.rows import CHUNK, in_chunks

# Fewer queries are answered in one thread, since they take only milliseconds.
MIN_THREADED = 8192


def kd_tree(points: np.ndarray) -> spatial.KDTree:
    """Cells are split at their middles, not at medians, which builds sooner and answers as fast."""
    return spatial.KDTree(points, balanced_tree=False)


def nearest(
    points: np.ndarray | spatial.KDTree, queries: np.ndarray, count: int = 1, reach: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """(M, count) distances and rows of the points nearest each query, nearest first.

    A query that is one of the points finds itself. If the points are too few, the farthest is repeated.
    Beyond `reach`, the distance is infinite and the row is the number of points.
    """
    tree = points if isinstance(points, spatial.KDTree) else kd_tree(points)
    ranks = np.arange(1, count + 1).clip(max=max(tree.n, 1))
    workers = -1 if len(queries) >= MIN_THREADED else 1
    return tree.query(queries, ranks, distance_upper_bound=reach, workers=workers)


def closest(
    points: np.ndarray | spatial.KDTree, queries: np.ndarray, reach: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """(M,) distances and rows: `nearest`, for one neighbour."""
    distances, rows = nearest(points, queries, 1, reach)
    return distances[..., 0], rows[..., 0]


def connected(points: np.ndarray | spatial.KDTree, reach: float) -> np.ndarray:
    """(N,) groups: the pieces that hang together by steps of at most `reach`."""
    tree = points if isinstance(points, spatial.KDTree) else kd_tree(points)
    return components(tree.query_pairs(reach, output_type="ndarray"), tree.n)


def spacing_from(radii: np.ndarray, count: int) -> np.ndarray:
    """The side of the square of surface that a point stands for, if discs of these radii hold `count` points."""
    return radii * np.sqrt(np.pi / count)


def point_spacings(points: np.ndarray, count: int, step: int = 1) -> np.ndarray:
    """The spacing at every `step`th of (N, 2 or 3) points on a surface, judged by its `count` nearest others."""
    count = min(count, len(points) - 1)
    return spacing_from(nearest(points, points[::step], count + 1)[0][:, -1], max(count, 1))


def local_surface(tree: spatial.KDTree, queries: np.ndarray, count: int) -> np.ndarray:
    """(M, 4): `fit_planes` for the `count` points nearest each query."""
    count = min(count, tree.n)
    return in_chunks(lambda part: fit_planes(tree.data, nearest(tree, part, count)[1]), queries, CHUNK // 4)


def fit_planes(points: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(M, K) rows of points -> (M, 4) float32: a unit normal of either sign, and a roughness.

    Roughness runs from 0 for a plane to 1 for a ball.
    """
    normals, share = least_axis(scatter_matrices(points, near))
    return np.column_stack([normals, np.sqrt(3 * share)]).astype(np.float32)


def scatter_matrices(points: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(M, K) rows of points -> (M, 3, 3): K times the covariance of each neighbourhood."""
    around = [axis[near].astype(np.float64, copy=False) for axis in points.T]
    for axis in around:
        axis -= axis.mean(1, keepdims=True)
    scatter = np.empty((len(near), 3, 3))
    for i, j in itertools.combinations_with_replacement(range(3), 2):
        scatter[:, i, j] = scatter[:, j, i] = np.einsum("nk,nk->n", around[i], around[j])
    return scatter


def least_axis(scatter: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3, 3) scatter matrices -> (M, 3) directions of least variance, and (M,) its share of the whole.

    The characteristic cubic is solved in closed form, which is several times faster than `eigh`.
    """
    total = np.trace(scatter, axis1=1, axis2=2)
    xx, xy, xz, _, yy, yz, _, _, zz = scatter.reshape(-1, 9).T / np.where(total > 0, total, 1)
    a, b, c = xx - 1 / 3, yy - 1 / 3, zz - 1 / 3
    spread = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-30
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    angle = np.arccos((determinant / (2 * spread**3)).clip(-1, 1)) / 3
    share = 1 / 3 + 2 * spread * np.cos(angle + 2 * np.pi / 3)
    # Each row of the adjugate of (scatter - share) lies along the axis. The longest is the most exact.
    a, b, c = xx - share, yy - share, zz - share
    u, v, w = xz * yz - xy * c, xy * yz - xz * b, xy * xz - a * yz
    adjugate = np.array([[b * c - yz * yz, u, v], [u, a * c - xz * xz, w], [v, w, a * b - xy * xy]])
    axes = adjugate[np.diagonal(adjugate).argmax(1), :, np.arange(len(total))]
    lengths = np.linalg.norm(axes, axis=1)
    unclear = (lengths < 1e-6) | (total == 0)  # Points on a line, or in a ball, have no one such axis.
    axes /= np.where(unclear, 1, lengths)[:, None]
    axes[unclear] = np.linalg.eigh(scatter[unclear])[1][..., 0]
    return axes, np.where(total > 0, share.clip(0), 0)
