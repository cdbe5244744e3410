"""The treads of a flight of stairs, from the points that are labelled so."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.grid import voxel_means, voxels
from zs3d_jax.geometry.lines import Line, as_places
from zs3d_jax.geometry.neighbours import connected

BIN, MIN_RISER = 0.01, 0.13  # Metres.
# A tread has so many times the points of the heights around it, which only risers and sides have.
CROWDED = 1.5
MIN_POINTS = 10  # On a tread.
REACH = 0.25  # Metres. Points that are no further apart are of one flight, since a scan may miss the risers.
MAX_RISER, MIN_TREAD = 0.25, 0.1  # Metres, and square metres: what tells steps from a stray label.


class Tread(NamedTuple):
    outline: shapely.Polygon
    height: float


def find_steps(xyz: np.ndarray) -> list[list[Tread]]:
    """The flights among points that are labelled as stairs, but that no object holds. A few steps seldom count."""
    cells = voxels(xyz, REACH / 4)
    pieces = connected(voxel_means(cells, xyz, None)[0], REACH)[cells]
    flights = (
        find_treads(xyz[pieces == piece]) for piece in np.flatnonzero(np.bincount(pieces) > 2 * MIN_POINTS)
    )
    return [
        treads
        for treads in flights
        if len(treads) > 1
        and np.median(np.diff([tread.height for tread in treads])) < MAX_RISER
        and np.median([tread.outline.area for tread in treads]) > MIN_TREAD
    ]


def find_treads(xyz: np.ndarray) -> list[Tread]:
    """From the lowest up. A landing is a wide tread."""
    z, way = xyz[:, 2], np.exp(1j * upright_box(xyz).heading)
    window, low = round(MIN_RISER / BIN), z.min() - MIN_RISER
    counts = ndimage.gaussian_filter1d(
        np.bincount(((z - low) / BIN).astype(int)).astype(float), 1.5, mode="constant"
    )
    is_crowded = counts > CROWDED * ndimage.median_filter(counts, 2 * window + 1)
    local, heights, spans = (as_places(xyz) - as_places(xyz[0])) / way, [-np.inf], []
    for peak in np.flatnonzero(is_crowded & (counts == ndimage.maximum_filter1d(counts, 2 * window - 1))):
        own = np.abs(z - low - (peak + 0.5) * BIN) < 2.5 * BIN
        if own.sum() >= MIN_POINTS and np.median(z[own]) > heights[-1] + MIN_RISER / 2:
            heights.append(float(np.median(z[own])))
            spans.append(np.percentile([local.real[own], local.imag[own]], [3, 97], axis=1).T.ravel())
    table = np.reshape(spans, (-1, 4))
    table[:, 2:] = ndimage.median_filter(table[:, 2:], (5, 1), mode="mirror")  # A flight keeps its width.
    axis = Line(complex(*xyz[0, :2]), complex(*xyz[0, :2]) + way)
    return [
        Tread(axis.part(first, last + BIN).strip(right, left + BIN), height)
        for (first, last, right, left), height in zip(table, heights[1:], strict=True)
    ]
