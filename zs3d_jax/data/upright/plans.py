"""Draws a level in plan, and has a network find its rooms. Metres, with most walls along x and y."""

import itertools

import contourpy
import numpy as np
import shapely
from scipy import ndimage

from zs3d_jax.data.upright.grid import Raster
from zs3d_jax.data.upright.networks import PLAN_STRIDE, plan_network, shipped
from zs3d_jax.geometry.lines import mitred

PIXEL = 0.1
TILE, MARGIN = 320, 48  # Pixels. They bound the memory of the network.
# The first layer of each band, a pixel high, from the floor. Lintels start near 2 m, so the bands are thin there.
BANDS = np.array([-20, -16, -7, -1, 2, 5, 8, 11, 14, 17, 20, 22, 24, 26, 29, 32, 36, 43, 60])
WALL_BANDS = ((0.15, 1.2), (1.2, 2), (2, 3.2))  # Where in a pixel their points lie shows the face of a wall.
# The network's mean over a plan's mirror images is steadier. A plan of more pixels would take too long.
MIRRORS, MAX_MIRRORED = ((), (1, 2), (1,), (2,)), 200_000
MAX_DEPTH = 0.3  # The network gives the distance into a room, up to this, and as its negative outside.
BORDER = 0.4  # Metres of plan beyond the points.
INSET = 0.1  # Rooms are traced this far inside their walls, where even a thin wall parts them.
MIN_ROOM = 0.75  # Square metres. A hole in a room that is smaller is a column, and counts as floor.
# Metres. A narrower way between two wider spaces is a doorway, even if the network leaves it ajar.
NECK = 0.9
MIN_CORE, REGROWTH = 0.25, 40  # The square metres of a wide part that count, and the pixels that it grows by.
STRAIGHT, MIN_SIDE = 0.05, 0.25  # How far a wall's trace may wander, and the shortest that is not a corner.


def plan_over(xyz: np.ndarray) -> Raster:
    low, high = xyz[:, :2].min(0) - BORDER, xyz[:, :2].max(0) + BORDER
    sides = np.ceil((high - low) / PIXEL / PLAN_STRIDE).astype(int) * PLAN_STRIDE
    return Raster(low, PIXEL, np.broadcast_to(0.0, sides))


def draw_plan(places: np.ndarray, rise: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(N, 2) places in pixels and their (N,) heights over the floor -> (X, Y, F). Places beyond it are left out."""
    x, y = places.T
    rows = np.flatnonzero((x >= 0) & (x < shape[0]) & (y >= 0) & (y < shape[1]))
    (cells, within), rise, size = np.divmod(places[rows], 1), rise[rows], shape[0] * shape[1]
    pixel = (cells @ (shape[1], 1)).astype(np.int64)
    # Layers are counted, and not points, so that a dense scan looks much like a sparse one.
    filled = np.zeros((BANDS[-1] - BANDS[0] + 1, size), np.uint8)
    filled[np.rint(rise / PIXEL).clip(BANDS[0], BANDS[-1]).astype(int) - BANDS[0], pixel] = 1
    bands = np.split(filled, BANDS[1:] - BANDS[0])
    channels = [np.sqrt(band.sum(0, np.uint8).clip(max=3) / np.float32(3))[:, None] for band in bands]
    for low, high in WALL_BANDS:
        chosen = (rise > low) & (rise < high)
        own, offsets = pixel[chosen], 2 * within[chosen] - 1
        count = np.bincount(own, minlength=size).clip(1)
        channels += [(np.bincount(own, axis, size) / count)[:, None] for axis in offsets.T]
    return np.hstack(channels, dtype=np.float32).reshape(*shape, -1)


def mirrored(plans: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """(B, X, Y, F), flipped along some of X and Y. The last channels are pairs of offsets along those."""
    plans = np.flip(plans, axes).copy()
    for axis in axes:
        plans[..., axis - 1 - 2 * len(WALL_BANDS) :: 2] *= -1
    return plans


def read_plan(xyz: np.ndarray, rise: np.ndarray, plan: Raster, height: float) -> np.ndarray:
    """(X, Y): each pixel's depth in a room."""
    places, found = (xyz[:, :2] - plan.corner) / PIXEL, np.empty(plan.values.shape, np.float32)
    for start in map(np.array, itertools.product(*(range(0, side, TILE) for side in plan.values.shape))):
        low, high = (start - MARGIN).clip(0), np.minimum(start + TILE + MARGIN, plan.values.shape)
        drawn = draw_plan(places - low, rise, tuple(high - low))[None]
        views = MIRRORS if found.size < MAX_MIRRORED else MIRRORS[:1]
        depths = [np.flip(plan_network(shipped("plans"), mirrored(drawn, axes)), axes) for axes in views]
        tile = np.mean(np.clip(depths, -1, 1), 0)[0]
        (x, y), (i, j) = start, start - low
        found[x : x + TILE, y : y + TILE] = tile[i : i + TILE, j : j + TILE] * MAX_DEPTH
    return found


def find_outlines(depth: Raster, scanned: shapely.Polygon) -> list[shapely.Polygon]:
    """The rooms, from each pixel's depth in one. None reaches beyond what was `scanned`."""
    parted = _cut_at_necks(depth.values)
    traced = contourpy.contour_generator(z=np.pad(parted.T, 1, constant_values=-MAX_DEPTH))
    outlines = []
    for points, offsets in zip(*traced.filled(INSET, np.inf), strict=True):
        shell, *holes = np.split(depth.corner + (points - 0.5) * PIXEL, offsets[1:-1])
        outline = mitred(_straightened(shell), INSET, mitre_limit=2)
        for hole in (mitred(_straightened(hole), -INSET) for hole in holes):
            outline -= hole if hole.area > MIN_ROOM else shapely.Polygon()
        outlines += [part for part in shapely.get_parts(outline & scanned) if part.area > MIN_ROOM]
    return outlines


def _cut_at_necks(depth: np.ndarray) -> np.ndarray:
    """A watershed: the wide parts grow back, and the depth is 0 where two of them meet."""
    rooms, _ = ndimage.label(ndimage.distance_transform_edt(depth > 2 * INSET) * PIXEL > NECK / 2 - 2 * INSET)
    rooms[(np.bincount(rooms.ravel()) * PIXEL**2 < MIN_CORE)[rooms]] = 0
    rooms = np.pad(rooms, 1)
    x, y = np.argwhere(np.pad(depth > INSET, 1) & (rooms == 0)).T
    for _ in range(REGROWTH):
        grown = rooms[x, y] = np.max([rooms[x + i, y + j] for i, j in ((1, 0), (-1, 0), (0, 1), (0, -1))], 0)
        x, y = x[grown == 0], y[grown == 0]
    rooms = rooms[1:-1, 1:-1]
    return np.where((rooms > 0) & (ndimage.maximum_filter(rooms, 3) > rooms), 0, depth)


def _straightened(ring: np.ndarray) -> shapely.Geometry:
    """Fits a line to each straight run of a closed (P, 2) trace, and puts the corners where those meet."""
    ring = np.roll(ring[:-1], -ring[:-1].sum(1).argmin(), axis=0) @ (1, 1j)  # It now starts at a corner.
    ring, lines = np.append(ring, ring[0]), []
    numbered = shapely.linestrings(ring.real, ring.imag, np.arange(len(ring)))
    bends = shapely.get_coordinates(numbered.simplify(STRAIGHT), include_z=True)[:, 2].astype(int)
    for run in (ring[first : last + 1] for first, last in itertools.pairwise(bends)):
        if abs(run[-1] - run[0]) > MIN_SIDE:
            inner = run[1:-1] if len(run) > 4 else run
            way = np.exp(0.5j * np.angle(np.sum((inner - inner.mean()) ** 2)))
            lines.append(inner.mean() + way * ((run[[0, -1]] - inner.mean()) / way).real)
    corners = []
    for (a, b), (c, d) in zip(lines, lines[1:] + lines[:1], strict=True):
        crossing = a + (b - a) * ((c - a) / (d - c)).imag / (((b - a) / (d - c)).imag or 1e-9)
        corners += [crossing] if max(abs(crossing - b), abs(crossing - c)) < MIN_SIDE else [b, c]
    ring = np.array(corners) if len(lines) > 2 else np.resize(ring, max(len(ring), 4))
    return shapely.make_valid(shapely.polygons(np.column_stack([ring.real, ring.imag])), method="structure")
