"""Walls that stand inside a room, and so bound none. Only the labels show them."""

from collections.abc import Iterator

import numpy as np
import shapely

from zs3d_jax.building.faces import Face, top_of
from zs3d_jax.building.walls import THINNEST, Wall
from zs3d_jax.data.upright.building import Space
from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import group_means, group_rows
from zs3d_jax.geometry.lines import Line, as_places, edges_of, rings_of
from zs3d_jax.geometry.neighbours import connected

CLEAR = 0.2  # Metres from the room's outline. What is nearer belongs to that.
CELL, LAYERS = 0.1, 6  # A wall fills every layer of a column of cells, which a cupboard does not.
MIN_LENGTH, MAX_THICKNESS = 0.5, 0.35  # Metres.
SQUARE = 0.2  # About 3 degrees, taken four times. What is square to no side of its room is a corner or an open door.


def find_partitions(space: Space, number: int, xyz: np.ndarray) -> Iterator[Wall]:
    """`xyz` are the points of room `number` that are labelled wall."""
    floor, top = space.floor_height, top_of(space)
    xyz = xyz[
        shapely.contains_xy(space.outline.buffer(-CLEAR), *xyz.T[:2])
        & (xyz[:, 2] > floor)
        & (xyz[:, 2] < top)
    ]
    if not len(xyz):
        return
    cell, layer = voxels(xyz[:, :2], CELL), ((xyz[:, 2] - floor) / (top - floor) * LAYERS).astype(int)
    xyz = xyz[(np.bincount(np.unique(cell * LAYERS + layer) // LAYERS) == LAYERS)[cell]]
    if not len(xyz):
        return
    cell = voxels(xyz[:, :2], CELL)
    for rows in group_rows(connected(group_means(xyz[:, :2], cell), MAX_THICKNESS)[cell]):
        box = upright_box(xyz[rows])
        axis = Line(complex(*box.centre[:2]), complex(*box.centre[:2]) + np.exp(1j * box.heading))
        right, left = np.percentile(axis.local(as_places(xyz[rows])).imag, [15, 85])
        is_square = any(
            abs((side.way / axis.way) ** 4 - 1) < SQUARE for side in edges_of(rings_of(space.outline)[0])
        )
        if is_square and box.size[0] > MIN_LENGTH and box.size[1] < MAX_THICKNESS:
            ends = [side * box.size[0] / 2 for side in (-1, 1)]
            # An end that was cut off near the outline runs on to it.
            gaps = [
                space.outline.boundary.distance(shapely.Point(at.real, at.imag)) for at in map(axis.at, ends)
            ]
            first, last = (
                end + np.sign(end) * gap * (gap < CLEAR + CELL) for end, gap in zip(ends, gaps, strict=True)
            )
            sides = axis.part(first, last, left), axis.part(last, first, right)
            faces = tuple(Face(side, number, space.storey, floor, top) for side in sides)
            line, thickness = axis.part(first, last, (left + right) / 2), float(left - right)
            wall = Wall(space.storey, line, max(thickness, THINNEST), thickness > THINNEST, faces)
            yield wall._replace(footprint=wall.strip & space.outline)
