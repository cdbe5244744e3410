"""Products over many points, in the forms that XLA runs fastest."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from zs3d_jax.nn.clouds import largest_divisor, on_cpu


def matmul(left: Array, right: Array) -> Array:
    """`left @ right` in full float32. By default a TPU rounds the inputs to bfloat16, and a GPU to TF32.

    The layers subtract nearly equal products (an edge's two ends, a mean square and a squared mean),
    and such a difference would be mostly rounding.
    """
    return jnp.matmul(left, right, precision="highest")


def gram(left: Array, right: Array) -> Array:
    """(..., C), (..., F) -> (C, F): left' right, summed over all the leading axes."""
    left, right = left.reshape(-1, left.shape[-1]), right.reshape(-1, right.shape[-1])
    if not on_cpu():
        return matmul(left.T, right)
    if len(left) > 8 * left.shape[1] > 8 * right.shape[1]:  # The result is the smaller thing to transpose.
        return lax.optimization_barrier(gram(right, left).T)
    # XLA's fast CPU kernels take no transposed left side, and a transpose is quick only in small blocks.
    a_device = len(left) // math.gcd(len(left), jax.sharding.get_abstract_mesh().size or 1)
    rows = largest_divisor(a_device, 2 * max(left.shape[1], right.shape[1], 64))
    blocks = lax.optimization_barrier(left.reshape(-1, rows, left.shape[1]).swapaxes(1, 2))
    return matmul(blocks, right.reshape(-1, rows, right.shape[1])).sum(0)


@jax.custom_vjp
def project(x: Array, kernel: Array) -> Array:
    """x @ kernel."""
    return matmul(x, kernel)


project.defvjp(
    lambda x, kernel: (matmul(x, kernel), (x, kernel)),
    lambda saved, cotangent: (matmul(cotangent, saved[1].T), gram(saved[0], cotangent)),
)


@jax.custom_vjp
def covariance(centred: Array) -> Array:
    """(M, C) -> (C, C). Its gradient takes one product where autodiff would take two."""
    return gram(centred, centred) / len(centred)


covariance.defvjp(
    lambda centred: (covariance(centred), centred),
    lambda centred, cotangent: (matmul(centred, (cotangent + cotangent.T) / len(centred)),),
)
