"""A room as the network sees it: patches with measured features, grouped into blocks and planes.

The shipped weights were trained on these features, so a change to any number here needs new ones.
"""

from typing import NamedTuple

import numpy as np

from zs3d_jax.features.geometry.patches import CORNER, covariances, cut_patches
from zs3d_jax.features.geometry.surroundings import Surroundings
from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.grid import facing_voxels
from zs3d_jax.geometry.groups import group_means, group_min
from zs3d_jax.geometry.neighbours import nearest
from zs3d_jax.regions.regions import Points, Regions, outer

BLOCK = 0.72  # The side of a block, which is about one seat. It is four patches, so that none is split.
PATCH_NEIGHBOURS, BLOCK_NEIGHBOURS = 8, 16  # Those that each hears from in the network.
RELIEF_NEIGHBOURS = 40  # The patches that each is compared with, for its relief.
PLANE_NEIGHBOURS = 12  # The nearest of those may join its plane,
PLANE_REACH = 0.5  # if they are within so many metres.
PARALLEL = 0.95  # The least cosine between the normals of parallel patches.
TIE_BREAK = 2e-4  # Square metres: how much its points' normals count beside a patch's covariance.
STEPS = (0.008, 0.03)  # Neighbours lie in one plane if the step between them is less: strictly, and loosely.
# Bins for how far a parallel surface stands before or behind a patch. They tell boards, doors and windows from walls.
RELIEF = np.array([-0.5, -0.12, -0.035, -0.01, 0.01, 0.035, 0.12, 0.5])
# Metres. The heights that a patch's middle, and its plane's bottom and top, are compared with.
PATCH_HEIGHTS = (0.05, 0.25, 0.45, 0.65, 0.82, 1.0, 1.4, 2.0, 2.6)
BOTTOM_HEIGHTS, TOP_HEIGHTS = (0.15, 0.8, 2.0), (0.9, 1.5, 2.2)
# A padded graph has one block for so many patches. Real rooms have five or more to a block.
PATCHES_PER_BLOCK = 4


class Level(NamedTuple):
    """The nodes at one scale, and their neighbours."""

    centres: np.ndarray  # (P, 3)
    normals: np.ndarray  # (P, 3)
    neighbours: np.ndarray  # (P, K)


class Graph(NamedTuple):
    features: np.ndarray  # (P, F)
    areas: np.ndarray  # (P,) square metres; 0 for padding
    block: np.ndarray  # (P,) each patch's block
    plane: np.ndarray  # (P,) each patch's plane, numbered below P
    patches: Level
    blocks: Level


def build_graph(xyz: np.ndarray) -> tuple[Graph, np.ndarray]:
    """The graph of a room's (N, 3) points, and each one's patch (N,)."""
    voxel, points, patches = cut_patches(xyz)
    centres, areas, surroundings = patches.centres, patches.areas, Surroundings(points)
    covariance = covariances(points.xyz, patches.index)
    # A patch of a few points in a row has no plane of its own, so its points' normals break the tie.
    normals = np.linalg.eigh(covariance - TIE_BREAK * patches.slopes)[1][..., 0]
    normals = surroundings.face_the_room(centres, normals)
    around = nearest(centres, centres, RELIEF_NEIGHBOURS)[1]
    relief, planes = _relief_and_planes(patches, normals, around)
    features = [_shape(points, patches, covariance, normals), relief, surroundings.describe(centres, normals)]
    features += [_extents(points, patches, covariance, plane) for plane in planes]

    block = facing_voxels(centres, normals, BLOCK, CORNER)
    block_centres, block_normals = group_means(centres, block, areas), group_means(normals, block, areas)
    blocks_around = nearest(block_centres, block_centres, BLOCK_NEIGHBOURS + 1)[1]
    graph = Graph(
        np.column_stack(features).astype(np.float32),
        areas.astype(np.float32),
        block,
        planes[0],
        Level(centres, normals, around[:, 1 : PATCH_NEIGHBOURS + 1]),
        Level(block_centres, block_normals, blocks_around[:, 1:]),
    )
    return graph, patches.index[voxel]


def _relief_and_planes(
    patches: Regions, normals: np.ndarray, around: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """How much of the patches `around` lies in each bin of `RELIEF`; and for each of `STEPS`, each patch's plane."""
    alignment = np.einsum("pki,pi->pk", normals[around], normals)
    # The step to a neighbour is taken along the mean of both normals, which cancels a wall's slow bends.
    shared = (normals[:, None] + np.sign(alignment)[..., None] * normals[around]) / 2
    offsets = patches.centres[around] - patches.centres[:, None]
    steps, is_parallel = (offsets * shared).sum(2), np.abs(alignment) > PARALLEL
    weights = patches.areas[around] * is_parallel / patches.areas[around].sum(1, keepdims=True)
    bins = np.searchsorted(RELIEF, steps)
    relief = np.sqrt(np.column_stack([(weights * (bins == i)).sum(1) for i in range(1, len(RELIEF))]))
    touching = np.nonzero(
        (is_parallel & (np.linalg.norm(offsets, axis=2) < PLANE_REACH))[:, :PLANE_NEIGHBOURS]
    )
    pairs = np.column_stack([touching[0], around[touching]])
    return relief, [components(pairs[np.abs(steps[touching]) < step], len(patches)) for step in STEPS]


def _heights(z: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """(P, levels): soft steps, so that the first layer can already tell a seat's height from a table's."""
    return np.tanh((z[:, None] - levels) / (0.05 + 0.15 * np.array(levels)))


def _shape(points: Points, patches: Regions, covariance: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A patch's own height, slope, size and roughness."""
    spreads = np.sqrt(np.linalg.eigvalsh(covariance).clip(0))
    agreement = np.abs((points.normals * normals[patches.index]).sum(1))
    return np.column_stack(
        [
            _heights(patches.centres[:, 2], PATCH_HEIGHTS),
            normals[:, 2],
            np.abs(normals).max(1),
            np.tanh(spreads[:, 0] / 0.015),
            10 * spreads[:, 1:],
            10 * np.sqrt(covariance[:, 2, 2]),
            patches.means(agreement),
        ]
    )


def _extents(points: Points, patches: Regions, covariance: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """The size of each patch's plane, the heights that it spans, and where in it the patch lies."""
    z, of_point = points.xyz[:, 2], plane[patches.index]
    low, high = group_min(z, of_point), -group_min(-z, of_point)
    offsets = patches.centres - group_means(patches.centres, plane, patches.areas)[plane]
    spread = group_means(covariance + outer(offsets), plane, patches.areas)
    sides = np.sqrt(12 * np.linalg.eigvalsh(spread[:, :2, :2]).clip(0))
    sizes = np.column_stack([sides, high - low, np.sqrt(np.bincount(plane, patches.areas))])
    whole = np.column_stack(
        [np.log(sizes.clip(0.05, 5)) / 2, _heights(low, BOTTOM_HEIGHTS), _heights(high, TOP_HEIGHTS)]
    )
    within = np.column_stack([high[plane] - patches.centres[:, 2], np.hypot(offsets[:, 0], offsets[:, 1])])
    return np.column_stack([whole[plane], np.tanh(within)])


def capacity(graph: Graph) -> int:
    """The least size that `pad` can give this graph."""
    return max(len(graph.areas), PATCHES_PER_BLOCK * len(graph.blocks.centres))


def pad(graphs: list[Graph], size: int) -> Graph:
    """Several graphs as one of `size` patches, so that one compiled network serves rooms of any size."""
    first_patch = np.cumsum([0, *(len(graph.areas) for graph in graphs)])
    first_block = np.cumsum([0, *(len(graph.blocks.centres) for graph in graphs)])

    def join(arrays: tuple[np.ndarray, ...], length: int, firsts: np.ndarray | None = None) -> np.ndarray:
        shifted = arrays if firsts is None else list(map(np.add, arrays, firsts))
        joined = np.zeros((length, *arrays[0].shape[1:]), np.float32 if firsts is None else np.int32)
        joined[: sum(map(len, arrays))] = np.concatenate(shifted)
        return joined

    def join_levels(levels: tuple[Level, ...], length: int, firsts: np.ndarray) -> Level:
        centres, normals, neighbours = zip(*levels, strict=True)
        return Level(join(centres, length), join(normals, length), join(neighbours, length, firsts))

    features, areas, block, plane, patches, blocks = zip(*graphs, strict=True)
    return Graph(
        join(features, size),
        join(areas, size),
        join(block, size, first_block),
        join(plane, size, first_patch),
        join_levels(patches, size, first_patch),
        join_levels(blocks, size // PATCHES_PER_BLOCK, first_block),
    )
