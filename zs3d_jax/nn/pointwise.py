"""Dense, BatchNorm and activation, shared between points."""

import flax.linen as nn
from jax import Array

from zs3d_jax.nn.norm import Norm, activate, channel_moments, projected_moments
from zs3d_jax.nn.products import matmul, project

kernel_init = nn.initializers.he_normal()


class SharedLayer(nn.Module):
    """(..., C) -> (..., width)."""

    width: int
    slope: float = 0.0

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        kernel = self.param("kernel", kernel_init, (x.shape[-1], self.width))
        norm = Norm(self.width, name="norm")
        # The covariance costs more than the output does unless the layer widens, and has many rows.
        if train and x.shape[-1] >= min(self.width, x.size // x.shape[-1]):
            y = project(x, kernel)
            scale, shift = norm(lambda: channel_moments(y), train)
            return activate(y * scale + shift, self.slope)
        scale, shift = norm(lambda: projected_moments(x, kernel), train)
        return activate(project(x, kernel * scale) + shift, self.slope)


class LocalGlobalLayer(nn.Module):
    """A SharedLayer on [each point's feature, its cloud's pooled feature], which is never tiled.

    local (B, N, C), pooled (B, F) -> (B, N, width).
    """

    width: int
    slope: float = 0.0

    @nn.compact
    def __call__(self, local: Array, pooled: Array, train: bool) -> Array:
        channels = local.shape[-1]
        kernel = self.param("kernel", kernel_init, (channels + pooled.shape[-1], self.width))
        local_kernel, context = kernel[:channels], matmul(pooled, kernel[channels:])

        def moments() -> tuple[Array, Array]:
            # The law of total variance: within clouds, plus between them.
            centres = local.mean(1)
            within = projected_moments(local - centres[:, None], local_kernel)[1]
            mean, between = channel_moments(matmul(centres, local_kernel) + context)
            return mean, within + between

        scale, shift = Norm(self.width, name="norm")(moments, train)
        return activate(project(local, local_kernel * scale) + (context * scale + shift)[:, None], self.slope)
