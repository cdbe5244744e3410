"""Draws a room's walls in elevation, side by side, and has a network find their doors and windows."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from zs3d_jax.building.faces import Face, Near, SlicedPoints
from zs3d_jax.data.upright.networks import PLAN_STRIDE, Linear, shipped, u_net

WEIGHTS = Path(__file__).with_name("weights.safetensors")
WIDTHS = (16, 32, 48, 64)  # At each level of the U-Net.
PIXEL = 0.05
BEYOND, UNDER, OVER = 0.2, 0.2, 0.5  # Metres drawn past a face's ends, its floor and its top.
MAX_RISE = 7.0  # Metres. No opening is looked for higher.
# The limits of the layers, in metres behind a face. What hides a wall is before it, and a reveal is behind it.
LAYERS = np.array([-1, -0.6, -0.35, -0.18, -0.09, -0.035, 0.035, 0.09, 0.18, 0.35, 0.6, 0.9])
RELIEF, SURFACE = 0.06, 0.35  # Metres: the depths that are drawn finely, and those that are drawn in colour.
ALONG = 0  # The channel that says where along its pixel the wall ends. A mirror changes its sign.
NAMES = ("door", "window", "opening")
MAX_DEPTH = 0.15  # The network gives the distance into an opening, up to this, and as its negative outside.
# Its outputs: that depth, the logit that this is a wall or an opening in one, and those of no opening and of `NAMES`.
DEPTH, IS_WALL, KINDS, OUTPUTS = 0, 1, slice(2, None), 3 + len(NAMES)
TILE, MARGIN = 1024, 64  # Columns. They bound the memory of the network.


def elevation_network(linear: Linear, elevation: Any) -> Any:
    """(B, X, Z, F) -> (B, X, Z, OUTPUTS)."""
    return u_net(linear, elevation, WIDTHS, OUTPUTS)


def pixel_centres(face: Face, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """(X,) along the face and (Z,) over its floor."""
    columns = int((face.line.length + 2 * BEYOND) / PIXEL) + 1
    return (np.arange(columns) + 0.5) * PIXEL - BEYOND, (np.arange(rows) + 0.5) * PIXEL - UNDER


def rows_for(face: Face) -> int:
    return int((UNDER + min(face.top - face.floor + OVER, MAX_RISE)) / PIXEL / PLAN_STRIDE + 1) * PLAN_STRIDE


def draw_elevation(points: SlicedPoints, rgb: np.ndarray | None, face: Face, rows: int) -> np.ndarray:
    """(X, Z, F), from -1 to 1."""
    along, rise = pixel_centres(face, rows)
    near = points.near(face, BEYOND, (LAYERS[0], LAYERS[-1]), (-UNDER, rise[-1] + PIXEL / 2.01))
    (x, within_x), (z, within_z) = np.divmod(near.along + BEYOND, PIXEL), np.divmod(near.rise + UNDER, PIXEL)
    pixel, size = (x * rows + z).astype(int), len(along) * rows

    def means(chosen: np.ndarray, columns: Any, fills: bool) -> np.ndarray:
        """In each pixel. If it `fills`, an empty one takes the mean of those around it."""
        own = pixel[chosen]
        sums = np.array([np.bincount(own, column, size) for column in (None, *columns)], np.float32)
        sums = sums.reshape(-1, len(along), rows)
        sums = np.where(sums[0] > 0, sums, fills * ndimage.uniform_filter(sums, 3, axes=(1, 2)))
        return sums[1:] / sums[0].clip(0.01)

    in_wall = (near.depth > -RELIEF) & (near.depth < SURFACE)
    in_sight, in_relief = np.abs(near.depth) < SURFACE, np.abs(near.depth) < RELIEF
    layers = np.zeros((len(LAYERS) - 1, len(along), rows), np.uint8)
    layers[np.searchsorted(LAYERS, near.depth) - 1, x.astype(int), z.astype(int)] = 1
    drawn = [
        *means(in_wall, (2 * within[in_wall] / PIXEL - 1 for within in (within_x, within_z)), False),
        *means(in_sight, _contrasts(rgb, near.only(in_sight)).T, True),
        *means(in_relief, [near.depth[in_relief] / RELIEF], True),
        *ndimage.grey_closing(layers, (1, 3, 3)),  # A sparse scan then looks much like a dense one.
        rise / 2 - 1,
        2 * (face.top - face.floor - rise),
        np.minimum(along, face.line.length - along)[:, None] / BEYOND,
    ]
    return np.stack(np.broadcast_arrays(*drawn), -1, dtype=np.float32).clip(-1, 1)


def _contrasts(rgb: np.ndarray | None, near: Near) -> np.ndarray:
    """(N, 3): how each point's colour differs from the face's usual one."""
    if rgb is None or not len(near.rows):
        return np.zeros((len(near.rows), 3))
    colours = rgb[near.rows] / np.float32(128)
    return colours - np.median(colours[:: 1 + len(colours) // 2000], axis=0)


def mirrored(elevations: np.ndarray) -> np.ndarray:
    """(B, X, Z, F), flipped along X."""
    elevations = elevations[:, ::-1].copy()
    elevations[..., ALONG] *= -1
    return elevations


def read_elevations(points: SlicedPoints, rgb: np.ndarray | None, faces: Sequence[Face]) -> list[np.ndarray]:
    """For the faces of one room: each one's (X, Z, OUTPUTS)."""
    drawn = [draw_elevation(points, rgb, face, rows_for(faces[0])) for face in faces]
    ends = list(itertools.accumulate(map(len, drawn)))
    strip = np.pad(np.concatenate(drawn), ((0, -ends[-1] % PLAN_STRIDE), (0, 0), (0, 0)))[None]
    linear, tiles = shipped("elevations", WEIGHTS), []
    for start in range(0, ends[-1], TILE):
        low = max(start - MARGIN, 0)
        tile = strip[:, low : start + TILE + MARGIN]
        both = elevation_network(linear, tile)[0] + elevation_network(linear, mirrored(tile))[0, ::-1]
        tiles.append(both[start - low : start - low + TILE] / 2)
    return np.split(np.concatenate(tiles), ends)[:-1]
