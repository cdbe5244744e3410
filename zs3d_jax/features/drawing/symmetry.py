"""Mirror symmetry, which fills in sparse points and tells a shape's sides from its top."""

import numpy as np
from scipy import spatial

FAR = 1.2  # In spacings. One point in a hundred of a surface is this far from the nearest of a random sample.
MAX_FAR = 0.035  # The share of mirrored points that may be so far from a symmetric shape.
ENOUGH = 4096  # More points cost time, and hardly show.


def point_spacing(points: np.ndarray) -> float:
    """The side of the square of surface that each of (N, 2 or 3) points stands for."""
    count = min(12, len(points) - 1)
    distances = spatial.KDTree(points).query(points[:: max(1, len(points) // 512)], [count + 1])[0]
    return float(np.median(distances) * np.sqrt(np.pi / count))


def mirrored(points: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The points mirrored across the middle of an axis, and how far each then is from the nearest original."""
    image = points.copy()
    image[:, axis] = points[:, axis].min() + points[:, axis].max() - points[:, axis]
    return image, spatial.KDTree(points).query(image)[0]


def with_mirror_images(points: np.ndarray) -> np.ndarray:
    """More points of the same surface: each symmetry doubles them."""
    spacing = point_spacing(points)
    far = [np.mean(mirrored(points, axis)[1] > FAR * spacing) for axis in range(3)]
    # Across a thin shape every point has a near image, symmetric or not.
    thick = np.ptp(points, axis=0) > 4 * spacing
    for axis in np.argsort(far, kind="stable"):
        if far[axis] < MAX_FAR and thick[axis] and 2 * len(points) <= ENOUGH:
            image, distances = mirrored(points, axis)
            kept = (distances > 0.1 * spacing) & (distances < 1.5 * spacing)
            points = np.vstack([points, image[kept]])
    return points
