import dataclasses

import numpy as np
import pytest
from scipy.spatial import KDTree

from tests import layouts
from tests.layouts import lines, make_rooms, put, rows, write_scans
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.datasets import open_dataset, prepare, scored_rooms, summary
from zs3d_jax.data.layouts.catalogue import S3DIS
from zs3d_jax.data.splits import class_table, load_split
from zs3d_jax.io.errors import InputError

ROOMS = make_rooms(["Area_1_office_2", "Area_1_office_10", "Area_5_hall_1"], 13)
ROOM = ROOMS["Area_1_office_2"]
SMALL = Cloud(ROOM.xyz[::10], ROOM.rgb[::10], np.arange(len(ROOM.xyz[::10])) % 3)


def assert_same(cloud, expected, atol=1e-5):
    np.testing.assert_allclose(cloud.xyz, expected.xyz, atol=atol, rtol=0)
    np.testing.assert_array_equal(cloud.rgb, expected.rgb)
    np.testing.assert_array_equal(cloud.labels, expected.labels)


def assert_same_in_any_order(cloud, expected):
    assert len(cloud.xyz) == len(expected.xyz)
    nearest = KDTree(cloud.xyz).query(expected.xyz)[1]
    assert_same(Cloud(cloud.xyz[nearest], cloud.rgb[nearest], cloud.labels[nearest]), expected, atol=1e-4)


def held_out(rooms, file=None, area=5):
    return np.array(rooms.ids)[scored_rooms(rooms, file, area)].tolist()


@pytest.fixture
def s3dis(tmp_path):
    return layouts.write_s3dis_rooms(tmp_path / "s3dis", ROOMS)


def test_s3dis_arrays_are_a_subset_with_counts(s3dis):
    rooms = open_dataset(s3dis)
    assert (rooms.name, rooms.default_split) == ("S3DIS subset (3 of 272 rooms)", "s3dis_10_2")
    assert rooms.ids == tuple(ROOMS) and rooms.classes[-1] == "clutter" and rooms.has_colour
    assert_same(rooms.read(0), ROOM)
    assert (
        rooms.sizes[0] == len(ROOM.xyz)
        and rooms.class_counts[0].tolist() == np.bincount(ROOM.labels).tolist()
    )
    assert summary(rooms).splitlines()[2].split() == ["ceiling", "3", f"{rooms.class_counts[:, 0].sum():,}"]


def test_raw_s3dis_survives_the_faults_of_the_release(tmp_path):
    layouts.write_s3dis_raw(tmp_path, {"Area_1_office_2": ROOM}, S3DIS)
    folder = tmp_path / "Area_1/office_2/Annotations"
    (folder / "clutter_1.txt").rename(folder / "stairs_1.txt")
    put(folder / "wall_1 (1).txt", (folder / "wall_1.txt").read_bytes())
    np.savetxt(folder / "door_1.txt", np.loadtxt(folder / "door_1.txt"), fmt="%.6f")
    for junk in (".DS_Store", "Icon\r", "Icon", "._wall_1.txt", "../office_2.txt", "../../.DS_Store"):
        put(folder / junk, "" if "Icon" in junk else "junk")
    rooms = open_dataset(tmp_path)
    assert rooms.ids == ("Area_1_office_2",)
    assert_same_in_any_order(rooms.read(0), ROOM)


@pytest.mark.parametrize("row", ["1.5 1.5 1.\x100 70 80 90", "1.5 1.5 1.5\x1a70 80 90"])
def test_a_control_byte_costs_at_most_its_row(tmp_path, caplog, row):
    layouts.write_s3dis_raw(tmp_path, {"Area_1_office_2": ROOM}, S3DIS)
    path = tmp_path / "Area_1/office_2/Annotations/ceiling_1.txt"
    clean = path.read_text().splitlines()
    put(path, lines([*clean[:41], row, *clean[41:]]))
    assert_same_in_any_order(open_dataset(tmp_path).read(0), ROOM)
    assert "ceiling_1.txt" in caplog.text and "42" in caplog.text


def test_a_black_object_keeps_the_rooms_colour_range(tmp_path):
    room = dataclasses.replace(ROOM, rgb=np.where(ROOM.labels[:, None] == 3, np.uint8(1), ROOM.rgb))
    rooms = open_dataset(layouts.write_s3dis_raw(tmp_path, {"Area_1_office_2": room}, S3DIS))
    assert_same_in_any_order(rooms.read(0), room)


@pytest.mark.parametrize("listed", [True, False])
def test_s3dis_blocks_are_joined_into_their_rooms(tmp_path, listed):
    at_origin = {
        name: dataclasses.replace(room, xyz=room.xyz - room.xyz.min(axis=0)) for name, room in ROOMS.items()
    }
    layouts.write_s3dis_blocks(tmp_path, at_origin)
    assert (tmp_path / "ply_data_all_10.h5").exists()
    if not listed:
        (tmp_path / "all_files.txt").unlink()
    rooms = open_dataset(tmp_path)
    assert rooms.ids == tuple(ROOMS) and rooms.name.startswith("S3DIS blocks")
    for index, room in enumerate(at_origin.values()):
        assert_same_in_any_order(rooms.read(index), room)


def test_pointcept_s3dis_takes_a_column_of_labels_and_ignores_minus_one(tmp_path):
    labels = np.where(ROOM.labels == 2, -1, ROOM.labels)
    written = {"Area_1/office_1": Cloud(ROOM.xyz, ROOM.rgb, labels[:, None]), "Area_5/office_1": ROOM}
    rooms = open_dataset(layouts.write_pointcept(tmp_path, written))
    assert_same(rooms.read(0), Cloud(ROOM.xyz, ROOM.rgb, labels))
    assert held_out(rooms) == ["Area_5_office_1"] and rooms.class_counts[0, 2] == 0


def test_pointcept_scannet_tests_on_val_and_skips_the_unlabelled_test_folder(tmp_path):
    written = {"train/scene0000_00": ROOM, "val/scene0001_00": ROOM, "test/scene0707_00": Cloud(ROOM.xyz)}
    rooms = open_dataset(layouts.write_pointcept(tmp_path, written, "segment20"))
    assert rooms.name == "ScanNet v2 subset (2 of 1,513 scans)" and rooms.classes[0] == "wall"
    assert held_out(rooms) == ["scene0001_00"]


def test_a_pickled_array_is_refused(s3dis):
    np.save(s3dis / "Area_2_office_1.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match=r"Area_2_office_1\.npy as a plain array"):
        open_dataset(s3dis)


def test_scannet_takes_colour_from_the_scan_and_ignores_stray_ids(tmp_path):
    room = dataclasses.replace(ROOM, labels=np.arange(len(ROOM.xyz)) % 21 - 1)
    rooms = open_dataset(layouts.write_scannet(tmp_path, {"scene0000_00": room, "scene0001_00": room}))
    assert_same(rooms.read(0), room)
    assert held_out(rooms) == ["scene0001_00"]


def test_the_scannet_fixture_has_every_class_of_its_default_split(tmp_path):
    rooms = open_dataset(layouts.write_scannet(tmp_path, 2))
    assert (
        sorted(class_table(load_split("", rooms), rooms)) == list(range(-1, 19)) and rooms.class_counts.all()
    )


def test_own_scans_may_be_partly_labelled_colourless_and_in_mixed_formats(tmp_path):
    partly = Cloud(SMALL.xyz, None, SMALL.labels - 1)
    write_scans(
        tmp_path / "lab", {"a": partly, "b": Cloud(SMALL.xyz)}, ["floor", "<script>alert(1)</script>"]
    )
    put(tmp_path / "lab/c.csv", "x,y,z,label\n" + rows(np.c_[partly.xyz, partly.labels], ","))
    put(tmp_path / "lab/README.txt", "Scanned on Monday.")
    rooms = open_dataset(tmp_path / "lab")
    assert (rooms.name, rooms.default_split, rooms.has_colour, rooms.ids) == (
        "lab",
        None,
        False,
        ("a", "b", "c"),
    )
    assert rooms.classes == ("floor", "<script>alert(1)</script>")
    assert_same(rooms.read(0), partly)
    assert_same(rooms.read(2), partly)
    assert set(rooms.read(1).labels) == {-1}


def test_colour_is_used_only_if_every_scan_has_it(tmp_path, caplog):
    rooms = open_dataset(
        write_scans(tmp_path, {"a": SMALL, "b": dataclasses.replace(SMALL, rgb=None)}, "xyz")
    )
    assert not rooms.has_colour and rooms.read(0).rgb is None and "such as b, have no colour" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "2 floor\n6 wall\n255 tv 2\n",
        "name;id\r\nwall;6\r\nfloor;2\r\ntv 2;255\r\n",
        "2: floor\n6: wall\n255: tv 2",
    ],
)
def test_a_class_list_may_number_its_labels(tmp_path, text):
    write_scans(tmp_path, {"a": dataclasses.replace(SMALL, labels=np.take([2, 6, 255], SMALL.labels))}, [])
    put(tmp_path / "classes.txt", text)
    rooms = open_dataset(tmp_path)
    assert rooms.classes == ("floor", "wall", "tv 2")
    assert_same(rooms.read(0), SMALL)


@pytest.mark.parametrize(
    ("room", "classes", "message"),
    [
        (SMALL, "xy", r"a\.ply has labels without a class name: \[2\]"),
        (SMALL, "xyX", "'X' twice"),
        (Cloud(SMALL.xyz), "xy", "No point of .* has a label"),
        (Cloud(SMALL.xyz * np.nan, None, SMALL.labels), "xyz", "no point with finite"),
        (Cloud(SMALL.xyz * 0, None, SMALL.labels), "xyz", "0.00 x 0.00 x 0.00 m"),
        (Cloud([[0, 0, 0], [1, 1, 1], [1e6, 0, 0]], None, np.arange(3)), "xyz", "stray far points"),
    ],
)
def test_scans_that_cannot_be_used_are_errors(tmp_path, room, classes, message):
    with pytest.raises(InputError, match=message):
        open_dataset(write_scans(tmp_path, {"a": room}, classes))


def test_scans_without_a_class_list_are_told_to_add_one(tmp_path):
    put(tmp_path / "a.ply", layouts.ply(SMALL))
    with pytest.raises(InputError, match=r"classes\.txt"):
        open_dataset(tmp_path)


def test_nan_points_are_dropped_and_counted(tmp_path, caplog):
    xyz = SMALL.xyz.copy()
    xyz[:2, 0] = np.nan, np.inf
    rooms = open_dataset(write_scans(tmp_path, {"a": dataclasses.replace(SMALL, xyz=xyz)}, "xyz"))
    assert_same(rooms.read(0), Cloud(SMALL.xyz[2:], SMALL.rgb[2:], SMALL.labels[2:]))
    assert "dropped 2 points" in caplog.text


def test_survey_coordinates_keep_their_precision(tmp_path):
    far = dataclasses.replace(SMALL, xyz=SMALL.xyz + np.array([512_345.678, 5_412_345.678, 1234.5]))
    assert_same(open_dataset(write_scans(tmp_path, {"a": far}, "xyz")).read(0), far)


def test_millimetres_are_refused_with_the_extent_until_units_are_given(tmp_path):
    # With no floor or ceiling, nothing tells the unit.
    xyz = np.random.default_rng(0).uniform(0, (2.05, 2.05, 1.2), SMALL.xyz.shape).round(3)
    y_up = xyz[:, [0, 2, 1]] * (1000, 1000, -1000)
    write_scans(tmp_path, {"a": dataclasses.replace(SMALL, xyz=y_up)}, "xyz")
    with pytest.raises(InputError, match=r"measures 2,0\d\d\.00 x .*--units"):
        open_dataset(tmp_path)
    with pytest.raises(InputError, match="Unknown units"):
        open_dataset(tmp_path, units="cubits")
    assert_same(open_dataset(tmp_path, units="mm", up_axis="y").read(0), Cloud(xyz, SMALL.rgb, SMALL.labels))


@pytest.mark.parametrize("scale", [1 / 255, 257])
def test_colour_ranges_give_the_same_room(tmp_path, scale):
    np.save(tmp_path / "Area_1_a_1.npy", np.c_[ROOM.xyz, ROOM.rgb * float(scale), ROOM.labels])
    assert_same(open_dataset(tmp_path).read(0), ROOM)


def test_test_rooms_come_from_the_flag_then_the_folder_then_the_area(s3dis, tmp_path):
    assert held_out(open_dataset(s3dis)) == ["Area_5_hall_1"]
    with pytest.raises(InputError, match=r"Area 3.*--test_rooms"):
        held_out(open_dataset(s3dis), area=3)
    put(s3dis / "test_rooms.txt", "Area_1_office_10\n")
    rooms = prepare(s3dis, tmp_path / "rooms.h5")
    assert held_out(rooms) == ["Area_1_office_10"]
    assert held_out(rooms, put(tmp_path / "mine.txt", "Area_1_office_2")) == ["Area_1_office_2"]
    with pytest.raises(InputError, match="Area_1_ofice_2, attic"):
        held_out(rooms, put(tmp_path / "mine.txt", "Area_1_ofice_2\nattic"))


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffArea_1_office_2\r\n\r\nArea_5_hall_1 \r\n",
        "Area_1_office_2, Area_5_hall_1".encode("utf-16"),
        "Room;\nArea_1/office_2;\ndata\\Area_5_hall_1.npy;\n",
    ],
)
def test_room_lists_as_people_save_them(s3dis, tmp_path, content):
    assert held_out(open_dataset(s3dis), put(tmp_path / "list", content)) == [
        "Area_1_office_2",
        "Area_5_hall_1",
    ]


def test_own_scans_use_their_test_folder_or_a_logged_fifth(tmp_path, caplog):
    assert held_out(
        open_dataset(write_scans(tmp_path / "a", {"train/1": SMALL, "test/1": SMALL}, "xyz"))
    ) == ["test/1"]
    names = [f"scene{place:04d}_{scan:02d}" for place in range(5) for scan in range(2)]
    first, second = held_out(open_dataset(write_scans(tmp_path / "b", dict.fromkeys(names, SMALL), "xyz")))
    assert first[:9] == second[:9] and first in caplog.text


def test_the_real_raw_room_agrees_with_its_thinned_array(shared_data, tmp_path):
    raw = prepare(shared_data / "s3dis_raw", tmp_path / "raw.h5").read(0)
    thinned = np.load(shared_data / "s3dis_rooms/Area_4_office_6.npy")[::20]
    nearest = KDTree(raw.xyz - raw.xyz.min(axis=0), balanced_tree=False).query(thinned[:, :3])[1]
    assert np.mean(raw.labels[nearest] == thinned[:, 6]) > 0.98


@pytest.mark.parametrize("name", ["stairs", "clutter"])
def test_stairs_become_clutter_and_that_is_said_once(tmp_path, caplog, name):
    for area in (1, 5):
        for file in ("wall_1", f"{name}_1", f"{name}_2"):
            rows = "".join(f"{x} {y} {z} 9 99 199\n" for x in (0, 3) for y in (0, 4) for z in (0, 2.5))
            put(tmp_path / f"Area_{area}/hall_1/Annotations/{file}.txt", rows)
    rooms = open_dataset(tmp_path)
    assert rooms.class_counts.sum(0)[[rooms.classes.index("wall"), -1]].tolist() == [16, 32]
    assert caplog.text.count("stairs of 2 rooms became clutter") == (name == "stairs")
