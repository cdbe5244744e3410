"""The point files of `reported/EXPECTED.tsv`."""

import laspy
import numpy as np
import pytest

from zs3d_jax.data.files import read_cloud, write_labelled
from zs3d_jax.io.errors import InputError
from zs3d_jax.semantics.word_table import WordTable

CORNERS = [[10 + 30 * i, 200 - 20 * i, 60] for i in range(8)]


@pytest.fixture
def reported(shared_data):
    return shared_data / "reported"


@pytest.mark.parametrize("name", ["box.asc", "box.xyzrgb", "points3D.txt", "unchunked.laz"])
def test_coloured_boxes(reported, name):
    cloud = read_cloud(reported / name)
    assert (cloud.rgb.tolist(), cloud.labels) == (CORNERS, None)
    np.testing.assert_allclose(np.ptp(cloud.xyz, axis=0), [1, 2, 3])


@pytest.mark.parametrize("name", ["two_scans.e57", "two_scans.ptx"])
def test_two_posed_scans(reported, name):
    cloud = read_cloud(reported / name)
    valid = np.isfinite(cloud.xyz).all(axis=1)
    assert cloud.rgb[valid].tolist() == CORNERS * 2
    np.testing.assert_allclose([cloud.xyz[valid].min(0), cloud.xyz[valid].max(0)], [[1, 1, 1], [9, 3, 4]])


def test_what_the_rooms_state(reported):
    feet, metres = (read_cloud(reported / f"room_table_{unit}.laz") for unit in ("us_feet", "metres"))
    assert feet.units == "ft"
    np.testing.assert_allclose(np.ptp(feet.xyz, axis=0) * 0.3048, np.ptp(metres.xyz, axis=0), atol=0.01)
    withheld = read_cloud(reported / "room_withheld_noise.laz").withheld
    assert np.flatnonzero(withheld).tolist() == [6880, 6881, 6882]
    assert len(read_cloud(reported / "room_zero_rows.pts.gz").xyz) == 6900
    assert len(read_cloud(reported / "version_0_6.pcd").xyz) == 3


@pytest.mark.parametrize(
    ("name", "cause"), [("room_degrees.laz", "projected CRS"), ("row_column_first.xyz", "ambiguous")]
)
def test_refusals(reported, name, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(reported / name)


@pytest.mark.parametrize(
    ("name", "count"),
    [("record_user_latin1", 8), ("header_latin1", 8), ("version_1_0", 8), ("extra", 50), ("has_label", 50)],
)
def test_labelled_las_keeps_every_dimension(reported, tmp_path, name, count):
    source, out, labels = reported / f"{name}.las", tmp_path / "out.las", np.arange(count) % 2
    cloud = read_cloud(source)
    write_labelled(out, cloud, labels, labels / 2, ["a", "b"], np.eye(2, 3))
    result = read_cloud(out)
    np.testing.assert_array_equal(result.labels, labels)
    for old, values in cloud.attributes.items():
        np.testing.assert_array_equal(
            result.attributes.get(f"original_{old}", result.attributes.get(old)), values
        )
    if name == "extra":
        records = (laspy.read(path).header.vlrs.get("ExtraBytesVlr")[0] for path in (source, out))
        before, after = (next(d for d in r.extra_bytes_structs if d.name == b"Reflectance") for r in records)
        assert after.no_data is not None
        assert after.no_data == before.no_data


def test_a_name_with_brackets(reported):
    table = WordTable.read(reported / "words_car_sedan.txt", "words", ["car_(sedan)"])
    np.testing.assert_allclose(table.look_up("car_(sedan)"), [0.707, 0.707, 0], atol=1e-3)
