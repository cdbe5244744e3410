"""Exact k nearest neighbours."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from zs3d_jax.nn.clouds import largest_divisor, on_cpu, per_cloud, take, tiles
from zs3d_jax.nn.products import matmul

SCORES_PER_TILE = 2**18  # 1 MB: a core's cache.
GROUP = 4  # Rows that `top_rows` replaces by their maximum in each round.


@functools.partial(jax.jit, static_argnums=1)
def knn(points: Array, k: int) -> Array:
    """(B, N, C) -> (B, N, K) indices of each point's nearest points, itself included; K = min(k, N)."""
    count = points.shape[1]
    k = min(k, count)

    def search(cloud: Array) -> Array:
        # -|q - x|^2 / 2 ranks as q.x - |x|^2 / 2. Centring keeps that expansion precise.
        cloud = cloud - (cloud.max(0) + cloud.min(0)) / 2
        half_norm = 0.5 * (cloud * cloud).sum(-1, keepdims=True)
        keys = jnp.concatenate([cloud, -half_norm], -1)
        queries = jnp.concatenate([cloud, jnp.ones_like(half_norm)], -1)
        if not on_cpu():
            return lax.top_k(matmul(queries, keys.T), k)[1]
        columns = tiles(queries, max(16, min(128, SCORES_PER_TILE // count))).swapaxes(1, 2)
        return lax.map(lambda tile: top_rows(matmul(keys, tile), k).T, columns).reshape(count, k)

    return per_cloud(search, (lax.stop_gradient(points),))


@functools.partial(jax.jit, static_argnums=1)  # So that a network's searches are traced once.
def top_rows(scores: Array, k: int) -> Array:
    """(N, Q) -> (k, Q): the rows of each column's k highest scores, best first.

    The top k lie within the k groups whose maxima are highest, so each round discards three quarters
    of the rows. Every operation runs along Q without a branch; `lax.top_k` keeps a heap for each query.
    """
    rows, columns = scores.shape
    if rows <= GROUP * k:
        return _select(scores, jnp.broadcast_to(jnp.arange(rows)[:, None], scores.shape), k)
    groups = -(-rows // GROUP)
    scores = jnp.pad(scores, ((0, groups * GROUP - rows), (0, 0)), constant_values=-jnp.inf)
    # The barriers stop XLA from recomputing a result inside each fusion that reads it.
    scores = lax.optimization_barrier(scores)
    maxima = lax.optimization_barrier(functools.reduce(jnp.maximum, jnp.split(scores, GROUP)))
    candidates = (top_rows(maxima, k) + groups * jnp.arange(GROUP)[:, None, None]).reshape(-1, columns)
    return _select(take(scores.ravel(), candidates * columns + jnp.arange(columns)), candidates, k)


@functools.partial(jax.jit, static_argnums=2)
def _select(scores: Array, rows: Array, k: int) -> Array:
    """The `rows` of each column's k highest scores. A score's rank is the number that beat it."""
    count, columns = scores.shape
    bits = lax.bitcast_convert_type(scores, jnp.int32)
    # Integers in the order of the floats: subtracting 1 turns > into >=, which breaks ties by position.
    order, rows = lax.optimization_barrier((bits ^ ((bits >> 31) & 0x7FFFFFFF), rows))
    position = jnp.arange(count)
    unroll = largest_divisor(count, 16)

    def add_losses(rank: Array, others: tuple[Array, Array]) -> tuple[Array, None]:
        for other, other_position in zip(*others, strict=True):
            rank += other > order - (other_position < position[:, None])
        return rank, None

    others = (order.reshape(-1, unroll, columns), position.reshape(-1, unroll))
    rank, _ = lax.scan(add_losses, jnp.zeros_like(order), others)
    slots = (rank * columns + jnp.arange(columns)).ravel()
    ranked = jnp.zeros(rank.size, jnp.int32).at[slots]
    return ranked.set(
        rows.ravel(), mode="promise_in_bounds", wrap_negative_indices=False, unique_indices=True
    ).reshape(count, columns)[:k]
