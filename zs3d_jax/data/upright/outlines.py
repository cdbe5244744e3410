"""Moves a room's outline, which was traced on pixels, onto the faces of its walls.

The faces, drawn longer, cut the plan into cells. A graph cut chooses the cells that are most like the traced room
and have the cheapest border. So corners are sharp, and a wall runs on where it is hidden.
"""

import numpy as np
import shapely
from scipy import ndimage

from zs3d_jax.geometry.graphs import min_cut
from zs3d_jax.geometry.lines import Line, as_places, as_rows, main_way, mitred, sides_of

# Metres from a traced edge: the furthest face, and where one needs e times the points.
REACH, NEARNESS = 0.25, 0.12
BIN, TILTS = 0.01, np.linspace(-0.1, 0.1, 11)  # The offsets and the slopes that are tried.
FLAT = 0.025  # Metres. A point this near a face is on it.
MIN_POINTS = 12  # On a face.
SQUARE = 0.85  # A face is made square to the others if this share of its points stays on it.
MIN_ASKEW = 1.2  # Metres. A shorter edge with no face is made square.
RUN_ON = 3.0  # Metres that a line is drawn beyond its ends.
# For a metre of border, in square metres of difference from the traced room. Chosen on generated buildings.
FACE_COST, GUESS_COST, ASKEW_COST, TRACE_COST = 0.03, 0.15, 0.06, 0.6
MIN_WALL = 0.06  # Metres between two rooms.


def fitted_outlines(outlines: list[shapely.Polygon], points: list[np.ndarray]) -> list[shapely.Polygon]:
    """For the rooms of one level, each with its (N, 3) points: evenly thinned, and without floor or ceiling."""
    places, edges = list(map(as_places, points)), list(map(sides_of, outlines))
    faces = [[_face(edge, own, TILTS) for edge in room] for own, room in zip(places, edges, strict=True)]
    way = main_way([face for room in faces for face in room if face])
    fitted = [_fitted(*room, way) for room in zip(outlines, places, faces, strict=True)]
    # A room that has taken the far face of a wall gives way. It is the one that has grown most.
    for number in np.argsort(-shapely.area(shapely.difference(fitted, outlines)), kind="stable"):
        others = [
            one for one in fitted if one is not fitted[number] and one.dwithin(fitted[number], MIN_WALL)
        ]
        rest = _largest(fitted[number] - mitred(shapely.union_all(others), MIN_WALL))
        fitted[number] = rest if rest.area > fitted[number].area / 2 else fitted[number]
    return fitted


def _largest(area: shapely.Geometry) -> shapely.Polygon:
    return max(shapely.get_parts(area), key=shapely.area, default=shapely.Polygon()).simplify(FLAT / 5)


def _fitted(
    outline: shapely.Polygon, places: np.ndarray, found: list[Line | None], way: complex
) -> shapely.Polygon:
    def is_square(line: Line) -> bool:
        return abs((line.way / way) ** 4 - 1) < 1e-6

    def squared(face: Line) -> Line:
        square = _squared(face, way, REACH / 2)
        return square if len(_on(square, places)) >= SQUARE * len(_on(face, places)) else face

    edges, faces = sides_of(outline), list(map(squared, _distinct(list(filter(None, found)), places)))
    # What is askew may be a curtain or an open door, with a square wall behind it.
    doubted = [face for face in faces if not is_square(face)]
    doubted += [edge for face, edge in zip(found, edges, strict=True) if not face]
    guesses = [_squared(line, way, np.inf if line.length < MIN_ASKEW else REACH) for line in doubted]
    guesses = [_squared(_face(line, places, np.zeros(1)) or line, line.way, np.inf) for line in guesses]
    faces += [
        line
        for line in _distinct(guesses, places[:0])
        if not any(_along(one, line) for one in faces if is_square(one) or not is_square(line))
    ]
    counts, lengths = np.array([(len(_on(face, places)), face.length) for face in faces]).T
    usual = np.percentile(np.repeat(counts / lengths, np.ceil(4 * lengths).astype(int)), 75)
    unseen = 1 - (2 * counts / lengths / (usual or 1)).clip(max=1)
    askew = ASKEW_COST * ~np.array(list(map(is_square, faces)))
    longer = [line.part(-RUN_ON, line.length + RUN_ON) for line in faces]
    own = FACE_COST + (GUESS_COST - FACE_COST) * unseen
    costs = np.concatenate([own + askew, GUESS_COST + askew, np.full(len(edges), TRACE_COST)])
    lines = shapely.linestrings(as_rows(np.array(faces + longer + edges)))
    best = _largest(_best_cells(outline, lines, costs, shapely.union_all(lines[len(faces) :])))
    return best if best.area > outline.area / 2 else outline


def _best_cells(
    outline: shapely.Polygon, lines: np.ndarray, costs: np.ndarray, noded: shapely.Geometry
) -> shapely.Geometry:
    cells = shapely.get_parts(shapely.polygonize([noded]))
    ends = as_places(np.array([shapely.get_coordinates(part)[[0, -1]] for part in noded.geoms]))
    middles, steps = ends.mean(1), ends[:, 1] - ends[:, 0]
    sides = shapely.points(
        as_rows(middles[:, None] + 1e-6 * np.exp(1j * np.angle(steps))[:, None] * (1j, -1j))
    )
    side, cell = shapely.STRtree(cells).query(sides.ravel(), "within")
    pairs, prices = np.full(sides.size, len(cells)), np.full(len(ends), TRACE_COST)
    pairs[side] = cell
    border, line = shapely.STRtree(lines).query(shapely.points(as_rows(middles)), "dwithin", 1e-6)
    np.minimum.at(prices, border, costs[line])
    is_inside = shapely.contains(outline, shapely.point_on_surface(cells))
    gains = np.where(is_inside, 1, -1) * shapely.area(cells)
    return shapely.union_all(cells[min_cut(gains, pairs.reshape(-1, 2), prices * np.abs(steps))])


def _face(edge: Line, places: np.ndarray, tilts: np.ndarray) -> Line | None:
    """A Hough transform, which favours what is near."""
    inset = min(0.1, edge.length / 4)
    local = _on(edge.part(inset, edge.length - inset), places, REACH)
    if len(local) < MIN_POINTS:
        return None
    bins, tilts = np.arange(-REACH, REACH + BIN / 2, BIN), tilts * min(1, 1.5 / edge.length)
    counts = np.array([np.histogram(local.imag - tilt * local.real, bins)[0] for tilt in tilts], float)
    scores, offsets = ndimage.gaussian_filter1d(counts, 1.5, axis=1), bins[1:] - BIN / 2
    row, column = np.unravel_index((scores * np.exp(-np.abs(offsets) / NEARNESS)).argmax(), scores.shape)
    # The points of a side wall, or of a table, are spread evenly.
    if scores[row, column] < 2 * np.median(scores[row, np.abs(offsets - offsets[column]) < 4 * FLAT]):
        return None
    return _refined(_moved(edge, float(offsets[column]), float(tilts[row])), places)


def _refined(line: Line, places: np.ndarray) -> Line | None:
    """By least squares, which holds the direction where the points span too little to tell it."""
    local, offset, tilt = _on(line, places, 4 * FLAT), 0.0, 0.0
    for _ in range(3):
        on = local[np.abs(local.imag - offset - tilt * local.real) < FLAT]
        if len(on) < MIN_POINTS:
            return None
        centred = on - on.mean()
        tilt = centred.real @ centred.imag / (centred.real @ centred.real + 0.1)
        offset = on.imag.mean() - tilt * on.real.mean()
    return _moved(line, offset, tilt)


def _on(line: Line, places: np.ndarray, reach: float = FLAT) -> np.ndarray:
    """The places that lie on it, measured from its middle."""
    local = line.local(places) - line.length / 2
    return local[(np.abs(local.real) < line.length / 2) & (np.abs(local.imag) < reach)]


def _moved(line: Line, offset: float, tilt: float) -> Line:
    rise = tilt * line.length / 2
    return Line(line.at(1j * (offset - rise)), line.at(line.length + 1j * (offset + rise)))


def _distinct(lines: list[Line], places: np.ndarray) -> list[Line]:
    """A line takes in the shorter ones that lie along it."""
    left, found = sorted(lines, key=lambda line: -line.length), []
    while left:
        line = left.pop(0)
        while other := next((other for other in left if _along(line, other)), None):
            left.remove(other)
            along = line.local(np.array([*line, *other])).real
            line = line.part(along.min(), along.max())
            line = _refined(line, places) or line
        found.append(line)
    return found


def _along(line: Line, other: Line) -> bool:
    first, last = line.local(np.array(other))
    is_near = last.real > -RUN_ON and first.real < line.length + RUN_ON
    return bool(is_near and last.real > first.real and max(abs(first.imag), abs(last.imag)) < 2 * FLAT)


def _squared(line: Line, way: complex, most: float) -> Line:
    """Turned along or across `way`, if its ends need move no further than `most`."""
    half = way * 1j ** round(np.angle(line.way / way) / (np.pi / 2)) * line.length / 2
    return Line(line.middle - half, line.middle + half) if abs(line.middle + half - line.end) < most else line
