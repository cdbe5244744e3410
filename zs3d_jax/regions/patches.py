"""Cuts a thinned scan into small patches, between which a run shares its evidence at a cost linear in the scan."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from scipy import sparse

from zs3d_jax.data.scans import Scan
from zs3d_jax.geometry.graphs import neighbour_graph, row_shares
from zs3d_jax.geometry.grid import facing_voxels
from zs3d_jax.geometry.groups import first_rows, group_means, group_sums, renumber
from zs3d_jax.geometry.neighbours import nearest
from zs3d_jax.geometry.rows import padded_size
from zs3d_jax.io.memo import threaded_property
from zs3d_jax.nn.clouds import take
from zs3d_jax.regions.regions import Regions, outer
from zs3d_jax.runtime.chunks import Rows, chunks

SIDE = 0.16  # Of a patch, in metres.
NEIGHBOURS, REACH = 10, 1.8 * SIDE  # A patch is linked to so many others, itself too, if they are this near.
COLOUR_SPREAD = 0.12  # A link weakens as a Gaussian of this width in RGB from 0 to 1.
PLANE_STEP = 0.05  # Metres off a patch's plane at which smoothing has weakened by a factor of e.
OWN_SHARE = 0.3  # What a point keeps of its own evidence, so that edges stay sharp.
POOLING_ROUNDS = 100  # In each, evidence moves one patch further.
MIN_ROWS, COLUMNS = 4096, 16  # The tables that diffuse are padded to these, so that few sizes are compiled.


def cut_patches(scan: Scan, colour: bool) -> Regions:
    """A patch is the points of one cell that face along the same axis.

    Its area is its number of points, and its colour is RGB from 0 to 1. A link to a neighbour is that one's area,
    or less if their colours differ.
    """
    normals = scan.surface[:, :3]
    index = facing_voxels(scan.xyz, normals, SIDE, (0, 0, 0)).astype(np.int32)
    areas, centres = np.bincount(index), group_means(scan.xyz.astype(np.float64), index)
    colours = np.zeros((len(areas), 0), np.float32)
    if colour and scan.rgb is not None:
        colours = group_means(scan.rgb.astype(np.float32), index) / 255
    distances, near = nearest(centres, centres, min(NEIGHBOURS, len(areas)), REACH)
    near = near.clip(max=len(areas) - 1)
    unlike = sum((channel[:, None] - channel[near]) ** 2 for channel in colours.T)
    weights = np.isfinite(distances) * areas[near] * np.exp(-unlike / (2 * COLOUR_SPREAD**2))
    slopes = outer(normals[first_rows(index)])
    return Regions(index, areas, centres, slopes, colours, neighbour_graph(near, weights.astype(np.float32)))


def plane_smoother(patches: Regions) -> Callable[[np.ndarray], np.ndarray]:
    """A function from (M,) to (M,): mostly the mean over each point's patch and its neighbours in one plane."""
    links = patches.graph.tocoo()
    own, apart = patches.slopes[links.row], patches.centres[links.row] - patches.centres[links.col]
    squared_cosine = np.einsum("pij,pij->p", own, patches.slopes[links.col])
    squared_step = np.einsum("pi,pij,pj->p", apart, own, apart)
    weights = links.data * squared_cosine * np.exp(-squared_step / PLANE_STEP**2)
    shares = row_shares(sparse.csr_array((weights, links.coords), links.shape))

    def smoothed(values: np.ndarray) -> np.ndarray:
        around = (shares @ patches.means(values)).astype(values.dtype)[patches.index]
        return around + OWN_SHARE * (values - around)

    return smoothed


@dataclasses.dataclass(frozen=True, eq=False)
class Pooling:
    """Averages evidence over each new thing in a room.

    One point of a door looks like one of a board, and only the whole door reaches the floor. So values diffuse
    between touching patches that look new, and not through the familiar wall around them.
    """

    patches: Regions
    novelty: np.ndarray  # (M,) from 0 to 1: how much each point counts

    def __call__(self, values: Rows) -> np.ndarray:
        """(M, C) -> (P, C)."""
        patches = self.patches
        pooled = np.zeros((len(patches), values.shape[1]), np.float32)
        if not pooled.size:
            return pooled
        for rows in chunks(values):
            index = patches.index[rows]
            group = renumber(index)
            pooled[index[first_rows(group)]] += group_sums(values[rows], group, self.novelty[rows])
        total, near, shares = self._links
        padded = np.pad(pooled / total, ((0, len(near) - len(pooled)), (0, -pooled.shape[1] % COLUMNS)))
        parts = [diffuse(part, near, shares) for part in np.hsplit(padded, padded.shape[1] // COLUMNS)]
        return np.hstack(parts)[: len(pooled), : pooled.shape[1]]

    @threaded_property
    def _links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patch's total novelty (P, 1); and, padded, its neighbours and the share that it takes from each."""
        total = group_sums(self.novelty, self.patches.index).astype(np.float32) + 1e-9
        links = row_shares(self.patches.graph @ sparse.diags_array((total / self.patches.areas) ** 2 + 1e-4))
        shape = (max(MIN_ROWS, padded_size(len(total))), NEIGHBOURS)
        near, shares = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        filled = np.nonzero(np.arange(NEIGHBOURS) < np.diff(links.indptr)[:, None])
        near[filled], shares[filled] = links.indices, links.data
        return total[:, None], near, shares


@jax.jit
def diffuse(values: Any, near: Any, shares: Any) -> jax.Array:
    """(P, C) values, each mixed again and again with those of its (P, K) neighbours."""

    def mix(_: int, values: jax.Array) -> Any:
        return sum(shares[:, slot, None] * take(values, near[:, slot]) for slot in range(near.shape[1]))

    return jax.lax.fori_loop(0, POOLING_ROUNDS, mix, values)
