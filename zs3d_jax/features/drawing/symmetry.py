"""Mirror symmetry, which fills in sparse points and tells a shape's sides from its top."""

import numpy as np

from zs3d_jax.geometry.neighbours import closest, point_spacings

# In spacings. A mirrored point this far from every sample has missed the surface: of true hits, 1% are so far.
MISS = 1.2
MAX_ASYMMETRY = 0.035  # The share of a symmetric shape's mirrored points that may miss.
MAX_POINTS = 4096  # After mirroring. More points cost time, and hardly show.
SPACING_NEIGHBOURS, SPACING_SAMPLE = 12, 512  # The spacing is a median over about this many points.


def point_spacing(points: np.ndarray) -> float:
    """The side of the square of surface that each of (N, 2 or 3) points stands for."""
    return float(np.median(point_spacings(points, SPACING_NEIGHBOURS, max(1, len(points) // SPACING_SAMPLE))))


def mirrored(points: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The points mirrored across the middle of an axis, and how far each then is from the nearest original."""
    image = points.copy()
    image[:, axis] = points[:, axis].min() + points[:, axis].max() - points[:, axis]
    return image, closest(points, image)[0]


def asymmetry(points: np.ndarray, spacing: float) -> np.ndarray:
    """(3,): for each axis, the share of the points whose mirror image misses the surface."""
    return np.array([np.mean(mirrored(points, axis)[1] > MISS * spacing) for axis in range(3)])


def with_mirror_images(points: np.ndarray) -> np.ndarray:
    """More points of the same surface: each symmetry doubles them."""
    spacing = point_spacing(points)
    missed = asymmetry(points, spacing)
    # Across a thin shape every point has a near image, symmetric or not.
    thick = np.ptp(points, axis=0) > 4 * spacing
    for axis in np.argsort(missed, kind="stable"):
        if missed[axis] < MAX_ASYMMETRY and thick[axis] and 2 * len(points) <= MAX_POINTS:
            image, distances = mirrored(points, axis)
            # An image on top of a point adds nothing, and one far from all is of a part that has no twin.
            kept = (distances > 0.1 * spacing) & (distances < 1.5 * spacing)
            points = np.vstack([points, image[kept]])
    return points
