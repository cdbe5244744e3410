"""From a scan as it was saved to a building."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from zs3d_jax.data.axes import metres_in, with_z_scaled
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.precision import check_precision
from zs3d_jax.data.upright import grid
from zs3d_jax.data.upright.building import Building
from zs3d_jax.data.upright.cues import Pose, is_inside
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.data.upright.guess import choose
from zs3d_jax.data.upright.split import measure, split, upright_points
from zs3d_jax.data.upright.strays import FEW_POINTS, usable_rows
from zs3d_jax.data.upright.surfels import Surfels
from zs3d_jax.data.upright.survey import survey, voxel_in_any_unit
from zs3d_jax.data.upright.tilt import find_levelling
from zs3d_jax.data.upright.trials import pooled, try_poses
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import parse_units

MAX_POINTS, MAX_SURFELS = 600_000, 30_000  # That the choice of a frame rests on.
REACH = 0.5  # Metres. A stray any further from the rooms is left without a value.
MAX_STEP = 0.02  # Metres. Coordinates in coarser steps blur what stands out from a wall.


def upright_scan(
    cloud: Cloud, up_axis: str | None = None, units: str | float | None = None, name: str = ""
) -> Building:
    """The axis and the unit are those given, else those that the cloud states, else what its shape shows."""
    name, usable = name or "The scan", checked_rows(cloud, name)
    frame, notes = find_frame(
        cloud, usable, up_axis or cloud.up_axis, parse_units(units) or cloud.units, name
    )
    points = upright_points(cloud, usable, frame)
    found = measure(points, frame, name)
    building = split(cloud, usable, frame, points, found, REACH)
    if strays := np.sum(usable & (building.index < 0)):
        notes.append(f"left out {strays:,} stray point{'s' * int(strays > 1)}")
    if notes:
        log.warning("%s: %s.", name, "; ".join(notes))
    if len(found.surfels.z) >= FEW_POINTS and not is_inside(Pose.of(found.surfels)):
        log.warning(
            "%s does not look like the inside of a building, and these models are for rooms. "
            "If it is one, check --up_axis and --units.",
            name,
        )
    return building


def split_scan(cloud: Cloud) -> Building:
    """For a cloud known to be level, z up and in metres. Strays take the values of the nearest room point."""
    usable, frame = checked_rows(cloud, ""), Frame()
    points = upright_points(cloud, usable, frame)
    return split(cloud, usable, frame, points, measure(points, frame, "The scan"), np.inf)


def find_frame(
    cloud: Cloud, usable: np.ndarray, up_axis: str | None, units: str | float | None, name: str
) -> tuple[Frame, list[str]]:
    """The frame, with whichever of the axis and the unit is None guessed, and notes of what was decided."""
    frame, surfels = Frame(up_axis or "z", units or "m"), _surfels(cloud, usable)
    if surfels is not None and not (up_axis and units):
        frame = Frame(*choose(try_poses(surfels, up_axis, units), units, name))
    check_precision(cloud.xyz, name, MAX_STEP / metres_in(frame.units))
    if surfels is None:
        return dataclasses.replace(frame, height_scale=cloud.height_scale), []
    levelling = find_levelling(surfels.moved(frame.rotation.T))
    pivot = frame.to_upright(grid.middle(surfels.xyz))
    frame = dataclasses.replace(frame, levelling=levelling, pivot=pivot, height_scale=cloud.height_scale)
    levelled = [f"levelled by {frame.tilt:.1f} degrees"] if frame.tilt else []
    return frame, _guesses(frame, up_axis, units) + levelled


def common_frame(clouds: Iterable[Cloud], up_axis: str | None, units: str | float | None, name: str) -> Frame:
    """One axis and one unit for several scans: those given, else what the scans show together."""
    trials = []
    for cloud in clouds:
        usable = usable_rows(cloud)
        if usable.any() and (surfels := _surfels(cloud, usable)):
            trials.append(try_poses(surfels, up_axis, units))
    if not trials:
        return Frame(up_axis or "z", units or "m")
    frame = Frame(*choose(pooled(trials), units, name))
    if notes := _guesses(frame, up_axis, units):
        log.warning("%s: %s.", name, "; ".join(notes))
    return frame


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


def _surfels(cloud: Cloud, usable: np.ndarray) -> Surfels | None:
    """In the cloud's own axes, and the unit of its x. None if it has too few points to show a surface."""
    rows = np.flatnonzero(usable)
    rows = rows[some_rows(len(rows), MAX_POINTS)]
    xyz, rgb = cloud.xyz[rows], None if cloud.rgb is None else cloud.rgb[rows]
    if samples := sample_faces(cloud, MAX_POINTS // 3, np.random.default_rng(0)):
        xyz, rgb = samples.xyz, samples.rgb
    if len(xyz) < FEW_POINTS:
        return None
    xyz = with_z_scaled(xyz, cloud.height_scale)
    surfels = survey(xyz, rgb, voxel_in_any_unit(xyz), MAX_SURFELS).surfels
    return surfels if len(surfels.z) >= FEW_POINTS else None


def _guesses(frame: Frame, up_axis: str | None, units: str | float | None) -> list[str]:
    """What was taken from the evidence, with the flag that overrides it."""
    notes = []
    if not up_axis and frame.up_axis != "z":
        notes.append(f"looks {frame.up_axis} up, so it was turned (--up_axis overrides this)")
    if not units and frame.units != "m":
        notes.append(f"looks measured in {frame.units}, so it was rescaled (--units overrides this)")
    return notes
