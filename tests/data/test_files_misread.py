"""Point files that are easy to misread: signed colours, classes that LAS calls noise, lost precision, odd units."""

import io
import zipfile

import laspy
import numpy as np
import pytest

from tests.meshes import columns, ply
from zs3d_jax.data.cloud import Cloud, as_cloud, to_rgb8
from zs3d_jax.data.datasets import open_dataset
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.generated import make_room
from zs3d_jax.data.upright import upright_scan
from zs3d_jax.io.errors import InputError
from zs3d_jax.runs.settings import RunSettings

RANDOM = np.random.default_rng(0)
ROOM = make_room(RANDOM, (5, 4, 2.6), 0.1)
XYZ, RGB, COUNT = ROOM.xyz, ROOM.rgb, len(ROOM.xyz)
UTM = np.array([5e5, 5e6, 300])
ENDINGS = ["csv", "xyz", "npy", "npz", "ply", "pcd"]


def saved(path, xyz, rgb=RGB):
    table, names = np.hstack([xyz, rgb]).astype(float), "x y z r g b"
    headers = {".csv": names, ".xyz": "", ".pcd": f"FIELDS {names}\nPOINTS {len(xyz)}\nDATA ascii"}
    if path.suffix in headers:
        np.savetxt(path, table, "%.3f", header=headers[path.suffix], comments="")
    elif path.suffix == ".ply":
        path.write_bytes(ply({"vertex": columns(names, table, "f8")}, "binary_little_endian"))
    elif path.suffix == ".las":
        write_las(path, xyz)
    else:
        np.save(path, table) if path.suffix == ".npy" else np.savez(path, points=xyz, colors=rgb)
    return path


def write_las(path, xyz, classification=0):
    data = laspy.create(point_format=2)
    data.header.scales, data.header.offsets = [0.001] * 3, xyz[0].round()
    data.x, data.y, data.z = xyz.T.astype(float)
    data.classification = np.broadcast_to(classification, len(xyz))
    data.write(path)
    return path


@pytest.mark.parametrize("ending", ENDINGS)
def test_colours_from_minus_one_to_one(tmp_path, ending):
    np.testing.assert_array_equal(read_cloud(saved(tmp_path / f"a.{ending}", XYZ, RGB / 127.5 - 1)).rgb, RGB)


def test_signed_colours_are_told_from_what_looks_like_them(tmp_path):
    dark = RGB // 3
    np.testing.assert_array_equal(as_cloud(np.hstack([XYZ, dark / 127.5 - 1])).rgb, dark)
    for marker in -1, -0.03:  # A missing colour, and what resampling leaves.
        np.testing.assert_array_equal(to_rgb8(np.vstack([RGB / 255, np.full((900, 3), marker)]))[:COUNT], RGB)
    normals = RANDOM.normal(size=(COUNT, 3))
    normals *= RANDOM.uniform(0.5, 1, (COUNT, 1)) / np.linalg.norm(normals, axis=1, keepdims=True)
    for others in normals, 2 * (XYZ - XYZ.min(axis=0)) / np.ptp(XYZ, axis=0) - 1:
        assert read_cloud(saved(tmp_path / "a.npy", XYZ, others)).rgb is None
        np.testing.assert_array_equal(
            read_cloud(saved(tmp_path / "a.npy", XYZ, np.c_[RGB / 255, others])).rgb, RGB
        )


@pytest.mark.parametrize(("own", "noisy"), [(7, 18), (18, 7)])
@pytest.mark.parametrize(
    "noise",
    [RANDOM.uniform(0, 3, (400, 3)), RANDOM.normal(1, 0.1, (400, 3)), XYZ[::30] + 0.03, XYZ[:5] - 1],
    ids=["scattered", "clump", "beside surfaces", "few"],
)
def test_a_surface_of_a_noise_class_is_kept_and_noise_is_left_out(tmp_path, own, noisy, noise):
    for label in np.unique(ROOM.labels)[np.unique(ROOM.labels, return_counts=True)[1] > 60][::3]:
        classes = np.r_[np.where(ROOM.labels == label, own, 1), [noisy] * len(noise)]
        cloud = read_cloud(write_las(tmp_path / "a.las", np.vstack([XYZ, noise]), classes))
        np.testing.assert_array_equal(cloud.withheld, classes == noisy)


@pytest.mark.parametrize("ending", [*ENDINGS, "las"])
def test_float32_far_from_the_origin_is_refused_in_any_format(tmp_path, ending):
    with pytest.raises(InputError, match=r"lost its precision: y .* float32 .* steps of 0\.5\. "):
        read_cloud(saved(tmp_path / f"a.{ending}", np.float32(XYZ + UTM)))
    np.testing.assert_allclose(read_cloud(saved(tmp_path / f"a.{ending}", XYZ + UTM)).xyz, XYZ + UTM, 0, 1e-3)


def test_float32_is_refused_from_python_and_in_a_scan_too_large_for_it_to_show():
    for offset in UTM, (-2.6e6, 1.2e6, 400), (4e6, 4e6, 4e6):
        with pytest.raises(InputError, match="lost its precision"):
            as_cloud(np.float32(XYZ + offset))
    hall = as_cloud(np.float32(XYZ * (12, 12, 1) + UTM))
    with pytest.raises(InputError, match="lost its precision"):
        upright_scan(hall, "z", "m")


@pytest.mark.parametrize(
    ("xyz", "units"),
    [
        (np.float32(XYZ + 3e4), "m"),
        (np.float32(XYZ * 1000 + 5e6), "mm"),
        (XYZ.round(2) + UTM, "m"),
        (np.unique((XYZ * 2).round() / 2, axis=0) + UTM, "m"),
        (np.unique((XYZ * 25).round() / 25, axis=0) + np.array([5e5, 1.8e5, 0]), "m"),
    ],
    ids=["30 km", "millimetres", "centimetre steps", "coarse voxels", "fine voxels"],
)
def test_harmless_rounding_is_accepted(xyz, units):
    size = np.ptp(upright_scan(as_cloud(xyz), "z", units).xyz, axis=0)
    np.testing.assert_allclose(size, np.ptp(XYZ, axis=0), atol=0.15)


@pytest.mark.parametrize("units", [None, "m"])
def test_heights_in_feet_are_rescaled_for_the_model_and_back(tmp_path, units):
    stored = XYZ / (1, 1, 0.3048) + UTM
    np.savetxt(tmp_path / "a.csv", stored, "%.4f", ",", header="X (m),Y (m),Z (ft)", comments="")
    building = upright_scan(read_cloud(tmp_path / "a.csv"), units=units)
    np.testing.assert_allclose(building.xyz, XYZ + UTM * (1, 1, 0.3048), 0, 1e-4)
    np.testing.assert_allclose(building.to_input(building.xyz), stored, 0, 1e-4)
    assert building.storeys[0].ceiling_height - building.storeys[0].floor_height == pytest.approx(
        2.6, abs=0.05
    )


@pytest.mark.parametrize("units", [3.8, "3.8"])
def test_a_unit_may_be_a_number_of_metres(tmp_path, units):
    np.testing.assert_allclose(upright_scan(Cloud(XYZ / 3.8), units=units).xyz, XYZ, atol=1e-9)
    (tmp_path / "classes.txt").write_text("floor\n")
    np.savez(tmp_path / "a.npz", points=XYZ / 3.8, labels=np.zeros(COUNT))
    room = open_dataset(tmp_path, units=RunSettings(units=units).units).read(0)
    np.testing.assert_allclose(np.ptp(room.xyz, axis=0), np.ptp(XYZ, axis=0), atol=1e-4)


@pytest.mark.parametrize("units", ["0", "-1", "nan", "inf", "1e300", "0,25", "furlong", 0])
def test_other_units_are_refused(units):
    for use in RunSettings, lambda units: upright_scan(Cloud(XYZ), units=units):
        with pytest.raises(InputError, match=r"--units.*positive number"):
            use(units=units)


@pytest.mark.parametrize(
    "arrays",
    [
        {"arr_0": np.c_[XYZ, RGB, ROOM.labels]},
        {"scan": XYZ[None], "RGB": RGB, "labels": ROOM.labels[:, None], "pose": np.eye(4), "about": {"a": 1}},
        {"normals": XYZ * 0, "coord": XYZ, "color": RGB / 255, "label": ROOM.labels, "scale": 2},
        dict(zip("xyzrgb", np.c_[XYZ, RGB].T, strict=True)) | {"class": ROOM.labels},
    ],
    ids=["one table", "a batch", "named arrays", "columns"],
)
def test_npz(tmp_path, arrays):
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    cloud = read_cloud(tmp_path / "a.npz")
    np.testing.assert_array_equal(np.c_[cloud.xyz, cloud.rgb, cloud.labels], np.c_[XYZ, RGB, ROOM.labels])


def test_an_npz_may_hold_a_mesh_and_is_refused_if_unclear_or_false(tmp_path):
    np.savez(path := tmp_path / "a.npz", vertices=XYZ[:3], faces=[[0, 1, 2]])
    assert read_cloud(path).faces.tolist() == [[0, 1, 2]]
    for arrays, cause in ([XYZ, XYZ], "ambiguous.*arr_0.*arr_1"), ([XYZ[0]], "no array"), ([{}], "pickles"):
        np.savez(path, *arrays)
        with pytest.raises(InputError, match=cause):
            read_cloud(path)
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**8, 3)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("points.npy", header.getvalue())
    with pytest.raises(InputError, match="promises 100,000,000"):
        read_cloud(path)
