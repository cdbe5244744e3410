"""Finds doorways: gaps in a wall that start at the floor and have wall above and beside them."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from zs3d_jax.data.upright.storeys import find_peaks
from zs3d_jax.data.upright.surfels import Surfels

HEIGHTS = (1.9, 2.3)  # Of a door's top, in metres.
WIDTHS = (0.55, 1.9)  # Of a single or a double door.
FLUSH = 0.03  # A closed door usually stands further than this from its wall.
MAX_WALLS = 8  # For each heading.


def count_doors(surfels: Surfels) -> int:
    """For one storey in metres, with its floor at z = 0."""
    width = max(0.1, 1.3 * np.sqrt(surfels.area))
    if width > WIDTHS[0] / 2:
        return 0
    return sum(_doors_in(along, z, width) for along, z in _walls(surfels.part(surfels.vertical)))


def _walls(surfels: Surfels) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each large vertical plane along the two main headings: its surfels' places along it, and heights."""
    plan = surfels.xyz[:, 0] + 1j * surfels.xyz[:, 1]
    for heading in (surfels.heading, surfels.heading * 1j):
        chosen = np.abs((surfels.facing / heading).real) > 0.95
        if chosen.any():
            place, z = plan[chosen] / heading, surfels.z[chosen]
            depth = place.real - place.real.min() + 3 * FLUSH
            counts = np.convolve(np.bincount((depth / 0.01).astype(int)), np.ones(5))[2:]
            peaks = find_peaks(counts, distance=8)
            peaks = peaks[counts[peaks] >= 1 / surfels.area]
            for peak in peaks[np.argsort(-counts[peaks])[:MAX_WALLS]]:
                flush = np.abs(depth - (peak + 0.5) * 0.01) < FLUSH
                yield place.imag[flush], z[flush]


def _doors_in(along: np.ndarray, z: np.ndarray, width: float) -> int:
    column = ((along - along.min()) / width).astype(int)
    lowest = np.full(column.max() + 1, np.inf)
    np.minimum.at(lowest, column[z > 0.15], z[z > 0.15])
    # A jamb is wall all the way up the door's side.
    thirds = np.zeros((len(lowest), 3), bool)
    beside = (z > 0) & (z < HEIGHTS[0])
    thirds[column[beside], (z[beside] * 3 / HEIGHTS[0]).astype(int)] = True
    jamb = thirds.sum(axis=1) == 3
    doors = []
    for (gap,) in ndimage.find_objects(ndimage.label(lowest > HEIGHTS[0] - 0.1)[0]):
        fits = WIDTHS[0] <= (gap.stop - gap.start + 0.5) * width <= WIDTHS[1]
        has_jamb = jamb[max(gap.start - 2, 0) : gap.stop + 2].any()
        doors.append(
            fits and has_jamb and HEIGHTS[0] < np.percentile(lowest[gap], 30, method="lower") < HEIGHTS[1]
        )
    return int(np.sum(doors))
