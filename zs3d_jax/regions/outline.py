"""A storey's outline in plan, which gives its floor area even where furniture hides the floor."""

from collections.abc import Callable

import numpy as np
import shapely
from scipy import ndimage

from zs3d_jax.geometry.boxes import plan_axes, upright_box

# Lengths are in metres, and were chosen on generated rooms.
PIXEL = 0.025
MAX_PIXELS = 3000  # along a side; a longer storey gets larger pixels
NEAR = 0.08  # A point this near the floor's or the ceiling's height shows that there is floor at its place.
SILL = 0.7  # In a scan with no ceiling, so does any point lower than a window sill.
BRIDGED = 1.0  # Gaps up to a door's width are closed.
RECESS = 0.35  # A strip narrower than this, with neither floor nor ceiling, is a window's recess.
LARGEST_HOLE = 12.0  # Square metres. A larger hole is a courtyard or an atrium, not a shadow.
MIN_PART = 1.0  # Square metres. Smaller parts are things seen through windows.
NOISE = 0.005  # How far a wall's outermost points typically lie beyond the wall.


def floor_outline(xyz: np.ndarray, floor_height: float, ceiling_height: float | None) -> shapely.Geometry:
    """The polygons inside the outer walls of one storey's (N, 3) finite points, in metres with z up.

    It needs no labels. Inner walls count as floor, as in a gross internal area.
    """
    # On a grid that lies along the walls, a square brush keeps the inner corner of an L sharp.
    box = upright_box(xyz)
    axes, pixel = plan_axes(box.heading), max(PIXEL, box.size[0] / MAX_PIXELS)
    corner = -box.size[:2] / 2 - BRIDGED
    cells = (((xyz[:, :2] - box.centre[:2]) @ axes - corner) / pixel).astype(np.int32)

    def drawn(rows: np.ndarray | slice) -> np.ndarray:
        image = np.zeros((-2 * corner / pixel).astype(int) + 1, bool)
        image[tuple(cells[rows].T)] = True
        return image

    def brushed(image: np.ndarray, width: float, operation: Callable[..., np.ndarray]) -> np.ndarray:
        return operation(image, size=2 * int(width / pixel / 2) + 1)

    rise = xyz[:, 2] - floor_height
    if ceiling_height is None:
        shows_floor = (rise > -NEAR) & (rise < SILL)
    else:
        shows_floor = (np.abs(rise) < NEAR) | (np.abs(xyz[:, 2] - ceiling_height) < NEAR)
    certain = brushed(drawn(shows_floor), BRIDGED / 2, ndimage.grey_closing)
    covered = _fill_holes(brushed(drawn(slice(None)), BRIDGED, ndimage.grey_closing), pixel)
    hidden = brushed(covered & ~certain, RECESS, ndimage.grey_opening)
    floor = _fill_holes(brushed(certain | hidden, BRIDGED, ndimage.grey_closing), pixel)

    parts = ndimage.label(floor)[0]
    is_real = np.bincount(parts.ravel(), certain.ravel()) * pixel**2 >= MIN_PART
    polygons = _traced(floor & is_real[parts]).buffer(-0.5 - NOISE / pixel, join_style="mitre").simplify(0.7)
    return shapely.transform(polygons, lambda plan: (plan * pixel + corner) @ axes.T + box.centre[:2])


def _fill_holes(image: np.ndarray, pixel: float) -> np.ndarray:
    gaps = ndimage.label(~image)[0]
    is_hole = np.bincount(gaps.ravel()) * pixel**2 < LARGEST_HOLE
    is_hole[gaps[0, 0]] = False  # the outside
    return image | is_hole[gaps]


def _traced(image: np.ndarray) -> shapely.Geometry:
    """The union of the set pixels, in pixels, built from each row's runs."""
    rows, edges = np.nonzero(np.diff(image, axis=1, prepend=False, append=False))
    return shapely.union_all(shapely.box(rows[::2], edges[::2], rows[::2] + 1, edges[1::2]))
