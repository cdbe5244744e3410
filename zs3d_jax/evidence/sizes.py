"""A shape's box as evidence: its proportions, and its real size where its unit is known."""

from collections.abc import Sequence

import numpy as np

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.semantics.catalogue import Thing
from zs3d_jax.semantics.hint_sheets import MAX_UNSTATED_METRES

SPREAD = 0.15  # Of a class's log sides about its hint.
ANY_SPREAD = 0.6  # The same for shapes at large, about a cube.
TAILS = 3  # Student's t: many a shape is far from its class's typical size.
THINNEST = 0.03  # Below this share of the longest side, thickness is mostly noise.
# Of the log of a thing's real size: about its hint, and about the catalogue's one size for all of its kind.
HINTED_SPREAD, USUAL_SPREAD = 0.3, 1.3
# The same of its proportions; and the usual fit of a shape to its own name's, for a name that has none.
USUAL_PROPORTIONS, NO_PROPORTIONS = 0.7, -0.6


def size_evidence(sides: np.ndarray, hints: np.ndarray) -> Evidence:
    """(M, 3) and (U, 3) of length, width, height -> (M, U): log p(sides | hint) - log p(sides)."""
    evidence = np.zeros((len(sides), len(hints)), np.float32)
    hinted = np.isfinite(hints).sum(1) >= 2  # A proportion takes two sides.
    for column in np.flatnonzero(hinted):
        given = np.isfinite(hint := _longer_first(hints[column]))
        shapes = _proportions(sides[:, given])
        evidence[:, column] = _log_t(shapes - _proportions(hint[given]), SPREAD) - _log_t(shapes, ANY_SPREAD)
    return Evidence(evidence, hinted)


def real_size_evidence(sides: np.ndarray, hints: np.ndarray, usual: np.ndarray) -> Evidence:
    """(M, 3) sides, (U, 3) hints and usual sizes, all in metres or NaN -> (M, U) from -1 to 0.

    It only says that another name fits better. So a size that fits no name says nothing, as with a wrong unit,
    and a name of no known size loses nothing. It is bounded, since a model may be a miniature.
    """
    sides = sides + THINNEST * sides.max(axis=1, keepdims=True) * (sides == 0)
    # The middle side, since bars and pipes come in any length, and sheets in any thickness.
    misfits = np.log(np.median(sides, axis=1, keepdims=True) / np.median(usual, axis=1)) / USUAL_SPREAD
    # A taller hint is likely in centimetres, and gives proportions alone.
    for column in np.flatnonzero((hints > 0).any(axis=1) & ~(hints[:, 2] > MAX_UNSTATED_METRES)):
        given = (hint := _longer_first(hints[column])) > 0
        ratio = np.linalg.norm(sides[:, given], axis=1) / np.linalg.norm(hint[given])
        misfits[:, column] = np.log(ratio) / HINTED_SPREAD
    fits = np.exp(-(misfits**2) / 2)
    return Evidence(np.nan_to_num(fits - np.fmax.reduce(fits, axis=1, keepdims=True, initial=0)))


def proportion_evidence(sides: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """(M, 3) sides and (U, 3) usual sizes or NaN -> (M, U), at most 0, whichever way up the shape lies."""
    offsets = _proportions(np.sort(sides))[:, None] - _proportions(np.sort(usual))
    fits = -np.log1p((offsets**2).sum(axis=2) / USUAL_PROPORTIONS**2)
    return np.where(np.isnan(fits), NO_PROPORTIONS, fits)


def usual_sizes(meanings: Sequence[Sequence[Thing]]) -> np.ndarray:
    """(U, 3) in metres; NaN for a name that is broad, or that means nothing or several things."""
    return np.array([own[0].size if len(own) == 1 and own[0].size else [np.nan] * 3 for own in meanings])


def guessed_hints(sides: np.ndarray, labels: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
    """Hints for labelled classes as a person might give them: each one's median box, a little off."""
    medians = np.array([np.median(sides[labels == label], axis=0) for label in classes])
    return (medians + 1e-6) * np.random.default_rng(seed).lognormal(0, SPREAD, medians.shape)


def _longer_first(hint: np.ndarray) -> np.ndarray:
    """A box's length is its longer level side, whatever the user calls it."""
    return hint[[1, 0, 2]] if hint[1] > hint[0] else hint


def _proportions(sides: np.ndarray) -> np.ndarray:
    logs = np.log(sides / sides.max(-1, keepdims=True).clip(1e-12) + THINNEST)
    return logs - logs.mean(-1, keepdims=True)


def _log_t(residuals: np.ndarray, spread: float) -> np.ndarray:
    free = residuals.shape[1] - 1
    return -(TAILS + free) / 2 * np.log1p((residuals**2).sum(1) / (TAILS * spread**2)) - free * np.log(spread)
