"""Whether something of a given size and height could be a thing of the catalogue."""

from collections.abc import Sequence

import numpy as np

from zs3d_jax.semantics.catalogue import Thing

BLUR = 0.08  # Metres. It is added to each side, since a scan shows no finer differences.
TAILS = 4  # Student's t: many a thing is far from its usual size, or only partly scanned.
# Of the logarithms of length, width and height, and of the height of the middle. A width is often half hidden.
SPREADS, SHARES = np.array([0.4, 0.5, 0.4], np.float32), np.array([1, 0.5, 1, 1], np.float32)
# Metres: the spread of the middle, by where a thing stands.
ON_THE_FLOOR, IN_ONE_PLACE, ANYWHERE = 0.25, 0.4, 0.7
# Of objects at large.
ANY_BOX, ANY_SPREADS = (
    np.array([0.55, 0.3, 0.4, 0.9], np.float32),
    np.array([0.9, 0.9, 0.9, 0.7], np.float32),
)


def usual_boxes(things: Sequence[Thing | None]) -> np.ndarray:
    """(T, 4): length, width, height, and the height of the middle. A thing with no size has that of any."""
    sized = (
        (max(one.size[:2]), min(one.size[:2]), one.size[2], one.elevation or 0)
        if one and one.size
        else ANY_BOX
        for one in things
    )
    return np.array(list(sized), np.float32).reshape(-1, 4)


def box_fit(boxes: np.ndarray, things: Sequence[Thing | None]) -> np.ndarray:
    """(K, 4) -> (K, T): log p(box | thing) - log p(box), or 0 for a thing with no size."""
    spreads = np.array([_spreads(thing) for thing in things], np.float32).reshape(-1, 4)
    places = _places(boxes)
    return _log_t(places, _places(usual_boxes(things)), spreads) - _log_t(
        places, _places(ANY_BOX[None]), ANY_SPREADS[None]
    )


def _spreads(thing: Thing | None) -> np.ndarray:
    if not (thing and thing.size):
        return ANY_SPREADS
    return np.append(
        SPREADS,
        ON_THE_FLOOR if thing.stands == ("floor",) else ANYWHERE if thing.stands[1:] else IN_ONE_PLACE,
    )


def _places(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log(boxes[:, :3] + BLUR), boxes[:, 3]]).astype(np.float32)


def _log_t(places: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    terms = (
        share * ((TAILS + 1) / 2 * np.log1p(((own[:, None] - mean) / spread) ** 2 / TAILS) + np.log(spread))
        for share, own, mean, spread in zip(SHARES, places.T, means.T, spreads.T, strict=True)
    )
    return -np.sum(list(terms), axis=0)
