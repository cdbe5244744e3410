"""Triangles for any shape: a mesh's own, or a surface made from its points."""

import numpy as np
from scipy import sparse, spatial

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.features.drawing.picture import Surface
from zs3d_jax.features.drawing.planes import flat_faces
from zs3d_jax.features.drawing.symmetry import point_spacing, with_mirror_images
from zs3d_jax.geometry.neighbours import nearest, scatter_matrices, spacing_from

MAX_JOINED = 12_000  # More points than this are drawn as a small tile each, since joining them is slow.
NEIGHBOURS = 16  # Of a point, for its normal.
MIN_FLAT = 0.3  # Below this share of flat points the shape is curved, and any planes found are accidents.
# The largest circumradius of a triangle that is kept, in spacings: of any, and of one that lies along the surface.
MAX_RADIUS, MAX_RADIUS_ALONG = 1.5, 3.0
MAX_ROD_LENGTH, ROD_RADIUS = 7.0, 0.17  # In spacings.
MIN_ROD_RADIUS = 0.005  # In radii of the shape. A thinner rod would not cover a pixel.
TILE_RADIUS = 1.5  # In spacings. A tile of this size leaves few holes among random points.


def surface_of(shape: Cloud, planes: bool = True) -> Surface:
    """`shape` lies within the unit ball. Without `planes`, sparse points are drawn as one curved surface."""
    if shape.faces is not None:
        return Surface(shape)
    if len(shape.xyz) > MAX_JOINED:
        return _tiled(shape)
    points = with_mirror_images(shape.xyz)
    spacing = point_spacing(points)
    boards, flat = np.zeros((0, 3, 3)), np.zeros(len(points), bool)
    if planes and (found := flat_faces(points, spacing))[1].mean() >= MIN_FLAT:
        boards, flat = found
    distances, near = nearest(points, points, min(NEIGHBOURS + 1, len(points)))
    faces = _joined(points, near, flat, spacing)
    triangles = np.concatenate([boards, points[faces], _rods(points, distances, near, faces, flat, spacing)])
    return Surface(
        _mesh(triangles), np.arange(len(triangles)) >= len(boards), point_spacing(shape.xyz), shape
    )


def _mesh(triangles: np.ndarray) -> Cloud:
    return Cloud(triangles.reshape(-1, 3), faces=np.arange(3 * len(triangles)).reshape(-1, 3))


def _joined(points: np.ndarray, near: np.ndarray, flat: np.ndarray, spacing: float) -> np.ndarray:
    """(F, 3): the small triangles of the Delaunay mesh (an alpha complex), away from the flat faces."""
    if len(points) < 5:
        return np.zeros((0, 3), int)
    # Qhull is slow on points that lie exactly in planes, and fails if all do.
    mesh = spatial.Delaunay(points + np.random.default_rng(0).normal(0, 1e-4, points.shape))
    once = mesh.neighbors < np.arange(len(mesh.simplices))[:, None]
    faces = mesh.simplices[:, [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]][once]
    faces = faces[flat[faces].sum(axis=1) < 2]
    edges = points[faces] - points[np.roll(faces, 1, axis=1)]
    lengths = np.linalg.norm(edges, axis=2) / spacing
    normals = np.cross(edges[:, 0], edges[:, 1]) / spacing**2
    areas = np.linalg.norm(normals, axis=1) / 2 + 1e-12
    radii = lengths.prod(axis=1) / (4 * areas)
    variances, axes = np.linalg.eigh(scatter_matrices(points, near))
    clear_normals = axes[:, :, 0] * (variances[:, :1] < 0.35 * variances[:, 1:2])
    along = np.abs(np.einsum("fcd,fd->fc", clear_normals[faces], normals)).mean(axis=1) / (2 * areas) > 0.75
    return faces[
        ((radii < np.where(along, MAX_RADIUS_ALONG, MAX_RADIUS)) | (lengths.max(axis=1) < 2)) & (areas > 1e-3)
    ]


def _rods(
    points: np.ndarray,
    distances: np.ndarray,
    near: np.ndarray,
    faces: np.ndarray,
    flat: np.ndarray,
    spacing: float,
) -> np.ndarray:
    """(T, 3, 3): thin parts, such as legs, have too few points for triangles. Rods follow the spanning tree there."""
    rows = np.repeat(np.arange(len(points)), near.shape[1])
    tree = sparse.csgraph.minimum_spanning_tree(
        sparse.coo_array((distances.ravel(), (rows, near.ravel())))
    ).tocoo()
    ends, lengths = np.stack([tree.row, tree.col]), tree.data / spacing
    bare = np.bincount(faces.ravel(), minlength=len(points))[ends].min(axis=0) < 6
    needed = np.where(lengths > MAX_RADIUS, ~flat[ends].all(axis=0), bare & ~flat[ends].any(axis=0))
    start, end = points[ends[:, needed & (lengths < MAX_ROD_LENGTH)], None]
    across = np.linalg.svd(end - start)[2][:, 1:] * max(ROD_RADIUS * spacing, MIN_ROD_RADIUS)
    ring = np.concatenate([across, -across], axis=1)
    turned = np.roll(ring, 1, axis=1)
    corners = [start + ring, start + turned, end + ring, end + ring, start + turned, end + turned]
    return np.stack(corners, axis=2).reshape(-1, 3, 3)


def _tiled(shape: Cloud) -> Surface:
    """A square at each point, in the plane of its neighbours. Moving it onto that plane takes out noise."""
    points = shape.xyz
    distances, near = nearest(points, points, NEIGHBOURS + 1)
    spacings = spacing_from(distances[:, -1], NEIGHBOURS)
    spacing = float(np.median(spacings))
    normal, across, along = np.moveaxis(np.linalg.eigh(scatter_matrices(points, near))[1], 2, 0)
    centres = points + normal * ((points[near].mean(axis=1) - points) * normal).sum(axis=1, keepdims=True)
    reach = TILE_RADIUS * spacings.clip(max=2.5 * spacing)[:, None, None]
    corners = centres[:, None] + reach * np.stack([along, across, -along, -across], axis=1)
    faces = (4 * np.arange(len(points))[:, None, None] + [[0, 1, 2], [0, 2, 3]]).reshape(-1, 3)
    return Surface(Cloud(corners.reshape(-1, 3), faces=faces), np.ones(len(faces), bool), spacing, shape)
