"""The treads of a flight of stairs, from the points that are labelled so."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.lines import Line, as_places

BIN, MIN_RISER = 0.01, 0.13  # Metres.
# A tread has so many times the points of the heights around it, which only risers and sides have.
CROWDED = 1.5
MIN_POINTS = 10  # On a tread.


class Tread(NamedTuple):
    outline: shapely.Polygon
    height: float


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
