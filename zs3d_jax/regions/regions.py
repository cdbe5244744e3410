"""A room's points, and its regions, whichever way it was cut."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse

from zs3d_jax.geometry.groups import group_means, membership
from zs3d_jax.geometry.neighbours import fit_planes, kd_tree, nearest, spacing_from
from zs3d_jax.geometry.rows import CHUNK, chunked

VOXEL = 0.03  # Metres. A room is thinned to this grid before it is cut into regions.
AREA_POWER = (
    0.85  # Of an object, in its worth. Under 1 favours small ones: the network joins too much in real scans.
)
NEIGHBOURS = 12  # The points that give each one its normal and its area, itself among them.
LINKS = 6  # The nearest of them, which a point may merge with.
MIN_SPACING, MAX_SPACING = 0.005, 0.15  # Metres: bounds for duplicates and for lone points.


class Points(NamedTuple):
    """M points, each standing for a small disc of surface."""

    xyz: np.ndarray  # (M, 3); float32, if they are to be drawn
    rgb: np.ndarray | None  # (M, 3) uint8
    normals: np.ndarray  # (M, 3) unit, of either sign
    spacing: np.ndarray  # (M,) metres: a point's area is its square
    near: np.ndarray  # (M, LINKS) rows of its nearest neighbours

    @classmethod
    def of(cls, xyz: np.ndarray, rgb: np.ndarray | None) -> "Points":
        tree, count, parts = kd_tree(xyz), min(NEIGHBOURS, len(xyz)), []
        for part in chunked(xyz, CHUNK // 4):
            distances, near = nearest(tree, part, count)
            normals = fit_planes(tree.data, near)[:, :3]
            spacing = spacing_from(distances[:, -1], count).clip(MIN_SPACING, MAX_SPACING)
            parts.append((normals, spacing.astype(np.float32), near[:, 1 : LINKS + 1].astype(np.int32)))
        return cls(np.asarray(xyz, np.float32), rgb, *map(np.concatenate, zip(*parts, strict=True)))


@dataclasses.dataclass(frozen=True, eq=False)
class Regions:
    """R regions of M points. The function that cuts them says what its colours and its links measure."""

    index: np.ndarray  # (M,) each point's region
    areas: np.ndarray  # (R,)
    centres: np.ndarray  # (R, 3)
    slopes: np.ndarray  # (R, 3, 3): the outer product of a normal, which unlike the normal has no sign
    colours: np.ndarray  # (R, C); C may be 0
    graph: sparse.csr_array  # (R, R): the strength of the link between two regions

    def __len__(self) -> int:
        return len(self.areas)

    def means(self, values: np.ndarray) -> np.ndarray:
        """(M, ...) -> (R, ...)."""
        return group_means(values, self.index)

    def merged(self, group: np.ndarray) -> "Regions":
        """One region for each of (R,) groups. Areas and links add up, and the rest is a mean by area."""
        members = membership(group, np.ones(len(self), np.float32)).tocsr()
        graph = members @ self.graph @ members.T
        return Regions(
            group[self.index],
            members @ self.areas,
            group_means(self.centres, group, self.areas),
            group_means(self.slopes, group, self.areas),
            group_means(self.colours, group, self.areas),
            sparse.csr_array(graph - sparse.diags_array(graph.diagonal())),
        )


def outer(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) -> (N, 3, 3): each vector's outer product with itself."""
    return vectors[:, :, None] * vectors[:, None, :]
