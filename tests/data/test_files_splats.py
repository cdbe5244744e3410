import gzip
import struct

import numpy as np
import pyarrow
import pytest

from tests.meshes import columns, ply, read
from zs3d_jax.data.files import splats
from zs3d_jax.data.files.ply_elements import read_header, read_tables
from zs3d_jax.io.errors import InputError

RANDOM = np.random.default_rng(0)
XYZ = RANDOM.uniform(-3, 3, (300, 3))
RGB = RANDOM.integers(0, 256, (300, 3))
F_DC = (RGB / 255 - 0.5) * 2 * np.sqrt(np.pi)


def spz(version, flags=0):
    fixed = b"".join(round(value * 2**10).to_bytes(3, "little", signed=True) for value in XYZ.ravel())
    colours = (F_DC * 0.15 * 255 + 127.5).round().astype(np.uint8).tobytes()
    streams = [
        XYZ.astype("<f2").tobytes() if version == 1 else fixed,
        bytes(300),
        colours,
        bytes(900),
        bytes(1200),
    ]
    header = struct.pack("<4sIIBBB", b"NGSP", version, 300, 0, 10, flags)
    if version < 4:
        return gzip.compress(header + b"\0" + b"".join(streams))
    packed = [pyarrow.compress(stream, "zstd", asbytes=True) for stream in streams]
    contents = np.array([list(map(len, packed)), list(map(len, streams))], "<u8").T.tobytes()
    return header + struct.pack("<BI12x", 5, 32) + contents + b"".join(packed)


def compressed_ply(colour_ranges):
    """Two chunks with different ranges. Every splat is turned by the quaternion (0, 0.8, 0, 0.6)."""
    low, high = np.array([[-3] * 3, [-4] * 3]), np.array([[3] * 3, [5] * 3])
    chunk = np.arange(300) // 256
    x, y, z = ((XYZ - low[chunk]) / (high - low)[chunk] * [2047, 1023, 2047]).round().astype(int).T
    red, green, blue = (RGB // 2 if colour_ranges else RGB).T
    chunks = columns("min_x min_y min_z max_x max_y max_z", np.hstack([low, high]))
    chunks |= columns(
        "min_scale_x min_scale_y min_scale_z max_scale_x max_scale_y max_scale_z", np.hstack([low, high])
    )
    chunks |= (
        columns("min_r min_g min_b max_r max_g max_b", [[0, 0, 0, 2, 2, 2]] * 2) if colour_ranges else {}
    )
    rotation = 1 << 30 | 512 << 20 | 512 << 10 | round((0.6 / 2**0.5 + 0.5) * 1023)
    packed = [x << 21 | y << 11 | z, 0 * x + rotation, 0 * x, red << 24 | green << 16 | blue << 8 | 128]
    vertices = columns(
        "packed_position packed_rotation packed_scale packed_color", np.transpose(packed), "u4"
    )
    return ply({"chunk": chunks, "vertex": vertices, "sh": {"f_rest_0": ("u1", [191] * 300)}})


FILES = {
    "plain.ply": ply({"vertex": columns("x y z f_dc_0 f_dc_1 f_dc_2", np.hstack([XYZ, F_DC]))}),
    "older.compressed.ply": compressed_ply(False),
    "newer.compressed.ply": compressed_ply(True),
    "a.splat": b"".join(struct.pack("<3f12x3B5x", *XYZ[i], *RGB[i]) for i in range(300)),
    **{f"version_{version}.spz": spz(version) for version in (1, 2, 3, 4)},
}


@pytest.mark.parametrize("name", FILES)
def test_splats_give_their_centres_and_colours(tmp_path, name):
    cloud = read(tmp_path, name, FILES[name])
    np.testing.assert_allclose(cloud.xyz, XYZ, atol=0.005)
    np.testing.assert_allclose(cloud.rgb, RGB, atol=1)
    assert (cloud.up_axis, cloud.units, cloud.faces) == ("y" if name.endswith("spz") else None, None, None)


@pytest.mark.parametrize("name", FILES)
def test_cut_splats_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, name, FILES[name][:-5])


def test_compressed_splats_unpack_to_the_usual_properties(tmp_path):
    (tmp_path / "a.ply").write_bytes(FILES["newer.compressed.ply"])
    with open(tmp_path / "a.ply", "rb") as file:
        last = splats.unpacked(read_tables(file, read_header(file)))[-1]
    expected = {
        "rot_0": 0,
        "rot_1": 0.8,
        "rot_2": 0,
        "rot_3": 0.6,
        "scale_1": -4,
        "opacity": 0,
        "f_rest_0": 2,
    }
    assert {name: last[name] for name in expected} == pytest.approx(expected, abs=0.02)


def test_spz_of_another_version_or_with_extensions(tmp_path):
    assert read(tmp_path, "a.spz", spz(4, flags=2)).up_axis is None
    with pytest.raises(InputError, match="SPZ version 5"):
        read(tmp_path, "a.spz", spz(5))
