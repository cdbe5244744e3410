"""A shape without its place and scale, and the numbers that no pose or triangulation changes."""

import dataclasses
import functools

import numpy as np
from scipy import spatial

from zs3d_jax.data.axes import with_z_scaled
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.geometry.neighbours import closest, kd_tree, nearest
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.io.errors import InputError

# Dunavant's rule: six places in a triangle, and their weights, that integrate any quartic exactly.
PLACES = np.vstack([a + (1 - 3 * a) * np.eye(3) for a in (0.445948490915965, 0.091576213509771)])
WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
FLAT = 1e-3  # In radii. A smaller spread is rounding, as in a flat sheet.
NEEDLE = 1e-5  # Of the shape's length. A narrower face is a line, to which rounding has given an area.
# In radii. Distances along an axis count against its spread, or against this if it is thinner.
THINNEST = 0.03
SAMPLES, PROBES = 4000, 400  # Points that lead to the nearest faces; and those of each kind that test a fit.


@dataclasses.dataclass(frozen=True, eq=False)
class Surface:
    """Centred, along its principal axes from the longest down, and with a root mean square radius of 1."""

    xyz: np.ndarray  # (N, 3)
    faces: np.ndarray | None
    centre: np.ndarray  # (3,) in the file
    radius: float  # in the file's unit
    axes: np.ndarray  # (3, 3): its axes in the file, as right-handed columns
    spreads: np.ndarray  # (3,) standard deviations
    invariants: np.ndarray

    @classmethod
    def of(cls, cloud: Cloud) -> "Surface":
        xyz, faces, areas = _usable(cloud)
        origin, reach = xyz[0], np.ptp(xyz, axis=0).max()
        xyz = (xyz - origin) / reach
        points, weights = xyz, np.full(len(xyz), 1 / len(xyz))
        if faces is not None:
            points, weights = (
                (PLACES @ xyz[faces]).reshape(-1, 3),
                np.outer(areas / areas.sum(), WEIGHTS).ravel(),
            )
        points = points - (centre := weights @ points)
        variances, axes = np.linalg.eigh((weights * points.T) @ points)
        axes, radius = axes[:, ::-1] * [1, 1, -np.linalg.det(axes)], np.sqrt(variances.sum())
        spreads = np.sqrt(variances[::-1] / radius**2 + FLAT**2)
        invariants = _invariants(points @ (axes / radius), weights, spreads)
        xyz = (xyz - centre) @ (axes / radius)
        return cls(xyz, faces, origin + reach * centre, reach * radius, axes, spreads, invariants)

    @property
    def yardstick(self) -> np.ndarray:
        """(3,): the length that counts as 1 along each axis, so that a long bar's section is compared closely."""
        return np.maximum(self.spreads, THINNEST)

    @functools.cached_property
    def probes(self) -> np.ndarray:
        """(P, 3): by turns a vertex, since those crowd on small features, and a point anywhere on the surface."""
        vertices = self.xyz[np.random.default_rng(0).integers(len(self.xyz), size=PROBES)]
        return np.stack([vertices, np.resize(self._samples[0], vertices.shape)], axis=1).reshape(-1, 3)

    def rough_distances(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) -> (...), in yardsticks: to the nearest of some points of the surface."""
        return closest(self._index[0], points.reshape(-1, 3) / self.yardstick)[0].reshape(points.shape[:-1])

    def offsets(self, points: np.ndarray, candidates: int) -> np.ndarray:
        """(M, 3) in yardsticks: to each point from the surface, among the faces of so many points near it."""
        from trimesh.triangles import closest_point

        (tree, face_of), points = self._index, points / self.yardstick
        if self.faces is None:
            return points - tree.data[closest(tree, points)[1]]
        near = np.sort(face_of[nearest(tree, points, candidates)[1]], axis=1)
        rows, columns = np.nonzero(np.diff(near, axis=1, prepend=-1))  # Each face once.
        triangles, offsets = self.xyz[self.faces[near[rows, columns]]], np.full((*near.shape, 3), np.inf)
        with np.errstate(all="ignore"):  # A sliver can give NaN.
            offsets[rows, columns] = points[rows] - closest_point(triangles / self.yardstick, points[rows])
        squares = np.nan_to_num(np.einsum("mkd,mkd->mk", offsets, offsets), nan=np.inf)
        return offsets[np.arange(len(points)), squares.argmin(axis=1)]

    @functools.cached_property
    def _samples(self) -> tuple[np.ndarray, np.ndarray]:
        if samples := sample_faces(Cloud(self.xyz, faces=self.faces), SAMPLES, np.random.default_rng(0)):
            return samples.xyz, samples.face
        return self.xyz[some_rows(len(self.xyz), PROBES)], np.empty(0, int)

    @functools.cached_property
    def _index(self) -> tuple[spatial.KDTree, np.ndarray]:
        """Points of the surface, and their faces. Each vertex is there, and each face however small."""
        if self.faces is None:
            return kd_tree(self.xyz / self.yardstick), np.empty(0, int)
        every, of_vertex = np.arange(len(self.faces)), np.empty(len(self.xyz), int)
        of_vertex[self.faces] = every[:, None]
        points = np.vstack([self._samples[0], self.xyz[self.faces].mean(axis=1), self.xyz])
        return kd_tree(points / self.yardstick), np.concatenate([self._samples[1], every, of_vertex])


def _usable(cloud: Cloud) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """The faces that have an area, with their vertices and areas; or else the finite points."""
    xyz = with_z_scaled(cloud.xyz, cloud.height_scale)
    is_finite = np.isfinite(xyz).all(axis=1)
    if not is_finite.any() or not 0 < (reach := np.ptp(xyz[is_finite], axis=0).max()) < np.inf:
        raise InputError("The shape has no size. Check its coordinates.")
    if cloud.faces is not None:
        faces = cloud.faces[is_finite[cloud.faces].all(axis=1)]
        a, b, c = xyz[faces.T]
        areas = np.linalg.norm(np.cross(first := (b - a) / reach, second := (c - a) / reach), axis=1)
        areas *= areas > NEEDLE * np.linalg.norm([first, second], axis=2).max(axis=0)
        if areas.any():
            used = np.bincount(faces[areas > 0].ravel(), minlength=len(xyz)) > 0
            return xyz[used], (used.cumsum() - 1)[faces[areas > 0]], areas[areas > 0]
    return xyz[is_finite], None, np.empty(0)


def _invariants(points: np.ndarray, weights: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """(6,): the logs of three proportions and of two kurtoses, and Mardia's skewness."""
    logs, white = np.log(spreads), points / np.maximum(spreads, THINNEST)
    kurtoses = [weights @ np.einsum("nd,nd->n", own, own) ** 2 for own in (points, white)]
    skewness = np.linalg.norm([(weights * axis * white.T) @ white for axis in white.T])
    return np.array([*(logs - np.roll(logs, 1)), *np.log(kurtoses), skewness])
