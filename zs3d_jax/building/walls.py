"""Joins the faces of rooms into walls: straight runs with a thickness, and clean corners."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.building.faces import THICKEST, Face, SlicedPoints
from zs3d_jax.building.gaps import Gap
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.lines import Line, as_rows, mitred

THINNEST, USUAL_THICKNESS = 0.08, 0.25  # Metres. The second is assumed where no outer wall was measured.
OPPOSITE = -0.98  # The cosine between the two faces of one wall.
ALIGNED = 0.05  # Metres. Pieces whose middles and thicknesses differ by less are one run.
MIN_LENGTH = 0.3  # Metres. A shorter piece is part of a corner.
# Metres: the squares in which a face counts as seen, and how near it their points are.
CELL, FLAT = 0.25, 0.03
MIN_SKIN = 0.4  # Of those squares: where a surface behind a face must lie, to be the wall's other face.
SEAM = 1e-3  # Metres. A narrower gap between polygons is rounding.


class Wall(NamedTuple):
    storey: int
    line: Line  # Midway between its faces.
    thickness: float
    is_measured: bool  # Whether both faces were seen.
    faces: tuple[Face, ...]  # The parts of them that bound a room.
    footprint: shapely.Geometry = shapely.Polygon()  # With its share of the corners. No two overlap.

    @property
    def floor(self) -> float:
        return min(face.floor for face in self.faces)

    @property
    def top(self) -> float:
        return max(face.top for face in self.faces)

    @property
    def strip(self) -> shapely.Polygon:
        return self.line.strip(-self.thickness / 2, self.thickness / 2)


def find_walls(faces: Sequence[Face], rooms: shapely.Geometry, points: SlicedPoints) -> list[Wall]:
    """For the faces of one storey, and all its rooms as one area. The longest wall is first."""
    tree = shapely.STRtree([face.line.strip(-SEAM, 0) for face in faces])
    pieces, lone, skins = list[Wall](), list[Face](), list[float]()
    for face in faces:
        for part, gaps in _parts(face, [faces[n] for n in tree.query(face.line.strip(-THICKEST, 0))]):
            if gaps is None and (skin := _skin(part, points)):
                gaps, skins = np.array([skin, skin]), [*skins, skin]
            lone += [part] * (gaps is None)
            pieces += [] if gaps is None else [_piece(part, gaps, True)]
    usual = np.full(2, np.median([skin for skin in skins if skin > 2 * THINNEST] or USUAL_THICKNESS))
    pieces += [_piece(part, usual, False) for part in lone]
    solid = shapely.union_all([*(piece.strip for piece in pieces), *_corners(pieces)])
    walls = [wall for wall in _runs(pieces, rooms) if wall.line.length > MIN_LENGTH]
    return _with_footprints(
        walls, _filled(shapely.union_all([solid, *(wall.strip for wall in walls)]), rooms)
    )


def wall_fit(
    wall: Wall, holes: Sequence[Gap], points: SlicedPoints, is_wall: np.ndarray | None
) -> tuple[float | None, float]:
    """The mean distance from its faces to their points, and the share of the faces that has any.

    `is_wall` marks the points that are labelled so. Without it, all that lie near count.
    """
    distances, seen, cells = [], 0, 0
    for face in wall.faces:
        length, height = face.line.length, face.top - face.floor
        near = points.near(face, 0, (-3 * FLAT, min(3 * FLAT, wall.thickness / 2)), (FLAT, height - FLAT))
        near = near if is_wall is None else near.only(is_wall[near.rows])
        along, rise = (np.linspace(0, side, int(side / CELL) + 2) for side in (length, height))
        counts = np.histogram2d(near.along, near.rise, (along, rise))[0]
        is_solid, is_on = np.ones(counts.shape, bool), np.ones(len(near.rows), bool)
        for hole in holes:
            first, last = np.sort(face.line.local(np.array(hole.line)).real)
            low, high = hole.low - face.floor, hole.high - face.floor
            is_solid &= ~np.outer(
                (along[1:] > first) & (along[:-1] < last), (rise[1:] > low) & (rise[:-1] < high)
            )
            is_on &= (
                (near.along < first - FLAT)
                | (near.along > last + FLAT)
                | (near.rise < low - FLAT)
                | (near.rise > high + FLAT)
            )
        distances += np.abs(near.depth[is_on]).tolist()
        area = along[1] * rise[1]
        seen, cells = seen + area * np.count_nonzero(counts[is_solid]), cells + area * is_solid.sum()
    return float(np.mean(distances)) if distances else None, float(seen / cells) if cells else 0.0


def _piece(face: Face, gaps: np.ndarray, is_measured: bool) -> Wall:
    """`gaps` are the thicknesses at its two ends."""
    middle = Line(face.line.at(-0.5j * gaps[0]), face.line.at(face.line.length - 0.5j * gaps[1]))
    return Wall(face.storey, middle, float(gaps.mean()), is_measured, (face,))


def _parts(face: Face, near: list[Face]) -> Iterator[tuple[Face, np.ndarray | None]]:
    """Cuts it where what is behind it changes. Each part has the distances to the face behind its ends, if any."""
    length, behind = face.line.length, []
    for other in near:
        last, first = face.line.local(np.array(other.line))
        if (other.line.way / face.line.way).real < OPPOSITE and (first + last).imag < 0:
            behind.append((np.array([first.real, last.real]), -np.array([first.imag, last.imag])))
    stops = sorted({0, length, *(end for along, _ in behind for end in along if SEAM < end < length - SEAM)})
    for span in (span for span in itertools.pairwise(stops) if span[1] - span[0] > SEAM):
        # The face behind runs on where another wall meets it.
        reach = THICKEST / 2 * (span[1] - span[0] < THICKEST)
        over = [one for one in behind if one[0][0] - reach < sum(span) / 2 < one[0][1] + reach]
        gaps = min((np.interp(span, *one) for one in over), key=sum, default=None)
        is_paired = gaps is not None and gaps.mean() < THICKEST
        yield face._replace(line=face.line.part(*span)), gaps if is_paired else None


def _skin(face: Face, points: SlicedPoints) -> float:
    """How far behind it a second surface lies, as where the scanner went round the outside; or 0."""
    if face.line.length < THICKEST:
        return 0
    near = points.near(face, 0, (-FLAT, THICKEST), (CELL, face.top - face.floor))
    if not (is_behind := near.depth > THINNEST + FLAT).any():
        return 0
    cell = voxels(np.column_stack([near.along, near.rise]), CELL)
    is_seen = np.bincount(cell, near.depth < FLAT) > 0
    depths = np.sort(near.depth[is_behind & is_seen[cell]])
    if not len(depths):
        return 0
    depth = depths[(np.searchsorted(depths, depths + FLAT) - np.searchsorted(depths, depths - FLAT)).argmax()]
    is_on = (np.abs(near.depth - depth) < FLAT) & is_seen[cell]
    return float(np.median(near.depth[is_on])) * (len(np.unique(cell[is_on])) > MIN_SKIN * is_seen.sum())


def _corners(pieces: list[Wall]) -> Iterator[shapely.Geometry]:
    """The mitre behind each corner of a room."""
    starting = {np.round(piece.faces[0].line.start, 5): piece for piece in pieces}
    for piece in pieces:
        corner = piece.faces[0].line.end
        if after := starting.get(np.round(corner, 5)):
            one, other = (wall.line.part(0, wall.line.length, -wall.thickness / 2) for wall in (piece, after))
            tip = one.crossing(other) if (other.way / one.way).imag > 0.3 else corner
            tip = tip if abs(tip - corner) < 2 * max(piece.thickness, after.thickness) else corner
            yield shapely.convex_hull(shapely.multipoints(as_rows([corner, one.end, tip, other.start])))


def _runs(pieces: list[Wall], rooms: shapely.Geometry) -> Iterator[Wall]:
    """Each takes in the pieces that lie along it, unless a room is between them."""
    pieces = sorted(pieces, key=lambda piece: -round(piece.line.length, 3))
    ends, thicknesses = np.array([one.line for one in pieces]), np.array([one.thickness for one in pieces])
    is_left = np.ones(len(pieces), bool)
    for first in (piece for number, piece in enumerate(pieces) if is_left[number]):
        local = first.line.local(ends)
        is_along = (np.abs(local.imag).max(1) < ALIGNED) & (np.abs(thicknesses - first.thickness) < ALIGNED)
        low, high, own = 0.0, first.line.length, list[Wall]()
        for number in sorted(
            np.flatnonzero(is_along & is_left), key=lambda n: abs(local[n].real - high / 2).min()
        ):
            start, end = np.sort(local[number].real)
            gap, between = max((start - high, (start + high) / 2), (low - end, (low + end) / 2))
            if gap < ALIGNED or (
                gap < THICKEST and not shapely.contains_xy(rooms, *as_rows([first.line.at(between)])[0])
            ):
                low, high, is_left[number] = min(low, start), max(high, end), False
                own.append(pieces[number])
        lengths = [piece.line.length for piece in own]
        thickness, measured = np.average([piece[2:4] for piece in own], 0, lengths)
        faces = tuple(face for piece in own for face in piece.faces)
        yield Wall(first.storey, first.line.part(low, high), float(thickness), bool(measured > 0.5), faces)


def _filled(solid: shapely.Geometry, rooms: shapely.Geometry) -> shapely.Geometry:
    """Without cracks, and with nothing in a room."""
    whole = mitred(mitred(solid | rooms, ALIGNED), -ALIGNED)
    return _without_hairs(whole - rooms)


def _without_hairs(area: shapely.Geometry) -> shapely.Geometry:
    return mitred(mitred(area, -SEAM), SEAM).simplify(SEAM / 2)


def _with_footprints(walls: list[Wall], solid: shapely.Geometry) -> list[Wall]:
    """Each wall takes its strip of the solid, and what is left goes to the wall that it touches most."""
    strips = np.array([wall.strip for wall in walls], object)
    tree = shapely.STRtree(strips)
    shares = [
        [(strip & solid) - shapely.union_all(strips[[n for n in tree.query(strip) if n < number]])]
        for number, strip in enumerate(strips)
    ]
    for rest in shapely.get_parts((solid - shapely.union_all(strips)).buffer(0)):
        rim = mitred(rest, SEAM)
        if len(near := tree.query(rim, "intersects")):
            shares[near[shapely.area(shapely.intersection(strips[near], rim)).argmax()]].append(rest)
    found = []
    for wall, share in zip(walls, shares, strict=True):
        whole = mitred(shapely.union_all(mitred(share, SEAM)), -SEAM)
        if (footprint := _without_hairs(whole)).area > wall.strip.area / 4:
            found.append(wall._replace(footprint=footprint))
    return found
