"""Strays, floors, storeys and rooms."""

import dataclasses
import itertools

import numpy as np
import pytest

from tests.buildings import box, furnished, heights, joined, moved, plus, ramp, sheet, sphere, stored_as
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import Scan
from zs3d_jax.data.upright import split, split_scan, upright_scan

ROOMS = [furnished(seed) for seed in range(4)]
ROOM, COUNT = ROOMS[0], len(ROOMS[0].xyz)
RANDOM = np.random.default_rng(0)
STRAYS = {
    "reflections": RANDOM.uniform((0, 0, -2), (4, 3, -1), (45, 3)),
    "a far shell": sphere(RANDOM, COUNT // 10, 30),
    "a far clump": RANDOM.normal(25, 0.05, (300, 3)),
    "no-data values": np.array([[-9999, -9999, -9999], [3e38, 0, 0]]),
    "placeholders": np.zeros((2 * COUNT, 3)),
    "not finite": np.array([[np.nan, 0, 0], [0, np.inf, 0]]),
}


@pytest.mark.parametrize("kind", STRAYS)
def test_strays_get_no_value_and_change_nothing_that_a_model_sees(kind):
    building = upright_scan(plus(ROOM, STRAYS[kind]))
    (room,) = building.rooms
    np.testing.assert_array_equal(Scan.of(room.cloud, 0.1).xyz, Scan.of(ROOM, 0.1).xyz)
    labels = building.gather([room.cloud.labels], -7)
    np.testing.assert_array_equal(labels, np.r_[ROOM.labels, np.full(len(STRAYS[kind]), -7)])


def test_a_room_mirrored_in_a_shiny_floor_keeps_its_own_floor():
    image = ROOM.xyz[RANDOM.random(COUNT) < 0.1] * (1, 1, -1)
    np.testing.assert_allclose(heights(split_scan(plus(ROOM, image)))[:COUNT], ROOM.xyz[:, 2], atol=0.02)


def test_reflections_just_under_the_floor_change_nothing_that_a_model_sees():
    (room,) = upright_scan(plus(ROOM, RANDOM.uniform((1, 1, -0.9), (3, 3, -0.07), (60, 3)))).rooms
    np.testing.assert_array_equal(Scan.of(room.cloud, 0.1).xyz, Scan.of(ROOM, 0.1).xyz)


def test_withheld_points_are_in_no_room_but_near_ones_get_a_value():
    scan = plus(ROOM, np.array([[2, 2, 700], [2, 2, -0.1]]))
    building = upright_scan(dataclasses.replace(scan, withheld=scan.labels < 0))
    (room,) = building.rooms
    assert len(room.cloud.xyz) == COUNT and building.gather([room.cloud.labels], -1)[-2:].tolist() == [-1, 1]


def test_prepared_data_gives_every_point_a_value():
    assert (split_scan(plus(ROOM, STRAYS["a far shell"])).index >= 0).all()


@pytest.mark.parametrize("slab", [0.15, 0.2, 0.4, 0.9])
def test_each_storey_has_its_own_floor_and_ceiling(slab):
    tops = np.array([room.xyz[room.labels == 0, 2].mean() for room in ROOMS[:3]])
    floors = 120 + np.r_[0, np.cumsum(tops + slab)[:-1]]
    building = upright_scan(
        joined(*(moved(r, r.xyz + np.array([0, 0, z])) for r, z in zip(ROOMS, floors, strict=False)))
    )
    found = [(storey.floor_height, storey.ceiling_height) for storey in building.storeys]
    np.testing.assert_allclose(found, np.c_[floors, floors + tops], atol=0.02)
    np.testing.assert_allclose(heights(building), joined(*ROOMS[:3]).xyz[:, 2], atol=0.02)
    assert [room.storey for room in building.rooms] == [0, 1, 2]


@pytest.mark.parametrize("slab", [0.2, 0.5])
@pytest.mark.parametrize("scanned", [0, 0.25])
def test_a_ceiling_is_not_taken_for_the_floor_above_it_when_little_of_that_was_scanned(slab, scanned):
    upper, floor = ROOMS[1], ROOM.xyz[:, 2].max() + slab
    kept = (upper.labels != 1) | (upper.xyz[:, 0] < scanned * upper.xyz[:, 0].max())
    upper = Cloud(upper.xyz[kept] + (0, 0, floor), upper.rgb[kept], upper.labels[kept])
    building = upright_scan(joined(ROOM, upper))
    assert building.frame.units == "m"
    np.testing.assert_allclose([storey.floor_height for storey in building.storeys], [0, floor], atol=0.06)


@pytest.mark.parametrize(("wall", "heading"), [(0.12, 0), (0.2, 33), (3, 60)])
def test_joined_rooms_are_parted_and_keep_their_walls(wall, heading):
    corners = itertools.product((-1, 1), (-1, 1), (1,))
    scan = joined(
        *(moved(r, (r.xyz + np.array([wall, wall, 0]) / 2) * c) for r, c in zip(ROOMS, corners, strict=True))
    )
    building = upright_scan(moved(scan, stored_as(scan.xyz, heading=heading)))
    found = building.gather([np.full(len(room.cloud.xyz), i) for i, room in enumerate(building.rooms)], -1)
    parts = np.split(found, np.cumsum([len(room.xyz) for room in ROOMS])[:-1])
    assert len(building.rooms) == len({np.median(part) for part in parts}) == 4
    assert min(np.mean(part == np.median(part)) for part in parts) > 0.95
    back = building.gather([room.to_upright(room.cloud.xyz) for room in building.rooms], np.nan)
    np.testing.assert_allclose(back, building.xyz, atol=1e-9)


@pytest.mark.parametrize(
    ("top", "door", "lintel", "rooms"),
    [(2.7, 0.9, 2.1, 2), (2.7, 2.6, 2.1, 2), (2.7, 3.4, 3, 1), (1.2, 1.8, 3, 1)],
)
def test_a_door_or_an_arch_parts_two_rooms_and_a_stub_or_a_low_wall_does_not(top, door, lintel, rooms):
    wall = sheet((4, 0, 0), (0, 4, 0), (0, 0, top), 0.07)
    wall = wall[(np.abs(wall[:, 1] - 2) > door / 2) | (wall[:, 2] > lintel)]
    assert len(split_scan(Cloud(np.vstack([box((0, 0, 0), (8, 4, 2.7), 0.07), wall]))).rooms) == rooms


@pytest.mark.parametrize(("rise", "landing"), [(1.0, 0), (0.8, 3)])
def test_height_is_measured_from_a_ramp(rise, landing):
    xyz, floor = ramp(rise, landing)
    building = upright_scan(Cloud(xyz))
    assert np.abs(heights(building)[:floor]).max() < 0.08
    np.testing.assert_allclose(
        building.gather([r.to_upright(r.cloud.xyz) for r in building.rooms], 0), xyz, atol=1e-3
    )


def test_a_coarse_mesh_is_filled_with_its_colours_and_labels():
    corners = np.array(list(itertools.product((0, 3), (0, 2), (0, 2.5))))
    quads = np.array([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]])
    high = (corners[:, 2] > 0).astype(int)
    faces = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    building = upright_scan(Cloud(corners, np.outer(high, [250] * 3).astype(np.uint8), high, faces))
    (room,) = building.rooms
    z = room.cloud.xyz[:, 2]
    assert len(z) > 37 / 0.04**2 and building.storeys[0].ceiling_height == pytest.approx(2.5, abs=0.02)
    np.testing.assert_allclose(room.cloud.rgb[:, 0], 100 * z, atol=3)
    assert (room.cloud.labels[z > 2.4] == 1).all() and (room.cloud.labels[z < 0.1] == 0).all()
    np.testing.assert_allclose(heights(building), corners[:, 2], atol=0.02)


def test_a_huge_hall_is_tiled(monkeypatch):
    monkeypatch.setattr(split, "TILE_POINTS", 1000)
    hall = box((0, 0, 0), (70, 20, 6), 0.5)
    building = split_scan(Cloud(hall))
    assert [round(np.ptp(room.cloud.xyz[:, 0])) for room in building.rooms] == [17] * 4
    np.testing.assert_allclose(heights(building), hall[:, 2], atol=0.02)


@pytest.mark.parametrize("count", [2, 7, 150, 260, 3000])
@pytest.mark.parametrize("sides", [(4, 0, 0), (4, 3, 0), (0, 3, 2), (4, 3, 2)])
def test_a_line_a_plane_or_a_fog_is_still_a_building(count, sides):
    building = upright_scan(Cloud(1 + np.random.default_rng(count).random((count, 3)) * sides))
    assert building.rooms and np.isfinite(heights(building)).mean() > 0.9
