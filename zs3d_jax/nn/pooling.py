"""From a cloud's point features to one vector."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from zs3d_jax.nn.clouds import first_match, largest_divisor, per_cloud, take
from zs3d_jax.nn.norm import Norm, activate, projected_moments
from zs3d_jax.nn.pointwise import SharedLayer, kernel_init
from zs3d_jax.nn.products import matmul, project


@jax.custom_vjp
def max_projection(x: Array, kernel: Array) -> Array:
    """(N, C), (F, C) -> (F,): the maximum of `x @ kernel.T` over points. Only the winners are differentiated."""
    return matmul(x, kernel.T).max(0)


def _find_winners(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    # The winning group of points first, then the winner within it: only a plain maximum reads all of y.
    y = matmul(x, kernel.T)
    size, width = largest_divisor(len(x), 32), len(kernel)
    maxima = lax.optimization_barrier(y.reshape(-1, size, width).max(1))
    best = maxima.max(0)
    first = first_match(maxima, best) * size
    members = take(y.ravel(), (first + jnp.arange(size)[:, None]) * width + jnp.arange(width))
    return best, (x, kernel, first + first_match(members, best))


def _credit_winners(saved: tuple[Array, Array, Array], cotangent: Array) -> tuple[Array, Array]:
    x, kernel, winners = saved
    column = cotangent[:, None]
    return jnp.zeros_like(x).at[winners].add(kernel * column), take(x, winners) * column


max_projection.defvjp(_find_winners, _credit_winners)


class MaxPooling(nn.Module):
    """A SharedLayer, then the maximum over points: (B, N, C) -> (B, width)."""

    width: int
    slope: float = 0.0

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        kernel = self.param("kernel", kernel_init, (x.shape[-1], self.width))
        scale, shift = Norm(self.width, name="norm")(lambda: projected_moments(x, kernel), train)
        # The gradient works on a row for each output. Without the barrier, each cloud would transpose anew.
        rows = lax.optimization_barrier((kernel * scale).T)
        return activate(per_cloud(max_projection, (x,), (rows,)) + shift, self.slope)


class NetVlad(nn.Module):
    """A SharedLayer, then each centre's sum of softly assigned residuals: (B, N, C) -> (B, centres * width)."""

    width: int
    centres: int

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        x = SharedLayer(self.width, name="embed")(x, train)
        kernel = self.param("kernel", kernel_init, (self.width, self.centres))
        centres = self.param("means", nn.initializers.normal(self.width**-0.5), (self.centres, self.width))
        scale, shift = Norm(self.centres, name="norm")(lambda: projected_moments(x, kernel), train)
        assignment = nn.softmax(project(x, kernel * scale) + shift)
        sums = jnp.einsum("bnk,bnc->bkc", assignment, x, precision="highest")
        residuals = sums - assignment.sum(1)[..., None] * centres
        return unit(unit(residuals).reshape(len(x), -1))


def unit(x: Array) -> Array:
    return x / optax.safe_norm(x, 1e-12, axis=-1, keepdims=True)
