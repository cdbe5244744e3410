import io
import struct

import laspy
import numpy as np
import pyproj
import pytest

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import check_cloud_output, las, read_cloud, write_labelled
from zs3d_jax.io.errors import InputError

XYZ = np.random.default_rng(0).uniform(0, 50, (25, 3)).round(2)
LABELS = np.arange(25) % 2


def new_las(version="1.2", point_format=1, records=()):
    data = laspy.create(point_format=point_format, file_version=version)
    data.header.vlrs.extend(records)
    data.x, data.y, data.z = XYZ.T
    return data


def content(data):
    file = io.BytesIO()
    data.write(file)
    return file.getvalue()


def label(source, name="out.las", **options):
    out = source.with_name(name)
    write_labelled(out, read_cloud(source), LABELS, LABELS / 2, ["a", "b"], np.eye(2, 3), **options)
    return out


def keys(**values):
    ids = {
        "model": 1024,
        "geographic": 2048,
        "projected": 3072,
        "unit": 3076,
        "vertical": 4096,
        "z_unit": 4099,
    }
    entries = [[1, 1, 0, len(values)], *([ids[name], 0, 1, value] for name, value in values.items())]
    return laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes())


def wkt(crs, version="WKT1_GDAL"):
    return laspy.vlrs.known.WktCoordinateSystemVlr(pyproj.CRS(crs).to_wkt(version))


@pytest.mark.parametrize(
    ("record", "frame"),
    [
        (keys(model=1, projected=32633), ("z", "m")),
        (keys(model=1, projected=2263), ("z", "ft")),
        (keys(model=1, projected=26918, unit=9002, vertical=5703, z_unit=9003), ("z", "ft")),
        (keys(model=1, geographic=4269, projected=32767, unit=9003), ("z", "ft")),
        (keys(model=1, projected=32767), (None, None)),
        (wkt("EPSG:2263+6360"), ("z", "ft")),
        (wkt("EPSG:25832", "WKT2_2019"), ("z", "m")),
        (laspy.vlrs.known.WktCoordinateSystemVlr("''"), (None, None)),
        (laspy.VLR("other", 1), (None, None)),
    ],
    ids=range(9),
)
def test_the_coordinate_system_states_the_unit_and_the_points_stay_as_stored(tmp_path, record, frame):
    new_las(records=[record]).write(tmp_path / "a.las")
    cloud = read_cloud(tmp_path / "a.las")
    assert (cloud.up_axis, cloud.units) == frame
    np.testing.assert_allclose(cloud.xyz, XYZ)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (keys(model=2, geographic=4326), "degrees.*projected CRS"),
        (wkt("EPSG:4326+5773"), "degrees.*projected CRS"),
    ],
    ids=range(2),
)
def test_degrees_are_refused(tmp_path, record, cause):
    new_las(records=[record]).write(tmp_path / "a.las")
    with pytest.raises(InputError, match=cause):
        read_cloud(tmp_path / "a.las")


@pytest.mark.parametrize(
    ("record", "units", "height_scale"),
    [(keys(model=1, projected=2263, z_unit=9001), "ft", 1 / 0.3048), (wkt("EPSG:26918+6360"), "m", 0.3048)],
    ids=range(2),
)
def test_heights_may_have_a_unit_of_their_own(tmp_path, record, units, height_scale):
    new_las(records=[record]).write(tmp_path / "a.las")
    cloud = read_cloud(tmp_path / "a.las")
    assert (cloud.units, cloud.height_scale) == (units, pytest.approx(height_scale, rel=1e-5))
    np.testing.assert_allclose(cloud.xyz, XYZ)


@pytest.mark.parametrize("units", ["ft", "mm", 2.5, None])
def test_a_new_file_states_the_unit_of_its_input(tmp_path, units):
    write_labelled(tmp_path / "a.las", Cloud(XYZ, units=units), LABELS, LABELS, ["a", "b"], np.eye(2, 3))
    cloud = read_cloud(tmp_path / "a.las")
    assert (cloud.up_axis, cloud.units) == (None, units)


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 1), ("1.4", 6)])
def test_withheld_and_noise_points_are_marked(tmp_path, version, point_format):
    data = new_las(version, point_format)
    data.classification, data.withheld = np.arange(25), np.arange(25) == 2
    data.write(tmp_path / "a.las")
    assert np.flatnonzero(read_cloud(tmp_path / "a.las").withheld).tolist() == [2, 7, 18]


def test_extra_dimensions_keep_their_values_no_data_and_scale_and_get_true_ranges(tmp_path, monkeypatch):
    monkeypatch.setattr(las, "CHUNK_POINTS", 10)
    data, raw = new_las(), np.r_[-9999, np.arange(24) - 5]
    scaled = {"scales": np.array([0.5]), "offsets": np.array([0.0]), "no_data": [-9999]}
    data.add_extra_dim(laspy.ExtraBytesParams("echo", "i2", "in dB", **scaled))
    data.add_extra_dims(
        [laspy.ExtraBytesParams(*d) for d in [("Label", "u1"), ("normal", "3f8"), ("blob", "5u1")]]
    )
    data.points.array["echo"], data["Label"], data["normal"] = raw, np.arange(25), XYZ
    data.write(tmp_path / "a.las")
    out = label(tmp_path / "a.las", keep=np.arange(25) < 24)
    result = laspy.read(out)
    described = {d.format_name(): d for d in result.header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs}
    assert list(described) == [
        "echo",
        "original_Label",
        "normal",
        "blob",
        "original_classification",
        "label",
        "confidence",
    ]
    echo, confidence = described["echo"], described["confidence"]
    assert (echo.no_data, echo.min, echo.max, echo.description) == (-9999, -2.5, 8.5, b"in dB")
    assert (confidence.min, confidence.max, *described["normal"].max) == (0, 0.5, *XYZ[:24].max(axis=0))
    np.testing.assert_array_equal(
        np.c_[result["echo"], result["original_Label"]], np.c_[raw / 2, range(25)][:24]
    )
    np.testing.assert_array_equal(read_cloud(out).labels, LABELS[:24])


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
@pytest.mark.parametrize(
    "place", ["system", "user", "about", "late_user", "late_about", "field", "field_about"]
)
def test_an_accent_anywhere_in_the_header_is_read_and_written(tmp_path, place, encoding):
    data = new_las("1.4", 6, [laspy.VLR("@user__", 1, "@about__", b"kept")])
    data.header.system_identifier = "@system__"
    data.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("@late_user__", 1, "@late_about__", b"kept")])
    data.add_extra_dim(laspy.ExtraBytesParams("@field__", "u1", "@field_about__"))
    accented = f"@{place}é".encode(encoding).ljust(len(place) + 3, b"_")
    (tmp_path / "a.las").write_bytes(content(data).replace(f"@{place}__".encode(), accented))
    out = label(tmp_path / "a.las", "out.laz")
    np.testing.assert_array_equal(read_cloud(out).labels, LABELS)
    assert out.read_bytes().count(b"kept") == 2
    assert accented in out.read_bytes() or place not in ("system", "about")


def test_las_1_0_is_written_as_1_4(tmp_path):
    old = content(new_las("1.1"))
    (tmp_path / "a.las").write_bytes(old[:25] + b"\0" + old[26:])
    result = laspy.read(label(tmp_path / "a.las"))
    assert (str(result.header.version), result["label"].tolist()) == ("1.4", LABELS.tolist())


def test_laz_from_before_there_were_chunks(tmp_path):
    new_las().write(tmp_path / "a.laz")
    chunked = (tmp_path / "a.laz").read_bytes()
    (start,), record = struct.unpack_from("<I", chunked, 96), chunked.index(b"laszip encoded") + 52
    (table,) = struct.unpack_from("<q", chunked, start)
    (tmp_path / "a.laz").write_bytes(
        chunked[:record] + b"\1" + chunked[record + 1 : start] + chunked[start + 8 : table]
    )
    np.testing.assert_allclose(read_cloud(tmp_path / "a.laz").xyz, XYZ)


def test_too_many_dimensions_are_refused_before_the_work(tmp_path):
    data = new_las()
    data.add_extra_dims([laspy.ExtraBytesParams(f"d{index}", "u1") for index in range(340)])
    data.write(tmp_path / "a.las")
    for known in (
        {"cloud": read_cloud(tmp_path / "a.las")},
        {"cloud": Cloud(XYZ, attributes={"shot": np.ones((25, 352))})},
    ):
        with pytest.raises(InputError, match="LAS holds 341"):
            check_cloud_output(tmp_path / "out.las", **known)
