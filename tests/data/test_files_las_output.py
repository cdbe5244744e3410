"""LAS output as other programs see it: its format, its codes and its coordinate system."""

import json
import shutil
import struct
import subprocess

import laspy
import numpy as np
import pyproj
import pytest

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import check_cloud_output, read_cloud, write_labelled
from zs3d_jax.io.errors import InputError

RANDOM = np.random.default_rng(0)
XYZ = RANDOM.uniform(0, 6, (40, 3)).round(2) + np.array([5e5, 4e6, 0])
LABELS = np.arange(40) % 3
CLASSES, CODES = ("floor", "Tür of the 椅子 cupboard", "other"), np.array([64, 192, 1])
needs_pdal = pytest.mark.skipif(not shutil.which("pdal"), reason="needs PDAL, which conda-forge has")


def new_las(point_format=2, records=(), version=None):
    """Every field is filled."""
    data = laspy.create(point_format=point_format, file_version=version)
    data.header.vlrs.extend(records)
    data.header.offsets = XYZ[0].round()
    data.x, data.y, data.z = XYZ.T
    for dimension in list(data.point_format.dimensions)[3:]:
        low, high = max(dimension.min, -90), min(dimension.max, 90 if dimension.min else 65535)
        data[dimension.name] = RANDOM.integers(int(low), int(high) + 1, 40)
    return data


def label(source, name, labels=LABELS, **options):
    out, cloud = source.with_name(name), read_cloud(source)
    write_labelled(out, cloud, labels, labels / 2, CLASSES, np.eye(3) * 255, codes=CODES.tolist(), **options)
    return out


def saved(folder, data, name="in.las"):
    data.write(folder / name)
    return folder / name


def pdal(*arguments):
    return subprocess.run(["pdal", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("paint", ["", "class"])
@pytest.mark.parametrize(("old", "new"), list(enumerate([6, 6, 7, 7, 9, 10, 6, 7, 8, 9, 10])))
def test_every_point_format_becomes_one_of_1_4_and_loses_nothing(tmp_path, old, new, paint):
    given = new_las(old)
    first = label(saved(tmp_path, given), "first.las" if old > 8 else "first.laz", paint=paint)
    result = laspy.read(label(first, "again.las", 2 - LABELS, paint="input"))
    new = {6: 7, 9: 10}.get(new, new) if paint else new
    assert (str(result.header.version), result.point_format.id) == ("1.4", new)
    assert result.header.global_encoding.wkt
    np.testing.assert_array_equal(result.classification, CODES[2 - LABELS])
    for name in given.point_format.dimension_names:
        if name == "scan_angle_rank":
            np.testing.assert_allclose(result["scan_angle"] * 0.006, given[name], atol=0.003)
        else:
            kept = "original_classification" if name == "classification" else name
            np.testing.assert_array_equal(result[kept], given[name], name)
    added = ["original_label", "original_confidence", "original_classification", "label", "confidence"]
    assert sorted(result.point_format.extra_dimension_names) == sorted(added)


def test_colours_in_extra_bytes_become_standard_ones(tmp_path):
    given = new_las(6)
    given.add_extra_dims([laspy.ExtraBytesParams(name, "u1") for name in "RGB"])
    given["R"] = np.arange(40) * 5
    result = laspy.read(label(saved(tmp_path, given), "a.las"))
    np.testing.assert_array_equal([result.red // 257, result["R"]], [given["R"]] * 2)


def test_laz_is_refused_where_it_would_scramble_waveforms(tmp_path):
    with pytest.raises(InputError, match="several scanner channels"):
        check_cloud_output(tmp_path / "a.laz", cloud=read_cloud(saved(tmp_path, new_las(9))))


def test_the_file_lists_its_codes_and_sets_the_inputs_list_aside(tmp_path):
    old = laspy.VLR("LASF_Spec", 0, "", struct.pack("<B15s", 7, b"table"))
    out = label(label(saved(tmp_path, new_las(records=[old])), "a.las"), "b.las", protocol={"pictures": True})
    records = laspy.read(out).header.vlrs
    (lookup,), (about,), (kept,) = (
        records.get_by_id(*key) for key in [("LASF_Spec", [0]), ("zs3d_jax_about",), ("zs3d_jax_input",)]
    )
    names = {code: name for code, name in lookup.lookups.items() if name}
    assert names == {1: "unclassified", 64: "floor", 192: "Tur of the cupb"}
    about = json.loads(about.record_data)
    assert (about["codes"], about["protocol"], kept.record_data) == (
        [64, 192, 1],
        {"pictures": True},
        old.record_data,
    )


def test_noise_stays_noise_and_codes_changed_by_hand_are_kept(tmp_path):
    given = new_las()
    given.withheld, given.classification = np.zeros(40, int), np.where(np.arange(40) == 3, 7, 2)
    edited = laspy.read(label(saved(tmp_path, given), "a.las"))
    edited.classification[0] = 99
    out = label(saved(tmp_path, edited, "edited.las"), "b.las")
    cloud = read_cloud(out)
    assert np.flatnonzero(cloud.withheld).tolist() == [3]
    assert (
        cloud.attributes["original_classification"][0],
        cloud.attributes["original_classification_2"][0],
    ) == (2, 99)


@pytest.mark.parametrize("has_colour", [True, False])
def test_an_output_of_the_last_release_is_read_and_labelled_again(tmp_path, has_colour):
    old = new_las(records=[laspy.VLR("zs3d_jax", 1, "", b'["a", "b", "c"]')])
    old.add_extra_dim(laspy.ExtraBytesParams("label", "i4"))
    old["label"] = LABELS
    if not has_colour:
        old.red, old.green, old.blue = np.array([[9, 99, 199], [5, 0, 5], [1, 2, 3]])[:, LABELS] * 257
    cloud = read_cloud(saved(tmp_path, old))
    assert (cloud.classes, cloud.labels.tolist(), cloud.rgb is not None) == (
        ("a", "b", "c"),
        [*LABELS],
        has_colour,
    )
    result = laspy.read(label(tmp_path / "in.las", "out.las"))
    np.testing.assert_array_equal(result["original_classification"], old.classification)
    np.testing.assert_array_equal(result.red, old.red if has_colour else (LABELS == 0) * 65535)


@pytest.mark.parametrize("place", ["1.3", "1.4", "beside"])
@pytest.mark.parametrize("ending", ["las", "laz"])
def test_waveforms_go_with_their_points(tmp_path, place, ending):
    given, record = (
        new_las(4, version="1.4" if place == "1.4" else "1.3"),
        laspy.VLR("LASF_Spec", 65535, "", b"waves"),
    )
    packets = struct.pack("<2x16sHQ32s", b"LASF_Spec", 65535, 5, b"") + b"waves"
    given.header.global_encoding.value = 4 if place == "beside" else 2
    if place == "1.4":
        given.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 1, "", b"first"), record])
    source = saved(tmp_path, given)
    if place == "1.3":
        content = source.read_bytes()
        source.write_bytes(content[:227] + struct.pack("<Q", len(content)) + content[235:] + packets)
    (tmp_path / "in.wdp").write_bytes(packets)
    out = label(source, f"out.{ending}")
    start = laspy.read(out).header.start_of_waveform_data_packet_record
    content = out.with_suffix(".wdp").read_bytes() if place == "beside" else out.read_bytes()[start:]
    assert (content[2:11], content[60:65]) == (b"LASF_Spec", b"waves")


@pytest.mark.parametrize(
    ("xyz", "step"),
    [
        (XYZ, 1e-3),
        (XYZ + RANDOM.random((40, 3)), 1e-4),
        (RANDOM.random((40, 3)) / 20, 1e-6),
        (XYZ * 1e6, 1e-2),
    ],
    ids=["millimetres", "a room", "tiny", "vast"],
)
def test_a_new_file_has_a_sensible_step(tmp_path, xyz, step):
    np.save(tmp_path / "in.npy", xyz)
    result = laspy.read(label(tmp_path / "in.npy", "out.laz"))
    np.testing.assert_allclose(result.header.scales, step)
    np.testing.assert_allclose(result.xyz, xyz, rtol=1e-15, atol=step / 2)


def geokeys(keys):
    doubles = [value for value in keys.values() if isinstance(value, float)]
    entries = [
        [key, 34736, 1, doubles.index(value)] if isinstance(value, float) else [key, 0, 1, value]
        for key, value in sorted(({1024: 1} | keys).items())
    ]
    directory = np.array([[1, 1, 0, len(entries)], *entries], "<u2").tobytes()
    return [
        laspy.VLR("LASF_Projection", 34735, "", directory),
        laspy.VLR("LASF_Projection", 34736, "", np.array(doubles or [0.0]).tobytes()),
    ]


OWN = {2048: 4269, 3072: 32767, 3074: 32767}
KEYS = {
    "listed": ({3072: 32633}, "EPSG:32633"),
    "feet": ({3072: 2263, 3076: 9003, 4099: 9003}, "EPSG:2263"),
    "compound": ({3072: 26918, 4096: 6360}, "EPSG:26918+6360"),
    "old vertical code": ({3072: 26918, 4096: 5103, 4099: 9001}, "EPSG:26918+5703"),
    "other units": (
        {3072: 26918, 3076: 9002, 4096: 5703, 4099: 9003},
        "+proj=utm +zone=18 +datum=NAD83 +units=ft +vunits=us-ft",
    ),
    "heights in feet": ({3072: 26918, 4099: 9002}, "+proj=utm +zone=18 +datum=NAD83 +vunits=ft"),
    "listed projection": (OWN | {3074: 16018, 3076: 9001}, "EPSG:26918"),
    "own datum": ({2048: 32767, 2050: 6269, 3072: 32767, 3074: 16018, 3076: 9001}, "EPSG:26918"),
    "transverse Mercator": (
        OWN | {3075: 1, 3076: 9001, 3080: -75.0, 3081: 0.0, 3082: 5e5, 3083: 0.0, 3092: 0.9996},
        "EPSG:26918",
    ),
    "Lambert in feet": (
        OWN | {3075: 8, 3076: 9003, 3078: 41 + 2 / 60, 3079: 40 + 40 / 60}
        | {3084: -74.0, 3085: 40 + 10 / 60, 3086: 984250.0, 3087: 0.0},
        "EPSG:2263",
    ),
}  # fmt: skip


def assert_same_places(crs, expected):
    crs, expected = pyproj.CRS(crs), pyproj.CRS(expected)
    units = ([axis.unit_conversion_factor for axis in one.axis_info] for one in (crs, expected))
    np.testing.assert_allclose(*units, rtol=1e-12)
    places = (pyproj.Proj(one.to_2d())(*XYZ[0, :2], inverse=True) for one in (crs, expected))
    np.testing.assert_allclose(*places, rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("ignore:You will likely lose")
@pytest.mark.parametrize("name", KEYS)
def test_geokeys_become_wkt_and_survive_our_other_formats(tmp_path, name):
    keys, expected = KEYS[name]
    given = read_cloud(source := saved(tmp_path, new_las(records=geokeys(keys))))
    for out in label(source, "a.las"), label(label(label(source, "a.ply"), "a.npy"), "b.laz"):
        (record,) = laspy.read(out).header.vlrs.get_by_id("LASF_Projection")
        assert record.string.startswith(("PROJCS[", "COMPD_CS["))
        assert_same_places(record.string, expected)
        if expected.startswith("EPSG") and keys[3072] != 32767:
            assert pyproj.CRS(record.string).equals(expected, ignore_axis_order=True)
        cloud = read_cloud(out)
        assert (cloud.up_axis, cloud.units) == ("z", given.units)
        assert cloud.height_scale == pytest.approx(given.height_scale)


def test_keys_that_wkt_cannot_restate_stay_in_force(tmp_path):
    records = geokeys(OWN | {3075: 22, 3076: 9002})
    out = label(saved(tmp_path, new_las(records=records)), "a.las")
    kept = laspy.read(out).header.vlrs.get_by_id("LASF_Projection")
    assert [record.record_data_bytes() for record in kept] == [record.record_data for record in records]
    assert read_cloud(out).units == "ft"


@pytest.mark.parametrize("ending", ["las", "ply", "npy"])
def test_units_without_a_place_on_earth_survive(tmp_path, ending):
    out, cloud = tmp_path / f"a.{ending}", Cloud(XYZ, units="m", height_scale=0.3048)
    write_labelled(out, cloud, LABELS, LABELS, CLASSES, np.eye(3))
    cloud = read_cloud(out)
    assert (cloud.up_axis, cloud.units, cloud.height_scale) == (None, "m", 0.3048)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (pyproj.CRS("EPSG:25832+7837").to_wkt(), "EPSG:25832+7837"),
        ("EPSG:32633", "EPSG:32633"),
        ("+proj=utm +zone=33 +datum=WGS84", "EPSG:32633"),
        ("local", None),
        ("EPSG:4326", None),
    ],
    ids=range(5),
)
def test_the_crs_of_an_e57_reaches_las(tmp_path, monkeypatch, text, code):
    pye57 = pytest.importorskip("pye57")
    node = pye57.libe57.StringNode  # pye57 writes an empty coordinateMetadata, and has no way to set it.
    with monkeypatch.context() as patch:
        patch.setattr(pye57.libe57, "StringNode", lambda image, value: node(image, value or text))
        e57 = pye57.E57(str(tmp_path / "a.e57"), "w")
    with e57:
        e57.write_scan_raw(
            dict(zip(["cartesianX", "cartesianY", "cartesianZ"], (XYZ - XYZ[0]).T, strict=True))
        )
    crs = laspy.read(label(tmp_path / "a.e57", "a.las")).header.parse_crs()
    assert crs.equals(code, ignore_axis_order=True) if code else crs.is_engineering


@needs_pdal
@pytest.mark.parametrize("ending", ["las", "laz"])
def test_pdal_sees_the_labels_and_translate_keeps_them(tmp_path, ending):
    given = new_las(records=geokeys(KEYS["compound"][0]))
    out = label(saved(tmp_path, given), f"out.{ending}")
    seen = {
        dimension["name"].lower()
        for dimension in json.loads(pdal("info", "--schema", out))["schema"]["dimensions"]
    }
    assert {"label", "confidence", "original_classification"} <= seen
    pdal("translate", out, copy := tmp_path / "copy.las")
    result = laspy.read(copy)
    np.testing.assert_array_equal(result.classification, CODES[LABELS])
    assert result.header.parse_crs().equals("EPSG:26918+6360", ignore_axis_order=True)
    for option in "forward=all", "extra_dims=all":
        pdal("translate", out, copy, f"--writers.las.{option}")
        np.testing.assert_array_equal(read_cloud(copy).labels, LABELS, option)


@needs_pdal
@pytest.mark.filterwarnings("ignore:You will likely lose")
@pytest.mark.parametrize("name", ["other units", "own datum", "Lambert in feet"])
def test_pdal_finds_the_same_crs_in_the_keys_and_in_our_wkt(tmp_path, name):
    source = saved(tmp_path, new_las(records=geokeys(KEYS[name][0])))
    systems = (
        json.loads(pdal("info", "--metadata", path))["metadata"]["srs"]
        for path in (source, label(source, "a.las"))
    )
    assert_same_places(*(system["horizontal"] for system in systems))
