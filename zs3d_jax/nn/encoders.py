"""The papers' point networks. `narrow` divides every width, for small machines."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from zs3d_jax.nn.edge_conv import EdgeConv
from zs3d_jax.nn.neighbours import knn
from zs3d_jax.nn.pointwise import LocalGlobalLayer, SharedLayer
from zs3d_jax.nn.pooling import MaxPooling


class PointNet(nn.Module):
    """(B, N, 3) -> (B, N, 128): the layers ahead of the pooled one."""

    narrow: int = 1

    @nn.compact
    def __call__(self, points: Array, train: bool) -> Array:
        x = points
        for width in (64, 64, 64, 128):
            x = SharedLayer(width // self.narrow)(x, train)
        return x


class EdgeConvNet(nn.Module):
    """(B, N, 3) -> (B, N, 192): two EdgeConv blocks on a dynamic graph, concatenated."""

    k: int = 20
    narrow: int = 1

    @nn.compact
    def __call__(self, points: Array, train: bool) -> Array:
        first = EdgeConv((64 // self.narrow,) * 3)(points, knn(points, self.k), train)
        second = EdgeConv((128 // self.narrow,))(first, knn(first, self.k), train)
        return jnp.concatenate([first, second], -1)


class Dgcnn(nn.Module):
    """Per-point DGCNN: (B, N, C), xyz first -> the edge blocks' outputs (B, N, 192), the last layer (B, N, 256)."""

    k: int = 20
    narrow: int = 1
    slope: float = 0.2

    @nn.compact
    def __call__(self, x: Array, train: bool) -> tuple[Array, Array]:
        outputs = []
        space = x[..., :3]
        for depth in (2, 2, 1):
            x = space = EdgeConv((64 // self.narrow,) * depth, self.slope)(x, knn(space, self.k), train)
            outputs.append(x)
        local = jnp.concatenate(outputs, -1)
        pooled = MaxPooling(1024 // self.narrow, self.slope)(local, train)
        hidden = LocalGlobalLayer(512 // self.narrow, self.slope)(local, pooled, train)
        return local, SharedLayer(256 // self.narrow, self.slope)(hidden, train)
