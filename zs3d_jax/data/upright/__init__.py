"""The one step that puts a cloud upright: see docs/upright.md."""

from zs3d_jax.data.upright.building import Building, Room, Space, Storey
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.data.upright.scan import split_scan, upright_scan
from zs3d_jax.data.upright.shape import upright_shape

__all__ = ["Building", "Frame", "Room", "Space", "Storey", "split_scan", "upright_scan", "upright_shape"]
