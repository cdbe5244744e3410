"""Geometry evidence: a small colour-free network that has learnt indoor classes from generated rooms alone."""

from zs3d_jax.features.geometry.labelling import WEIGHTS, label_patches
from zs3d_jax.semantics.indoor import GEOMETRY_CLASSES, KIND_OF, geometry_class

__all__ = ["GEOMETRY_CLASSES", "KIND_OF", "WEIGHTS", "geometry_class", "label_patches"]
