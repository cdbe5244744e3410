"""Data made from nothing: varied scans that train the shipped networks, and clean shapes and rooms for the demo."""

from zs3d_jax.data.generated.buildings import BUILDING_CLASSES, make_outdoor_scan, make_scanned_building
from zs3d_jax.data.generated.demo import (
    ROOM_CLASSES,
    SHAPE_CLASSES,
    make_room,
    make_shape,
    write_rooms,
    write_shapes,
)
from zs3d_jax.data.generated.furnishing import ROOM_KINDS
from zs3d_jax.data.generated.scenes import GEOMETRY_CLASSES, Scene, make_scanned_room

__all__ = [
    "BUILDING_CLASSES",
    "GEOMETRY_CLASSES",
    "ROOM_CLASSES",
    "ROOM_KINDS",
    "SHAPE_CLASSES",
    "Scene",
    "make_outdoor_scan",
    "make_room",
    "make_scanned_building",
    "make_scanned_room",
    "make_shape",
    "write_rooms",
    "write_shapes",
]
