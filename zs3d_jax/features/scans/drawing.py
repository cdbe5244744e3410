"""Draws a room from inside, with each point as a small disc that lies in its surface."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from zs3d_jax.regions.regions import Points

# At 55 degrees objects are seen without their surroundings, and are named worse.
FIELD_OF_VIEW = np.radians(75)
NEAR, FAR = 0.4, 9.0  # Metres. Nothing outside these depths is drawn.
DISC = 1.15  # A disc's radius, in point spacings: enough to close the gaps between random samples.
MIN_DISC = 0.8  # In pixels, so that a disc seen from its edge, or from far away, still shows.
HALF_WIDTHS = (1, 2, 3, 4, 6, 9, 13)  # In pixels. Discs are drawn in batches, on squares of these sizes.
# Discs behind the nearest are blended with it, if within this many spacings plus this share of their depth.
BLEND_SPACINGS, BLEND_DEPTH = 1.5, 0.01
# For each blur: the picture's width over its radius, and its strength.
OCCLUSION_SCALES = ((100, 25), (25, 6))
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


class Fragments(NamedTuple):
    """F pairs of a disc and a pixel that it covers."""

    point: np.ndarray
    pixel: np.ndarray
    depth: np.ndarray
    weight: np.ndarray  # From 1 at the disc's centre to nearly 0 at its rim.


def in_view(local: np.ndarray, margin: float = 1.0, field: float = FIELD_OF_VIEW) -> np.ndarray:
    """(..., 3) points in a camera's axes -> whether it has them in its frame."""
    depth = local[..., 2]
    half = depth * np.float32(margin * np.tan(field / 2))
    return (depth > NEAR) & (depth < FAR) & (np.abs(local[..., 0]) < half) & (np.abs(local[..., 1]) < half)


def draw(points: Points, camera: Camera, size: int) -> Picture:
    local = (points.xyz - camera.position.astype(np.float32)) @ camera.axes.T
    rows = np.flatnonzero(in_view(local, 1.1, camera.field))
    local, normals, spacing = local[rows], points.normals[rows] @ camera.axes.T, points.spacing[rows]
    normals *= np.where((normals * local).sum(1, keepdims=True) > 0, -1, 1)
    point, pixel, depth, weight = _fragments(local, normals, DISC * spacing, size, camera.field)

    nearest = np.full(size * size, np.inf, np.float32)
    np.minimum.at(nearest, pixel, depth)
    front = depth < nearest[pixel] + BLEND_SPACINGS * spacing[point] + BLEND_DEPTH * depth
    point, pixel, depth, weight = point[front], pixel[front], depth[front], weight[front]
    heaviest, shown = np.zeros(size * size, np.float32), np.full(size * size, -1, np.int32)
    np.maximum.at(heaviest, pixel, weight)
    shown[pixel[weight == heaviest[pixel]]] = rows[point[weight == heaviest[pixel]]]

    total = np.bincount(pixel, weight, size * size) + 1e-12

    def blended(values: np.ndarray) -> np.ndarray:
        return (np.bincount(pixel, weight * values, size * size) / total).reshape(size, size)

    drawn = shown.reshape(size, size) >= 0
    light = blended(_light(normals, camera)[point]) * _ambient_occlusion(blended(depth), drawn)
    if points.rgb is None:
        colours = np.repeat(255 * GREY * light[..., None], 3, 2)
    else:  # The scan's own colours already hold the room's light, so ours only brings out the shapes.
        colours = np.stack([blended(channel[point]) for channel in points.rgb[rows].T], 2)
        colours *= 0.65 + 0.45 * light[..., None]
    return Picture(_filled(colours, drawn).clip(0, 255).astype(np.uint8), shown.reshape(size, size))


def _fragments(
    centres: np.ndarray, normals: np.ndarray, radii: np.ndarray, size: int, field: float
) -> Fragments:
    """Meets each pixel's ray with the plane of each disc near it. All is in the camera's axes."""
    focal = np.float32(size / 2 / np.tan(field / 2))
    middle = np.float32((size - 1) / 2)
    spots = centres[:, :2] / centres[:, 2:] * focal + middle
    batch = np.searchsorted(HALF_WIDTHS[:-1], radii * focal / centres[:, 2] - 0.3)
    parts = []
    for number, half in enumerate(HALF_WIDTHS):
        rows = np.flatnonzero(batch == number)
        steps = np.arange(-half, half + 1, dtype=np.float32)
        (x, y, z), (nx, ny, nz), (u, v) = (a[rows].T[..., None, None] for a in (centres, normals, spots))
        across, down = np.rint(u) + steps, np.rint(v) + steps[:, None]
        ray_x, ray_y = (across - middle) / focal, (down - middle) / focal
        depth = (nx * x + ny * y + nz * z) / np.minimum(nx * ray_x + ny * ray_y + nz, -1e-4)
        on_disc = (ray_x * depth - x) ** 2 + (ray_y * depth - y) ** 2 + (depth - z) ** 2
        on_disc /= radii[rows, None, None] ** 2
        off_centre = np.minimum(on_disc, ((across - u) ** 2 + (down - v) ** 2) / MIN_DISC**2)
        covered = (off_centre < 1) & ((across >= 0) & (across < size)) & ((down >= 0) & (down < size))
        parts.append(
            (
                np.repeat(rows, covered.sum((1, 2))),
                (down * size + across)[covered].astype(np.intp),
                np.where(on_disc < 1, depth, z)[covered],
                np.exp(-4 * off_centre[covered]),
            )
        )
    return Fragments(*map(np.concatenate, zip(*parts, strict=True)))


def _light(normals: np.ndarray, camera: Camera) -> np.ndarray:
    """From about 0.4 to 1.2: a lamp behind the viewer's left shoulder, and light from above."""
    lamp = np.array([-0.45, -0.35, -0.82], np.float32)
    return 0.55 + 0.5 * (normals @ lamp).clip(0) + 0.25 * (normals @ camera.axes[:, 2]).clip(-0.2)


def _ambient_occlusion(depth: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Darkens what lies behind its surroundings, as hollows and corners are darker in a real room."""
    nearness = _filled(1 / np.maximum(depth, NEAR)[..., None], drawn)[..., 0]  # It is linear on a plane.
    shade = np.ones_like(nearness)
    for parts, strength in OCCLUSION_SCALES:
        behind = (
            ndimage.gaussian_filter(nearness, len(depth) / parts, mode="nearest", truncate=2.5) / nearness - 1
        )
        shade *= 1 - 0.3 * np.tanh(strength * behind.clip(0))
    return shade


def _filled(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(S, S, C) with its holes filled from ever coarser copies: a hole of one colour would look like a thing."""
    if known.all() or not known.any():
        return np.where(known[..., None], image, 255.0)
    half = -(-len(image) // 2)
    padding = ((0, 2 * half - len(image)),) * 2
    counts = np.pad(known, padding).reshape(half, 2, half, 2).sum((1, 3))
    sums = np.pad(image * known[..., None], (*padding, (0, 0))).reshape(half, 2, half, 2, -1).sum((1, 3))
    coarse = _filled(sums / np.maximum(counts, 1)[..., None], counts > 0).repeat(2, 0).repeat(2, 1)
    coarse = ndimage.uniform_filter(coarse, (3, 3, 1))[: len(image), : len(image)]
    return np.where(known[..., None], image, coarse)
