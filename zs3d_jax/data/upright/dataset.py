"""Puts all the scans of a dataset upright, with one decision for them all."""

import itertools
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright.frame import Frame, fits_limits
from zs3d_jax.data.upright.scan import checked_rows, common_frame, find_frame, scan_surfels
from zs3d_jax.data.upright.split import measure, upright_points
from zs3d_jax.data.upright.strays import usable_rows
from zs3d_jax.geometry.rows import in_chunks, some_rows
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import parse_units

WITNESSES = 6  # Scans, spread through the dataset, that the decision rests on.

Scans = Mapping[str, Callable[[], Cloud]]


def own_scans(scans: Scans, up_axis: str | None, units: str | None, name: str) -> Iterator[tuple[str, Cloud]]:
    """Each scan's usable points: level, z up and in metres. What a file states holds for that file."""
    readers, frames = list(scans.values()), {}
    for number, (room, read) in enumerate(scans.items()):
        cloud, notes = read(), list[str]()
        if (stated := _stated(cloud)) not in frames:
            later = (
                readers[row]() for row in number + 1 + some_rows(len(readers) - number - 1, WITNESSES - 1)
            )
            alike = (other for other in itertools.chain([cloud], later) if _stated(other) == stated)
            surveyed = ((other, scan_surfels(other, usable_rows(other))) for other in alike)
            frames[stated], notes = common_frame(surveyed, cloud, up_axis, parse_units(units), name)
        if notes:
            log.warning("%s: %s.", name, "; ".join(notes))
        usable = checked_rows(cloud, room)
        shared = frames[stated]
        frame, notes = find_frame(cloud, scan_surfels(cloud, usable), shared.up_axis, shared.units, room)
        for note in notes:
            log.warning("%s: %s.", room, note)
        yield room, _within_limits(upright_points(cloud, usable, frame), frame, room)


def _stated(cloud: Cloud) -> tuple[object, ...]:
    return cloud.up_axis, cloud.units, bool(cloud.crs)


def published_scans(scans: Scans, up_axis: str | None, units: str | None) -> Iterator[tuple[str, Cloud]]:
    """Each scan's points as they were published. Nothing is guessed, so scores stay comparable."""
    frame = Frame(up_axis or "z", parse_units(units) or "m")
    for room, read in scans.items():
        cloud = read()
        points = upright_points(Cloud(cloud.xyz, cloud.rgb, cloud.labels), checked_rows(cloud, room), frame)
        yield room, _within_limits(points, frame, room)


def _within_limits(points: Cloud, frame: Frame, name: str) -> Cloud:
    """Strays stay, to be scored like any point, unless they lie so far off that the file would lose precision."""
    if fits_limits(np.ptp(points.xyz, axis=0)):
        return points
    held = in_chunks(measure(points, frame, name).body.holds, points.xyz)
    log.warning("%s: dropped %d stray points.", name, np.sum(~held))
    return upright_points(points, held, Frame())
