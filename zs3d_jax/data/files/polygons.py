"""Polygons, fans and strips as triangles.

Polygons lie end to end in one array of corners, with a size for each. Triangles are (F, 3) positions in that
array, so that they pick texture coordinates and colours as well as vertices.
"""

import numpy as np

from zs3d_jax.data.files.parts import check_corners
from zs3d_jax.data.files.source import damaged

# If ear clipping misses this share of a polygon's area, the polygon crosses itself or is far from flat,
# and stays a fan.
MAX_AREA_ERROR = 0.05


def fan(sizes: np.ndarray) -> np.ndarray:
    """Triangles around each polygon's first corner."""
    last, rank = _third_corners_on(sizes)
    return np.stack([last - rank, last - 1, last], axis=1)


def strips(sizes: np.ndarray) -> np.ndarray:
    """A triangle for every three corners in a row, all facing the same way."""
    last, rank = _third_corners_on(sizes)
    odd = rank % 2
    return np.stack([last - 2 + odd, last - 1 - odd, last], axis=1)


def ranks(sizes: np.ndarray) -> np.ndarray:
    """Each corner's place in its own polygon: sizes 2, 3 give 0 1 0 1 2."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def check_sizes(sizes: np.ndarray, corners: int) -> None:
    if (sizes < 0).any() or sizes.sum(dtype=float) != corners:
        raise damaged("is damaged: its polygons do not have the corners that they say")


def polygon_of(triangles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(sizes)), sizes)[triangles[:, 0]]


def _third_corners_on(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rank = ranks(sizes)
    return np.flatnonzero(rank >= 2), rank[rank >= 2]


def triangulate(xyz: np.ndarray, sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Triangles that cover the polygons exactly, in their order. `corners` are rows of `xyz`."""
    check_corners(corners, len(xyz))
    if (sizes == 3).all():
        return np.arange(len(corners)).reshape(-1, 3)

    def vector_areas(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each triangle's polygon and its area as a vector, and their sum for each polygon: its normal."""
        polygon = polygon_of(triangles, sizes)
        first, second, third = (xyz[corners[column]] for column in triangles.T)
        areas = np.cross(second - first, third - first)
        return polygon, areas, np.stack([np.bincount(polygon, axis, len(sizes)) for axis in areas.T], axis=1)

    fans = fan(sizes)
    polygon, areas, normals = vector_areas(fans)
    lengths = np.linalg.norm(normals, axis=1)
    # A fan is right unless one of its triangles faces backwards by more than rounding.
    concave = np.unique(polygon[np.vecdot(areas, normals[polygon]) < -1e-9 * lengths[polygon] ** 2])
    if not len(concave):
        return fans
    starts = np.cumsum(sizes) - sizes
    ears = np.concatenate(
        [starts[i] + cut_ears(xyz[corners[starts[i] :][: sizes[i]]], [sizes[i]], normals[i]) for i in concave]
    )
    ear_polygon, _, covered = vector_areas(ears)
    is_cut = np.linalg.norm(covered - normals, axis=1) < MAX_AREA_ERROR * lengths
    triangles = np.concatenate([fans[~is_cut[polygon]], ears[is_cut[ear_polygon]]])
    return triangles[np.argsort(polygon_of(triangles, sizes), kind="stable")]


def cut_ears(points: np.ndarray, ring_ends: list[int], normal: np.ndarray) -> np.ndarray:
    """Triangles that face along `normal`, for one flat outline and any holes that follow it in `points`."""
    import mapbox_earcut

    axis = int(np.abs(normal).argmax())
    flat = np.ascontiguousarray((points - points[0])[:, [(axis + 1) % 3, (axis + 2) % 3]])
    triangles = mapbox_earcut.triangulate_float64(flat, np.array(ring_ends, np.uint32)).reshape(-1, 3)
    # Earcut's triangles always run anticlockwise.
    return triangles[:, :: 1 if normal[axis] > 0 else -1].astype(np.int64)
