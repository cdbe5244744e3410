"""Cuts a room into regions of even slope and colour, which are then labelled as wholes.

Neighbours merge while that lowers `squared error of the regions' means + price x length of their borders`,
the Mumford-Shah energy. Errors are weighted by area, so a sparse scan is cut much like a dense one.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse, spatial
from scipy.sparse import csgraph, linalg

from zs3d_jax.geometry.rows import CHUNK

NEIGHBOURS = 12  # That give a point its normal and its area.
LINKS = 6  # The nearest of them, which a point may merge with.
MIN_SPACING, MAX_SPACING = 0.005, 0.15  # Metres: bounds for duplicates and for lone points.

# The differences that cost the same, chosen for the best mIoU that the regions allow on training rooms.
TURN = 0.45  # Between the normals' outer products: about 20 degrees.
COLOUR = 0.14  # In `Points.colours`.
STEP, WARP = 0.01, 0.02  # Metres along the normal, and how much more for each metre between the centres.
REACH = 1.0  # Metres between centres. It keeps regions small enough for a picture to tell them apart.
REGION_PRICE, SURFACE_PRICE = 0.1, 0.5  # Of a metre of border.
SMALL_AREA = 0.02  # Square metres. A smaller region is mostly noise, and merges more readily.
ROUNDS = 16  # The price rises in this many steps, so that the most alike merge first.


class Points(NamedTuple):
    """M points, each standing for a small disc of surface."""

    xyz: np.ndarray  # (M, 3) float32
    rgb: np.ndarray | None  # (M, 3) uint8
    normals: np.ndarray  # (M, 3) unit, of either sign
    spacing: np.ndarray  # (M,) metres: a point's area is its square
    near: np.ndarray  # (M, LINKS) rows of its nearest neighbours

    @classmethod
    def of(cls, xyz: np.ndarray, rgb: np.ndarray | None) -> "Points":
        xyz, k = np.asarray(xyz, np.float32), min(NEIGHBOURS, len(xyz))
        tree = spatial.KDTree(xyz, balanced_tree=False)
        parts = []
        for start in range(0, len(xyz), CHUNK):
            distances, near = tree.query(xyz[start : start + CHUNK], [*range(1, k + 1)], workers=-1)
            around = xyz[near] - xyz[near].mean(1, keepdims=True)
            normals = np.linalg.eigh(around.swapaxes(1, 2) @ around)[1][..., 0]
            spacing = (distances[:, -1] * np.sqrt(np.pi / k)).clip(MIN_SPACING, MAX_SPACING)
            parts.append((normals, spacing.astype(np.float32), near[:, 1 : LINKS + 1].astype(np.int32)))
        return cls(xyz, rgb, *map(np.concatenate, zip(*parts, strict=True)))

    def colours(self) -> np.ndarray:
        """(M, 3): lightness and two opponent colours; zeros without colour. Shadows change lightness most."""
        if self.rgb is None:
            return np.zeros_like(self.xyz)
        opponent = np.array([[0.3, 0.59, 0.11], [2, -2, 0], [1, 1, -2]], np.float32)
        return np.sqrt(self.rgb / np.float32(255)) @ opponent.T


@dataclasses.dataclass(frozen=True, eq=False)
class Regions:
    """R regions of M points."""

    index: np.ndarray  # (M,) each point's region
    areas: np.ndarray  # (R,) square metres
    centres: np.ndarray  # (R, 3)
    slopes: np.ndarray  # (R, 3, 3): the mean outer product of the normals, whatever their signs
    colours: np.ndarray  # (R, 3)
    borders: sparse.csr_array  # (R, R) symmetric: the metres that two regions share

    @classmethod
    def of(cls, points: Points) -> "Regions":
        count, links = points.near.shape
        rows, near = np.repeat(np.arange(count, dtype=np.int32), links), points.near.ravel()
        touching = np.linalg.norm(points.xyz[rows] - points.xyz[near], axis=1) < 2 * MAX_SPACING
        # About four links cross a border for each point along it, counting both directions.
        lengths = points.spacing[rows] / 4 * touching
        borders = sparse.csr_array((lengths, (rows, near)), (count, count))
        slopes = points.normals[:, :, None] * points.normals[:, None, :]
        alone = cls(
            np.arange(count), points.spacing**2, points.xyz, slopes, points.colours(), borders + borders.T
        )
        return alone.merged(np.geomspace(REGION_PRICE / 100, REGION_PRICE, ROUNDS), REACH)

    def surfaces(self, classes: np.ndarray) -> np.ndarray:
        """(R,): the surface that each region is part of, such as one wall or one table top.

        `classes` (R, C) are probabilities. They keep a white board apart from its white wall.
        """
        colours = np.hstack([self.colours, COLOUR * np.sqrt(classes)])
        apart = dataclasses.replace(self, index=np.arange(len(self.areas)), colours=colours)
        return apart.merged(np.geomspace(REGION_PRICE, SURFACE_PRICE, ROUNDS), np.inf).index

    def means(self, values: np.ndarray) -> np.ndarray:
        """(M, C) -> (R, C)."""
        return averaging(self.index) @ values

    def smoothed(self, values: np.ndarray, weights: np.ndarray, length: float) -> np.ndarray:
        """(R, C) -> (R, C): the x that minimises `sum weights (x - values)^2 + sum links (x_a - x_b)^2`.

        A link is `length` times a border, and less between unlike regions. A region of no weight takes its
        neighbours' values.
        """
        pairs = self.borders.tocoo()
        alike = pairs.data.astype(np.float64) / (1 + self.differences(pairs.row, pairs.col) / 2)
        links = sparse.csr_array((length * alike, (pairs.row, pairs.col)), pairs.shape)
        system = sparse.csc_array(sparse.diags_array(weights + links.sum(1) + 1e-9) - links)
        return linalg.splu(system).solve(weights[:, None] * values.astype(np.float64))

    def differences(self, first: np.ndarray, second: np.ndarray, reach: float = np.inf) -> np.ndarray:
        """The squared difference between pairs of regions, in the units above."""
        apart = self.centres[first] - self.centres[second]
        slopes = self.slopes[np.where(self.areas[first] > self.areas[second], first, second)]
        # Applied twice, a slope keeps only its main direction, and so measures along the larger region's normal.
        step = np.einsum("pij,pj->pi", slopes, np.einsum("pij,pj->pi", slopes, apart))
        distance = np.square(apart).sum(1)
        return (
            np.square(self.slopes[first] - self.slopes[second]).sum((1, 2)) / TURN**2
            + np.square(self.colours[first] - self.colours[second]).sum(1) / COLOUR**2
            + np.minimum(np.square(step).sum(1) / (STEP**2 + WARP**2 * distance), 4)
            + distance / reach**2
        )

    def merged(self, prices: np.ndarray, reach: float) -> "Regions":
        """For each price in turn, every region joins its best larger neighbour, if their border is worth more."""
        regions = self
        for price in prices:
            pairs = sparse.triu(regions.borders, 1, "coo")
            first, second, count = pairs.row, pairs.col, len(regions.areas)
            weight = 1 / (1 / regions.areas[first] + 1 / regions.areas[second])
            costs = weight * regions.differences(first, second, reach) / pairs.data
            costs *= np.minimum(weight / SMALL_AREA, 1)
            # Only the smaller of a pair chooses, or two large regions would join through a sliver between them.
            smaller = np.where(regions.areas[first] < regions.areas[second], first, second)
            least = np.full(count, price, costs.dtype)
            np.minimum.at(least, smaller, costs)
            best = np.flatnonzero(costs == least[smaller])
            chosen = best[np.unique(smaller[best], return_index=True)[1]]
            links = sparse.coo_array((np.ones(len(chosen)), (first[chosen], second[chosen])), (count, count))
            regions = regions._grouped(csgraph.connected_components(links, directed=False)[1])
        return regions

    def _grouped(self, groups: np.ndarray) -> "Regions":
        mean = averaging(groups, self.areas)
        member = (mean > 0).astype(np.float32)
        borders = member @ self.borders @ member.T
        return Regions(
            groups[self.index],
            member @ self.areas,
            mean @ self.centres,
            (mean @ self.slopes.reshape(-1, 9)).reshape(-1, 3, 3),
            mean @ self.colours,
            sparse.csr_array(borders - sparse.diags_array(borders.diagonal())),
        )


def averaging(groups: np.ndarray, weights: np.ndarray | None = None) -> sparse.csr_array:
    """(G, M): the matrix that takes the weighted mean of each group's items."""
    weights = np.ones(len(groups)) if weights is None else weights
    shares = (weights / np.bincount(groups, weights)[groups]).astype(np.float32)
    return sparse.csr_array((shares, (groups, np.arange(len(groups)))))
