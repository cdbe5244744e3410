"""Small patches of a scan and their graph, along which evidence is shared at a cost linear in the scan."""

import dataclasses
from typing import Any

import jax
import numpy as np
from scipy import sparse, spatial

from zs3d_jax.data.scans import Scan
from zs3d_jax.io.memo import threaded_property
from zs3d_jax.nn.clouds import take
from zs3d_jax.runtime.chunks import Rows, chunks

SIDE = 0.16  # Of a patch, in metres.
NEIGHBOURS = 10
REACH = 1.8 * SIDE
COLOUR_SPREAD = 0.12
OWN_SHARE = 0.3  # What a point keeps of its own evidence, so that edges stay sharp.
POOLING_ROUNDS = 100
MIN_ROWS, COLUMNS = 4096, 16  # Of the tables that diffuse.


@dataclasses.dataclass(frozen=True, eq=False)
class Patches:
    """A patch is the points of one voxel that face the same way. M points, P patches."""

    index: np.ndarray  # (M,)
    sizes: np.ndarray  # (P,)
    touching: sparse.csr_array  # (P, P): near and of like colour
    flush: sparse.csr_array  # (P, P): those that also lie in one plane

    @classmethod
    def of(cls, scan: Scan, colour: bool) -> "Patches":
        keys = np.abs(scan.surface[:, :3]).argmax(1)
        for axis in scan.xyz.T:
            cells = np.floor(axis / SIDE).astype(np.int64)
            keys = keys * (np.ptp(cells) + 1) + cells - cells.min()
        _, first, index, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        index, count = index.astype(np.int32), len(sizes)
        centres = _sums(index, scan.xyz) / sizes[:, None]
        distances, near = spatial.KDTree(centres).query(
            centres, NEIGHBOURS, distance_upper_bound=REACH, workers=-1
        )
        rows, slots = np.nonzero(np.isfinite(distances))
        near = near[rows, slots]
        alike = sizes[near].astype(np.float32)
        if colour and scan.rgb is not None:
            colours = _sums(index, scan.rgb) / (255 * sizes[:, None]).astype(np.float32)
            alike *= np.exp(
                -sum((colour[rows] - colour[near]) ** 2 for colour in colours.T) / (2 * COLOUR_SPREAD**2)
            )
        normals = scan.surface[first, :3].T
        facing = np.abs(sum(normal[rows] * normal[near] for normal in normals))
        step = sum(n[rows] * (c[rows] - c[near]) for n, c in zip(normals, centres.T, strict=True))
        flush = alike * facing**2 * np.exp(-((step / 0.05) ** 2)) + 1e-9
        return cls(
            index, sizes, *(sparse.csr_array((w, (rows, near)), (count, count)) for w in (alike, flush))
        )

    def means(self, values: np.ndarray) -> np.ndarray:
        """(M, C) -> (P, C)."""
        return _sums(self.index, values) / self.sizes[:, None].astype(np.float32)

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """(M, C) -> (M, C): mostly the mean over each point's patch and those flush with it."""
        around = (self.flush @ self.means(values) / self.flush.sum(1)[:, None]).astype(values.dtype)
        smoothed = around[self.index]
        for own, mixed in zip(values.T, smoothed.T, strict=True):
            mixed += OWN_SHARE * (own - mixed)
        return smoothed


@dataclasses.dataclass(frozen=True, eq=False)
class Pooling:
    """Averages evidence over each new thing in a room.

    One point of a door looks like one of a board, and only the whole door reaches the floor. So values diffuse
    between touching patches that look new, and not through the familiar wall around them.
    """

    patches: Patches
    novelty: np.ndarray  # (M,) from 0 to 1: how much each point counts

    def __call__(self, values: Rows) -> np.ndarray:
        """(M, C) -> (P, C)."""
        patches = self.patches
        pooled = np.zeros((len(patches.sizes), values.shape[1]), np.float32)
        if not pooled.size:
            return pooled
        for rows in chunks(values):
            touched, index = np.unique(patches.index[rows], return_inverse=True)
            pooled[touched] += _sums(index, values[rows] * self.novelty[rows, None])
        total, near, shares = self._links
        # Padding keeps the sizes to compile few.
        padded = np.pad(pooled / total, ((0, len(near) - len(pooled)), (0, -pooled.shape[1] % COLUMNS)))
        parts = [diffuse(part, near, shares) for part in np.hsplit(padded, padded.shape[1] // COLUMNS)]
        return np.hstack(parts)[: len(pooled), : pooled.shape[1]]

    @threaded_property
    def _links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patch's total novelty (P, 1); and, padded, its neighbours and the share that it takes from each."""
        total = _sums(self.patches.index, self.novelty[:, None]) + 1e-9
        links = self.patches.touching @ sparse.diags_array((total[:, 0] / self.patches.sizes) ** 2 + 1e-4)
        links = sparse.csr_array(sparse.diags_array(1 / links.sum(1)) @ links)
        shape = (max(MIN_ROWS, 1 << (len(total) - 1).bit_length()), NEIGHBOURS)
        near, shares = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        filled = np.nonzero(np.arange(NEIGHBOURS) < np.diff(links.indptr)[:, None])
        near[filled], shares[filled] = links.indices, links.data
        return total, near, shares


@jax.jit
def diffuse(values: Any, near: Any, shares: Any) -> jax.Array:
    """(P, C) values, each mixed again and again with those of its (P, K) neighbours."""

    def mix(_: int, values: jax.Array) -> Any:
        return sum(shares[:, slot, None] * take(values, near[:, slot]) for slot in range(near.shape[1]))

    return jax.lax.fori_loop(0, POOLING_ROUNDS, mix, values)


def _sums(index: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.empty((index.max() + 1, values.shape[1]), np.float32)
    for column in range(values.shape[1]):
        sums[:, column] = np.bincount(index, values[:, column])
    return sums
