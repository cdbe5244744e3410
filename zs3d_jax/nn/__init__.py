"""Layers: arrays in, arrays out. These are public; docs/own_method.md has their shapes."""

from zs3d_jax.nn.edge_conv import EdgeConv
from zs3d_jax.nn.encoders import Dgcnn, EdgeConvNet, PointNet
from zs3d_jax.nn.neighbours import knn
from zs3d_jax.nn.pointwise import SharedLayer
from zs3d_jax.nn.pooling import MaxPooling, NetVlad

__all__ = ["Dgcnn", "EdgeConv", "EdgeConvNet", "MaxPooling", "NetVlad", "PointNet", "SharedLayer", "knn"]
