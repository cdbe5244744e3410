"""Draws a room from inside, with each point as a small disc that lies in its surface.

The host sorts the discs into grids over the picture, by their size, and keeps the nearest in each cell. The device
then meets each pixel's ray with the discs of the cells around it. That work has one shape, and needs no scatter.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import ndimage

from zs3d_jax.geometry.groups import group_min
from zs3d_jax.nn.clouds import on_cpu
from zs3d_jax.nn.products import matmul
from zs3d_jax.regions.regions import Points
from zs3d_jax.runtime.inference import UNSPLIT

# At 55 degrees objects are seen without their surroundings, and are named worse.
FIELD_OF_VIEW = np.radians(75)
NEAR, FAR = 0.4, 9.0  # Metres. Nothing outside these depths is drawn.
DISC = 1.15  # A disc's radius, in point spacings: enough to close the gaps between random samples.
MIN_DISC = 0.8  # In pixels, so that a disc seen from its edge, or from far away, still shows.
CELLS = (1, 2, 4)  # The side of each grid's cells, in pixels.
# Cells. A disc goes in the finest grid in which it reaches no further. At 2, so many are dropped that edges fray.
REACH = 3
# Discs behind the nearest are blended with it, if within this many spacings plus this share of their depth.
BLEND_SPACINGS, BLEND_DEPTH = 1.5, 0.01
# For each blur: the picture's width over its radius, and its strength.
OCCLUSION_SCALES = ((100, 25), (25, 6))
LAMP = np.array([-0.45, -0.35, -0.82], np.float32)  # Behind the viewer's left shoulder.
STRIP = 16  # Rows of pixels. A CPU draws so many at a time, which stay in its cache.
GREY = 0.8  # The colour of a scan that has none.


class Camera(NamedTuple):
    position: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3): right, down and forward, as rows
    field: float = FIELD_OF_VIEW

    @classmethod
    def of(cls, position: np.ndarray, heading: float, pitch: float) -> "Camera":
        forward = np.array([np.cos(heading) * np.cos(pitch), np.sin(heading) * np.cos(pitch), np.sin(pitch)])
        right = np.array([np.sin(heading), -np.cos(heading), 0])
        return cls(position, np.array([right, np.cross(forward, right), forward], np.float32))


class Picture(NamedTuple):
    pixels: np.ndarray  # (S, S, 3) uint8
    shown: np.ndarray  # (S, S): the row of the point that each pixel shows, or -1


class Grid(NamedTuple):
    """The nearest disc in each cell of a picture and its margin. An empty cell is all zeros, with a row of -1."""

    shapes: Any  # (7, G, G): centre and normal in the camera's axes, and spacing
    looks: Any  # (4, G, G): light and colour
    rows: Any  # (G, G)


def in_view(local: np.ndarray, margin: float = 1.0, field: float = FIELD_OF_VIEW) -> np.ndarray:
    """(..., 3) points in a camera's axes -> whether it has them in its frame."""
    depth = local[..., 2]
    half = depth * np.float32(margin * np.tan(field / 2))
    return (depth > NEAR) & (depth < FAR) & (np.abs(local[..., 0]) < half) & (np.abs(local[..., 1]) < half)


def draw(points: Points, camera: Camera, size: int) -> Picture:
    """`size` is a multiple of `STRIP`."""
    local = camera.axes @ points.xyz.T - (camera.axes @ camera.position).astype(np.float32)[:, None]
    rows = np.flatnonzero(in_view(local.T, 1.1, camera.field))
    focal, (x, y, z) = np.float32(size / 2 / np.tan(camera.field / 2)), local.take(rows, 1)
    spots, grids = np.stack([y, x]) / z * focal + size / 2, []
    level = np.searchsorted(REACH * np.array(CELLS[:-1]) + 0.5, DISC * points.spacing[rows] * focal / z)
    for number, cell in enumerate(CELLS):
        own, side = np.flatnonzero(level == number), size // cell + 2 * REACH
        down, across = places = np.floor(spots.take(own, 1) / cell) + REACH
        is_inside = ((places >= 0) & (places < side)).all(0)
        own, cells = own[is_inside], (down * side + across)[is_inside].astype(np.intp)
        nearest, is_nearest = np.full(side * side, -1, np.int32), z[own] == group_min(z[own], cells)[cells]
        nearest[cells[is_nearest]] = rows[own[is_nearest]]
        grids.append(_grid(points, local, camera, nearest.reshape(side, side)))
    return Picture(*map(np.asarray, _drawn(grids, focal, points.rgb is not None)))


def _grid(points: Points, local: np.ndarray, camera: Camera, nearest: np.ndarray) -> Grid:
    cells = np.flatnonzero(nearest >= 0)
    rows, values = nearest.ravel()[cells], np.zeros((11, *nearest.shape), np.float32)
    centres, normals = local.take(rows, 1), camera.axes @ points.normals.take(rows, 0).T
    normals *= np.where((normals * centres).sum(0) > 0, -1, 1)
    # From about 0.4 to 1.2: the lamp, and light from above.
    light = 0.55 + 0.5 * (LAMP @ normals).clip(0) + 0.25 * (camera.axes[:, 2] @ normals).clip(-0.2)
    rgb = [255 * GREY] * 3 if points.rgb is None else points.rgb.take(rows, 0).T
    for plane, own in zip(values, (*centres, *normals, points.spacing[rows], light, *rgb), strict=True):
        plane.ravel()[cells] = own
    return Grid(values[:7], values[7:], nearest)


@functools.partial(jax.jit, compiler_options=UNSPLIT)
def _drawn(grids: list[Grid], focal: Array, has_colour: Array) -> tuple[Array, Array]:
    size = len(grids[0].rows) - 2 * REACH
    grids = [
        Grid(*(one.repeat(cell, -1).repeat(cell, -2) for one in grid))
        for cell, grid in zip(CELLS, grids, strict=True)
    ]
    height = STRIP if on_cpu() else size
    strips = lax.map(functools.partial(_strip, grids, focal, height), jnp.arange(0, size, height))
    depths, looks, shown = (jnp.concatenate(one, -2) for one in strips)
    light = looks[0] * _ambient_occlusion(depths, shown >= 0)
    # The scan's own colours already hold the room's light, so ours only brings out the shapes.
    colours = looks[1:] * jnp.where(has_colour, 0.65 + 0.45 * light, light)
    return _filled(colours, shown >= 0).clip(0, 255).astype(jnp.uint8).transpose(1, 2, 0), shown


def _strip(grids: list[Grid], focal: Array, height: int, top: Array) -> tuple[Array, Array, Array]:
    """For those rows of pixels: the front discs' blended depth and looks, and the row of the heaviest one."""
    shape, span = (height, size := len(grids[0].rows) - 2 * REACH), 2 * REACH + 1
    down, across = jnp.indices(shape, jnp.float32, sparse=True)
    rays = (across - (size - 1) / 2) / focal, (top + down - (size - 1) / 2) / focal

    def over_discs(use: Callable[[Any, Grid, Array, Array], Any], state: Any) -> Any:
        def step(cell: int, grid: Grid, number: Array, state: Any) -> Any:
            def window(plane: Array) -> Array:
                corner = top + cell * (number // span), cell * (number % span)
                return lax.dynamic_slice(plane, (0,) * (plane.ndim - 2) + corner, plane.shape[:-2] + shape)

            near = Grid([window(plane) for plane in grid.shapes], window(grid.looks), window(grid.rows))
            return use(state, near, *_met(near.shapes, *rays, focal))

        for cell, grid in zip(CELLS, grids, strict=True):
            has_discs = (lax.dynamic_slice_in_dim(grid.rows, top, height + 2 * REACH * cell) >= 0).any()
            state = lax.fori_loop(0, has_discs * span**2, functools.partial(step, cell, grid), state)
        return state

    nearest = over_discs(lambda least, _, depth, __: jnp.minimum(least, depth), jnp.full(shape, FAR * 2))

    def blend(state: Any, near: Grid, depth: Array, off_centre: Array) -> Any:
        total, depths, looks, heaviest, shown = state
        is_front = (1 - BLEND_DEPTH) * depth < nearest + BLEND_SPACINGS * near.shapes[6]
        weight = jnp.where(is_front, jnp.exp(-4 * off_centre), 0)
        sums = total + weight, depths + jnp.where(weight > 0, weight * depth, 0), looks + weight * near.looks
        return *sums, jnp.maximum(heaviest, weight), jnp.where(weight > heaviest, near.rows, shown)

    zero = jnp.zeros(shape)
    total, depths, looks, _, shown = over_discs(
        blend, (zero, zero, jnp.zeros((4, *shape)), zero, jnp.full(shape, -1))
    )
    return depths / (total + 1e-12), looks / (total + 1e-12), shown


def _met(shapes: list[Array], across: Array, down: Array, focal: Array) -> tuple[Array, Array]:
    """Where rays meet their discs: the depth, infinite for a miss, and the squared share of the way to the rim."""
    x, y, z, nx, ny, nz, spacing = shapes
    depth = (nx * x + ny * y + nz * z) / jnp.minimum(nx * across + ny * down + nz, -1e-4)
    on_disc = ((across * depth - x) ** 2 + (down * depth - y) ** 2 + (depth - z) ** 2) / (DISC * spacing) ** 2
    off_centre = jnp.minimum(
        on_disc, ((across * z - x) ** 2 + (down * z - y) ** 2) / (MIN_DISC / focal * z) ** 2
    )
    return jnp.where(off_centre < 1, jnp.where(on_disc < 1, depth, z), jnp.inf), off_centre


def _ambient_occlusion(depth: Array, drawn: Array) -> Array:
    """Darkens what lies behind its surroundings, as hollows and corners are darker in a real room."""
    nearness = _filled(1 / jnp.maximum(depth, NEAR)[None], drawn)[0]  # It is linear on a plane.
    shade = jnp.ones_like(nearness)
    for parts, strength in OCCLUSION_SCALES:
        blur = ndimage.gaussian_filter1d(
            np.eye(len(depth), dtype=np.float32), len(depth) / parts, 0, mode="nearest", truncate=2.5
        )
        behind = _filtered(nearness, blur) / nearness - 1
        shade *= 1 - 0.3 * jnp.tanh(strength * behind.clip(0))
    return shade


def _filled(image: Array, known: Array) -> Array:
    """(C, S, S) with its holes filled from ever coarser copies: a hole of one colour would look like a thing."""
    if len(known) == 1:
        return jnp.where(known, image, 255.0)
    halving = np.equal.outer(np.arange(-(-len(known) // 2)), np.arange(len(known)) // 2).astype(np.float32)
    counts, sums = (_filtered(one, halving) for one in (known * 1.0, image * known))
    doubling = ndimage.uniform_filter1d(halving.T, 3, 0)
    coarse = _filled(sums / jnp.maximum(counts, 1), counts > 0)
    return jnp.where(known, image, _filtered(coarse, doubling))


def _filtered(image: Array, weights: Any) -> Array:
    """(..., S, S) -> (..., T, T), by the same (T, S) weights down and across."""
    return matmul(matmul(weights, image), weights.T)
