"""Where a shape's surfaces lie in its box, and which way they face. Nothing in it is learnt.

A backbone keeps what tells its own classes apart, and forgets much of what a new class shares with them.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from zs3d_jax.geometry.boxes import align
from zs3d_jax.runtime.inference import LocalRunner, batch_for_device

CELLS = (
    6,
    6,
    8,
)  # Along the box's length, width and height. The first two are even, so that they fold in half.
BLUR = 0.65  # In cells.
POINTS = 256
RADIUS = 0.12  # Of the neighbourhood that says which way a point faces. A shape's own is 1.
SHAPES_PER_BATCH = 16


def occupancy(shapes: np.ndarray) -> np.ndarray:
    """(M, P, 3), z up -> (M, 864). It is the same for any heading, and in a mirror."""
    points = align(shapes)[:, np.arange(POINTS) % shapes.shape[1]]
    return LocalRunner(_grids, (), batch_for_device(SHAPES_PER_BATCH))(points)


@jax.jit
def _grids(_: tuple[()], shapes: Array) -> Array:
    return jax.lax.map(_grid, shapes)


def _grid(points: Array) -> Array:
    low, high = points.min(0), points.max(0)
    places = (points - (low + high) / 2) / (high - low + 1e-3) + 0.5
    shares = (
        jax.nn.softmax(-(((place[:, None] * count - 0.5 - jnp.arange(count)) / BLUR) ** 2) / 2)
        for place, count in zip(places.T, CELLS, strict=True)
    )
    # The root keeps one large face from outweighing all the small parts.
    grid = jnp.sqrt(jnp.einsum("nc,nx,ny,nz->xycz", _facing(points), *shares) / len(points))
    return _folded(_folded(grid).swapaxes(0, 1)).ravel()


def _facing(points: Array) -> Array:
    """(N, 3): about the square of each normal. On a plane, neighbours have no spread along its normal."""
    squares = (points.T[:, :, None] - points.T[:, None]) ** 2
    spreads = (jnp.exp(-squares.sum(0) / (2 * RADIUS**2)) * squares).sum(2).T + 1e-9
    return (1 - 2 * spreads / spreads.sum(1, keepdims=True)).clip(0)


def _folded(grid: Array) -> Array:
    """The sum of the first axis's two halves, and how much they differ: front and back are not known."""
    near, far = grid[: len(grid) // 2], grid[::-1][: len(grid) // 2]
    return jnp.concatenate([near + far, abs(near - far)])
