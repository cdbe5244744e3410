"""NPY and PCD: one array behind a short header."""

import struct
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import CHANNELS, guess_columns, named_columns, to_cloud
from zs3d_jax.data.files.polygons import read_rows
from zs3d_jax.data.files.source import MAX_HEADER_BYTES, FormatError, bytes_left, check_promise

MAX_COLUMNS = 64
MAX_PCD_VALUES = 4096
MAX_LZF_EXPANSION = 90


def read_npy(file: IO[bytes], path: Path) -> Cloud:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise FormatError("holds pickled objects, which are never loaded. Save a plain N x 3 array instead.")
    if 0 in shape:
        return Cloud(np.empty((0, 3)))
    shape = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    is_table = dtype.kind in "iuf" and len(shape) == 2 and 3 <= shape[1] <= MAX_COLUMNS
    if not is_table and not (dtype.names and len(shape) == 1):
        raise FormatError(
            f"holds {dtype} of shape {shape}. Save one point a row: N x 3, or more columns after xyz."
        )
    check_promise(shape[0], bytes_left(file) // (dtype.itemsize * (shape[1] if is_table else 1)))
    array = np.asarray(np.load(file.name, mmap_mode="r", allow_pickle=False)).reshape(shape)
    return to_cloud(guess_columns(list(array.T)) if is_table else named_columns(array), path)


def read_pcd(file: IO[bytes], path: Path) -> Cloud:
    import pypcd4

    lines: list[str] = []
    while not (lines and lines[-1].startswith("DATA")):
        if file.tell() > MAX_HEADER_BYTES or not (line := file.readline(MAX_HEADER_BYTES)):
            raise FormatError("has no DATA line, so it is cut short or is not PCD. Copy or export it again.")
        lines.append(line.decode(errors="replace").strip())
    header = pypcd4.MetaData.parse_header([line for line in lines if not line.startswith("VERSION")])
    if sum(header.count) > MAX_PCD_VALUES:
        raise FormatError(f"has over {MAX_PCD_VALUES} values a point. Export it with fewer fields.")
    fields = header.build_dtype()
    packed_name = next((name for name in ("rgb", "rgba") if name in header.fields), None)
    if header.data == pypcd4.Encoding.ASCII:
        check_promise(header.points, bytes_left(file))
        # Text keeps all its digits, whatever type the header declares.
        wide = np.dtype([(name, "S24" if name == packed_name else "f8") for name in fields.names or ()])
        records = read_rows(filter(bytes.strip, file), header.points, wide)
    else:
        size = bytes_left(file)
        if header.data != pypcd4.Encoding.BINARY and header.points:
            packed_size, unpacked_size = struct.unpack("<II", file.read(8))
            sound = packed_size <= size - 8 and unpacked_size <= packed_size * MAX_LZF_EXPANSION
            size = unpacked_size if sound else 0
        check_promise(header.points, size // fields.itemsize)
        with open(file.name, "rb") as whole:
            records = pypcd4.PointCloud.from_fileobj(whole).pc_data
    columns = named_columns(records)
    if packed_name:
        bits = _colour_bits(records[packed_name])
        columns |= {
            name: (bits >> shift).astype(np.uint8) for name, shift in zip(CHANNELS, (16, 8, 0), strict=True)
        }
    return to_cloud(columns, path)


def _colour_bits(packed: np.ndarray) -> np.ndarray:
    """PCL packs a colour into the bits of a float32, and prints it as that float or as an integer."""
    if packed.dtype.kind == "S":
        packed = packed.astype(np.uint32 if np.strings.isdigit(packed).all() else np.float32)
    return packed.view(np.uint32)
