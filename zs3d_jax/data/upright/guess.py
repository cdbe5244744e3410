"""Chooses a scan's up axis and unit from the cues. It keeps z and metres unless they are clearly wrong."""

from collections.abc import Iterable

import numpy as np

from zs3d_jax.data.upright.cues import Cues
from zs3d_jax.data.upright.trials import WEIGHTS, Trial, Trials, Units
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log

# The lead over z that each axis needs. Files are often y up or y down, and seldom anything else.
LEADS = {"z": 0.0, "y": 1.3, "-y": 1.3, "x": 3.0, "-x": 3.0, "-z": 3.0}
RESCALING = 1.5  # The further lead that a pose needs to overturn metres as well.
CONVINCING = 3.2  # The least score, beyond its lead, of a pose that is worth a turn.
SECOND_CUE = 0.15  # A pose must still lead by this much without its best cue.
TIE = 0.3  # Two poses whose scores are closer than this are in conflict.
# If metres show a table or a door too, a unit that leads them by less is ignored, and by more is taken.
DISPUTED_FROM, DISPUTED_TO = 2.0, 4.0


def choose(trials: Trials, stated_units: Units | None, name: str) -> tuple[str, Units]:
    """The up axis and the unit. `name` starts the message if the cues conflict."""
    units = [stated_units] if stated_units else _choose_units(trials)
    if len(units) > 1:
        raise InputError(_conflict(name, "units", units, "its unit"))
    default = next(iter(trials))
    poses = {axis: by_unit[units[0]] for axis, by_unit in trials.items() if units[0] in by_unit}
    margins = _better(poses, default)
    axes = [axis for axis, margin in margins.items() if margin > max(margins.values()) - TIE]
    if len(axes) > 1:
        raise InputError(_conflict(name, "up_axis", axes, "which way is up"))
    if not axes and default in poses:
        _mention_runner_up(poses, default, name)
    return axes[0] if axes else default, units[0]


def _mention_runner_up(poses: dict[str, Trial], default: str, name: str) -> None:
    """Two cues may prefer y or -y, but by too little to risk a turn."""
    negatives = [axis for axis in ("y", "-y") if axis in poses and _unseats(poses[axis], poses[default])]
    if negatives:
        axis = max(negatives, key=lambda axis: poses[axis].score)
        log.warning("%s is read as z up, but may be %s up. If it is, give --up_axis=%s.", name, axis, axis)


def _better(poses: dict[str, Trial], default: str, lead: float = 0) -> dict[str, float]:
    """The convincing poses that two cues prefer to the default, and by how much they clear their leads."""
    against = poses.get(default)
    margins = {
        axis: trial.score - LEADS[axis] - lead - (against.score if against else 0)
        for axis, trial in poses.items()
        if trial.inside >= 0.5
        and trial.score > CONVINCING + LEADS[axis]
        and (not against or _unseats(trial, against))
    }
    return {axis: margin for axis, margin in margins.items() if margin > 0}


def _choose_units(trials: Trials) -> list[Units]:
    """The units for the default axis, unless another axis and unit explain the scan far better."""
    default = next(iter(trials))
    units = {axis: likely for axis, by_unit in trials.items() if (likely := _likely_units(by_unit))}
    lead = RESCALING if units.get(default) == ["m"] else 0
    margins = _better({axis: trials[axis][likely[0]] for axis, likely in units.items()}, default, lead)
    return units.get(max(margins, key=lambda axis: margins[axis], default=default), ["m"])


def _unseats(trial: Trial, default: Trial) -> bool:
    """Whether the default is in doubt, and more than one cue speaks for the other pose."""
    cues = default.cues
    is_furnished_room = cues.height > 0.7 and cues.furniture > 0.55 and cues.tables > 0.35
    is_plausible = is_furnished_room and cues.light >= trial.cues.light - 0.15
    gains = np.multiply(WEIGHTS, np.subtract(trial.cues, cues))
    return not is_plausible and gains.sum() - gains.max() > SECOND_CUE


def _likely_units(trials: dict[Units, Trial]) -> list[Units]:
    """For one up axis, the best first. More than one is a conflict."""
    metres = trials.get("m")
    scores = {
        unit: trial.score
        for unit, trial in trials.items()
        if unit != "m" and trial.inside >= 0.5 and _outweighs(trial.cues, metres and metres.cues)
    }
    likely = [
        unit
        for unit in sorted(scores, key=lambda unit: -scores[unit])
        if scores[unit] > max(scores.values()) - TIE
    ]
    if likely and metres and max(metres.cues.tables, metres.cues.doors) > 0.6:
        lead = scores[likely[0]] - metres.score
        if lead < DISPUTED_TO:
            return ["m"] if lead < DISPUTED_FROM else [*likely, "m"]
    return likely or (["m"] if metres else [])


def _outweighs(cues: Cues, metres: Cues | None) -> bool:
    """Whether metres are implausible, and both the height and something else speak for the other unit."""
    if metres is None:  # No building is that large, which is one cue.
        return cues.height > -0.7
    if cues.height < 0.4 or cues.height < metres.height + 0.5:
        return False
    if metres.height < -1.8:  # A shaft some 30 m high or more.
        return True
    # Racks fill a warehouse to well over a third of its height, and crates have large flat sides.
    furnished = cues.furniture > 0.3 and cues.clutter > 0.5
    if metres.height < -0.9:  # A shaft about as high as it is wide.
        return furnished or cues.doors > 0.6
    if metres.height < -0.25:
        return cues.doors > 0.6 or (furnished and max(cues.tables, cues.seating) > 0.3)
    # In metres it would be a fair hall.
    return furnished and (cues.seating > 0.5 or min(cues.tables, cues.doors) > 0.6)


def _conflict(name: str, flag: str, options: Iterable[Units], doubt: str) -> str:
    flags = " or ".join(f"--{flag}={option}" for option in options)
    return f"{name} does not look z up and in metres, and the cues disagree on {doubt}. Give {flags}."
