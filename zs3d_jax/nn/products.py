"""Products over many points, in the forms that XLA runs fastest."""

import jax
from jax import Array, lax

from zs3d_jax.nn.clouds import largest_divisor, on_cpu


def gram(left: Array, right: Array) -> Array:
    """(..., C), (..., F) -> (C, F): left' right, summed over all the leading axes."""
    left, right = left.reshape(-1, left.shape[-1]), right.reshape(-1, right.shape[-1])
    if not on_cpu() or jax.sharding.get_abstract_mesh().size > 1:
        return left.T @ right
    # XLA's fast CPU kernels take no transposed left side, and a transpose is quick only in small blocks.
    rows = largest_divisor(len(left), 2 * max(left.shape[1], right.shape[1], 64))
    blocks = lax.optimization_barrier(left.reshape(-1, rows, left.shape[1]).swapaxes(1, 2))
    return (blocks @ right.reshape(-1, rows, right.shape[1])).sum(0)


@jax.custom_vjp
def project(x: Array, kernel: Array) -> Array:
    """x @ kernel."""
    return x @ kernel


project.defvjp(
    lambda x, kernel: (x @ kernel, (x, kernel)),
    lambda saved, cotangent: (cotangent @ saved[1].T, gram(saved[0], cotangent)),
)


@jax.custom_vjp
def covariance(centred: Array) -> Array:
    """(M, C) -> (C, C). Its gradient takes one product where autodiff would take two."""
    return gram(centred, centred) / len(centred)


covariance.defvjp(
    lambda centred: (covariance(centred), centred),
    lambda centred, cotangent: (centred @ ((cotangent + cotangent.T) / len(centred)),),
)
