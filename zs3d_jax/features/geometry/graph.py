"""A room as the network sees it: its regions, with measured features and links to their neighbours.

The shipped weights were trained on these features, so a change to any number here needs new ones.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from zs3d_jax.features.geometry.surroundings import Surroundings
from zs3d_jax.geometry.boxes import plan_axes
from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.groups import group_means, group_min
from zs3d_jax.geometry.neighbours import nearest
from zs3d_jax.regions.regions import Points, Regions, outer
from zs3d_jax.regions.surfaces import opponent_colours

NEAR = 10  # The regions that each hears from: those that it touches, and then the nearest.
# Among the nearest, the others that it hears from.
FAR_RANKS = np.array([7, 11, 15, 20, 26, 34, 44, 58, 76, 99])
RELIEF_NEIGHBOURS = 40  # The regions that each is compared with, for its relief.
PARALLEL = 0.95  # The least cosine between the normals of parallel regions.
TIE_BREAK = 2e-4  # Square metres: how much its points' normals count beside a region's covariance.
STEPS = (0.008, 0.03)  # Neighbours lie in one plane if the step between them is less: strictly, and loosely.
# Bins for how far a parallel surface stands before or behind a region. They tell boards, doors and windows from walls.
RELIEF = np.array([-0.5, -0.12, -0.035, -0.01, 0.01, 0.035, 0.12, 0.5])
# Metres. The heights that a region's middle, and the bottom and top of it and its planes, are compared with.
MIDDLE_HEIGHTS = (0.05, 0.25, 0.45, 0.65, 0.82, 1.0, 1.4, 2.0, 2.6)
BOTTOM_HEIGHTS, TOP_HEIGHTS = (0.15, 0.8, 2.0), (0.9, 1.5, 2.2)
MAX_BEND = 0.3  # The farthest that a floor is taken to stray from z = 0.
FLOOR_BANDS = (0.15, 0.08, 0.04, 0.02)  # Metres from the floor's last fit that each round trusts.


class Graph(NamedTuple):
    features: np.ndarray  # (R, F)
    areas: np.ndarray  # (R,) square metres; 0 for padding
    centres: np.ndarray  # (R, 3), with the main walls along x and y and the floor flat
    normals: np.ndarray  # (R, 3)
    colours: np.ndarray  # (R, 3)
    bounds: np.ndarray  # (R, 2, 5): the least and the most along x, y, their two diagonals, and z
    borders: np.ndarray  # (R, NEAR, 2): the length of the border with each near region, and how sharp it is
    near: np.ndarray  # (R, NEAR)
    far: np.ndarray  # (R, FAR_RANKS)
    plane: np.ndarray  # (R,) each region's plane, numbered below R
    room: np.ndarray  # (R,) the first region of its room, where several are packed together


def build_graph(points: Points, regions: Regions) -> Graph:
    """For a room in metres, with its floor at z = 0. Its heading and its place do not matter."""
    points, index, count = _squared(points), regions.index, len(regions)
    centres, areas, surroundings = regions.means(points.xyz), regions.areas, Surroundings(points)
    covariance = regions.means(outer(points.xyz - centres[index]))
    # A region of a few points in a row has no plane of its own, so its points' normals break the tie.
    normals = np.linalg.eigh(covariance - TIE_BREAK * regions.means(outer(points.normals)))[1][..., 0]
    normals = surroundings.face_the_room(centres, normals)
    x, y, z = points.xyz.T
    ways = (x, y, (x + y) / 2**0.5, (x - y) / 2**0.5, z)
    bounds = np.array([[sign * group_min(sign * way, index) for way in ways] for sign in (1, -1)]).transpose(
        2, 0, 1
    )
    around = nearest(centres, centres, FAR_RANKS[-1] + 1)[1]
    near, borders = _borders(points, regions, around[:, 1 : NEAR + 1])

    steps, is_parallel = _steps(centres, normals, near)
    rows, slots = np.nonzero(is_parallel & (borders[..., 0] > 0))
    pairs = np.column_stack([rows, near[rows, slots]])
    planes = [components(pairs[np.abs(steps[rows, slots]) < step], count) for step in STEPS]
    features = [
        _shape(points, regions, centres, covariance, normals),
        _colours(points, regions),
        _relief(centres, normals, areas, around[:, :RELIEF_NEIGHBOURS]),
        surroundings.describe(centres, normals),
        *(_extents(centres, areas, covariance, bounds[..., -1], one) for one in (np.arange(count), *planes)),
    ]
    floats = np.column_stack(features), areas, centres, normals, regions.colours, bounds, borders
    rows_of = near, around[:, FAR_RANKS], planes[0], np.zeros(count)
    return Graph(*(one.astype(np.float32) for one in floats), *(one.astype(np.int32) for one in rows_of))


def pack(graphs: list[Graph], size: int) -> Graph:
    """Several graphs as one of `size` regions, so that one compiled network serves rooms of any size."""
    firsts = np.cumsum([0, *(len(graph.areas) for graph in graphs)]).tolist()

    def joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
        are_rows = arrays[0].dtype.kind == "i"
        whole = np.concatenate(
            [array + first * are_rows for array, first in zip(arrays, firsts, strict=False)]
        )
        return np.pad(whole, [(0, size - len(whole))] + [(0, 0)] * (whole.ndim - 1))

    return Graph(*map(joined, zip(*graphs, strict=True)))


def _squared(points: Points) -> Points:
    """With most upright surfaces facing along x or y, and the floor flat."""
    # The fourth power of a direction is the same for all four walls of a rectangle.
    turn = np.eye(3, dtype=np.float32)
    turn[:2, :2] = plan_axes(np.angle(((points.normals[:, 0] + 1j * points.normals[:, 1]) ** 4).sum()) / 4)
    xyz, normals = (
        (points.xyz - np.array([*points.xyz[:, :2].mean(0), 0], np.float32)) @ turn,
        points.normals @ turn,
    )
    xyz[:, 2] -= _floor_bend(xyz, normals)
    return points._replace(xyz=xyz, normals=normals)


def _floor_bend(xyz: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(M,): the floor's height under each point. A handheld scan's floor can sag by the height of a step."""
    x, y = xyz[:, :2].T / 4
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y, x * x * x, y * y * y])
    is_low = (np.abs(normals[:, 2]) > 0.9) & (np.abs(xyz[:, 2]) < MAX_BEND)
    known, z, fitted = terms[is_low], xyz[is_low, 2], np.zeros(terms.shape[1])
    # Each round trusts a narrower band around the last fit, which sheds boxes and low shelves.
    for band in FLOOR_BANDS:
        weighted = known.T / (1 + ((z - known @ fitted) / band) ** 2) ** 2
        fitted = np.linalg.solve(weighted @ known + 20 * np.eye(len(fitted)), weighted @ z)
    return (terms @ fitted.astype(np.float32)).clip(-MAX_BEND, MAX_BEND)


def _borders(points: Points, regions: Regions, nearby: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Graph.near` and `Graph.borders`. The longest borders come first, and then the `nearby` (R, NEAR) in order."""
    count, shape = len(regions), (len(regions),) * 2
    rows, slots = np.nonzero(regions.index[points.near] != regions.index[:, None])
    others = points.near[rows, slots]
    turns = np.sqrt((1 - np.einsum("ni,ni->n", points.normals[rows], points.normals[others]) ** 2).clip(0))
    # The real part counts the links across a border, and the imaginary part sums their turns.
    crossing = sparse.csr_array((1 + 1j * turns, (regions.index[rows], regions.index[others])), shape)
    own = np.repeat(np.arange(count), NEAR)
    ranks = np.tile(1e-4 / np.arange(1, NEAR + 1), count)
    links = (regions.graph + sparse.csr_array((ranks, (own, nearby.ravel())), shape)).tocsr()
    order = np.lexsort((-links.data, np.repeat(np.arange(count), np.diff(links.indptr))))
    near = links.indices[
        order[np.minimum(links.indptr[:-1, None] + np.arange(NEAR), links.indptr[1:, None] - 1)]
    ]
    sums = (crossing + crossing.T)[own, near.ravel()]
    borders = np.stack([regions.graph[own, near.ravel()], sums.imag / sums.real.clip(1)], -1)
    return near, borders.reshape(count, NEAR, 2)


def _steps(centres: np.ndarray, normals: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(R, K) twice: how far each of the others stands before a region, and whether it is parallel."""
    alignment = np.einsum("pki,pi->pk", normals[others], normals)
    # The step is taken along the mean of both normals, which cancels a wall's slow bends.
    shared = (normals[:, None] + np.sign(alignment)[..., None] * normals[others]) / 2
    return ((centres[others] - centres[:, None]) * shared).sum(2), np.abs(alignment) > PARALLEL


def _relief(centres: np.ndarray, normals: np.ndarray, areas: np.ndarray, around: np.ndarray) -> np.ndarray:
    """How much of the regions `around` lies in each bin of `RELIEF`."""
    steps, is_parallel = _steps(centres, normals, around)
    weights, bins = (
        areas[around] * is_parallel / areas[around].sum(1, keepdims=True),
        np.searchsorted(RELIEF, steps),
    )
    return np.sqrt(np.column_stack([(weights * (bins == i)).sum(1) for i in range(1, len(RELIEF))]))


def soft_steps(z: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """(R, levels), so that the first layer can already tell a seat's height from a table's."""
    return np.tanh((z[:, None] - levels) / (0.05 + 0.15 * np.array(levels)))


def _shape(
    points: Points, regions: Regions, centres: np.ndarray, covariance: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """A region's own height, slope, size and roughness, and how much of its rim has a neighbour."""
    spreads = np.sqrt(np.linalg.eigvalsh(covariance).clip(0))
    agreement = np.abs((points.normals * normals[regions.index]).sum(1))
    return np.column_stack(
        [
            soft_steps(centres[:, 2], MIDDLE_HEIGHTS),
            normals[:, 2],
            np.abs(normals).max(1),
            np.tanh(spreads[:, 0] / 0.015),
            np.tanh(8 * spreads[:, 1:]),
            np.sqrt(regions.means(1 - agreement).clip(0)) * 2,
            np.tanh(regions.graph.sum(1) / (16 * spreads[:, 1:].sum(1) + 0.1)),
        ]
    )


def _colours(points: Points, regions: Regions) -> np.ndarray:
    """Whether there is colour; a region's, by itself and against the room's; and how much it varies."""
    if points.rgb is None:
        return np.zeros((len(regions), 8))
    variance = regions.means(np.square(opponent_colours(points.rgb) - regions.colours[regions.index]).sum(1))
    against = regions.colours - np.average(regions.colours, axis=0, weights=regions.areas)
    return np.column_stack(
        [np.ones(len(regions)), regions.colours, np.tanh(3 * against), np.tanh(5 * variance**0.5)]
    )


def _extents(
    centres: np.ndarray, areas: np.ndarray, covariance: np.ndarray, heights: np.ndarray, plane: np.ndarray
) -> np.ndarray:
    """The size of each region's plane, the heights that it spans, and where in it the region lies."""
    low, high = group_min(heights[:, 0], plane), -group_min(-heights[:, 1], plane)
    offsets = centres - group_means(centres, plane, areas)[plane]
    spread = group_means(covariance + outer(offsets), plane, areas)
    sides = np.sqrt(12 * np.linalg.eigvalsh(spread[:, :2, :2]).clip(0))
    sizes = np.column_stack([sides, high - low, np.sqrt(np.bincount(plane, areas))])
    ends = soft_steps(low, BOTTOM_HEIGHTS), soft_steps(high, TOP_HEIGHTS)
    whole = np.column_stack([np.log(sizes.clip(0.03, 5)) / 2 + 0.5, *ends])
    within = np.column_stack([high[plane] - centres[:, 2], np.hypot(offsets[:, 0], offsets[:, 1])])
    return np.column_stack([whole[plane], np.tanh(within)])
