"""Finds coordinates that were rounded to float32 far from the origin, whatever type they have now."""

import numpy as np

from zs3d_jax.io.errors import InputError

SAMPLE_ROWS = 20_000  # Spread through the cloud. Only these are checked, for speed.
MIN_POINTS = 30  # Fewer may lie on float32's steps by chance.
MAX_STEP_SHARE = 1 / 50  # Of a cloud's longest side. Coarser steps are wider than a chair's leg.
MIN_FILLED_STEPS = 0.9  # A deliberate grid leaves more of float32's steps empty.


def check_precision(xyz: np.ndarray, name: str, max_step: float | None = None) -> None:
    """Refuses (N, 3) points in steps over `max_step`, which by default depends on the cloud's size."""
    sample = xyz[:: len(xyz) // SAMPLE_ROWS + 1]
    sample = sample[(np.abs(sample) < np.finfo(np.float32).max / 2).all(axis=1) & sample.any(axis=1)]
    if len(sample) < MIN_POINTS:
        return
    low, middle, high = np.percentile(sample, [1, 50, 99], axis=0)
    steps = np.spacing(np.abs(middle).astype(np.float32))
    coarse = np.flatnonzero(steps > (max_step or MAX_STEP_SHARE * (high - low).max()))
    # An axis with finer detail than float32 holds shows that the cloud was never rounded.
    if not len(coarse) or any(_has_finer_detail(sample[:, axis]) for axis in coarse):
        return
    for axis in coarse[np.argsort(-steps[coarse])]:
        if _fills_steps(sample[:, axis], steps[axis]) and not _is_grid(sample, steps[axis]):
            raise InputError(
                f"{name} has lost its precision: {'xyz'[axis]} is near {middle[axis]:,.0f}, where float32 "
                f"moves in steps of {steps[axis]:.3g}. Export it again from the original, as float64 or LAS, "
                "or subtract an offset before it becomes float32."
            )


def _has_finer_detail(values: np.ndarray) -> bool:
    return len(np.unique(values.astype(np.float32))) < len(np.unique(values))


def _fills_steps(values: np.ndarray, step: float) -> bool:
    """Text and LAS round the values once more, so there nearly every step must be taken."""
    single = values.astype(np.float32)
    is_one_step = np.diff(np.unique(single)) <= step
    return bool(is_one_step.any() and ((single == values).all() or is_one_step.mean() > MIN_FILLED_STEPS))


def _is_grid(xyz: np.ndarray, step: float) -> bool:
    """Voxels and rasters have one point in each cell. Rounding piles points up."""
    cells = xyz[:, ~(xyz % step).any(axis=0)]
    return cells.shape[1] > 1 and len(np.unique(cells, axis=0)) == len(cells)
