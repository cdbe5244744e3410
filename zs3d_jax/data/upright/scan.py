"""From a scan as it was saved to a building."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import special

from zs3d_jax.data.axes import TURNS, metres_in, with_z_scaled
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.precision import check_precision
from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.building import Building
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.data.upright.pose import Reading, Units, choose
from zs3d_jax.data.upright.split import split
from zs3d_jax.data.upright.strays import FEW_POINTS, usable_rows
from zs3d_jax.data.upright.surfels import Surfels, survey, voxel_in_any_unit
from zs3d_jax.data.upright.tilt import find_levelling
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import parse_floors, parse_units

MAX_POINTS = 600_000  # That the choice of a frame rests on.
COARSER = (1.5, 1.0, 2.0)  # The middle of the voxel sizes that the network learnt from, and near their ends.
REACH = 0.5  # Metres. A stray any further from the rooms is left without a value.
MAX_STEP = 0.02  # Metres. Coordinates in coarser steps blur what stands out from a wall.


def upright_scan(
    cloud: Cloud,
    up_axis: str | None = None,
    units: Units | None = None,
    name: str = "",
    floors: str | Sequence[float] | None = None,
) -> Building:
    """The axis and the unit are those given, else those that the cloud states, unless its shape plainly differs.

    `floors` are the heights of the storeys' floors, in metres up from the origin. By default they are found.
    """
    name, floors, usable = name or "The scan", parse_floors(floors), checked_rows(cloud, name)
    surfels = scan_surfels(cloud, usable)
    frame, notes = find_frame(cloud, surfels, up_axis, parse_units(units), name)
    if cloud.survey and cloud.survey.is_too_coarse(frame.units):
        usable = usable_rows(cloud := cloud.survey.thinned_again(frame.units))
    building = split(cloud, usable, frame, REACH, floors, name)
    if strays := np.sum(usable & (building.index < 0)):
        notes.append(f"left out {strays:,} stray point{'s' * int(strays > 1)}")
    if notes:
        log.warning("%s: %s.", name, "; ".join(notes))
    log.info("%s: %s.", name, building.summary)
    if surfels and not floors and (building.is_outdoors or not building.spaces):
        log.warning(
            "%s does not look like the inside of a building, and these models are for rooms. "
            "If it is one, check --up_axis and --units.",
            name,
        )
    return building


def split_scan(cloud: Cloud, floors: Sequence[float] = ()) -> Building:
    """For a cloud known to be level, z up and in metres. Strays take the values of the nearest room point."""
    return split(cloud, checked_rows(cloud, ""), Frame(), np.inf, floors, "The scan")


def find_frame(
    cloud: Cloud, surfels: Surfels | None, up_axis: str | None, units: Units | None, name: str
) -> tuple[Frame, list[str]]:
    """The frame, with whichever of the axis and the unit is None chosen, and notes of what was decided."""
    frame, notes = common_frame([(cloud, surfels)], cloud, up_axis, units, name)
    check_precision(cloud.xyz, name, MAX_STEP / metres_in(frame.units))
    frame = dataclasses.replace(frame, height_scale=cloud.height_scale)
    if surfels is None:
        return frame, notes
    levelling = find_levelling(surfels.moved(frame.rotation.T))
    pivot = Frame(frame.up_axis, frame.units).to_upright(grid.middle(surfels.xyz))
    frame = dataclasses.replace(frame, levelling=levelling, pivot=pivot)
    return frame, notes + [f"levelled by {frame.tilt:.1f} degrees"] * bool(frame.tilt)


def common_frame(
    scans: Iterable[tuple[Cloud, Surfels | None]],
    stating: Cloud,
    up_axis: str | None,
    units: Units | None,
    name: str,
) -> tuple[Frame, list[str]]:
    """One axis and one unit for scans whose files state the same, with notes. A coordinate system is final."""
    default = Frame(up_axis or stating.up_axis or "z", units or stating.units or "m")
    if stating.crs:
        up_axis, units = up_axis or stating.up_axis, units or stating.units
    if up_axis and units:
        return default, []
    usual = list(TURNS) if up_axis else [default.up_axis]
    if not (readings := [_reading(cloud, surfels, usual) for cloud, surfels in scans if surfels]):
        return default, []
    frame, notes = Frame(*choose(readings, default, up_axis, units, bool(stating.units), name)), []
    if frame.up_axis != default.up_axis:
        notes.append(f"looks {frame.up_axis} up, so it was turned (--up_axis overrides this)")
    if frame.units != default.units:
        notes.append(f"looks measured in {frame.unit_name}, so it was rescaled (--units overrides this)")
    return frame, notes


def _reading(cloud: Cloud, surfels: Surfels, usual_axes: Sequence[str]) -> Reading:
    """The evidence for an axis varies by several nats with the voxel size, so a turn rests on three sizes."""
    first = Reading.of(surfels)
    if first.likeliest_axis in usual_axes:
        return first
    others = filter(None, (scan_surfels(cloud, usable_rows(cloud), coarser) for coarser in COARSER[1:]))
    axes = np.mean([first.axes, *(Reading.of(other).axes for other in others)], axis=0)
    return first._replace(axes=special.log_softmax(axes, axis=1))


def checked_rows(cloud: Cloud, name: str) -> np.ndarray:
    """`usable_rows`, with a count of the others in the log."""
    usable = usable_rows(cloud)
    if not usable.any():
        raise InputError(
            f"{name or 'The scan'} has no point with finite coordinates that is not withheld. Export it again."
        )
    if not usable.all():
        log.warning(
            "%s: dropped %d points that are NaN, infinite, withheld or 0 0 0.",
            name or "The scan",
            (~usable).sum(),
        )
    return usable


def scan_surfels(cloud: Cloud, usable: np.ndarray, coarser: float = COARSER[0]) -> Surfels | None:
    """In the cloud's own axes, and the unit of its x. None if it has too few points to show a surface."""
    rows = np.flatnonzero(usable)
    xyz = cloud.xyz[rows[some_rows(len(rows), MAX_POINTS)]]
    if samples := sample_faces(cloud, MAX_POINTS // 3, np.random.default_rng(0)):
        xyz = samples.xyz
    if len(xyz) < FEW_POINTS:
        return None
    xyz = with_z_scaled(xyz, cloud.height_scale)
    surfels = survey(xyz, coarser * voxel_in_any_unit(xyz)).surfels
    return surfels if len(surfels.xyz) >= FEW_POINTS else None
