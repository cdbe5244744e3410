"""Batch normalisation as a scale and a shift, so that it folds into the layer before it."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from zs3d_jax.nn.products import covariance, matmul

MOMENTUM = 0.9  # Flax's 0.99 leaves the running statistics stale in short runs.
EPSILON = 1e-5

Moments = tuple[Array, Array]


class Norm(nn.Module):
    """BatchNorm(y) = y * scale + shift. The caller supplies y's mean and variance, so y need not exist."""

    width: int

    def setup(self) -> None:
        self.gain = self.param("gain", nn.initializers.ones, (self.width,))
        self.bias = self.param("bias", nn.initializers.zeros, (self.width,))
        self.mean = self.variable("batch_stats", "mean", jnp.zeros, (self.width,))
        self.variance = self.variable("batch_stats", "variance", jnp.ones, (self.width,))

    def sign(self) -> Array:
        """The scale's sign, known before any statistics: it turns the minimum of y into a maximum."""
        return jnp.where(self.gain < 0, -1.0, 1.0)

    def __call__(self, moments: Callable[[], Moments], train: bool) -> tuple[Array, Array]:
        if train:
            mean, variance = moments()
            variance = jnp.maximum(variance, 0)
            self.mean.value = MOMENTUM * self.mean.value + (1 - MOMENTUM) * mean
            self.variance.value = MOMENTUM * self.variance.value + (1 - MOMENTUM) * variance
        else:
            mean, variance = self.mean.value, self.variance.value
        scale = self.gain * lax.rsqrt(variance + EPSILON)
        return scale, self.bias - mean * scale


def channel_moments(y: Array) -> Moments:
    """(..., C) -> the mean and variance of each channel."""
    rows = y.reshape(-1, y.shape[-1])
    mean = rows.mean(0)
    return mean, jnp.square(rows - mean).mean(0)


def projected_moments(x: Array, kernel: Array) -> Moments:
    """The moments of `x @ kernel` without forming it: mean(x) W and diag(W' cov(x) W)."""
    rows = x.reshape(-1, x.shape[-1])
    mean = rows.mean(0)
    return matmul(mean, kernel), (matmul(covariance(rows - mean), kernel) * kernel).sum(0)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def activate(x: Array, slope: float) -> Array:
    """Leaky ReLU; slope 0 is ReLU. It is monotone, so it commutes with max."""
    return jnp.maximum(x, slope * x) if slope else jnp.maximum(x, 0)


# The output tells the input's sign and is kept anyway, so the gradient needs nothing else stored.
activate.defvjp(
    lambda x, slope: (activate(x, slope),) * 2,
    lambda slope, output, cotangent: (jnp.where(output > 0, cotangent, slope * cotangent),),
)
