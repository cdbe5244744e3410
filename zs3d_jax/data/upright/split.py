"""Cuts a scan whose frame is known into storeys and rooms, and leaves its strays out."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from zs3d_jax.data.axes import UNITS, metres_in
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.building import Building, Room
from zs3d_jax.data.upright.frame import MAX_EXTENT, MAX_HEIGHT, MIN_EXTENT, Frame, fits_limits
from zs3d_jax.data.upright.meshes import face_points
from zs3d_jax.data.upright.rooms import find_rooms
from zs3d_jax.data.upright.slopes import find_slope
from zs3d_jax.data.upright.storeys import find_floor, find_storeys, floor_depth, floor_or_foot, storey_of
from zs3d_jax.data.upright.strays import FEW_POINTS, usable_rows
from zs3d_jax.data.upright.surfels import Surfels
from zs3d_jax.data.upright.survey import Survey, survey
from zs3d_jax.geometry.groups import group_rows
from zs3d_jax.geometry.neighbours import kd_tree
from zs3d_jax.geometry.rows import in_chunks, some_rows
from zs3d_jax.io.errors import InputError

VOXEL = 0.05  # Metres.
MAX_POINTS, MAX_SURFELS = 1_500_000, 120_000  # That the decisions rest on.
TILE_POINTS, TILE_SIDE = 1_000_000, 30.0  # A hall with more points is cut into tiles no wider, in metres.


def upright_points(cloud: Cloud, usable: np.ndarray, frame: Frame) -> Cloud:
    """The usable points in the upright frame, and after them those that fill a coarse mesh's faces."""
    parts = [_rows(cloud, slice(None) if usable.all() else usable)]
    parts += filter(None, [face_points(cloud, metres_in(frame.units))])

    def joined(field: str) -> np.ndarray | None:
        arrays = [getattr(part, field) for part in parts]
        return arrays[0] if len(arrays) == 1 or arrays[0] is None else np.concatenate(arrays)

    return Cloud(frame.to_upright(np.asarray(joined("xyz"))), joined("rgb"), joined("labels"))


def measure(points: Cloud, frame: Frame, name: str) -> Survey:
    """Surveys upright points, and refuses a scan of an impossible size."""
    found = survey(points.xyz[some_rows(len(points.xyz), MAX_POINTS)], None, VOXEL, MAX_SURFELS)
    extent = np.ptp(found.surfels.xyz, axis=0)
    if not fits_limits(extent):
        unit = frame.units if isinstance(frame.units, str) else f"units of {frame.units:g} m"
        raise InputError(
            f"{name}, read in {unit}, measures {' x '.join(f'{side:,.2f}' for side in extent)} m; "
            f"a scan may be {MIN_EXTENT} to {MAX_EXTENT:,.0f} m across and {MAX_HEIGHT:.0f} m high. "
            f"Set --units to one of {', '.join(UNITS)} or to the metres in one unit, or remove stray far points."
        )
    return found


def split(
    cloud: Cloud, usable: np.ndarray, frame: Frame, points: Cloud, found: Survey, reach: float
) -> Building:
    """A stray or withheld point within `reach` of a room takes the values of the nearest point there."""
    (body, surfels), xyz = found, points.xyz
    storeys, held = find_storeys(surfels), in_chunks(body.holds, xyz)
    storey = np.where(held, storey_of(xyz[:, 2], storeys), -1).astype(np.int16)
    rooms, index, taken = [], np.full(len(xyz), -1, np.int64), 0
    for number, level in enumerate(storeys):
        own = surfels.part(storey_of(surfels.z, storeys) == number)
        floor, in_storey = level.floor_height, np.flatnonzero(storey == number)
        for rows, inside in _rooms(xyz, in_storey, own, floor, body.spacing):
            for members, room in _on_its_floor(points, rows, inside, number, floor, body.spacing):
                index[members] = np.arange(taken, taken + len(members))
                taken += len(members)
                rooms.append(room)
    source_index = np.full(len(usable), -1, np.int64)
    source_index[usable] = index[: usable.sum()]
    real = usable if cloud.withheld is None else usable_rows(dataclasses.replace(cloud, withheld=None))
    loose = np.flatnonzero(real & (source_index < 0))
    source_index[loose] = _nearest(xyz, index, frame.to_upright(cloud.xyz[loose]), reach)
    return Building(cloud, frame, storeys, rooms, source_index)


def _rooms(
    xyz: np.ndarray, rows: np.ndarray, surfels: Surfels, floor: float, spacing: float
) -> Iterator[tuple[np.ndarray, Surfels]]:
    """The rows and the surfels of each room of one storey."""
    own = xyz if len(rows) == len(xyz) else xyz[rows]
    plan = find_rooms(own, floor, spacing)
    room, surfel_room = in_chunks(plan.at, own), plan.at(surfels.xyz)
    del own
    for members in group_rows(room):
        yield rows[members], surfels.part(surfel_room == room[members[0]])


def _on_its_floor(
    points: Cloud, rows: np.ndarray, surfels: Surfels, storey: int, floor: float, spacing: float
) -> Iterator[tuple[np.ndarray, Room]]:
    """One room's rows and the room itself; in several pieces if it is huge, or has stairs going down."""
    slope, is_surveyed = None, len(surfels.z) >= FEW_POINTS / 4
    if is_surveyed:
        # A room may lie higher than its storey. One with no floor in the scan is taken not to.
        own = floor_or_foot(surfels)
        floor = own if find_floor(surfels) is not None or not 0 < own - floor < 1 else floor
        slope = find_slope(surfels, floor)
    height = points.xyz[rows, 2] - floor
    if slope is not None:
        height -= in_chunks(slope.at, points.xyz[rows])
    beneath = (height < -floor_depth(surfels, floor)) & is_surveyed
    pieces = [(tile, floor, slope) for tile in _tiles(points.xyz, rows[~beneath])]
    if _is_dense(points.xyz[rows[beneath]], spacing):
        pieces.append((rows[beneath], float(np.percentile(points.xyz[rows[beneath], 2], 1)), None))
    for members, base, rise in pieces:
        cloud = _rows(points, members)
        if rise is not None:
            cloud.xyz[:, 2] -= in_chunks(rise.at, cloud.xyz)
        offset = np.array([*(np.floor(axis.min()) for axis in cloud.xyz.T[:2]), base])
        np.subtract(cloud.xyz, offset, out=cloud.xyz)
        yield members, Room(cloud, storey, offset, rise)


def _is_dense(xyz: np.ndarray, spacing: float) -> bool:
    """Whether these points are a surface like the scan's own. A reflection is usually far thinner."""
    if len(xyz) < FEW_POINTS:
        return False
    points = grid.thinned(xyz[some_rows(len(xyz), MAX_POINTS)], VOXEL)[0]
    return grid.full_cells(points, 3.5 * VOXEL)[1] < 2.2 * spacing


def _tiles(xyz: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    if len(rows) <= TILE_POINTS:
        return [rows] if len(rows) else []
    tile = np.zeros(len(rows), np.int16)
    for axis in (xyz[rows, 0], xyz[rows, 1]):
        length = np.ptp(axis) + 1e-6
        count = int(np.ceil(length / TILE_SIDE))
        tile = tile * count + ((axis - axis.min()) * (count / length)).astype(np.int16)
    return [rows[members] for members in group_rows(tile)]


def _nearest(xyz: np.ndarray, index: np.ndarray, strays: np.ndarray, reach: float) -> np.ndarray:
    """For each stray, the index of about the nearest point in a room; -1 if that is out of reach."""
    if not len(strays):
        return index[:0]
    kept = np.flatnonzero(index >= 0)
    kept = kept[some_rows(len(kept), MAX_POINTS // 3)]
    tree = kd_tree(xyz[kept])
    return np.append(index[kept], -1)[tree.query(strays, eps=0.2, distance_upper_bound=reach)[1]]


def _rows(cloud: Cloud, rows: np.ndarray | slice) -> Cloud:
    rgb, labels = (None if field is None else field[rows] for field in (cloud.rgb, cloud.labels))
    return Cloud(cloud.xyz[rows], rgb, labels)
