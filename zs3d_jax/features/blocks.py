"""Rooms as the backbone takes them: upright columns of a fixed number of points."""

import numpy as np

from zs3d_jax.data.scans import Scan
from zs3d_jax.data.training import TrainingRooms
from zs3d_jax.features.room_network import RoomSettings
from zs3d_jax.io.errors import InputError

ANY_CLASS = -2  # No point has this label.
# A scan is refused as too sparse if its blocks would hold more than so many points for each of its own, plus these.
MAX_PADDING, FREE_PADDING = 20, 2**22
# Of half a training block's side: how far its centre may lie from the point that it must hold.
MAX_SHIFT = 0.9
BRIGHTNESS, COLOUR_CAST = (0.85, 1.15), (0.96, 1.04)  # Augmentation scales all channels, and each by itself.


def channel_count(settings: RoomSettings) -> int:
    return 3 + 3 * settings.colour + (4 if settings.surfaces else 3)


def block_inputs(settings: RoomSettings, scan: Scan, index: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(..., N) rows and (..., 2) centres -> (..., N, C): x and y from the centre, height, colour, context."""
    xyz = scan.xyz.take(index, 0)
    parts = [xyz[..., :2] - centre[..., None, :], xyz[..., 2:]]
    if settings.colour and scan.rgb is not None:
        parts.append(scan.rgb.take(index, 0) / 255)
    place = (xyz / scan.extent).clip(0, 1)
    if settings.surfaces:
        surface, inset = scan.surface.take(index, 0), scan.inset[index][..., None]
        parts += [place[..., 2:], np.abs(surface[..., 2:]), inset.clip(max=1)]
    else:
        parts.append(place)
    return np.concatenate(parts, -1, dtype=np.float32)


def cover(settings: RoomSettings, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Blocks that hold every point: rows (B, N), and centres (B, 2). A crowded column fills several."""
    counts = np.ceil(scan.extent[:2] / settings.block_size)
    side = scan.extent[:2] / counts  # Columns fit the room, so that none is a sliver.
    cells = np.floor(scan.xyz[:, :2] / side)
    # Points just outside the room's extent join the column beside them.
    cells = np.where(cells == -1, 0, np.where(cells == counts, counts - 1, cells)).astype(np.int32)
    order = np.lexsort((_scramble(scan.xyz), *cells.T))
    starts = np.flatnonzero(np.diff(cells[order], axis=0).any(1)) + 1
    if len(starts) * settings.points > MAX_PADDING * len(order) + FREE_PADDING:
        raise InputError(
            f"The scan is too sparse: {len(order) / len(starts):.1f} points in each column of "
            f"{settings.block_size:g} m, over {scan.extent[0]:,.0f} x {scan.extent[1]:,.0f} m. Check --units."
        )
    blocks, centres = [], []
    for column in np.split(order.astype(np.int32), starts):
        count = -(-len(column) // settings.points)
        blocks.append(np.resize(column, (count, settings.points)))
        centres += [(cells[column[0]] + 0.5) * side] * count
    return np.concatenate(blocks), np.array(centres)


def _scramble(xyz: np.ndarray) -> np.ndarray:
    """A random order that follows from each point's position, and not from the other points."""
    mixed = np.zeros(len(xyz), np.uint64)
    for axis in xyz.T:
        mixed = (mixed ^ np.ascontiguousarray(axis).view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def random_block(
    settings: RoomSettings, rooms: TrainingRooms, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Inputs (N, C) and labels (N,). A share of the blocks is centred on a class drawn evenly."""
    present = np.flatnonzero(rooms.counts.sum(0))
    wanted = int(random.choice(present)) if random.random() < settings.balance else ANY_CLASS
    room = _drawn(rooms.sizes if wanted == ANY_CLASS else rooms.counts[:, wanted], random)
    parts = rooms.thinned(room, settings.voxel_size, settings.surfaces)
    members = [np.flatnonzero(labels == wanted) for _, labels in parts]
    shares = [len(rows) + 1e-9 * len(labels) for rows, (_, labels) in zip(members, parts, strict=True)]
    part = _drawn(np.array(shares), random) if len(parts) > 1 else 0
    (scan, labels), anchors = parts[part], members[part]
    anchor = random.choice(anchors) if len(anchors) else random.integers(len(labels))
    half = settings.block_size / 2
    centre = scan.xyz[anchor, :2] + random.uniform(-MAX_SHIFT * half, MAX_SHIFT * half, 2)
    first, last = np.searchsorted(scan.xyz[:, 0], np.float32(centre[0]) + np.array([-half, half], np.float32))
    inside = first + np.flatnonzero(np.abs(scan.xyz[first:last, 1] - centre[1]) <= half)
    index = np.resize(random.permutation(inside), settings.points)
    return block_inputs(settings, scan, index, centre), labels[index].astype(np.int32)


def _drawn(weights: np.ndarray, random: np.random.Generator) -> int:
    return int(random.choice(len(weights), p=weights / weights.sum()))


def augmented(settings: RoomSettings, inputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With `surfaces`, no channel but x and y has a heading, so a block may be turned freely."""
    if settings.surfaces:
        angle, mirror = random.uniform(0, 2 * np.pi), random.choice([-1, 1])
        cos, sin = np.cos(angle), np.sin(angle)
        inputs[:, :2] = inputs[:, :2] @ np.array([[cos, sin], [-sin * mirror, cos * mirror]])
        if settings.colour:
            inputs[:, 3:6] *= random.uniform(*BRIGHTNESS) * random.uniform(*COLOUR_CAST, 3)
    return inputs
