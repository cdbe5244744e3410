"""A lit picture of a surface on white, as a product's photograph would show it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import colours_at
from zs3d_jax.features.drawing.raster import barycentric, nearest_faces
from zs3d_jax.geometry.neighbours import closest

SIZE = 224  # What the image-text model was trained on.
SAMPLES = 2  # Along each side of a pixel, to smooth the edges.
FILL = 0.86  # The shape's share of the picture's side.
DISTANCE = 4.5  # Of the camera, in radii of the shape: a mild perspective.
GREY = 205  # Of a shape with no colour.
# In the camera's frame (right, up, backwards): a main light at the upper left, and a weak one at the right.
LIGHTS = np.array([[-0.27, 0.40, 0.37], [0.13, 0.0, 0.15]], np.float32)
AMBIENT = 0.36  # The brightness of a face that neither light reaches.
OCCLUSION_RADIUS, OCCLUSION_STRENGTH = 0.3, 1.3  # How far a surface shades another, in radii, and how much.
OUTLINE_STEP, OUTLINE_SHADE = 0.03, 0.35  # A jump in depth that is outlined, in radii, and how darkly.
GOLDEN_ANGLE = 2.39996  # Steps of this spread points evenly over a disc.


class Surface(NamedTuple):
    """Triangles within the unit ball."""

    mesh: Cloud
    rough: np.ndarray | None = None  # (F,) faces that only join sparse points, whose facets mean nothing
    spacing: float = 0.0  # Of those points.
    points: Cloud | None = None  # The points themselves, for their colours.


class Fragments(NamedTuple):
    """What a camera sees at the S pixels that the surface covers."""

    covered: np.ndarray  # (size, size) bool
    face: np.ndarray  # (S,)
    xyz: np.ndarray  # (S, 3), in the camera's frame
    normals: np.ndarray  # (S, 3), towards the camera
    weights: np.ndarray  # (S, 3), of the face's corners
    pixels_per_unit: float

    def image(self, values: np.ndarray, background: float = 0.0) -> np.ndarray:
        """(S, ...) -> (size, size, ...)."""
        image = np.full((*self.covered.shape, *values.shape[1:]), background, np.float32)
        image[self.covered] = values
        return image


def draw(surface: Surface, camera: np.ndarray) -> np.ndarray:
    """(SIZE, SIZE, 3) uint8. The rows of `camera` point right, up and backwards."""
    fragments = look(surface, camera, SIZE * SAMPLES)
    if surface.rough is not None:
        fragments = _smoothed(fragments, surface.rough[fragments.face], surface.spacing)
    colours = colours_at(surface.mesh, fragments.face, fragments.weights)
    if surface.points is not None and surface.points.rgb is not None:
        colours = surface.points.rgb[closest(surface.points.xyz, fragments.xyz @ camera)[1]]
    light = AMBIENT + (fragments.normals @ LIGHTS.T).clip(0).sum(axis=1)
    light *= _ambient_occlusion(fragments) * (1 - OUTLINE_SHADE * _outline(fragments))
    if colours is None:
        pixels = fragments.image(GREY * light[:, None], 255)
    else:
        # Colours are shaded less than grey is: they show form anyway, and a dark orange would look brown.
        pixels = fragments.image((0.92 * colours + 10) * light[:, None] ** 0.65, 255)
    pixels = np.mean(
        [pixels[row::SAMPLES, column::SAMPLES] for row, column in np.ndindex(SAMPLES, SAMPLES)], 0
    )
    return np.broadcast_to(pixels.round().clip(0, 255), (SIZE, SIZE, 3)).astype(np.uint8)


def look(surface: Surface, camera: np.ndarray, size: int) -> Fragments:
    """The surface fills the frame, whichever way it is seen."""
    mesh = surface.mesh
    assert mesh.faces is not None
    xyz = mesh.xyz @ camera.T
    nearness = DISTANCE / (DISTANCE - xyz[:, 2])
    flat = xyz[:, :2].T * nearness * [[1], [-1]]
    low, high = flat.min(axis=1, keepdims=True), flat.max(axis=1, keepdims=True)
    scale = FILL * size / max((high - low).max(), 1e-6)
    screen = np.column_stack([*((flat - (low + high) / 2) * scale + size / 2), nearness])
    if surface.rough is not None:  # Pushed back a little, so that they hide behind a flat face.
        screen[mesh.faces[surface.rough], 2] -= 0.25 * surface.spacing / DISTANCE
    seen = nearest_faces(screen, mesh.faces, size)
    covered = seen >= 0
    face = seen[covered]
    corners = mesh.faces[face]
    on_screen, triangles = (np.take(table.astype(np.float32), corners, axis=0) for table in (screen, xyz))
    weights = barycentric(on_screen[..., :2], np.argwhere(covered)[:, ::-1].astype(np.float32) + 0.5)
    weights *= on_screen[..., 2]  # Undoes the perspective, which would bend a texture.
    weights /= (weights @ np.ones(3, np.float32))[:, None]
    points = np.einsum("sc,scd->sd", weights, triangles)
    normals = _unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    # Files wind their faces either way, so each face is lit on the side that shows.
    away = np.einsum("sd,sd->s", normals, points) > DISTANCE * normals[:, 2]
    return Fragments(covered, face, points, np.where(away[:, None], -normals, normals), weights, scale)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("sd,sd->s", vectors, vectors) + 1e-30)[:, None]


def _neighbours(fragments: Fragments, rows: np.ndarray, radius: float, count: int) -> np.ndarray:
    """(count, R): for each of those pixels, others on a spiral around it. -1 is the background."""
    reach = int(radius * fragments.pixels_per_unit) + 1
    reach = min(reach, len(fragments.covered))
    index = np.full(fragments.covered.shape, -1, np.int32)
    index[fragments.covered] = np.arange(len(fragments.face))
    index = np.pad(index, reach, constant_values=-1)
    turns = np.arange(count) + 0.5
    spiral = reach * (turns / count) ** 0.75 * np.exp(1j * GOLDEN_ANGLE * turns)
    steps = spiral.real.round().astype(int) * len(index) + spiral.imag.round().astype(int)
    return np.take(index, np.flatnonzero(index >= 0)[rows] + steps[:, None])


def _smoothed(fragments: Fragments, rough: np.ndarray, spacing: float) -> Fragments:
    """Averages the normals of rough faces over the nearby part of the same surface."""
    rows = np.flatnonzero(rough)
    normals, depth = fragments.normals.copy(), np.append(np.where(rough, fragments.xyz[:, 2], np.inf), np.inf)
    for radius in (0.9 * spacing, 0.5 * spacing, 0.2 * spacing):
        total = np.take(normals, rows, axis=0)
        for other in _neighbours(fragments, rows, radius, 8):
            same_surface = np.abs(depth[other] - depth[rows]) < 2 * radius
            total += np.take(normals, other, axis=0) * same_surface[:, None]
        normals[rows] = _unit(total)
    return fragments._replace(normals=normals)


def _ambient_occlusion(fragments: Fragments) -> np.ndarray:
    """(S,) from 0 to 1. A point is darker the more that nearby points rise above it."""
    coarse = np.zeros_like(fragments.covered)
    coarse[::3, ::3] = True
    rows = np.flatnonzero(coarse[fragments.covered])
    other = _neighbours(fragments, rows, OCCLUSION_RADIUS, 32)
    offsets = np.take(fragments.xyz, other, axis=0) - fragments.xyz[rows]
    distances = np.sqrt(np.einsum("ksd,ksd->ks", offsets, offsets)) + 1e-6
    rise = (np.einsum("ksd,sd->ks", offsets, fragments.normals[rows]) / distances - 0.1).clip(0)
    shade = np.zeros(len(fragments.face), np.float32)
    shade[rows] = (rise * (other >= 0) / (1 + (distances / OCCLUSION_RADIUS) ** 2)).mean(axis=0)
    total, count = (
        ndimage.uniform_filter(image, 6)[fragments.covered]
        for image in (fragments.image(shade), (coarse & fragments.covered).astype(np.float32))
    )
    return np.exp(-OCCLUSION_STRENGTH * total / count.clip(0.01))


def _outline(fragments: Fragments) -> np.ndarray:
    """(S,) from 0 to 1: where the depth jumps, so that a part stands out from an equally bright one behind it."""
    depth = fragments.image(fragments.xyz[:, 2], -2)
    return (-ndimage.laplace(depth)[fragments.covered] / OUTLINE_STEP - 0.5).clip(0, 1)
