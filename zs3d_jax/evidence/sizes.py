"""Size hints as evidence. A file's scale is arbitrary, so only proportions count."""

import numpy as np

from zs3d_jax.evidence.fusion import Evidence

SPREAD = 0.15  # Of a class's log sides about its hint.
ANY_SPREAD = 0.6  # The same for shapes at large, about a cube.
TAILS = 3  # Student's t: many a shape is far from its class's typical size.
THINNEST = 0.03  # Below this share of the longest side, thickness is mostly noise.


def size_evidence(sides: np.ndarray, hints: np.ndarray) -> Evidence:
    """(M, 3) and (U, 3) of length, width, height -> (M, U): log p(sides | hint) - log p(sides)."""
    evidence = np.zeros((len(sides), len(hints)), np.float32)
    hinted = np.isfinite(hints).sum(1) >= 2  # A proportion takes two sides.
    for column in np.flatnonzero(hinted):
        hint = hints[column]
        if hint[1] > hint[0]:  # A box's length is its longer level side, whatever the user calls it.
            hint = hint[[1, 0, 2]]
        given = np.isfinite(hint)
        shapes = _proportions(sides[:, given])
        evidence[:, column] = _log_t(shapes - _proportions(hint[given]), SPREAD) - _log_t(shapes, ANY_SPREAD)
    return Evidence(evidence, hinted)


def guessed_hints(sides: np.ndarray, labels: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
    """Hints for labelled classes as a person might give them: each one's median box, a little off."""
    medians = np.array([np.median(sides[labels == label], axis=0) for label in classes])
    return (medians + 1e-6) * np.random.default_rng(seed).lognormal(0, SPREAD, medians.shape)


def _proportions(sides: np.ndarray) -> np.ndarray:
    logs = np.log(sides / sides.max(-1, keepdims=True).clip(1e-12) + THINNEST)
    return logs - logs.mean(-1, keepdims=True)


def _log_t(residuals: np.ndarray, spread: float) -> np.ndarray:
    free = residuals.shape[1] - 1
    return -(TAILS + free) / 2 * np.log1p((residuals**2).sum(1) / (TAILS * spread**2)) - free * np.log(spread)
