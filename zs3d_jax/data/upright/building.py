"""A scan put upright and cut into storeys and rooms, and the way back to its own points."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.data.upright.grid import Raster


@dataclasses.dataclass(frozen=True)
class Storey:
    """Heights are z in the upright frame, in metres."""

    floor_height: float
    ceiling_height: float | None


@dataclasses.dataclass(frozen=True, eq=False)
class Room:
    cloud: Cloud  # M finite points in metres, z up, with the floor at z = 0
    storey: int  # An index of the building's storeys.
    offset: np.ndarray  # (3,): from the room's frame to the upright one
    slope: Raster | None = None  # How far a ramp or a warped floor rises above the offset.

    def to_upright(self, xyz: np.ndarray) -> np.ndarray:
        """(N, 3) points of the room -> the upright frame. On a level floor, that is `xyz + offset`."""
        xyz = xyz + self.offset
        if self.slope is not None:
            xyz[:, 2] += self.slope.at(xyz)
        return xyz


@dataclasses.dataclass(frozen=True, eq=False)
class Building:
    source: Cloud  # The N points as they were given.
    frame: Frame
    storeys: list[Storey]  # The lowest first.
    rooms: list[Room]  # At least one.
    index: np.ndarray  # (N,): each point's row among all the rooms' points laid end to end, or -1

    @functools.cached_property
    def xyz(self) -> np.ndarray:
        """(N, 3): every point of the source, in the upright frame."""
        return self.to_upright(self.source.xyz)

    def to_upright(self, xyz: np.ndarray) -> np.ndarray:
        return self.frame.to_upright(xyz)

    def to_input(self, xyz: np.ndarray) -> np.ndarray:
        return self.frame.to_input(xyz)

    def gather(self, values: Iterable[np.ndarray], missing: Any) -> np.ndarray:
        """An (M, ...) array for each room -> (N, ...) in the source's order; `missing` for points in no room."""
        arrays = [np.asarray(array) for array in values]
        if [len(array) for array in arrays] != [len(room.cloud.xyz) for room in self.rooms]:
            raise ValueError("`gather` needs one array for each room, with a row for each of its points.")
        last = np.full((1, *arrays[0].shape[1:]), missing, arrays[0].dtype)
        return np.concatenate([*arrays, last])[self.index]
