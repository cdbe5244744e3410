"""Sorts shapes into groups of copies, and tells how each differs from the nearest before it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zs3d_jax.duplicates.aligning import handedness, is_in_place
from zs3d_jax.duplicates.surface import Surface
from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.neighbours import kd_tree
from zs3d_jax.runtime.threads import in_threads

KINDS = "identical", "moved", "mirrored", "scaled"
IDENTICAL, MOVED, MIRRORED, SCALED = range(len(KINDS))
# How far each invariant of a copy may be off. Stretching a part by 2% changes a proportion by 1.3% or more.
TOLERANCES = np.array([0.008, 0.008, 0.008, 0.02, 0.03, 0.06])
SAME_SIZE, SAME_PLACE = 0.008, 0.01  # The log of a ratio of radii; and a distance between centres, in radii.
KEPT_SURFACES = 16  # In each thread.


class Signature(NamedTuple):
    """All that is kept of every shape. Only those on a shortlist are read again."""

    invariants: np.ndarray
    centre: np.ndarray
    radius: float
    metres: float  # To its unit; NaN if that is unknown.
    digest: str  # Of its geometry.


class Copy(NamedTuple):
    shape: int
    original: int  # The shape before it in its group that it differs least from.
    kind: str
    scale: float  # Its size over the original's.


def groups_of(signatures: Sequence[Signature], surface_of: Callable[[int], Surface]) -> list[list[Copy]]:
    """Each group's copies, without its first shape. All match that one, so no chain joins unlike shapes."""
    scaled = np.array([one.invariants for one in signatures]).reshape(-1, len(TOLERANCES)) / TOLERANCES

    def groups_in(family: np.ndarray) -> Iterator[list[Copy]]:
        surface = functools.lru_cache(KEPT_SURFACES)(surface_of)
        while len(family) > 1:
            first, rest = int(family[0]), family[1:]
            hands = {first: 1}
            for shape in rest[np.abs(scaled[rest] - scaled[first]).max(axis=1) <= 1].tolist():
                is_same = signatures[shape].digest == signatures[first].digest
                if hand := 1 if is_same else handedness(surface(first), surface(shape)):
                    hands[shape] = hand
            if len(hands) > 1:
                yield list(_copies(hands, signatures, surface))
            family = np.setdiff1d(rest, list(hands))

    found = in_threads(lambda family: list(groups_in(family)), _families(scaled), "Comparing")
    return sorted((group for groups in found for group in groups), key=lambda group: group[0].original)


def _families(scaled: np.ndarray) -> list[np.ndarray]:
    """Sets of shapes that have no copy outside them. Each can be worked on by itself."""
    # Cells stand for their shapes, so that thousands of copies of one part make no millions of pairs.
    cells, cell_of = np.unique(np.round(4 * scaled), axis=0, return_inverse=True)
    pairs = kd_tree(cells).query_pairs(5, p=np.inf, output_type="ndarray")
    family_of = components(pairs, len(cells))[cell_of]
    families = np.split(family_of.argsort(kind="stable"), np.bincount(family_of).cumsum()[:-1])
    return [family for family in families if len(family) > 1]


def _copies(
    hands: dict[int, int], signatures: Sequence[Signature], surface: Callable[[int], Surface]
) -> Iterator[Copy]:
    shapes, signs = list(hands), np.array(list(hands.values()))
    _, centres, radii, metres, digests = map(
        np.array, zip(*(signatures[shape] for shape in shapes), strict=True)
    )
    for row, shape in enumerate(shapes[1:], 1):
        # Where either unit is unknown, the files are taken to share it.
        units = np.nan_to_num(metres[row] / metres[:row], nan=1)
        scales = units * radii[row] / radii[:row]
        kinds = np.where(signs[:row] == signs[row], MOVED, MIRRORED)
        kinds[np.abs(np.log(scales)) > SAME_SIZE] = SCALED
        shifts = np.linalg.norm(units[:, None] * centres[row] - centres[:row], axis=1) / radii[:row]
        for earlier in np.flatnonzero((kinds == MOVED) & (shifts < SAME_PLACE)):
            if digests[earlier] == digests[row] or is_in_place(surface(shapes[earlier]), surface(shape)):
                kinds[earlier] = IDENTICAL
                break
        best = kinds.argmin()
        scale = float(scales[best]) if kinds[best] == SCALED else 1.0
        yield Copy(shape, shapes[best], KINDS[kinds[best]], scale)
