"""A small graph network: messages pass between patches, then between blocks, then between patches again."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from zs3d_jax.features.geometry.graph import Graph, Level
from zs3d_jax.nn.clouds import take
from zs3d_jax.nn.products import project

PATCH_REACH, BLOCK_REACH = 0.2, 0.6  # Metres: the unit of distances between patches, and between blocks.


class Linear(nn.Module):
    """`nn.Dense`, with the product whose gradient is quick on a CPU."""

    width: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        init = nn.initializers.variance_scaling(self.gain, "fan_in", "normal")
        kernel = self.param("kernel", init, (x.shape[-1], self.width))
        return project(x, kernel) + self.param("bias", nn.initializers.zeros, (self.width,))


def edge_features(level: Level, reach: float) -> Array:
    """(P, K, 16): where each neighbour lies and how it faces. Turning the room changes none of it."""
    centres, normals, neighbours = map(jnp.asarray, level)
    offsets = take(centres, neighbours) - centres[:, None]
    own, other = normals[:, None], take(normals, neighbours)
    rise, run = offsets[..., 2] / reach, jnp.hypot(offsets[..., 0], offsets[..., 1]) / reach
    before, behind, alignment = (offsets * own).sum(-1), (offsets * other).sum(-1), (own * other).sum(-1)
    columns = [jnp.tanh(step / scale) for step in (before, behind) for scale in (0.025, reach)]
    columns += [jnp.exp(-jnp.abs(step) / 0.04) for step in (before, behind)]
    columns += [jnp.tanh(rise), jnp.tanh(4 * rise), jnp.tanh(jnp.abs(rise)), jnp.tanh(run), jnp.exp(-3 * run)]
    columns += [
        jnp.exp(-(rise**2) - run**2),
        alignment,
        jnp.abs(alignment),
        other[..., 2],
        jnp.ones_like(run),
    ]
    return jnp.stack(columns, -1)


def normalise(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-5)


class Exchange(nn.Module):
    """Adds to each node the mean of its neighbours' messages, each gated by where that neighbour lies."""

    message_width: int

    @nn.compact
    def __call__(self, x: Array, neighbours: Array, edges: Array) -> Array:
        width, own = x.shape[-1], normalise(x)
        gates = nn.relu(Linear(self.message_width, 2.0)(edges))
        messages = (take(Linear(self.message_width)(own), neighbours) * gates).mean(1)
        hidden = nn.relu(Linear(width * 3 // 2, 2.0)(jnp.concatenate([own, 2 * messages], -1)))
        return x + Linear(width, 0.3)(hidden)


def pool(x: Array, group: Array, areas: Array, count: int) -> Array:
    """(P, C) -> (count, C): each group's mean by area."""
    totals = jax.ops.segment_sum(areas, group, count)
    return jax.ops.segment_sum(x * areas[:, None], group, count) / (totals[:, None] + 1e-6)


class GeometryNetwork(nn.Module):
    """Graph -> logits (P, classes) and features (P, width)."""

    classes: int
    width: int = 64
    block_width: int = 96
    block_layers: int = 3

    @nn.compact
    def __call__(self, graph: Graph) -> tuple[Array, Array]:
        areas, block, plane = map(jnp.asarray, (graph.areas, graph.block, graph.plane))
        near = jnp.asarray(graph.patches.neighbours), edge_features(graph.patches, PATCH_REACH)
        far = jnp.asarray(graph.blocks.neighbours), edge_features(graph.blocks, BLOCK_REACH)
        x = Linear(self.width)(nn.relu(Linear(2 * self.width, 4.0)(graph.features - 0.25)))
        x = Exchange(self.width // 2)(x, *near)

        blocks = pool(nn.relu(Linear(self.block_width, 2.0)(normalise(x))), block, areas, len(far[0]))
        for _ in range(self.block_layers):
            blocks = Exchange(self.block_width // 2)(blocks, *far)
        x += take(Linear(self.width)(normalise(blocks)), block)

        x = Exchange(self.width // 2)(x, *near)
        x += take(pool(Linear(self.width, 0.3)(normalise(x)), plane, areas, len(x)), plane)
        x = normalise(Exchange(self.width // 2)(x, *near))
        return Linear(self.classes, 0.1)(x), x
