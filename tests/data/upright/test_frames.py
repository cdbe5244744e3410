"""The axis, the unit and the tilt."""

import dataclasses

import numpy as np
import pytest

from tests.buildings import box, furnished, heights, moved, outdoors, plus, ramp, sphere, stored_as, warehouse
from tests.layouts import write_s3dis_rooms, write_scans
from zs3d_jax.data.axes import TURNS, UNITS, metres_in
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.datasets import open_dataset
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.generated import make_scanned_room
from zs3d_jax.data.upright import pose, split_scan, upright_scan
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.data.upright.scan import scan_surfels
from zs3d_jax.io.errors import InputError

ROOM = furnished(0)
EMPTY = box((0, 0, 0), (3.2, 2.4, 2.6), 0.1)


def decided(building):
    return building.frame.up_axis, building.frame.units, round(building.frame.tilt)


@pytest.mark.parametrize(("axis", "unit"), [("y", "m"), ("-y", "m"), ("z", "ft"), ("z", "mm"), ("y", "in")])
def test_a_furnished_room_shows_its_axis_and_unit(axis, unit, caplog):
    building = upright_scan(moved(ROOM, stored_as(ROOM.xyz, axis, UNITS[unit])), name="office.ply")
    assert decided(building) == (axis, unit, 0)
    np.testing.assert_allclose(building.xyz, ROOM.xyz, atol=1e-9)
    (line,) = caplog.messages
    assert line.startswith("office.ply") and ("--up_axis" in line, "--units" in line) == (
        axis != "z",
        unit != "m",
    )


@pytest.mark.parametrize("seed", range(1, 13))
def test_any_mix_of_disturbances_leaves_every_height_as_it_was(seed):
    random = np.random.default_rng(seed)
    room, count = furnished(seed, random.uniform(0.06, 0.09)), random.integers(20, 300)
    axis, unit = random.choice(["z", "y", "-y"]), random.choice(list(UNITS))
    reflections = random.uniform((0, 0, -2), (4, 3, -0.8), (count, 3))
    scan = plus(room, np.vstack([reflections, sphere(random, count, random.uniform(15, 90))]))
    stored = stored_as(scan.xyz, axis, UNITS[unit], random.uniform(3, 12), random.uniform(0, 360))
    stored += random.uniform(-1e6, 1e6, 3)
    building = upright_scan(moved(scan, stored))
    assert decided(building)[:2] == (axis, unit)
    np.testing.assert_allclose(heights(building)[: -2 * count], room.xyz[:, 2], atol=0.03)
    assert np.isnan(heights(building)[-2 * count :]).all()
    np.testing.assert_allclose(building.to_input(building.xyz), stored, atol=1e-5, rtol=0)


@pytest.mark.parametrize("default", ["z", "y"])
@pytest.mark.parametrize("axis", ["x", "y", "z"])
def test_a_ceiling_that_looks_like_a_floor_turns_no_scan_upside_down(axis, default):
    read = pose.Reading.of(scan_surfels(ROOM, np.ones(len(ROOM.xyz), bool)))

    def chosen(lead):
        logits = np.array([{axis: -lead, f"-{axis}": 0}.get(one, -40) for one in TURNS])
        reading = read._replace(axes=0 * read.axes + logits, scales=read.scales[:, [0] * 6])
        return pose.choose([reading], Frame(default), None, None, False, "")[0]

    assert (chosen(5.5), chosen(13)) == (axis, f"-{axis}")


@pytest.mark.parametrize("count", [300, 1000, 3000, 20_000])
def test_noise_is_no_inside_however_sparse(count):
    for seed in range(3):
        xyz = np.random.default_rng(seed).uniform(0, (2000, 1200, 2000), (count, 3))
        assert pose.Reading.of(scan_surfels(Cloud(xyz), np.ones(count, bool))).inside < 0.5


def test_no_awkward_room_is_turned_or_rescaled(shared_data):
    names = "attic", "mezzanine", "office_above_1m", "office_ground", "split_level", "stairwell"
    for file in (*(f"{name}.npy" for name in names), "room_z_up.glb"):
        assert decided(upright_scan(read_cloud(shared_data / "awkward" / file)))[:2] == ("z", "m"), file


CORRECT = {
    "furnished": ROOM.xyz,
    "no floor": ROOM.xyz[ROOM.labels != 1],
    "no ceiling": ROOM.xyz[ROOM.xyz[:, 2] < 2.1],
    "empty": EMPTY,
    "corridor": box((0, 0, 0), (20, 2.4, 3.8), 0.15),
    "open corridor": box((0, 0, 0), (1.6, 15, 2.7), 0.12, ["-y", "+y"]),
    "stairwell": box((0, 0, 0), (5, 2.6, 9), 0.15),
    # Read in feet, these are as high as a room, with surfaces as high as a table.
    "racks": warehouse((20, 12, 9), shelves=(0.2, 2.4, 4.6, 6.8)),
    "crates": warehouse((28, 18, 8.5), crates=(1.2, 2.4)),
    "low racks": warehouse((16, 12, 8), shelves=(0.2, 1.4, 2.5)),
    "ramp": ramp(1.2)[0],
}


@pytest.mark.parametrize("kind", CORRECT)
def test_a_correct_scan_is_left_as_it_is(kind, caplog):
    building = upright_scan(Cloud(CORRECT[kind]))
    np.testing.assert_array_equal(building.xyz, CORRECT[kind])
    assert (len(building.storeys), len(building.rooms)) == (1, 1) and (building.index >= 0).all()
    assert building.storeys[0].floor_height == pytest.approx(0, abs=0.1) and not caplog.messages


def test_an_empty_box_is_too_little_to_turn_but_too_large_in_millimetres():
    assert decided(upright_scan(Cloud(stored_as(EMPTY, "y")))) == ("z", "m", 0)
    assert decided(upright_scan(Cloud(EMPTY * 1000))) == ("z", "mm", 0)
    assert decided(upright_scan(Cloud(stored_as(EMPTY, tilt=8)))) == ("z", "m", 8)


@pytest.mark.parametrize("axis", TURNS)
def test_the_argument_overrides_the_file_which_overrides_the_evidence(axis):
    stated = Cloud(stored_as(EMPTY, axis, 0.5), up_axis=axis, units=0.5)
    np.testing.assert_allclose(upright_scan(stated).xyz, EMPTY, atol=1e-9)
    assert decided(upright_scan(stated, "x", "ft")) == ("x", "ft", 0)


def test_only_strong_evidence_overrules_a_file_and_none_overrules_a_flag_a_crs_or_prepared_data():
    lying = dataclasses.replace(moved(ROOM, stored_as(ROOM.xyz, "y")), up_axis="z", units="m")
    assert decided(upright_scan(lying)) == ("y", "m", 0)
    assert decided(upright_scan(dataclasses.replace(ROOM, up_axis="y", units="m"))) == ("z", "m", 0)
    for building in (
        upright_scan(lying, "z"),
        upright_scan(dataclasses.replace(lying, crs="WKT")),
        split_scan(lying),
    ):
        assert decided(building) == ("z", "m", 0)
    with pytest.raises(InputError, match=r"read in m, measures \d,\d{3}.*--units"):
        upright_scan(Cloud(EMPTY * 1000), units="m")


def test_colour_never_decides():
    z = ROOM.xyz[:, 2:]
    for brightness in (255 * z / z.max(), 255 - 255 * z / z.max()):
        assert decided(
            upright_scan(Cloud(ROOM.xyz, np.tile(brightness.clip(0, 255), 3).astype(np.uint8)))
        ) == ("z", "m", 0)


def test_a_scan_of_no_true_scale_is_measured_or_names_the_flag(monkeypatch):
    scans = [make_scanned_room(seed, "office", False, 400).cloud.xyz for seed in range(5)]
    errors = [abs(metres_in(upright_scan(Cloud(scan / 5.5)).frame.units) / 5.5 - 1) for scan in scans]
    assert np.median(errors) < 0.15 and max(errors) < 0.25
    monkeypatch.setattr(pose, "MAX_SCALE_ERROR", 0.01)
    with pytest.raises(InputError, match="--units=NUMBER"):
        upright_scan(Cloud(scans[0] / 5.5))


@pytest.mark.parametrize(
    "xyz", [outdoors(), box((0, 0, 0), (0.6, 0.5, 0.9), 0.03)], ids=["outdoors", "an object"]
)
def test_what_is_no_room_gets_a_message_and_stays_put(xyz, caplog):
    assert decided(upright_scan(Cloud(xyz))) == ("z", "m", 0)
    assert "these models are for rooms" in caplog.text


def test_a_dataset_gets_one_decision_and_a_published_one_gets_none(tmp_path):
    bare = Cloud(EMPTY, np.full((len(EMPTY), 3), 200, np.uint8), np.zeros(len(EMPTY), int))
    rooms = {"Area_1_a_1": bare, "Area_1_b_1": ROOM, "Area_1_c_1": furnished(1)}
    lying = {name: moved(room, stored_as(room.xyz, "y")) for name, room in rooms.items()}
    own = open_dataset(write_scans(tmp_path / "own", lying, "abcdefghijkl"))
    np.testing.assert_allclose(own.read(0).xyz, EMPTY, atol=1e-4)
    published = open_dataset(write_s3dis_rooms(tmp_path / "s3dis", lying))
    np.testing.assert_allclose(published.read(1).xyz, lying["Area_1_b_1"].xyz, atol=1e-4)


@pytest.mark.parametrize("path", ["Area_6_hallway_3", "Area_6_office_12", "Area_6_copyRoom_1"])
def test_a_real_room_is_left_alone_and_recognised_in_feet(shared_data, path):
    room = read_cloud(shared_data / "s3dis_rooms" / f"{path}.npy")
    assert decided(upright_scan(room)) == ("z", "m", 0)
    assert decided(upright_scan(moved(room, room.xyz / UNITS["ft"]))) == ("z", "ft", 0)
