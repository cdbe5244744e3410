"""Data made from nothing: simple sets for the demo, and varied scans that train the geometry network."""

from zs3d_jax.data.generated.demo import SHAPE_CLASSES, make_shape, write_rooms, write_shapes
from zs3d_jax.data.generated.demo_rooms import ROOM_CLASSES, make_room
from zs3d_jax.data.generated.furnishing import ROOM_KINDS
from zs3d_jax.data.generated.scenes import Scene, make_building, make_scanned_room
from zs3d_jax.data.indoor import GEOMETRY_CLASSES

__all__ = [
    "GEOMETRY_CLASSES",
    "ROOM_CLASSES",
    "ROOM_KINDS",
    "SHAPE_CLASSES",
    "Scene",
    "make_building",
    "make_room",
    "make_scanned_room",
    "make_shape",
    "write_rooms",
    "write_shapes",
]
