"""Cuts a scan whose frame is known into the parts that models see: each room, and the outside."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from zs3d_jax.data.axes import UNITS, metres_in
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.building import Building, Room
from zs3d_jax.data.upright.frame import MAX_EXTENT, MAX_HEIGHT, MIN_EXTENT, Frame, fits_limits
from zs3d_jax.data.upright.meshes import face_points
from zs3d_jax.data.upright.pose import Reading
from zs3d_jax.data.upright.spaces import Part, lay_out
from zs3d_jax.data.upright.strays import FEW_POINTS, usable_rows
from zs3d_jax.data.upright.surfels import Survey, survey
from zs3d_jax.geometry.grid import tiles
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.geometry.rows import in_chunks, some_rows
from zs3d_jax.io.errors import InputError

VOXEL = 0.05  # Metres.
MAX_POINTS = 1_500_000  # That the choice of strays rests on.
MAX_UNSEEN = 3.0  # Metres. A floor that the user gives may lie this far under the scan.
MIN_OUTDOORS = 10.0  # Metres. A shorter scan is never taken for a landscape.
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
    found = survey(points.xyz[some_rows(len(points.xyz), MAX_POINTS)], VOXEL)
    extent = np.ptp(found.surfels.xyz, axis=0)
    if not fits_limits(extent):
        raise InputError(
            f"{name}, read in {frame.unit_name}, measures {' x '.join(f'{side:,.2f}' for side in extent)} m; "
            f"a scan may be {MIN_EXTENT} to {MAX_EXTENT:,.0f} m across and {MAX_HEIGHT:.0f} m high. "
            f"Set --units to one of {', '.join(UNITS)} or to the metres in one unit, or remove stray far points."
        )
    return found


def split(
    cloud: Cloud, usable: np.ndarray, frame: Frame, reach: float, floors: Sequence[float], name: str
) -> Building:
    """A stray or withheld point within `reach` of a room takes the values of the nearest point there."""
    points = upright_points(cloud, usable, frame)
    found = measure(points, frame, name)
    low, high = np.percentile(found.surfels.xyz[:, 2], [0, 100])
    if beyond := [floor for floor in floors if not low - MAX_UNSEEN < floor < high]:
        raise InputError(
            f"--floors has {beyond[0]:g}, but {name} runs from {low:.2f} to {high:.2f}. "
            "Give heights in metres up from its origin."
        )
    xyz, rooms, taken = points.xyz, [], 0
    held, index = np.flatnonzero(in_chunks(found.body.holds, xyz)), np.full(len(xyz), -1, np.int64)
    layout = lay_out(xyz if len(held) == len(xyz) else xyz[held], found.surfels.heading, floors)
    for part in layout.parts:
        for members, room in _on_its_floor(points, held[part.rows], part, found.body.spacing):
            index[members] = np.arange(taken, taken + len(members))
            taken += len(members)
            rooms.append(room)
    source_index = np.full(len(usable), -1, np.int64)
    source_index[usable] = index[: usable.sum()]
    real = usable if cloud.withheld is None else usable_rows(dataclasses.replace(cloud, withheld=None))
    loose = np.flatnonzero(real & (source_index < 0))
    source_index[loose] = _nearest(xyz, index, frame.to_upright(cloud.xyz[loose]), reach)
    is_open = not floors and layout.outside > 0.5 and np.ptp(found.surfels.xyz, axis=0).max() > MIN_OUTDOORS
    is_outdoors = bool(is_open and Reading.of(found.surfels).inside < 0.5)  # Two networks must agree.
    return Building(
        cloud, frame, layout.storeys, rooms, source_index, layout.spaces, is_outdoors, layout.surface
    )


def _on_its_floor(
    points: Cloud, rows: np.ndarray, part: Part, spacing: float
) -> Iterator[tuple[np.ndarray, Room]]:
    """One part's rows and its room; in several pieces if it is huge, or has stairs going down."""
    is_beneath = points.xyz[rows, 2] < part.bottom
    beneath, above = rows[is_beneath], rows[~is_beneath]
    cuts = tiles(points.xyz[above], TILE_SIDE, 0) if len(above) > TILE_POINTS else ()
    groups = [above[tile[is_own]] for tile, is_own in cuts] or [above]
    pieces = [(own, part.floor, part.slope) for own in groups]
    if len(beneath) and (not len(above) or _is_dense(points.xyz[beneath], spacing)):
        pieces.append((beneath, float(np.percentile(points.xyz[beneath, 2], 1)), None))
    for members, base, rise in (piece for piece in pieces if len(piece[0])):
        cloud = _rows(points, members)
        if rise is not None:
            cloud.xyz[:, 2] -= in_chunks(rise.at, cloud.xyz)
        offset = np.array([*(np.floor(axis.min()) for axis in cloud.xyz.T[:2]), base])
        np.subtract(cloud.xyz, offset, out=cloud.xyz)
        yield members, Room(cloud, part.storey, offset, rise, part.space, part.is_outside)


def _is_dense(xyz: np.ndarray, spacing: float) -> bool:
    """Whether these points are a surface like the scan's own. A reflection is usually far thinner."""
    if len(xyz) < FEW_POINTS:
        return False
    points = grid.thinned(xyz[some_rows(len(xyz), MAX_POINTS)], VOXEL)[0]
    return grid.full_cells(points, 3.5 * VOXEL)[1] < 2.2 * spacing


def _nearest(xyz: np.ndarray, index: np.ndarray, strays: np.ndarray, reach: float) -> np.ndarray:
    """For each stray, the index of about the nearest point in a room; -1 if that is out of reach."""
    if not len(strays):
        return index[:0]
    kept = np.flatnonzero(index >= 0)
    kept = kept[some_rows(len(kept), MAX_POINTS // 3)]
    return np.append(index[kept], -1)[closest(xyz[kept], strays, reach)[1]]


def _rows(cloud: Cloud, rows: np.ndarray | slice) -> Cloud:
    rgb, labels = (None if field is None else field[rows] for field in (cloud.rgb, cloud.labels))
    return Cloud(cloud.xyz[rows], rgb, labels)
