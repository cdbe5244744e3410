"""Rooms as the backbone takes them: upright columns of a fixed number of points."""

import dataclasses

import numpy as np

from zs3d_jax.data.scans import Scan
from zs3d_jax.io.errors import InputError
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.thinned import ThinnedRooms

MOST_PADDING = 20  # Points that the network reads, for each point of a large scan.


def channel_count(config: SceneConfig) -> int:
    return 3 + 3 * config.colour + (4 if config.surfaces else 3)


def block_inputs(config: SceneConfig, scan: Scan, index: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(..., N) rows and (..., 2) centres -> (..., N, C): x and y from the centre, height, colour, context."""
    xyz = scan.xyz[index]
    parts = [xyz[..., :2] - centre[..., None, :], xyz[..., 2:]]
    if config.colour and scan.rgb is not None:
        parts.append(scan.rgb[index] / 255)
    place = (xyz / scan.extent).clip(0, 1)
    if config.surfaces:
        surface, inset = scan.surface[index], scan.inset[index][..., None]
        parts += [place[..., 2:], np.abs(surface[..., 2:]), inset.clip(max=1)]
    else:
        parts.append(place)
    return np.concatenate(parts, -1, dtype=np.float32)


def cover(config: SceneConfig, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Blocks that hold every point: rows (B, N), and centres (B, 2). A full column is dealt into several."""
    counts = np.ceil(scan.extent[:2] / config.block_size)
    side = scan.extent[:2] / counts  # Columns fit the room, so that none is a sliver.
    cells = np.floor(scan.xyz[:, :2] / side)
    # Points just outside the room's extent join the column beside them.
    cells = np.where(cells == -1, 0, np.where(cells == counts, counts - 1, cells)).astype(np.int32)
    order = np.lexsort((_scramble(scan.xyz), *cells.T))
    starts = np.flatnonzero(np.diff(cells[order], axis=0).any(1)) + 1
    if len(starts) * config.points > MOST_PADDING * len(order) + 2**22:
        raise InputError(
            f"The scan is too sparse: {len(order) / len(starts):.1f} points in each column of "
            f"{config.block_size:g} m, over {scan.extent[0]:,.0f} x {scan.extent[1]:,.0f} m. Check --units."
        )
    blocks, centres = [], []
    for column in np.split(order.astype(np.int32), starts):
        count = -(-len(column) // config.points)
        blocks.append(np.resize(column, (count, config.points)))
        centres += [(cells[column[0]] + 0.5) * side] * count
    return np.concatenate(blocks), np.array(centres)


def _scramble(xyz: np.ndarray) -> np.ndarray:
    """A random order that follows from each point's position, and not from the other points."""
    mixed = np.zeros(len(xyz), np.uint64)
    for axis in xyz.T:
        mixed = (mixed ^ np.ascontiguousarray(axis).view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


@dataclasses.dataclass(frozen=True, eq=False)
class BlockSampler:
    """Random blocks of the training rooms. The one place where their labels are read, through `targets`."""

    source: ThinnedRooms
    training: np.ndarray  # Indices of rooms.
    targets: np.ndarray  # For each class of the data, its label here, or -1 if it must stay unlabelled.
    unlabelled: int = -1  # The one label of all other points; -1 trains on none of them.

    @property
    def counts(self) -> np.ndarray:
        """(training rooms, the data's classes): the labelled points."""
        return self.source.rooms.class_counts[self.training] * (self.targets >= 0)

    def visible(self, labels: np.ndarray) -> np.ndarray:
        targets = np.append(self.targets, -1)
        return np.where(targets < 0, self.unlabelled, targets)[labels].astype(np.int32)

    def block(self, random: np.random.Generator) -> tuple[Scan, np.ndarray, np.ndarray, np.ndarray]:
        """A scan, the block's rows and centre in it, and their labels."""
        config, rooms, counts = self.source.config, self.source.rooms, self.counts
        present = np.flatnonzero(counts.sum(0))
        wanted = random.choice(present) if random.random() < config.balance else None
        weights = rooms.sizes[self.training] if wanted is None else counts[:, wanted]
        scan, labels = self.source.read(int(random.choice(self.training, p=weights / weights.sum())))
        anchors = np.flatnonzero(labels == wanted)
        anchor = random.choice(anchors) if len(anchors) else random.integers(len(labels))
        half = config.block_size / 2
        centre = scan.xyz[anchor, :2] + random.uniform(-0.9 * half, 0.9 * half, 2)
        first, last = np.searchsorted(
            scan.xyz[:, 0], np.float32(centre[0]) + np.array([-half, half], np.float32)
        )
        inside = first + np.flatnonzero(np.abs(scan.xyz[first:last, 1] - centre[1]) <= half)
        index = np.resize(random.permutation(inside), config.points)
        return scan, index, centre, self.visible(labels[index])

    def batch(self, step: int, rows: range) -> tuple[np.ndarray, np.ndarray]:
        config, inputs, labels = self.source.config, [], []
        for row in rows:
            random = np.random.default_rng([config.seed, 0, step, row])
            scan, index, centre, block_labels = self.block(random)
            inputs.append(_varied(config, block_inputs(config, scan, index, centre), random))
            labels.append(block_labels)
        return np.stack(inputs), np.stack(labels)


def _varied(config: SceneConfig, inputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With `surfaces`, no channel but x and y has a heading, so a block may be turned freely."""
    if config.surfaces:
        angle, mirror = random.uniform(0, 2 * np.pi), random.choice([-1, 1])
        cos, sin = np.cos(angle), np.sin(angle)
        inputs[:, :2] = inputs[:, :2] @ np.array([[cos, sin], [-sin * mirror, cos * mirror]])
        if config.colour:
            inputs[:, 3:6] *= random.uniform(0.85, 1.15) * random.uniform(0.96, 1.04, 3)
    return inputs
