"""A graph network that says which regions belong together, and places each in the space of the names."""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from zs3d_jax.features.geometry.graph import Graph
from zs3d_jax.nn.clouds import take
from zs3d_jax.nn.products import project

NEAR_REACH, FAR_REACH = 0.25, 0.7  # Metres: the unit of distances to near regions, and to far ones.


class Linear(nn.Module):
    """`nn.Dense`, with the product whose gradient is quick on a CPU."""

    width: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        init = nn.initializers.variance_scaling(self.gain, "fan_in", "normal")
        kernel = self.param("kernel", init, (x.shape[-1], self.width))
        return project(x, kernel) + self.param("bias", nn.initializers.zeros, (self.width,))


def edge_features(graph: Graph, neighbours: Array, reach: float) -> Array:
    """(K, R) -> (K, R, E): where each neighbour lies, how it faces and how it looks, whatever the room's heading."""
    own = jnp.column_stack([graph.centres, graph.normals, graph.colours, jnp.log(graph.areas + 1e-3)]).T
    own, other = own[:, None], jnp.moveaxis(take(own.T, neighbours), -1, 0)
    offsets, (lighter, *tints, larger) = other[:3] - own[:3], other[6:] - own[6:]
    rise, run = offsets[2] / reach, jnp.hypot(offsets[0], offsets[1]) / reach
    before, behind, alignment = (
        (a * b).sum(0) for a, b in ((offsets, own[3:6]), (offsets, other[3:6]), (own[3:6], other[3:6]))
    )
    columns = [jnp.tanh(step / scale) for step in (before, behind) for scale in (0.025, reach)]
    columns += [jnp.exp(-jnp.abs(step) / 0.03) for step in (before, behind)]
    columns += [jnp.tanh(rise), jnp.tanh(4 * rise), jnp.tanh(jnp.abs(rise)), jnp.tanh(run), jnp.exp(-3 * run)]
    columns += [jnp.exp(-(rise**2) - run**2), alignment, jnp.abs(alignment), other[5], jnp.tanh(larger / 2)]
    columns += [jnp.tanh(5 * lighter), jnp.tanh(7 * jnp.abs(lighter)), jnp.tanh(7 * jnp.hypot(*tints))]
    return jnp.stack(columns, -1)


def normalise(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-5)


def _total(x: Array) -> Array:
    """`x.sum(0)`, which XLA's CPU kernel takes ten times as long for."""
    return functools.reduce(jnp.add, jnp.unstack(x))


def pooled(x: Array, group: Array, weights: Array) -> Array:
    """(R, C) -> (R, C): the weighted mean of each row's group."""
    totals = jax.ops.segment_sum(weights, group, len(x))
    return take(jax.ops.segment_sum(x * weights[:, None], group, len(x)) / (totals[:, None] + 1e-6), group)


class Exchange(nn.Module):
    """Adds to each node the mean of its neighbours' messages, each gated by where that neighbour lies."""

    @nn.compact
    def __call__(self, x: Array, neighbours: Array, edges: Array, shares: Array | None = None) -> Array:
        """With (K, R) `shares`, the messages are weighted by those, and not gated."""
        width, own = x.shape[-1], normalise(x)
        sent = take(Linear(width // 2)(own), neighbours)
        if shares is None:
            messages = 2 / len(sent) * _total(sent * nn.relu(Linear(width // 2, 2.0)(edges)))
        else:
            messages = jnp.concatenate([_total(one * shares[..., None]) for one in (sent, edges)], -1)
        return x + Linear(width, 0.2)(
            nn.relu(Linear(width * 3 // 2, 2.0)(jnp.concatenate([own, messages], -1)))
        )


class Pairs(nn.Module):
    """(K, R) logits that each region and each of its neighbours are one object."""

    width: int = 48

    @nn.compact
    def __call__(self, x: Array, neighbours: Array, edges: Array) -> Array:
        own, other = jnp.split(Linear(2 * self.width, 0.5)(normalise(x)), 2, -1)
        sums = jnp.stack([own] * len(edges)) + take(other, neighbours) + Linear(self.width, 2.0)(edges)
        # Half are squared, so that they can measure how unlike the two regions are.
        hidden = jnp.where(jnp.arange(self.width) % 2, nn.relu(sums), jnp.square(sums) / 4)
        return Linear(1)(hidden)[..., 0] + 1


class Reading(NamedTuple):
    features: Array  # (R, W)
    hosts: Array  # (R, W): the same, for what each region passes as a part of
    together: Array  # (R, NEAR) logits
    first_guess: Array  # The same, from halfway through.


class GeometryNetwork(nn.Module):
    """A region's logit for a name is the product of its features and the name's `name_weights`."""

    width: int = 128

    @nn.compact
    def __call__(self, graph: Graph) -> Reading:
        graph = jax.tree.map(jnp.asarray, graph)
        length, sharpness = graph.borders.T
        touching = jnp.stack([length > 0, jnp.tanh(3 * length), 2 * sharpness], -1)
        near = graph.near.T, jnp.concatenate([edge_features(graph, graph.near.T, NEAR_REACH), touching], -1)
        far, weights = (graph.far.T, edge_features(graph, graph.far.T, FAR_REACH)), jnp.sqrt(graph.areas)
        x = Linear(self.width)(nn.relu(Linear(2 * self.width, 4.0)(graph.features - 0.25)))
        for links in (near, far, near):
            x = Exchange()(x, *links)
        plane, room = jnp.split(nn.relu(Linear(self.width)(normalise(x))), 2, -1)
        context = jnp.concatenate(
            [pooled(plane, graph.plane, weights), pooled(room, graph.room, weights)], -1
        )
        x += Linear(self.width, 0.2)(context)

        # From here on, messages pass mostly within what looks like one object.
        first_guess = Pairs()(x, *near)
        shares = nn.sigmoid(jax.lax.stop_gradient(first_guess))
        shares /= 1 + _total(shares)
        x = Exchange()(Exchange()(x, *near, shares), *near, shares)
        x = Exchange()(Exchange()(x, *far), *near)
        x = normalise(Exchange()(x, *near, shares))
        return Reading(x, Linear(self.width)(x), Pairs()(x, *near).T, first_guess.T)


class NameWeights(nn.Module):
    """(Q, D) centred text vectors -> (Q, W)."""

    width: int = 128

    @nn.compact
    def __call__(self, vectors: Array) -> Array:
        return Linear(self.width, 8.0)(vectors)


class ObjectNetwork(nn.Module):
    """(K, F) `group_features` -> (K, W) features for the names, and (K,) logits of the IoU with a true object."""

    width: int = 128

    @nn.compact
    def __call__(self, groups: Array) -> tuple[Array, Array]:
        x = Linear(2 * self.width)(groups)
        for _ in range(2):
            x += Linear(2 * self.width, 0.2)(nn.relu(Linear(2 * self.width, 2.0)(normalise(x))))
        x = nn.relu(normalise(x))
        return groups[:, : self.width] + Linear(self.width, 0.01)(x), Linear(1)(x)[:, 0]
