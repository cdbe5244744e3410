"""E57, PTX, PCD and COLMAP."""

import gzip
import struct
import sys

import lzf
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from zs3d_jax.data.files import is_cloud_file, read_cloud
from zs3d_jax.io.errors import InputError

pye57 = pytest.importorskip("pye57")  # It has no wheel for Linux on Arm.
libe57 = pye57.libe57

RANDOM = np.random.default_rng(0)
XYZ = RANDOM.uniform(-5, 5, (12, 3)).astype(np.float32).astype(float)
RGB = RANDOM.integers(0, 256, (12, 3))
INTENSITY = np.arange(12) / 16


def lines(*columns):
    return "".join(" ".join(f"{value:.17g}" for value in row) + "\n" for row in np.column_stack(columns))


def poses(seed):
    random = np.random.default_rng(seed)
    return [(Rotation.from_quat(random.normal(size=4)), random.normal(size=3) * 1e5) for _ in range(1 + seed)]


def write_e57(path, scans):
    """Each scan is its fields, its pose, and its brightest colour or its limits."""
    with pye57.E57(str(path), "w") as e57:
        image = e57.image_file
        image.extensionsAdd("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt")

        def structure(members):
            node = libe57.StructureNode(image)
            for name, value in members.items():
                node.set(
                    name, structure(value) if isinstance(value, dict) else libe57.FloatNode(image, value)
                )
            return node

        for fields, (rotation, shift), brightest in scans:
            pose = {"rotation": dict(zip("xyzw", rotation.as_quat(), strict=True))}
            pose["translation"] = dict(zip("xyz", shift, strict=True))
            limits = brightest if isinstance(brightest, dict) else {"colorRedMaximum": float(brightest)}
            scan = structure({"pose": pose, "colorLimits": limits})
            prototype = structure(dict.fromkeys(fields, 0.0))
            points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
            scan.set("points", points)
            e57.data3d.append(scan)
            arrays, buffers = [np.array(v, float) for v in fields.values()], libe57.VectorSourceDestBuffer()
            for name, values in zip(fields, arrays, strict=True):
                buffers.append(libe57.SourceDestBuffer(image, name, values, 12, True, True))
            writer = points.writer(buffers)
            writer.write(12)
            writer.close()
    return path


def named(prefix, endings, table):
    return {prefix + ending: values for ending, values in zip(endings, np.transpose(table), strict=True)}


@pytest.mark.parametrize(
    ("seed", "brightest", "is_spherical"), [(0, 255, False), (1, 65535, True), (2, 1, False)]
)
def test_e57_scans_are_posed_and_their_invalid_points_keep_their_rows(
    tmp_path, seed, brightest, is_spherical
):
    distance, is_invalid = np.linalg.norm(XYZ, axis=1), np.arange(12) == 4
    if is_spherical:
        polar = np.c_[
            distance, np.arctan2(XYZ[:, 1], XYZ[:, 0]), np.arcsin(XYZ[:, 2] / distance), 2 * is_invalid
        ]
        fields = named("spherical", ["Range", "Azimuth", "Elevation", "InvalidState"], polar)
    else:
        fields = named("cartesian", ["X", "Y", "Z", "InvalidState"], np.c_[XYZ, is_invalid])
    fields |= named("color", ["Red", "Green", "Blue"], RGB * brightest / 255) | {"intensity": INTENSITY}
    fields |= named("nor:normal", "XYZ", XYZ)
    path = write_e57(tmp_path / "a.e57", [(fields, pose, brightest) for pose in poses(seed)])
    (tmp_path / "a.e57.gz").write_bytes(gzip.compress(path.read_bytes()))
    cloud, valid = read_cloud(tmp_path / "a.e57.gz"), np.where(is_invalid[:, None], np.nan, XYZ)
    np.testing.assert_allclose(cloud.xyz, np.vstack([r.apply(valid) + t for r, t in poses(seed)]), 0, 1e-8)
    np.testing.assert_allclose(
        cloud.attributes["nz"], np.hstack([r.apply(XYZ)[:, 2] for r, _ in poses(seed)])
    )
    np.testing.assert_array_equal(cloud.rgb, np.tile(RGB, (seed + 1, 1)))
    np.testing.assert_array_equal(cloud.attributes["intensity"], np.tile(INTENSITY, seed + 1))
    assert cloud.units == "m"


@pytest.mark.parametrize("invalid", [0, 5, 12])
def test_each_e57_channel_has_its_own_limits_and_invalid_colours_are_grey(tmp_path, invalid):
    low, high, is_invalid = np.array([0.0, -1, 100]), np.array([255.0, 1, 4195]), np.arange(12) < invalid
    colours = np.where(is_invalid[:, None], 0, low + RGB * (high - low) / 255)
    fields = named("cartesian", "XYZ", XYZ) | named("color", ["Red", "Green", "Blue"], colours)
    limits = named("color", ["RedMinimum", "GreenMinimum", "BlueMinimum"], low)
    limits |= named("color", ["RedMaximum", "GreenMaximum", "BlueMaximum"], high)
    scan = fields | {"isColorInvalid": is_invalid}, poses(0)[0], limits
    rgb = read_cloud(write_e57(tmp_path / "a.e57", [scan])).rgb
    assert rgb is None if invalid == 12 else rgb.tolist() == np.where(is_invalid[:, None], 128, RGB).tolist()


def test_without_pye57_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    (tmp_path / "a.e57").write_bytes(b"ASTM-E57")
    with pytest.raises(InputError, match=r"a\.e57.*zs3d_jax\[e57\]"):
        read_cloud(tmp_path / "a.e57")


def ptx(rotation, shift, *columns):
    axes = rotation.apply(np.eye(3))
    pose = np.c_[np.vstack([axes, shift]), [0, 0, 0, 1]]
    return f"1\n13\n{lines([shift])}{lines(axes)}{lines(pose)}0 0 0 0.5\n{lines(XYZ, INTENSITY, *columns)}"


@pytest.mark.parametrize("seed", range(3))
def test_ptx_scans_are_posed_and_a_ray_without_a_return_keeps_its_row(tmp_path, seed):
    (tmp_path / "a.ptx").write_text("".join(ptx(*pose, RGB) for pose in poses(seed)), newline="\r\n")
    cloud, valid = read_cloud(tmp_path / "a.ptx"), np.vstack([[np.nan] * 3, XYZ])
    np.testing.assert_allclose(cloud.xyz, np.vstack([r.apply(valid) + t for r, t in poses(seed)]), 0, 1e-8)
    np.testing.assert_array_equal(cloud.rgb[-12:], RGB)


def test_a_scan_without_colour_is_grey_among_others_and_a_cut_one_is_refused(tmp_path):
    text = ptx(*poses(0)[0], RGB) + ptx(*poses(0)[0])
    (tmp_path / "a.ptx").write_text(text)
    cloud = read_cloud(tmp_path / "a.ptx")
    assert (cloud.rgb[1:].tolist(), cloud.attributes["scan"].sum()) == (
        [*RGB.tolist(), *[[128] * 3] * 13],
        13,
    )
    (tmp_path / "a.ptx").write_text(text[:-200])
    with pytest.raises(InputError, match="cut short"):
        read_cloud(tmp_path / "a.ptx")


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
@pytest.mark.parametrize("count", ["VERSION 0.7\nPOINTS 12", "VERSION .6\nWIDTH 4\nHEIGHT 3"])
def test_pcd_with_padding_and_a_field_of_several_values(tmp_path, encoding, count):
    header = "FIELDS x y z _ rgb _ shape\nSIZE 4 4 4 1 4 1 8\nTYPE F F F U U U F\nCOUNT 1 1 1 4 1 12 3\n"
    packed, padding = (RGB @ [65536, 256, 1]).astype("<u4"), np.zeros((12, 12), "u1")
    fields = [*XYZ.T.astype("<f4"), padding[:, :4], packed, padding, XYZ]
    by_field = b"".join(field.tobytes() for field in fields if field.dtype != "u1")
    compressed = lzf.compress(by_field, 9999)
    body = {
        "ascii": lines(XYZ, packed, XYZ).encode(),
        "binary": b"".join(field[row].tobytes() for row in range(12) for field in fields),
        "binary_compressed": struct.pack("<II", len(compressed), len(by_field)) + compressed,
    }
    (tmp_path / "a.pcd").write_bytes(f"# .PCD\n{header}{count}\nDATA {encoding}\n".encode() + body[encoding])
    cloud = read_cloud(tmp_path / "a.pcd")
    np.testing.assert_array_equal(
        np.c_[cloud.xyz, cloud.rgb, cloud.attributes["shape"]], np.c_[XYZ, RGB, XYZ]
    )
    assert list(cloud.attributes) == ["shape"]


def test_colmap_points_have_colours_and_no_labels(tmp_path):
    tracks = [list(range(2 * length)) for length in RANDOM.integers(0, 5, 12)]
    points = [(7 * i, *XYZ[i], *RGB[i], 0.5) for i in range(12)]
    text = "".join(lines([[*point, *track]]) for point, track in zip(points, tracks, strict=True))
    binary = struct.pack("<Q", 12) + b"".join(
        struct.pack(f"<Q3d3BdQ{len(track)}i", *point, len(track) // 2, *track)
        for point, track in zip(points, tracks, strict=True)
    )
    header = "# 3D point list\n#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
    files = {"points3D.txt": text.encode(), "renamed.txt": (header + text).encode(), "points3D.bin": binary}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        cloud = read_cloud(tmp_path / name)
        np.testing.assert_array_equal(np.c_[cloud.xyz, cloud.rgb], np.c_[XYZ, RGB])
        assert cloud.labels is None
    assert not is_cloud_file("images.bin")
