"""Decodes the buffer views of EXT_ and KHR_meshopt_compression, as the latter's appendices define them."""

import array
import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from zs3d_jax.data.files import source
from zs3d_jax.data.files.source import FormatError

GROUP = 16  # Attributes are coded in groups of this many elements, a byte of the element at a time.
# The bits of each difference in a group, by the group's two bits of header: for version 0, and 1's two controls.
BITS_V0, BITS_V1 = (0, 2, 4, 8), ((0, 1, 2, 4), (1, 2, 4, 8))
ALL_ZERO, LITERAL = 2, 3  # Version 1's other controls.
# Where each difference lies in a packed byte.
SHIFTS = {1: np.arange(8), 2: np.array([6, 4, 2, 0]), 4: np.array([4, 0]), 8: np.array([0])}
DAMAGED = "is damaged: its meshopt data does not decode. Copy or export it again."


def decode(data: bytes, settings: dict[str, Any]) -> bytes:
    """The bytes of a view, from those that are stored and the extension's object."""
    count, stride, mode = settings["count"], settings["byteStride"], settings["mode"]
    if not 0 <= count * stride <= max(source.ALWAYS_DECOMPRESSED_BYTES, source.MAX_EXPANSION * len(data)):
        raise FormatError(DAMAGED)
    if mode == "ATTRIBUTES" and data[0] in (0xA0, 0xA1) and stride in range(4, 257, 4):
        return FILTERS[settings.get("filter", "NONE")](_attributes(data, count, stride)).tobytes()
    if (mode, data[0]) in (("TRIANGLES", 0xE1), ("INDICES", 0xD1)) and stride in (2, 4):
        indices = _triangles(data, count) if mode == "TRIANGLES" else _indices(data, count)
        return indices.astype(f"<u{stride}").tobytes()
    raise FormatError(DAMAGED)


def _attributes(data: bytes, count: int, stride: int) -> np.ndarray:
    """(count, stride) bytes. Each element is stored as its difference from the one before."""
    is_v1 = data[0] == 0xA1
    tail = stride + is_v1 * stride // 4
    starts, bits, end = _groups(data, count, stride, is_v1)
    if end != len(data) - max(tail, 24 if is_v1 else 32):
        raise FormatError(DAMAGED)
    stored = np.frombuffer(data, np.uint8)
    first, modes = stored[-tail:][:stride], stored[-tail:][stride:] if is_v1 else bytes(stride // 4)
    rows = np.empty((count, stride), np.uint8)
    for byte in range(stride):
        rows[:, byte] = _unpacked(stored, np.asarray(starts[byte]), np.asarray(bits[byte]))[:count]
    for channel, mode in enumerate(map(int, modes)):
        columns = slice(4 * channel, 4 * channel + 4)
        kind = ("u1", "<u2", "<u4")[mode & 15]
        steps, start = rows[:, columns].view(kind), first[columns].view(kind)
        if mode & 15 == 2:
            turn = mode >> 4
            steps[:] = start ^ np.bitwise_xor.accumulate(steps >> turn | steps << (32 - turn) % 32)
        else:
            steps[:] = start + np.cumsum(_signed(steps), axis=0, dtype=kind)
    return rows


def _groups(data: bytes, count: int, stride: int, is_v1: bool) -> tuple[list, list, int]:
    """For each byte of the element, where each of its groups starts and how many bits it uses; and their end."""
    starts, bits = ([array.array(kind) for _ in range(stride)] for kind in "qB")
    # For each packed byte, how many of its differences did not fit and so follow as whole bytes.
    escapes = {
        width: data.translate(bytes(_fields(np.arange(256), width)[1].sum(1).tolist())) for width in (1, 2, 4)
    }
    at, block = 1, min(8192 // stride // GROUP * GROUP, 256)
    for done in range(0, count, block):
        size = min(block, count - done)
        groups, controls = -(-size // GROUP), at
        at += is_v1 * stride // 4
        for byte in range(stride):
            control = data[controls + byte // 4] >> byte % 4 * 2 & 3 if is_v1 else 0
            if control in (ALL_ZERO, LITERAL):
                starts[byte].extend(range(at, at + size, GROUP))
                bits[byte].extend([8 * (control == LITERAL)] * groups)
                at += size * (control == LITERAL)
                continue
            widths, header = BITS_V1[control] if is_v1 else BITS_V0, at
            at += -(-groups // 4)
            for group in range(groups):
                width = widths[data[header + group // 4] >> group % 4 * 2 & 3]
                starts[byte].append(at)
                bits[byte].append(width)
                at += 2 * width + (sum(escapes[width][at : at + 2 * width]) if width in escapes else 0)
    return starts, bits, at


def _fields(packed: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The differences in each byte, along a new last axis, and which of them stand for one that follows."""
    values = packed[..., None] >> SHIFTS[width].astype(np.uint8) & 2**width - 1
    return values, (values == 2**width - 1) & (width < 8)


def _unpacked(stored: np.ndarray, starts: np.ndarray, bits: np.ndarray) -> np.ndarray:
    differences = np.zeros((len(starts), GROUP), np.uint8)
    for width in SHIFTS:
        at = starts[bits == width, None]
        values, escaped = (
            part.reshape(-1, GROUP) for part in _fields(stored[at + np.arange(2 * width)], width)
        )
        values[escaped] = stored[(at + 2 * width - 1 + escaped.cumsum(axis=1))[escaped]]
        differences[bits == width] = values
    return differences.ravel()


def _signed(zigzag: Any) -> Any:
    """0, 1, 2, 3 stand for 0, -1, 1, -2. Unsigned arrays wrap around."""
    return zigzag >> 1 ^ -(zigzag & 1)


def _indices(data: bytes, count: int) -> np.ndarray:
    """Each is a step from the last one on either of two tracks."""
    stored = np.frombuffer(data, np.uint8)[1:-4]
    ends = np.flatnonzero(stored < 128) + 1
    if len(ends) != count or not count or ends[-1] != len(stored):
        raise FormatError(DAMAGED)
    starts = np.append(0, ends[:-1])
    place = np.arange(len(stored)) - np.repeat(starts, ends - starts)
    values = np.add.reduceat((stored & 127).astype(np.int64) << 7 * place, starts)
    for track in values & 1 == 0, values & 1 == 1:
        values[track] = np.cumsum(_signed(values[track] >> 1))
    return values


def _triangles(data: bytes, count: int) -> np.ndarray:
    """Most triangles are one byte: a recent edge, and a third corner that is recent or the next unused."""
    codes, extra, table = data[1 : 1 + count // 3], iter(data[1 + count // 3 : -16]), data[-16:]
    edges, recent = collections.deque[tuple[int, int]](maxlen=16), collections.deque[int](maxlen=16)
    corners, unused, last = array.array("q"), 0, 0

    def stated() -> int:
        nonlocal last
        value = 0
        for shift in range(0, 35, 7):
            value |= ((byte := next(extra)) & 127) << shift
            if byte < 128:
                break
        return (last := last + _signed(value))

    for code in codes:
        if code < 0xF0:
            (a, b), third = edges[code >> 4], code & 15
            if 0 < third < 13:
                c = recent[third]
            else:
                if third == 0:
                    c, unused = unused, unused + 1
                else:
                    c = last = stated() if third == 15 else last + (1 if third == 14 else -1)
                recent.appendleft(c)
        else:
            both = table[code & 15] if code < 0xFE else next(extra)
            if code >= 0xFE and not both:
                unused = 0
            kinds, found = (15 * (code == 0xFF), both >> 4, both & 15), []
            for kind in kinds:
                found.append(unused if kind == 0 else stated() if kind == 15 else recent[kind - 1])
                unused += kind == 0
            recent.extendleft(corner for corner, kind in zip(found, kinds, strict=True) if kind in (0, 15))
            a, b, c = found
            edges.appendleft((b, a))
        edges.extendleft(((c, b), (a, c)))
        corners.extend((a, b, c))
    if len(corners) != count or next(extra, None) is not None:
        raise FormatError(DAMAGED)
    return np.asarray(corners)


def _octahedral(rows: np.ndarray) -> np.ndarray:
    values = rows.view(f"<i{rows.shape[1] // 4}")
    xy = values[:, :2] / values[:, 2:3]
    z = 1 - np.abs(xy).sum(axis=1, keepdims=True)
    xyz = np.hstack([xy - np.copysign(np.minimum(z, 0), xy), z])
    values[:, :3] = np.rint(xyz / np.linalg.norm(xyz, axis=1, keepdims=True) * np.iinfo(values.dtype).max)
    return values


def _quaternion(rows: np.ndarray) -> np.ndarray:
    """The largest component is left out; the last value holds its place, and the scale of the others."""
    values = rows.view("<i2")
    others = values[:, :3] / (values[:, 3:] | 3) / np.sqrt(2)
    largest = np.sqrt(np.maximum(0, 1 - np.square(others).sum(axis=1, keepdims=True)))
    order = (np.arange(4) - values[:, 3:]) % 4
    return np.rint(32767 * np.take_along_axis(np.hstack([largest, others]), order, axis=1)).astype("<i2")


def _exponential(rows: np.ndarray) -> np.ndarray:
    values = rows.view("<i4")
    return np.ldexp(values << 8 >> 8, values >> 24).astype("<f4")


def _colour(rows: np.ndarray) -> np.ndarray:
    """From YCoCg. The top bit of alpha says how many bits are in use."""
    values = rows.view(f"<u{rows.shape[1] // 4}")
    luma, alpha = values[:, [0, 3]].T.astype(int)
    orange, green = rows.view(f"<i{values.itemsize}")[:, 1:3].T.astype(int)
    top = 2 ** np.frexp(alpha)[1] - 1
    rgba = luma + orange - green, luma + green, luma - orange - green, (alpha << 1 | alpha & 1) & top
    return np.rint(np.stack(rgba, axis=1) * (np.iinfo(values.dtype).max / top[:, None])).astype(values.dtype)


FILTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "NONE": np.asarray,
    "OCTAHEDRAL": _octahedral,
    "QUATERNION": _quaternion,
    "EXPONENTIAL": _exponential,
    "COLOR": _colour,
}
