"""Gaussian splats, as their centres and base colours: SPZ, `.splat` and compressed PLY."""

import gzip
import struct
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import records
from zs3d_jax.data.files.ply_elements import Table
from zs3d_jax.data.files.source import FormatError, bytes_left, check_limit, check_promise, damaged, misnamed
from zs3d_jax.data.paint import to_bytes

BASE_COLOUR = ("f_dc_0", "f_dc_1", "f_dc_2")
CONSTANT_HARMONIC = 0.28209479177387814  # 1 / (2 sqrt(pi)): the spherical harmonic that `f_dc` weights.
CHUNK_SPLATS = 256  # In a compressed PLY, this many splats share their ranges.
SPZ_COLOUR_SCALE = 0.15  # SPZ stores 0.5 + 0.15 f_dc in a byte.
SPZ_HAS_EXTENSIONS = 2
# The most that deflate and Zstandard can shrink anything by.
MAX_DEFLATE_RATIO, MAX_ZSTD_RATIO = 1032, 2**15
SPLAT_ROW = np.dtype([("xyz", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("rotation", "u1", 4)])


def to_rgb(f_dc: np.ndarray) -> np.ndarray:
    """The colour of a splat, averaged over the directions that it is seen from."""
    return to_bytes(0.5 + CONSTANT_HARMONIC * f_dc)


def unpacked(tables: dict[str, Table]) -> np.ndarray:
    """A compressed PLY (PlayCanvas, SuperSplat) as the float32 vertex records of a plain splat PLY."""
    packed = tables["vertex"].scalars
    if "chunk" not in tables:
        raise damaged("holds compressed splats without the ranges of their chunks")
    chunks = tables["chunk"].scalars
    check_promise(len(packed), len(chunks) * CHUNK_SPLATS, "splats")
    chunk = np.arange(len(packed)) // CHUNK_SPLATS

    def in_range(fraction: np.ndarray, name: str) -> np.ndarray:
        low, high = chunks[f"min_{name}"][chunk], chunks[f"max_{name}"][chunk]
        return low + fraction * (high - low)

    position, scale = (_fractions(packed[name], (11, 10, 11)) for name in ("packed_position", "packed_scale"))
    *rgb, alpha = _fractions(packed["packed_color"], (8, 8, 8, 8))
    if "min_r" in tables["chunk"].names:  # Older files have no range for the colours.
        rgb = [in_range(fraction, channel) for fraction, channel in zip(rgb, "rgb", strict=True)]
    columns = {axis: in_range(position[i], axis) for i, axis in enumerate("xyz")}
    columns |= {name: (rgb[i] - 0.5) / CONSTANT_HARMONIC for i, name in enumerate(BASE_COLOUR)}
    for name in tables["sh"].names if "sh" in tables else ():
        columns[name] = ((tables["sh"].scalars[name].astype(np.float32) + 0.5) / 256 - 0.5) * 8
    alpha = alpha.clip(1e-6, 1 - 1e-6)
    columns["opacity"] = np.log(alpha / (1 - alpha))
    columns |= {f"scale_{i}": in_range(scale[i], f"scale_{axis}") for i, axis in enumerate("xyz")}
    columns |= {f"rot_{i}": values for i, values in enumerate(_quaternions(packed["packed_rotation"]).T)}
    return records({name: values.astype(np.float32) for name, values in columns.items()}, len(packed))


def _fractions(packed: np.ndarray, widths: tuple[int, ...]) -> list[np.ndarray]:
    """The bit fields of 32-bit words, the highest first, each from 0 to 1."""
    words, shifts = packed.astype(np.uint32), (32 - np.cumsum(widths)).tolist()
    return [
        (words >> shift & 2**width - 1).astype(np.float32) / (2**width - 1)
        for shift, width in zip(shifts, widths, strict=True)
    ]


def _quaternions(packed: np.ndarray) -> np.ndarray:
    """(N, 4), from two bits that say which component is the largest, and ten for each of the others."""
    which, *others = _fractions(packed, (2, 10, 10, 10))
    small = (np.column_stack(others) - 0.5) * 2**0.5
    is_largest = np.arange(4) == (3 * which[:, None]).round()
    quaternions = np.empty((len(packed), 4), np.float32)
    quaternions[is_largest] = np.sqrt((1 - (small**2).sum(axis=1)).clip(0))
    quaternions[~is_largest] = small.ravel()
    return quaternions


def read_splat(file: IO[bytes], path: Path) -> Cloud:
    count, spare = divmod(bytes_left(file), SPLAT_ROW.itemsize)
    if spare:
        raise damaged(f"is cut short: it is not whole splats of {SPLAT_ROW.itemsize} bytes")
    check_limit(count)
    rows = np.fromfile(file, SPLAT_ROW)
    return Cloud(rows["xyz"], rows["rgba"][:, :3].copy())


def read_spz(file: IO[bytes], path: Path) -> Cloud:
    """Niantic's format. Versions 1 to 3 are one gzip stream; 4 has a Zstandard stream for each attribute."""
    size, zipped = bytes_left(file), file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if zipped else file
    magic, version, count, _, fraction_bits, flags, streams = struct.unpack("<4sIIBBBB", stream.read(16))
    if magic != b"NGSP":
        raise misnamed("does not start as SPZ does")
    if not 1 <= version <= 4:
        raise FormatError(f"is SPZ version {version}; versions 1 to 4 are read. Convert it to PLY.")
    check_promise(count, size * (MAX_ZSTD_RATIO if version == 4 else MAX_DEFLATE_RATIO) // 10, "splats")
    if not count:
        return Cloud(np.empty((0, 3)))
    sizes = [count * (6 if version == 1 else 9), count, count * 3]  # Positions, opacities and colours.
    if version == 4:
        positions, _, colours = _zstandard_streams(file, streams, sizes)
    else:
        positions, _, colours = (stream.read(wanted) for wanted in sizes)
        check_promise(count, len(colours) // 3, "splats")
        while stream.read(2**20):  # The checksum is at the end.
            pass
    if version == 1:
        xyz = np.frombuffer(positions, "<f2")
    else:  # 24-bit fixed point
        digits = np.frombuffer(positions, [("low", "<u2"), ("high", "i1")])
        xyz = (digits["high"] * 65536.0 + digits["low"]) / 2.0**fraction_bits
    f_dc = (np.frombuffer(colours, np.uint8) / np.float32(255) - 0.5) / SPZ_COLOUR_SCALE
    # An extension may name other axes than the usual right, up and back.
    up_axis = None if flags & SPZ_HAS_EXTENSIONS else "y"
    return Cloud(xyz.reshape(-1, 3), to_rgb(f_dc.reshape(-1, 3)), up_axis=up_axis)


def _zstandard_streams(file: IO[bytes], count: int, sizes: list[int]) -> list[bytes]:
    import pyarrow

    file.seek(int.from_bytes(file.read(4), "little"))
    contents = np.frombuffer(file.read(16 * count), "<u8").reshape(count, 2)  # Packed and unpacked sizes.
    if sum(contents[:, 0].tolist()) > bytes_left(file) or contents[: len(sizes), 1].tolist() != sizes:
        raise damaged("is cut short or damaged: its streams do not match its header")
    return [
        pyarrow.decompress(file.read(packed), size, "zstd", asbytes=True)
        for packed, size in contents[: len(sizes)].tolist()
    ]
