"""Chooses where to stand in a room, and which way to look, so that few pictures show all of it well."""

import itertools

import numpy as np
from scipy import ndimage, sparse

from zs3d_jax.features.scans.drawing import Camera, in_view
from zs3d_jax.geometry.groups import group_min
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.regions.regions import Points

EYE_HEIGHT = 1.5  # Metres.
CLEARANCE = 0.35  # Metres between a camera and the nearest point.
MAX_INSIDE, MAX_OUTSIDE = 36, 6  # The places that are tried inside the room, and outside it.
# Metres between the places to choose from, and cells of them around the room.
PLAN_CELL, PLAN_MARGIN = 0.25, 8
HEADINGS = np.radians(np.arange(0, 360, 30))
PITCHES = np.radians([-35, -12, 12])
TARGETS = 6000  # Points that stand for the room while the views are chosen.
SIGHT_BINS = 48  # Directions from pole to pole, when deciding what hides what: a few targets fall in each.
BEST_DISTANCE = 2.2  # Metres. From nearer a thing is cut off, and from farther it is a few pixels.
OUTSIDE = 0.1  # The worth of a view from outside the room, which a scan of one wall needs.
AREA_PER_PICTURE = 3.2  # Square metres of surface, with bare ones discounted.
# A sure wall, floor or ceiling needs this share of the pictures. It is in those of things anyway.
BARE_NEED = 0.05
SEEN_SHARE = 0.8  # Of a point's need for pictures: what one perfect view meets.
FRAME_MIDDLE = 0.7  # Of the frame's width. A point outside it counts half, since its object may be cut off.
MIN_PICTURES = 4


def choose_cameras(points: Points, wanted: np.ndarray, bare: np.ndarray) -> list[Camera]:
    """Views of the `wanted` (M,) points, given the probability (M,) that each is a bare wall, floor or ceiling.

    Each adds the most to the earlier ones; a second view counts for less.
    """
    areas = points.spacing.astype(np.float64) ** 2
    along = np.linspace(0, areas.sum(), TARGETS, endpoint=False)
    rows = np.searchsorted(areas.cumsum(), along)
    targets, normals = points.xyz[rows], points.normals[rows]
    need = (1 - (1 - BARE_NEED) * bare[rows].astype(np.float64)) * wanted[rows]
    turns = np.stack(
        [Camera.of(np.zeros(3), *angles).axes for angles in itertools.product(HEADINGS, PITCHES)]
    )
    cameras, views = [], []
    for position, worth in zip(*_positions(targets), strict=True):
        quality = worth * _quality(targets - position, normals)
        seen = np.flatnonzero(quality)
        local = (turns @ (targets[seen] - position).T).swapaxes(1, 2)
        framed = 0.5 * in_view(local) + 0.5 * in_view(local, FRAME_MIDDLE)
        view, target = np.nonzero(framed)
        shown = framed[view, target] * quality[seen[target]]
        views.append(sparse.csr_array((shown, (view, seen[target])), (len(turns), TARGETS)))
        cameras += [Camera(position, axes) for axes in turns]
    table = sparse.vstack(views, "csr")
    chosen: list[int] = []
    for _ in range(max(MIN_PICTURES, round(need.mean() * areas.sum() / AREA_PER_PICTURE))):
        gains = table @ need
        gains[chosen] = 0
        if not gains.any():
            break
        chosen.append(gains.argmax())
        need *= 1 - SEEN_SHARE * table[[chosen[-1]]].toarray()[0]
    return [cameras[number] for number in chosen]


def _positions(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(S, 3) free places at eye height, spread over the plan, and (S,) the worth of a view from each."""
    low = targets[:, :2].min(0) - PLAN_CELL * PLAN_MARGIN
    cells = ((targets[:, :2] - low) / PLAN_CELL).astype(int)
    plan = np.zeros(cells.max(0) + PLAN_MARGIN + 1, bool)
    plan[tuple(cells.T)] = True
    inside = ndimage.binary_erosion(ndimage.binary_fill_holes(ndimage.binary_closing(plan, iterations=3)))
    places = np.indices(plan.shape).reshape(2, -1).T * PLAN_CELL + low + PLAN_CELL / 2
    places = np.column_stack([places, np.full(len(places), EYE_HEIGHT)]).astype(np.float32)
    free = closest(targets, places, CLEARANCE)[0] > CLEARANCE
    indoors, outdoors = places[free & inside.ravel()], places[free & ~inside.ravel()]
    indoors, outdoors = _farthest_points(indoors, MAX_INSIDE), _farthest_points(outdoors, MAX_OUTSIDE)
    return np.vstack([indoors, outdoors]), np.repeat([1, OUTSIDE], [len(indoors), len(outdoors)])


def _farthest_points(places: np.ndarray, count: int) -> np.ndarray:
    """Farthest point sampling: each next place is the farthest from those before it."""
    distances, chosen = np.full(len(places), np.inf), []
    for _ in range(min(count, len(places))):
        chosen.append(distances.argmax())
        distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return places[chosen]


def _quality(offsets: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(T,) from 0 to 1: how well a camera sees each target. It is 0 for those that are hidden."""
    distances = np.linalg.norm(offsets, axis=1)
    x, y, z = (offsets / distances[:, None]).T
    around, down = np.arctan2(y, x) / np.pi + 1, np.arccos(z.clip(-1, 1)) / np.pi
    bins = (down * SIGHT_BINS).astype(int) * (2 * SIGHT_BINS + 1) + (around * SIGHT_BINS).astype(int)
    nearest = group_min(distances, bins)
    facing = np.abs((offsets * normals).sum(1)) / distances
    well_placed = np.exp(-2 * np.log(distances / BEST_DISTANCE) ** 2)
    return (distances < 1.1 * nearest[bins] + 0.1) * np.sqrt(facing) * well_placed
