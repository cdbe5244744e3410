"""PFNet's three networks. Each takes the class vectors (classes, D) and a label for each of B points."""

import flax.linen as nn
from jax import Array

from zs3d_jax.methods.generative.classifier import SLOPE


class Conditioned(nn.Module):
    """A hidden layer on [x, w_y]. A class's vector is projected once, and not once a point."""

    width: int

    @nn.compact
    def __call__(self, x: Array, vectors: Array, labels: Array) -> Array:
        # Scaled so that a unit vector weighs as much as a standardised input.
        # It starts at zero: the part of an unseen name that no seen one spans would meet random weights.
        project = nn.Dense(self.width, use_bias=False, kernel_init=nn.initializers.zeros)
        condition = project(vectors * vectors.shape[1] ** 0.5)
        return nn.leaky_relu(nn.Dense(self.width)(x) + condition[labels], SLOPE)


class Generator(nn.Module):
    """G(w_y, z): noise (B, Z) -> standardised point features (B, F)."""

    hidden: int
    features: int

    @nn.compact
    def __call__(self, noise: Array, vectors: Array, labels: Array) -> Array:
        return nn.Dense(self.features)(Conditioned(self.hidden)(noise, vectors, labels))


class Critic(nn.Module):
    """D(x, w_y): features (B, F) -> (B,)."""

    hidden: int

    @nn.compact
    def __call__(self, features: Array, vectors: Array, labels: Array) -> Array:
        return nn.Dense(1)(Conditioned(self.hidden)(features, vectors, labels))[:, 0]


class Regularizer(nn.Module):
    """<R(x), W>: features (B, F) -> logits over all classes, seen and unseen."""

    hidden: int

    @nn.compact
    def __call__(self, features: Array, vectors: Array) -> Array:
        projection = self.param("projection", nn.initializers.lecun_normal(), (self.hidden, vectors.shape[1]))
        return nn.leaky_relu(nn.Dense(self.hidden)(features), SLOPE) @ (projection @ vectors.T)
