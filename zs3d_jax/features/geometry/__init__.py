"""Geometry evidence: a small colour-free network that has learnt indoor classes from generated rooms alone."""

from zs3d_jax.data.indoor import GEOMETRY_CLASSES
from zs3d_jax.features.geometry.labelling import WEIGHTS, label_patches

__all__ = ["GEOMETRY_CLASSES", "WEIGHTS", "label_patches"]
