"""Cuts a storey's plan into rooms: too finely at first, and then joining what no wall divides."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from zs3d_jax.data.upright.grid import Raster
from zs3d_jax.data.upright.strays import components
from zs3d_jax.geometry.rows import chunked

CELL = 0.05  # Metres. The two faces of a wall fall in different cells.
MAX_CELLS = 1_500_000
LAYERS = 64  # A cell's occupied heights are the bits of one integer.
CLEARANCE = 0.3  # From walls, of a room's middle. Narrower gaps do not join two rooms.
DOORWAY = 1.3  # The widest opening that still divides two rooms, whatever is beside it.
MIN_ROOM = 2.5  # Square metres. Anything smaller is a recess of the room beside it.
WALL_COST = 20  # Of growing a room across a wall's cell. Other cells cost 1.
EYES, OVERHEAD = (1.4, 1.9), 1.9  # Metres. Desks do not reach the first; lintels start above the second.
UNDER_CEILING = 0.6  # Metres. A wall may end this far below the ceiling, hidden by a duct or a beam.


class Borders(NamedTuple):
    """Where two parts of a plan are next to each other. Lengths are in metres."""

    pairs: np.ndarray  # (B, 2)
    length: np.ndarray  # (B,) along which they touch
    gap: np.ndarray  # (B,) of that, clear at eye level
    walled: np.ndarray  # (B,) of that, with a wall or a lintel that reaches the ceiling


def find_rooms(xyz: np.ndarray, floor: float, spacing: float) -> Raster:
    """The number of the room at each place of one storey."""
    raster = Raster.over(xyz, max(CELL, spacing), MAX_CELLS)
    layer = max(2 * CELL, raster.side, (xyz[:, 2].max() - floor) / (LAYERS - 1))
    filled = _filled_layers(raster, xyz, floor, layer)

    def between(low: float, high: float) -> np.uint64:
        return np.uint64(sum(1 << bit for bit in range(LAYERS) if low <= (bit + 0.5) * layer <= high))

    # A wall that wanders between two cells still fills a run of layers in the pair of them.
    wide = _spread(filled, 1)
    upright = wide & (wide >> np.uint64(1)) & (wide >> np.uint64(2))
    footprint = ndimage.binary_fill_holes(wide > 0)
    barrier = (wide & between(*EYES) > 0) | (upright & between(OVERHEAD, np.inf) > 0)
    clear = ndimage.distance_transform_edt(np.pad(footprint & ~barrier, 1))[1:-1, 1:-1] * raster.side
    middles, count = ndimage.label(clear > CLEARANCE)
    if count < 2:
        return raster
    # Walls are dearest to cross where they are tallest, and so is the unscanned space inside them.
    high = np.bitwise_count(filled & between(EYES[0], np.inf))
    full_height = np.percentile(np.append(high[high > 0], 1), 98).clip(3)
    wall = np.where(filled > 0, (high / full_height).clip(max=1) ** 2, 1)
    parts = _grown(middles, footprint, 1 + WALL_COST * wall)

    reach = round(CLEARANCE / raster.side)
    ceilings = ndimage.median(_top(filled) * layer, (parts + 1) * footprint, np.arange(count) + 1)
    blocked = _spread(filled, max(1, reach // 2)) & between(*EYES) > 0
    # Four layers in a row, since a light's recess in the ceiling can fill three.
    wall_top = _top(_spread((upright & (upright >> np.uint64(1))) << np.uint64(3), reach)) * layer
    borders = _borders(parts, footprint, blocked, wall_top, np.asarray(ceilings), raster.side)
    rooms = _joined(borders, np.bincount(parts[footprint], minlength=count) * raster.side**2)
    return raster._replace(values=rooms[parts])


def _filled_layers(raster: Raster, xyz: np.ndarray, floor: float, layer: float) -> np.ndarray:
    """(X, Y) uint64: bit k is set where there is a point k layers above the floor."""
    filled = np.zeros(raster.values.shape, np.uint64)
    for part in chunked(xyz):
        bits = np.uint64(1) << ((part[:, 2] - floor) / layer).clip(0, LAYERS - 1).astype(np.uint64)
        np.bitwise_or.at(filled.ravel(), np.ravel_multi_index(raster.cells(part), filled.shape), bits)
    return filled


def _spread(bits: np.ndarray, cells: int) -> np.ndarray:
    """Each cell's bits, with those of the cells up to this far away."""
    bits = bits.copy()
    for view in [bits, bits.T] * cells:
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return bits


def _top(bits: np.ndarray) -> np.ndarray:
    """The number of layers up to the highest that is set."""
    return np.frexp(bits.astype(float))[1]


def _grown(middles: np.ndarray, footprint: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """(X, Y): for every cell, the middle that reaches it most cheaply, counted from 0."""
    number = np.arange(middles.size, dtype=np.int32).reshape(middles.shape)
    open_cells = (footprint & (middles == 0)).ravel()
    steps = [(number[1:], number[:-1]), (number[:, 1:], number[:, :-1])]
    start, end = (np.concatenate([step[side].ravel() for step in steps]) for side in (0, 1))
    wanted = open_cells[start] | open_cells[end]
    start, end = start[wanted], end[wanted]
    graph = sparse.csr_array((cost.flat[start] + cost.flat[end], (start, end)), (middles.size,) * 2)
    edges = np.flatnonzero((middles > 0) & ~ndimage.binary_erosion(middles))
    source = sparse.csgraph.dijkstra(graph, False, edges, return_predecessors=True, min_only=True)[2]
    parts = np.where(source >= 0, middles.flat[source.clip(0)], middles.ravel()).reshape(middles.shape)
    nearest = ndimage.distance_transform_edt(parts == 0, return_distances=False, return_indices=True)
    return parts[tuple(nearest)] - 1


def _borders(
    parts: np.ndarray,
    footprint: np.ndarray,
    blocked: np.ndarray,
    wall_top: np.ndarray,
    ceilings: np.ndarray,
    side: float,
) -> Borders:
    """From (X, Y) maps, and the height of each part's ceiling."""
    sides, measures = [], []
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        border = parts[here] != parts[there]
        pair = np.sort([parts[here][border], parts[there][border]], axis=0)
        touch = (footprint[here] & footprint[there])[border]
        tall = wall_top[here][border] > np.maximum(ceilings[pair].min(axis=0) - UNDER_CEILING, OVERHEAD)
        sides.append(pair.T)
        measures.append([touch, touch & ~blocked[here][border], touch & tall])
    pairs, which = np.unique(np.concatenate(sides), axis=0, return_inverse=True)
    return Borders(pairs, *(np.bincount(which.ravel(), row) * side for row in np.concatenate(measures, 1)))


def _joined(borders: Borders, areas: np.ndarray) -> np.ndarray:
    """For each part, its room. Two stay apart if what divides them reaches the ceiling and is mostly shut."""
    pairs, length, gap, walled = borders
    is_open = (walled < 0.7 * length) | (gap > np.maximum(DOORWAY, 0.4 * length))
    rooms = components(pairs[is_open & (length > DOORWAY / 2)], len(areas))
    areas = np.bincount(rooms, areas)
    # A recess joins only the neighbour to which it is most open, so that it cannot link two rooms.
    pairs = pairs[np.lexsort((-length, -gap))]
    for small in np.argsort(areas)[: np.sum(areas < MIN_ROOM)]:
        ends = rooms[pairs]
        others = ends[(ends == small).sum(axis=1) == 1].sum(axis=1) - small
        if len(others) and areas[small] < MIN_ROOM:
            rooms[rooms == small] = others[0]
            areas[others[0]] += areas[small]
    return np.unique(rooms, return_inverse=True)[1].astype(np.int32)
