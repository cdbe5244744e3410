"""A scan put upright and cut into storeys and rooms, and the way back to its own points."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import shapely

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.data.upright.grid import Raster


@dataclasses.dataclass(frozen=True)
class Storey:
    """Heights are z in the upright frame, in metres."""

    floor_height: float
    ceiling_height: float | None  # None if the scan shows none.
    # Inside the outer walls, in the upright frame.
    outline: shapely.Geometry = dataclasses.field(default_factory=shapely.Polygon, repr=False)

    @property
    def room_height(self) -> float | None:
        return None if self.ceiling_height is None else self.ceiling_height - self.floor_height

    @property
    def floor_area(self) -> float:
        return self.outline.area


class Space(NamedTuple):
    """A room as a surveyor counts it. Heights and the outline are in the upright frame, in metres."""

    storey: int
    outline: shapely.Polygon  # At the faces of its walls.
    floor_height: float
    ceiling_height: float | None


@dataclasses.dataclass(frozen=True, eq=False)
class Room:
    """What a model sees at once: a room with its walls, a part of a huge one, or the outside."""

    cloud: Cloud  # M finite points in metres, z up, with the floor at z = 0
    storey: int  # An index of the building's storeys.
    offset: np.ndarray  # (3,): from the room's frame to the upright one
    slope: Raster | None = None  # How far a ramp or a warped floor rises above the offset.
    space: int = 0  # Its number among the building's spaces, from 1; 0 for none.
    is_outside: bool = False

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
    spaces: list[Space] = dataclasses.field(default_factory=list)
    is_outdoors: bool = False  # Whether it plainly shows no inside.
    surface: float = 0  # Square metres of all but floors and ceilings, which is what takes time to label.

    @functools.cached_property
    def xyz(self) -> np.ndarray:
        """(N, 3): every point of the source, in the upright frame."""
        return self.to_upright(self.source.xyz)

    @property
    def summary(self) -> str:
        storeys, rooms = len(self.storeys), len(self.spaces)
        floors = ", ".join(f"{round(storey.floor_height, 2) + 0.0:.2f}" for storey in self.storeys)
        return (
            f"{self.frame.up_axis} up, in {self.frame.unit_name}; {storeys} storey{'s' * (storeys != 1)}, "
            f"with floors at {floors} m (--floors overrides this); {rooms} room{'s' * (rooms != 1)}"
        )

    @functools.cached_property
    def firsts(self) -> np.ndarray:
        """Where each room's points start when all are laid end to end, and then their total."""
        return np.cumsum([0, *(len(room.cloud.xyz) for room in self.rooms)])

    def points_at(self, rows: np.ndarray) -> np.ndarray:
        """Ascending rows of the rooms' points -> their places in the upright frame."""
        parts = zip(
            self.rooms, self.firsts, np.split(rows, np.searchsorted(rows, self.firsts[1:-1])), strict=False
        )
        return np.concatenate(
            [room.to_upright(room.cloud.xyz[own - first]) for room, first, own in parts if len(own)]
        )

    def room_of(self, rows: np.ndarray) -> Room:
        """The one that has most of these ascending rows."""
        return self.rooms[np.diff(np.searchsorted(rows, self.firsts)).argmax()]

    def to_upright(self, xyz: np.ndarray) -> np.ndarray:
        return self.frame.to_upright(xyz)

    def to_input(self, xyz: np.ndarray) -> np.ndarray:
        return self.frame.to_input(xyz)

    def of_rooms(self, number: Callable[[Room], int]) -> np.ndarray:
        """(N,): a number of each point's room; 0 for a point in none."""
        return self.gather((np.full(len(room.cloud.xyz), number(room), np.int32) for room in self.rooms), 0)

    def gather(self, values: Iterable[np.ndarray], missing: Any) -> np.ndarray:
        """An (M, ...) array for each room -> (N, ...) in the source's order; `missing` for points in no room."""
        arrays = [np.asarray(array) for array in values]
        if [len(array) for array in arrays] != [len(room.cloud.xyz) for room in self.rooms]:
            raise ValueError("`gather` needs one array for each room, with a row for each of its points.")
        last = np.full((1, *arrays[0].shape[1:]), missing, arrays[0].dtype)
        return np.concatenate([*arrays, last])[self.index]
