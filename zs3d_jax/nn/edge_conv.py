"""EdgeConv (Wang et al., 2019) without an edge tensor in memory."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name

from zs3d_jax.nn.clouds import per_cloud, take, tiles
from zs3d_jax.nn.norm import Moments, Norm, activate
from zs3d_jax.nn.pointwise import kernel_init
from zs3d_jax.nn.products import gram, matmul, project

POINTS_PER_TILE = 256  # On a CPU, so that a tile's edges stay in the cache.


class EdgeConv(nn.Module):
    """max over neighbours j of MLP([x_i, x_j - x_i]), each layer with BatchNorm and an activation.

    x (B, N, C), neighbours (B, N, K) -> (B, N, widths[-1]).
    """

    widths: Sequence[int]
    slope: float = 0.0

    @nn.compact
    def __call__(self, x: Array, neighbours: Array, train: bool) -> Array:
        inputs = (2 * x.shape[-1], *self.widths[:-1])
        kernels = [
            self.param(f"kernel{i}", kernel_init, s)
            for i, s in enumerate(zip(inputs, self.widths, strict=True))
        ]
        norms = [Norm(width, name=f"norm{i}") for i, width in enumerate(self.widths)]

        # The first layer is linear in the two ends of an edge: u_j + v_i, computed once a point.
        own, to_neighbour = jnp.split(kernels[0], 2)
        to_centre = own - to_neighbour
        scale, shift = norms[0](lambda: first_layer_moments(x, neighbours, to_neighbour, to_centre), train)
        u, v = project(x, to_neighbour * scale), project(x, to_centre * scale) + shift
        if len(self.widths) == 1:
            return activate(per_cloud(neighbour_max, (u, neighbours)) + v, self.slope)

        folded: list[tuple[Array, Array]] = []
        for kernel, norm in zip(kernels[1:], norms[1:], strict=True):
            sign = norm.sign()
            best, mean, variance = edge_summary(u, v, neighbours, folded, kernel * sign, self.slope)
            scale, shift = norm(lambda: (mean * sign, variance), train)  # noqa: B023  (called at once)
            folded.append((kernel * scale, shift))
        return activate(best * (sign * scale) + shift, self.slope)


@jax.jit  # Like `edge_summary`, so that it is traced once for all the blocks and stages of its size.
def first_layer_moments(x: Array, neighbours: Array, to_neighbour: Array, to_centre: Array) -> Moments:
    """Moments of x_j A + x_i B over all edges, from each point's in-degree and its neighbours' mean."""
    origin = x.mean((0, 1))
    x = x - origin

    def summarise(cloud: Array, index: Array) -> tuple[Array, Array]:
        degree = jnp.zeros(len(cloud)).at[index].add(1 / index.shape[1])
        return degree[:, None], neighbour_mean(cloud, index)

    degree, around = per_cloud(summarise, (x, neighbours))
    mean, square = matmul((x * degree).mean((0, 1)), to_neighbour), jnp.zeros(())
    for left, left_kernel, right_kernel in (
        (x * degree, to_neighbour, to_neighbour),
        (around, 2 * to_neighbour, to_centre),
        (x, to_centre, to_centre),
    ):
        square += (matmul(gram(left, x), right_kernel) * left_kernel).sum(0) / degree.size
    return mean + matmul(origin, to_neighbour + to_centre), square - mean**2


# The loops over the K neighbours below unroll into one fused pass each.


@jax.custom_vjp
def neighbour_mean(x: Array, index: Array) -> Array:
    """(N, C), (N, K) -> (N, C)."""
    return functools.reduce(jnp.add, [take(x, column) for column in index.T]) / index.shape[1]


def _spread_mean(index: Array, cotangent: Array) -> tuple[Array, None]:
    share = cotangent / index.shape[1]
    return lax.scan(lambda total, column: (total.at[column].add(share), None), 0 * share, index.T)[0], None


neighbour_mean.defvjp(lambda x, index: (neighbour_mean(x, index), index), _spread_mean)


@jax.custom_vjp
def neighbour_max(u: Array, index: Array) -> Array:
    """(N, C), (N, K) -> (N, C). Only the winners are differentiated."""
    return functools.reduce(jnp.maximum, [take(u, column) for column in index.T])


def _find_winners(u: Array, index: Array) -> tuple[Array, Array]:
    best = lax.optimization_barrier(neighbour_max(u, index))
    winners = jnp.zeros(u.shape, jnp.int32)
    for column in index.T:
        winners = jnp.where(take(u, column) == best, column[:, None], winners)
    return best, winners


def _credit_winners(winners: Array, cotangent: Array) -> tuple[Array, None]:
    channels = winners.shape[1]
    flat = (winners * channels + jnp.arange(channels)).ravel()
    return jnp.zeros(winners.size).at[flat].add(cotangent.ravel()).reshape(winners.shape), None


neighbour_max.defvjp(_find_winners, _credit_winners)


@jax.custom_vjp
def max_and_moments(y: Array) -> tuple[Array, Array, Array]:
    """(K, N, F) -> the maximum over K (N, F), and each channel's mean and mean square."""
    return functools.reduce(jnp.maximum, list(y)), y.mean((0, 1)), (y * y).mean((0, 1))


def _find_slots(y: Array) -> tuple[tuple[Array, Array, Array], tuple[Array, Array]]:
    best, mean, square = lax.optimization_barrier(max_and_moments(y))
    slots = jnp.zeros(best.shape, jnp.int16)
    for slot, edge in enumerate(y):
        slots = jnp.where(edge == best, slot, slots)
    return (best, mean, square), (y, checkpoint_name(slots, "slots"))


def _credit_slots(saved: tuple[Array, Array], cotangents: tuple[Array, Array, Array]) -> tuple[Array]:
    (y, slots), (of_best, of_mean, of_square) = saved, cotangents
    won = slots == jnp.arange(len(y), dtype=jnp.int16)[:, None, None]
    edges = y.shape[0] * y.shape[1]
    return (jnp.where(won, of_best, 0) + of_mean / edges + y * (2 * of_square / edges),)


max_and_moments.defvjp(_find_slots, _credit_slots)


@functools.partial(jax.jit, static_argnums=5)
def edge_summary(
    u: Array, v: Array, neighbours: Array, folded: list[tuple[Array, Array]], kernel: Array, slope: float
) -> tuple[Array, Array, Array]:
    """Of y = MLP(u_j + v_i) @ kernel: each point's maximum (B, N, F), and the mean and variance over edges.

    Edges are made a tile at a time, and made again for the gradient.
    """

    def one_cloud(
        u: Array, v: Array, index: Array, folded: list, kernel: Array
    ) -> tuple[Array, Array, Array]:
        @functools.partial(jax.checkpoint, policy=jax.checkpoint_policies.save_only_these_names("slots"))
        def one_tile(tile: tuple[Array, Array]) -> tuple[Array, Array, Array]:
            centres, index = tile
            hidden = activate(take(u, index) + centres, slope)
            for weights, shift in folded:
                hidden = activate(project(hidden, weights) + shift, slope)
            return max_and_moments(project(hidden, kernel))

        return lax.map(one_tile, (tiles(v, POINTS_PER_TILE), tiles(index, POINTS_PER_TILE).swapaxes(1, 2)))

    best, mean, square = per_cloud(one_cloud, (u, v, neighbours), (folded, kernel))
    mean = mean.mean((0, 1))
    return best.reshape(*v.shape[:2], -1), mean, square.mean((0, 1)) - mean**2
