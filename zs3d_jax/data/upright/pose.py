"""Chooses a scan's up axis and unit. What the file states, else z up in metres, yields only to strong evidence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.data.axes import TURNS, UNITS, metres_in, to_z_up
from zs3d_jax.data.upright.frame import Frame, fits_limits
from zs3d_jax.data.upright.networks import POSE_MEMBERS, SCALE_MODES, pose_network, shipped
from zs3d_jax.data.upright.surfels import Surfels
from zs3d_jax.data.upright.tilt import find_levelling
from zs3d_jax.geometry.boxes import plan_axes
from zs3d_jax.geometry.grid import voxel_keys
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.io.errors import InputError

Units = str | float

PROBES = 1024  # Surfels that the network reads.
MIN_FLAT = 0.04  # Of the surfels. Noise has up to 0.01, and a real room of only 500 points 0.1.
RAY_WIDTHS, GAP = (2.5, 10), 2.5  # In spacings of the surfels. A longer gap ends a surface.
USUAL_SPACING, TAILS = 0.08, 5  # The scale's prior mean, in metres, and its Student-t's degrees of freedom.
# The evidence, in nats, that each choice needs against the default. Each is a little more than any
# development scan, whole or cut, gives wrongly. The axes that files seldom have need more.
AXIS_COSTS = {"z": 6.0, "y": 6.0, "-y": 6.0, "-z": 12.0, "x": 9.0, "-x": 9.0}
FLIP_COST = 7.0  # A negative axis needs this against its opposite too, since a ceiling can look like a floor.
UNIT_COST = 2.0  # For a named unit.
SCALE_COST = 6.0  # For a scale with no name, or against a file's own unit.
IMPOSSIBLE = 100.0  # For a size that no scan may have.
SCALES = np.geomspace(1e-4, 1e2, 1400)  # Metres to a unit, 1% apart.
MAX_SCALE_ERROR = 0.15  # A scale that is known less well is not used.


class Reading(NamedTuple):
    """What the network makes of one scan, with each of `TURNS` up."""

    axes: np.ndarray  # (members, 6) log-probabilities
    scales: np.ndarray  # (members, 6, 3 * SCALE_MODES)
    spacing: float  # Of its surfels, in its own unit.
    extent: np.ndarray  # (3,), in that unit too
    inside: float  # The probability that it shows the inside of a building.

    @classmethod
    def of(cls, surfels: Surfels) -> "Reading":
        probes = both_ways_up(np.stack([probe(surfels, axis, PROBES) for axis in "zyx"]))
        outputs = np.stack([pose_network(shipped(f"pose{m}"), probes) for m in range(POSE_MEMBERS)])
        axes = special.log_softmax(outputs[..., 0], axis=1)
        inside = np.sum(np.exp(axes) * special.expit(outputs[..., 1])) / POSE_MEMBERS
        inside *= surfels.flat.mean() > MIN_FLAT
        return cls(axes, outputs[..., 2:], surfels.spacing, np.ptp(surfels.xyz, axis=0), float(inside))

    @property
    def likeliest_axis(self) -> str:
        return list(TURNS)[int(self.axes.mean(0).argmax())]

    def evidence(self, metres: np.ndarray) -> np.ndarray:
        """(K,) metres to a unit -> (6, K) log-densities of each axis with each of those."""
        joint = self.axes[..., None] + scale_density(self.scales[:, :, None], metres * self.spacing)
        return special.logsumexp(joint, axis=0, b=1 / len(joint))


def probe(surfels: Surfels, axis: str, count: int) -> np.ndarray:
    """(count, F): what lies above, below and beside some surfels with this axis up. Lengths are in spacings."""
    surfels = surfels.moved(to_z_up(np.eye(3), axis).T)
    surfels = surfels.moved(levelling := find_levelling(surfels))
    turn = np.eye(3)
    turn[:2, :2] = plan_axes(surfels.heading).T
    surfels = surfels.moved(turn)
    xyz, rows = surfels.xyz / surfels.spacing, np.resize(some_rows(len(surfels.xyz), count), count)
    rays = np.stack([_rays(xyz, way, rows) for way in range(3)], 1)  # (count, 3 axes, 2 ways, R)
    layers = np.rint(xyz - xyz.min(0)).astype(int).T
    crowds = np.stack([np.convolve(np.bincount(at), np.ones(3))[at[rows] + 1] for at in layers], 1)
    of_axes = np.stack([np.abs(surfels.normal[rows]), np.log(crowds / len(xyz)) / 3 + 1], -1)
    # Turning or mirroring the plan should change nothing, so the level axes and their ways are put in order.
    is_reversed = (rays[:, :, :1, -2:-1] > rays[:, :, 1:, -2:-1]) & (np.arange(3) < 2)[:, None, None]
    table = np.dstack([np.where(is_reversed, rays[:, :, ::-1], rays).reshape(count, 3, -1), of_axes])
    order = np.where(of_axes[:, :1, 0] > of_axes[:, 1:2, 0], [2, 0, 1], [2, 1, 0])
    table = np.take_along_axis(table, order[..., None], 1).reshape(count, -1)
    tilt = np.log1p(Frame(levelling=levelling).tilt) / 2
    return np.column_stack([table, surfels.flat[rows], np.full(count, tilt)]).astype(np.float32)


def both_ways_up(probes: Any) -> Any:
    """(..., 3, S, F) for z, y and x -> (..., 6, S, F) for `TURNS`. The first columns look down, and the next up."""
    xp, count = probes.__array_namespace__(), 4 * len(RAY_WIDTHS) + 1
    down, up, rest = probes[..., :count], probes[..., count : 2 * count], probes[..., 2 * count :]
    return xp.concatenate([probes, xp.concatenate([up, down, rest], -1)], -3) - 0.5


def _rays(xyz: np.ndarray, axis: int, rows: np.ndarray) -> np.ndarray:
    """(S, 2, R) each way: the surface's end, the gap after it, the last hit, their count, and the scan's end."""
    along, lengths = xyz[:, axis] - xyz[:, axis].min(), []
    span = along.max() + 2 * GAP
    for width in RAY_WIDTHS:
        start = voxel_keys(np.delete(xyz, axis, 1), width) * span
        keys, own, start = np.sort(start + along), (start + along)[rows], start[rows]
        ends = np.flatnonzero(np.diff(keys, prepend=-np.inf, append=np.inf) > GAP)
        place, first, last = np.searchsorted(keys, [own, start - GAP / 2, start + span - GAP])
        low, high = ends[np.searchsorted(ends, place, "right") + np.array([[-1], [0]])]
        before, after = keys[np.maximum(low - 1, first)], keys[np.minimum(high, last - 1)]
        lengths += [
            (own - keys[low], keys[high - 1] - own),
            (keys[low] - before, after - keys[high - 1]),
            ((place - first) / width, (last - 1 - place) / width),
            (own - keys[first], keys[last - 1] - own),
        ]
    low, high = np.percentile(along, [1, 99])
    return np.log1p(np.clip([*lengths, (along[rows] - low, high - along[rows])], 0, None)).T / 3


def scale_density(mixture: Any, spacing: Any) -> Any:
    """The log-density of log(`spacing`), in metres, under (..., 3 * SCALE_MODES) mixtures of Student-t modes."""
    xp = mixture.__array_namespace__()
    logits, means, widths = (mixture[..., part * SCALE_MODES : (part + 1) * SCALE_MODES] for part in range(3))
    errors, widths = xp.log(spacing / USUAL_SPACING)[..., None] - means, 0.04 + xp.exp(widths - 1.5)
    shares = xp.exp(logits - logits.max(-1, keepdims=True))
    modes = (1 + (errors / widths) ** 2 / TAILS) ** (-(TAILS + 1) / 2) / widths
    normaliser = special.betaln(0.5, TAILS / 2) + np.log(TAILS) / 2
    return xp.log((shares * modes).sum(-1) / shares.sum(-1)) - normaliser


def choose(
    readings: Sequence[Reading],
    default: Frame,
    up_axis: str | None,
    units: Units | None,
    is_stated: bool,
    name: str,
) -> tuple[str, Units]:
    """For scans that share an axis and a unit. `up_axis` and `units` are final if they are given.

    `is_stated` says whether the default unit is the files' own.
    """
    if np.mean([reading.inside for reading in readings]) < 0.5:
        return default.up_axis, default.units
    named: list[Units] = [units] if units else list(dict.fromkeys([default.units, *UNITS]))
    metres = np.append(list(map(metres_in, named)), SCALES)
    # One dataset's scans are much alike, so they count for less than independent ones would.
    evidence = sum(reading.evidence(metres) for reading in readings) / np.sqrt(len(readings))
    of_named, of_scales = np.split(evidence, [len(named)], axis=1)
    unnamed = special.logsumexp(of_scales, axis=1, b=1 / len(SCALES)) - (np.inf if units else SCALE_COST)
    cost = SCALE_COST if is_stated else UNIT_COST
    scores = np.column_stack([of_named - cost * (np.arange(len(named)) > 0), unnamed])
    scores -= _axis_costs(scores.max(1), default.up_axis, up_axis)[:, None]
    extent = np.max([reading.extent for reading in readings], axis=0)
    extents = [np.abs(to_z_up(extent, axis)) for axis in TURNS]
    is_possible = np.array([[fits_limits(sides * metres_in(unit)) for unit in named] for sides in extents])
    scores[:, :-1] -= IMPOSSIBLE * ~is_possible
    row, column = divmod(int(scores.argmax()), scores.shape[1])
    if column < len(named):
        return list(TURNS)[row], named[column]
    low, middle, high = SCALES[np.searchsorted(special.softmax(of_scales[row]).cumsum(), [0.16, 0.5, 0.84])]
    if np.log(high / low) > 2 * MAX_SCALE_ERROR:
        raise InputError(
            f"{name} is in no usual unit, and shows too little to be measured. Give --units=NUMBER, "
            "the metres to one of its units: a known length over that length in the file."
        )
    return list(TURNS)[row], float(f"{middle:.3g}")


def _axis_costs(evidence: np.ndarray, default: str, given: str | None) -> np.ndarray:
    """(6,) for `TURNS`, from the evidence for each."""
    axes = np.array(list(TURNS))
    if given:
        return np.where(axes == given, 0, np.inf)
    costs = np.array([AXIS_COSTS["-z" if axis == f"-{default}" else axis] for axis in TURNS])
    costs[3:][evidence[3:] < evidence[:3] + FLIP_COST] = np.inf
    return np.where(axes == default, 0, costs)
