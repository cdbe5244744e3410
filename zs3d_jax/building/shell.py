"""What a building's points show before any label: its walls, and the gaps in them."""

import itertools
import weakref
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.building.elevations import DEPTH, IS_WALL, read_elevations
from zs3d_jax.building.faces import Face, SlicedPoints, faces_of
from zs3d_jax.building.gaps import Gap, distinct, from_both_sides, gaps_in, kind_probabilities, points_in
from zs3d_jax.building.walls import Wall, find_walls
from zs3d_jax.data.upright import Building
from zs3d_jax.runtime.threads import ahead


class Shell(NamedTuple):
    points: SlicedPoints  # The rooms' points, laid end to end.
    faces: list[Face]
    kinds: list[np.ndarray]  # Each face's `kind_probabilities`.
    gaps: list[Gap]
    walls: list[Wall]


_SHELLS = weakref.WeakKeyDictionary[Building, Shell]()


def shell_of(building: Building) -> Shell:
    """It is worked out once, however often the building is labelled."""
    if building not in _SHELLS:
        _SHELLS[building] = _read(building)
    return _SHELLS[building]


def _read(building: Building) -> Shell:
    points = SlicedPoints(building.points_at(np.arange(building.firsts[-1])))
    colours = [room.cloud.rgb for room in building.rooms if room.cloud.rgb is not None]
    rgb, faces = np.concatenate(colours) if colours else None, faces_of(building.spaces)

    def of_face(face: Face, reading: np.ndarray) -> tuple[np.ndarray, list[Gap], bool]:
        kinds, is_wall = kind_probabilities(reading), reading[..., IS_WALL].mean() > 0
        return kinds.astype(np.float16), gaps_in(face, reading[..., DEPTH], kinds) if is_wall else [], is_wall

    def of_room(own: list[Face]) -> list[tuple[np.ndarray, list[Gap], bool]]:
        return list(map(of_face, own, read_elevations(points, rgb, own)))

    rooms = [list(own) for _, own in itertools.groupby(faces, lambda face: face.room)]
    found, walls = [one for room in ahead(of_room, rooms) for one in room], list[Wall]()
    built = [face for face, (_, _, is_wall) in zip(faces, found, strict=True) if is_wall]
    for storey, own in itertools.groupby(built, lambda face: face.storey):
        area = shapely.union_all([space.outline for space in building.spaces if space.storey == storey])
        walls += find_walls(list(own), area, points)
    kinds, gaps = [own for own, _, _ in found], distinct([gap for _, own, _ in found for gap in own])
    return Shell(
        points, faces, kinds, [points_in(from_both_sides(gap, faces, kinds), points) for gap in gaps], walls
    )
