"""Cuts a room into regions of even slope and colour, which are then labelled as wholes.

Neighbours merge while that lowers `squared error of the regions' means + price x length of their borders`,
the Mumford-Shah energy. Errors are weighted by area, so a sparse scan is cut much like a dense one.
"""

import dataclasses

import numpy as np
from scipy import sparse

from zs3d_jax.geometry.graphs import components, laplacian_smooth
from zs3d_jax.geometry.groups import least_rows
from zs3d_jax.regions.regions import MAX_SPACING, Points, Regions, outer

# Lightness, red against green, and yellow against blue. Lightness counts least, since shadows change it most.
OPPONENT_COLOURS = np.array([[0.3, 0.59, 0.11], [2, -2, 0], [1, 1, -2]], np.float32)

# The differences that cost the same, chosen for the best mIoU that the regions allow on training rooms.
TURN = 0.45  # Between the normals' outer products: about 20 degrees.
COLOUR = 0.14  # In `OPPONENT_COLOURS`.
STEP, WARP = 0.01, 0.02  # Metres along the normal, and how much more for each metre between the centres.
REACH = 1.0  # Metres between centres. It keeps regions small enough for a picture to tell them apart.
REGION_PRICE, SURFACE_PRICE = 0.1, 0.5  # Of a metre of border.
SMALL_AREA = 0.02  # Square metres. A smaller region is mostly noise, and merges more readily.
MAX_STEP_COST = 4  # The most that a step adds to a squared difference, however high it is.
ROUNDS = 16  # The price rises in this many steps, so that the most alike merge first.


def cut_regions(points: Points) -> Regions:
    """Areas are in square metres, and a link is the length of the border that two regions share."""
    count, links = points.near.shape
    rows, near = np.repeat(np.arange(count, dtype=np.int32), links), points.near.ravel()
    touching = np.linalg.norm(points.xyz[rows] - points.xyz[near], axis=1) < 2 * MAX_SPACING
    # About four links cross a border for each point along it, counting both directions.
    borders = sparse.csr_array((points.spacing[rows] / 4 * touching, (rows, near)), (count, count))
    rgb = np.zeros((count, 3), np.uint8) if points.rgb is None else points.rgb
    colours = opponent_colours(rgb)
    alone = Regions(
        np.arange(count), points.spacing**2, points.xyz, outer(points.normals), colours, borders + borders.T
    )
    return _merge(alone, np.geomspace(REGION_PRICE / 100, REGION_PRICE, ROUNDS), REACH)


def opponent_colours(rgb: np.ndarray) -> np.ndarray:
    return np.sqrt(rgb / np.float32(255)) @ OPPONENT_COLOURS.T


def find_surfaces(regions: Regions, classes: np.ndarray) -> np.ndarray:
    """(R,): the surface that each region is part of, such as one wall or one table top.

    `classes` (R, C) are probabilities. They keep a white board apart from its white wall.
    """
    colours = np.hstack([regions.colours, COLOUR * np.sqrt(classes)])
    apart = dataclasses.replace(regions, index=np.arange(len(regions)), colours=colours)
    return _merge(apart, np.geomspace(REGION_PRICE, SURFACE_PRICE, ROUNDS), np.inf).index


def smooth_regions(regions: Regions, values: np.ndarray, weights: np.ndarray, length: float) -> np.ndarray:
    """(R, C) -> (R, C): `laplacian_smooth`, where a link is `length` times a border, or less if the two differ."""
    pairs = regions.graph.tocoo()
    alike = pairs.data.astype(np.float64) / (1 + differences(regions, pairs.row, pairs.col) / 2)
    return laplacian_smooth(sparse.csr_array((length * alike, pairs.coords), pairs.shape), values, weights)


def differences(regions: Regions, first: np.ndarray, second: np.ndarray, reach: float = np.inf) -> np.ndarray:
    """The squared difference between pairs of regions, in the units above."""
    apart = regions.centres[first] - regions.centres[second]
    slopes = regions.slopes[np.where(regions.areas[first] > regions.areas[second], first, second)]
    # Applied twice, a slope keeps only its main direction, and so measures along the larger region's normal.
    step = np.einsum("pij,pj->pi", slopes, np.einsum("pij,pj->pi", slopes, apart))
    distance = np.square(apart).sum(1)
    return (
        np.square(regions.slopes[first] - regions.slopes[second]).sum((1, 2)) / TURN**2
        + np.square(regions.colours[first] - regions.colours[second]).sum(1) / COLOUR**2
        + np.minimum(np.square(step).sum(1) / (STEP**2 + WARP**2 * distance), MAX_STEP_COST)
        + distance / reach**2
    )


def _merge(regions: Regions, prices: np.ndarray, reach: float) -> Regions:
    """For each price in turn, every region joins its best larger neighbour, if their border is worth more."""
    for price in prices:
        borders = sparse.triu(regions.graph, 1, "coo")
        first, second = borders.coords
        weight = 1 / (1 / regions.areas[first] + 1 / regions.areas[second])
        costs = weight * differences(regions, first, second, reach) / borders.data
        costs *= np.minimum(weight / SMALL_AREA, 1)
        cheap = np.flatnonzero(costs <= price)
        # Only the smaller of a pair chooses, or two large regions would join through a sliver between them.
        smaller = np.where(regions.areas[first] < regions.areas[second], first, second)
        chosen = cheap[least_rows(costs[cheap], smaller[cheap])]
        regions = regions.merged(components(np.column_stack([first[chosen], second[chosen]]), len(regions)))
    return regions
