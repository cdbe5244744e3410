"""Reads a scan with each up axis and unit, and scores how much like a building it then looks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.axes import TURNS, UNITS, metres_in, to_z_up
from zs3d_jax.data.upright.cues import Cues, Pose, is_inside
from zs3d_jax.data.upright.frame import Frame, fits_limits
from zs3d_jax.data.upright.surfels import Surfels
from zs3d_jax.data.upright.tilt import find_levelling

# Set by hand near a softmax fit that picks the true axis of training rooms.
WEIGHTS = Cues(
    height=2,
    tables=1.5,
    seating=0,  # This and the next only confirm a unit.
    clutter=0,
    doors=2.2,
    furniture=2,
    headroom=0.8,
    ceiling=3.1,
    floor=0.8,
    turning=1,
    light=4.2,
    tilt=1.5,
)
LOWEST = 1.2  # Metres. A unit in which the scan is lower than this is not tried.

Units = str | float


class Trial(NamedTuple):
    """A scan, or several, read with one up axis and one unit."""

    cues: Cues
    inside: float  # The share of the scans that then look like a building's inside.

    @property
    def score(self) -> float:
        return float(np.dot(WEIGHTS, self.cues))


Trials = dict[str, dict[Units, Trial]]  # By up axis, then by unit. Impossible units are left out.


def try_poses(surfels: Surfels, up_axis: str | None, units: Units | None) -> Trials:
    """Reads a scan with every axis and unit, or only with the one that is known."""
    trials: Trials = {}
    for axis in [up_axis] if up_axis else TURNS:
        turned = surfels.moved(to_z_up(np.eye(3), axis).T)
        levelling = find_levelling(turned)
        extent, trials[axis] = np.ptp(turned.xyz @ levelling.T, axis=0), {}
        for unit in [units] if units else UNITS:
            size = extent * metres_in(unit)
            if fits_limits(size) and (unit in (units, "m") or size[2] > LOWEST):
                pose = Pose.of(turned.moved(levelling, metres_in(unit)))
                trials[axis][unit] = Trial(pose.cues(Frame(levelling=levelling).tilt), is_inside(pose))
    return trials


def pooled(scans: Sequence[Trials]) -> Trials:
    """The mean over scans that share an axis and a unit."""

    def mean(trials: list[Trial]) -> Trial:
        cues, inside = zip(*trials, strict=True)
        return Trial(Cues(*np.mean(cues, axis=0)), float(np.mean(inside)))

    return {
        axis: {
            unit: mean([scan[axis][unit] for scan in scans])
            for unit in by_unit
            if all(unit in scan[axis] for scan in scans)
        }
        for axis, by_unit in scans[0].items()
    }
