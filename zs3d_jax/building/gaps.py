"""The rectangles in a building's walls that may be doors or windows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from zs3d_jax.building.elevations import BEYOND, KINDS, PIXEL, UNDER
from zs3d_jax.building.faces import THICKEST, Face, SlicedPoints
from zs3d_jax.geometry.lines import Line

CORE = 0.2  # Of the network's depth. Two openings side by side are apart at this level.
FAINT = 0.15  # The least probability at which an opening is still weighed.
MIN_WIDTH, MIN_HEIGHT = 0.35, 0.2  # Metres.
PARALLEL = 0.9  # A cosine.
RIM, DEPTHS = 0.05, (-0.06, 0.3)  # Metres: how far around it, and between what depths, its points lie.
MIN_POINTS = 10  # A gap in a sparse scan gets a wider rim, so that there is something to select.
SAME = 0.3  # Rectangles that share so much of the smaller are one opening.


class Gap(NamedTuple):
    face: Face
    line: Line  # Across its width, on that face.
    low: float
    high: float
    kinds: np.ndarray  # (3,): the network's probability of each of its `NAMES`
    rows: np.ndarray = np.zeros(0, int)  # Of the points on its rim, leaf or pane.
    is_hole: bool = False  # Whether the scanner saw through it.

    @property
    def area(self) -> float:
        return self.line.length * (self.high - self.low)

    def shared(self, other: "Gap") -> float:
        """The area that they have in common, if they are in one wall."""
        height = min(self.high, other.high) - max(self.low, other.low)
        if height <= 0 or abs(self.line.middle - other.line.middle) > self.line.length + other.line.length:
            return 0
        ends = self.line.local(np.array(other.line))
        if abs(ends.imag.mean()) > THICKEST or np.ptp(ends.real) < PARALLEL * other.line.length:
            return 0
        return float(height * np.ptp(ends.real.clip(0, self.line.length)))

    def overlaps(self, other: "Gap") -> bool:
        return self.shared(other) > SAME * min(self.area, other.area)


def kind_probabilities(reading: np.ndarray) -> np.ndarray:
    """(X, Z, OUTPUTS) -> (X, Z, 3)."""
    return special.softmax(reading[..., KINDS], axis=-1)[..., 1:]


def gap_at(face: Face, kinds: np.ndarray, along: np.ndarray, rise: np.ndarray) -> Gap:
    """`kinds` are the face's `kind_probabilities`."""
    (left, right), (low, high) = (
        ((span + start) / PIXEL).clip(0, count - 1).astype(int)
        for span, start, count in zip((along, rise), (BEYOND, UNDER), kinds.shape, strict=False)
    )
    own = kinds[left : right + 1, low : high + 1].mean((0, 1), dtype=float)
    return Gap(face, face.line.part(along[0], along[1]), face.floor + rise[0], face.floor + rise[1], own)


def from_both_sides(gap: Gap, faces: Sequence[Face], kinds: Sequence[np.ndarray]) -> Gap:
    """With the mean of its probabilities on the two faces of its wall. A niche shows on only one."""
    for face, own in zip(faces, kinds, strict=True):
        if face.storey == gap.face.storey and (face.line.way / gap.line.way).real < -PARALLEL:
            last, first = face.line.local(np.array(gap.line))
            middle, rise = (first + last) / 2, np.array([gap.low, gap.high]) - face.floor
            if 0 < middle.real < face.line.length and -THICKEST < middle.imag < 0 < rise.mean():
                return gap._replace(
                    kinds=(gap.kinds + gap_at(face, own, np.real([first, last]), rise).kinds) / 2
                )
    return gap


def points_in(gap: Gap, points: SlicedPoints) -> Gap:
    """The same gap, with its `rows` and whether it `is_hole`."""
    low, high = max(gap.low - gap.face.floor, 2 * RIM), gap.high - gap.face.floor
    near = points.near(
        gap.face._replace(line=gap.line), 4 * RIM, DEPTHS, (max(low - 4 * RIM, RIM), high + 4 * RIM)
    )
    across, up = (
        np.abs(near.along - gap.line.length / 2) - gap.line.length / 2,
        np.abs(near.rise - (low + high) / 2) - (high - low) / 2,
    )
    beyond = np.maximum(across, up)
    is_own = beyond <= max(RIM, np.sort(beyond)[:MIN_POINTS].max(initial=0))
    return gap._replace(
        rows=np.sort(near.rows[is_own]),
        is_hole=bool(2 * np.sum(beyond < -2 * RIM) <= np.sum(is_own & (beyond > -2 * RIM))),
    )


def gaps_in(face: Face, depths: np.ndarray, kinds: np.ndarray) -> list[Gap]:
    """From the network's (X, Z) depths and `kind_probabilities`: those that it outlines, then those it suspects."""
    found = list[Gap]()
    for field, core in ((depths, CORE), (kinds.sum(-1) - FAINT, 0)):
        new = [gap_at(face, kinds, *spans) for spans in _rectangles(field, core, face.line.length)]
        found += [gap for gap in new if not any(map(gap.shared, found))]
    return found


def _rectangles(field: np.ndarray, core: float, length: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The spans, along and up, of the parts of (X, Z) that are above 0."""
    parts, _ = ndimage.label(field > core)
    for columns, rows in ndimage.find_objects(parts):
        along = _span(np.percentile(field[:, rows], 60, axis=1), columns) * PIXEL - BEYOND
        rise = _span(np.percentile(field[columns], 60, axis=0), rows) * PIXEL - UNDER
        if np.ptp(along.clip(0, length)) > MIN_WIDTH and np.ptp(rise) > MIN_HEIGHT:
            yield along, rise


def _span(profile: np.ndarray, core: slice) -> np.ndarray:
    """(2,) in pixels: where it falls through 0 on each side of the core."""
    values, inside = np.pad(profile.clip(-1, 1), 2, constant_values=-1), np.flatnonzero(profile[core] > 0)
    if not len(inside):
        return np.zeros(2)
    ends = []
    for last, step in zip(inside[[0, -1]] + core.start + 2, (-1, 1), strict=True):
        last += step * (values[last + step] > 0)
        ends.append(last - 1.5 + step * values[last] / (values[last] - min(values[last + step], 0)))
    return np.array(ends)


def distinct(gaps: list[Gap]) -> list[Gap]:
    """One for each opening: the mean of what the two faces of its wall show, or the whole of one that a kink parts."""
    found = list[Gap]()
    for gap in sorted(gaps, key=lambda gap: -gap.kinds.sum() * np.sqrt(gap.area)):
        number, first = next(((n, one) for n, one in enumerate(found) if one.shared(gap)), (0, None))
        if first is None:
            found.append(gap)
            continue
        ends, own = np.sort(first.line.local(np.array(gap.line)).real), np.array([0, first.line.length])
        if gap.face.room == first.face.room:
            found[number] = first._replace(line=first.line.part(min(ends[0], 0), max(ends[1], own[1])))
        elif first.shared(gap) > 0.7 * max(first.area, gap.area):
            found[number] = first._replace(
                line=first.line.part(*(ends + own) / 2), high=(first.high + gap.high) / 2
            )
        elif not first.overlaps(gap):
            found.append(gap)
    return found
