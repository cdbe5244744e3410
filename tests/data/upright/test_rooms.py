"""Floors, rooms and the outside, in buildings that are not plain boxes."""

import json

import numpy as np
import pytest
import shapely

from tests.buildings import box, furnished, heights, joined, moved, sheet, stored_as, with_ground
from zs3d_jax.data.axes import UNITS
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.generated import ROOM_KINDS, make_scanned_building, make_scanned_room
from zs3d_jax.data.upright import plans, split_scan, upright_scan, voxels
from zs3d_jax.data.upright.grid import Raster
from zs3d_jax.experiments.scores.building_scores import places_f1

ROOM = furnished(0)
COUNT, SIDES = len(ROOM.xyz), np.ptp(ROOM.xyz, axis=0)


def floors(building):
    return [storey.floor_height for storey in building.storeys]


@pytest.mark.parametrize("level", [-3, -1, -0.2, 0, 0.8])
def test_ground_at_any_level_is_outside_and_changes_nothing_within(level):
    building, (alone,) = split_scan(with_ground(ROOM, level)), split_scan(ROOM).spaces
    (space,), is_outside = building.spaces, building.of_rooms(lambda room: room.is_outside) > 0
    assert space.outline.area == pytest.approx(alone.outline.area, rel=0.03)
    assert floors(building) == pytest.approx([0], abs=0.02)
    np.testing.assert_allclose(heights(building)[:COUNT], ROOM.xyz[:, 2], atol=0.02)
    assert not is_outside[:COUNT].any() and is_outside[COUNT:].mean() > 0.9


@pytest.mark.parametrize("rise", [-0.3, 0.6, 1.4])
def test_a_raised_or_sunken_room_is_of_the_same_storey_with_its_own_floor(rise):
    other = furnished(1)
    building = split_scan(joined(ROOM, moved(other, other.xyz + np.array([SIDES[0] + 0.15, 0, rise]))))
    assert len(building.storeys) == 1
    assert sorted(space.floor_height for space in building.spaces) == pytest.approx(
        sorted([0, rise]), abs=0.02
    )
    assert np.mean(np.abs(heights(building) - joined(ROOM, other).xyz[:, 2]) < 0.02) > 0.99


def test_a_mezzanine_has_its_own_floor_and_is_no_storey():
    deck, under = (sheet((0, 0, z), (4, 0, 0), (0, 8, 0), 0.08) for z in (3, 2.75))
    building = split_scan(Cloud(np.vstack([deck, under, box((0, 0, 0), (14, 8, 6.5), 0.08)])))
    assert floors(building) == pytest.approx([0], abs=0.02)
    assert [space.outline.area for space in building.spaces] == pytest.approx([112, 32], rel=0.05)
    assert np.median(np.split(heights(building), [len(deck), 2 * len(deck)])[:2], 1) == pytest.approx(
        [0, 2.75], abs=0.02
    )


def test_the_upper_part_of_a_room_and_an_attic_stay_upright():
    x, _, z = ROOM.xyz.T
    roof = 1 + 2 * (1 - np.abs(2 * x / SIDES[0] - 1))
    attic = np.where((ROOM.labels == 0)[:, None], np.column_stack([ROOM.xyz[:, :2], roof]), ROOM.xyz)
    for xyz in (ROOM.xyz[z > 1], attic[attic[:, 2] <= roof]):
        building = upright_scan(Cloud(xyz))
        assert (building.frame.up_axis, building.frame.units, len(building.spaces)) == ("z", "m", 1)


def test_generated_rooms_are_measured_closely_but_for_hidden_corners_and_walls():
    l_shaped, errors = 0, []
    for seed, kind in enumerate(ROOM_KINDS):
        room = make_scanned_room(seed, kind, handheld=False, density=250)
        (storey,) = split_scan(Cloud(room.cloud.xyz + np.array([5e5, 4e6, 0]))).storeys
        errors.append(abs(storey.floor_area / room.storeys[0].floor_area - 1))
        l_shaped += storey.outline.convex_hull.area > 1.05 * storey.floor_area
    assert (np.sort(errors)[[5, 7, 9]] < (0.015, 0.05, 0.07)).all() and l_shaped >= 2


def test_a_scan_in_feet_with_y_up_has_the_same_rooms():
    scan = make_scanned_building(3, "home", "tripod")
    plain = split_scan(scan.cloud)
    other = upright_scan(Cloud(stored_as(scan.cloud.xyz, "y", UNITS["ft"]) + 1000), "y", "ft")
    assert len(plain.spaces) > 3 and floors(plain) == pytest.approx(scan.floors, abs=0.05)
    areas = [[space.outline.area for space in building.spaces] for building in (plain, other)]
    assert areas[0] == pytest.approx(areas[1], rel=0.01)


@pytest.mark.parametrize(
    "room",
    [
        shapely.box(0.53, 0.47, 4.01, 3.38),
        shapely.Polygon([(0.5, 0.5), (5.02, 0.9), (5.02, 2.5), (3.07, 2.5), (3.07, 5.11), (0.8, 5.11)]),
        shapely.box(0.5, 0.5, 5.5, 5.5) - shapely.box(2, 2, 4.03, 4),
    ],
    ids=["square", "askew", "around a core"],
)
def test_an_outline_is_traced_to_a_centimetre_with_clean_corners(room):
    x, y = (np.indices((64, 64)) + 0.5) * plans.PIXEL
    depth = shapely.distance(shapely.points(x, y), room.boundary) * np.where(
        shapely.contains_xy(room, x, y), 1, -1
    )
    (found,) = plans.find_outlines(
        Raster(np.zeros(2), plans.PIXEL, depth.clip(-0.3, 0.3)), shapely.box(0, 0, 9, 9)
    )
    assert found.hausdorff_distance(room) < 0.03 and found.area == pytest.approx(room.area, rel=0.003)
    assert shapely.get_num_coordinates(found) == shapely.get_num_coordinates(room)


def test_a_voxel_s_features_count_what_is_around_it():
    cells = np.unique(np.random.default_rng(0).integers(0, (12, 12, 30), (1500, 3)), axis=0)
    ((rows, features),) = voxels.voxel_features((cells + 0.5) * voxels.VOXEL, np.ones(len(cells), bool))
    bands = len(voxels.BANDS) - 1
    for row in rows[::97]:
        offsets = cells - cells[row]
        for block, (reach, columns) in enumerate([(0, 1), (1, 9)]):
            counts = np.histogram(offsets[(np.abs(offsets[:, :2]) <= reach).all(1), 2], voxels.BANDS)[0]
            shares = features[row, 2 * bands * block :][: 2 * bands].reshape(-1, 2) ** 2
            np.testing.assert_allclose(
                shares.sum(1) * columns * np.diff(voxels.BANDS).clip(max=20), counts, atol=1e-3
            )


def test_tiles_leave_no_seam_in_a_plan(monkeypatch):
    hall = Cloud(box((0, 0, 0), (30, 9, 4), 0.1))
    (whole,) = split_scan(hall).spaces
    monkeypatch.setattr(plans, "TILE", 96)
    monkeypatch.setattr(voxels, "TILE", 10.0)
    (tiled,) = split_scan(hall).spaces
    assert tiled.outline.hausdorff_distance(whole.outline) < 0.05


def test_a_real_house_has_its_storeys_and_rooms(shared_data):
    building = upright_scan(read_cloud(shared_data / "buildings/house.laz"))
    listed = json.loads((shared_data / "buildings/house.json").read_text())
    assert floors(building) == pytest.approx([storey["floor_z"] for storey in listed["storeys"]], abs=0.1)
    assert places_f1(building, listed["rooms"]) > 85


@pytest.mark.parametrize(("lowered", "height"), [(1.2, 3), (2.6, 3), (4, 2.4)])
def test_the_clear_height_is_under_a_bulkhead_only_if_that_clearly_covers_more(lowered, height):
    walls = box((0, 0, 0), (5, 4, 3), 0.05)
    walls = walls[(walls[:, 0] > lowered) | (walls[:, 2] < 2.4)]
    bulkhead = sheet((0, 0, 2.4), (lowered, 0, 0), (0, 4, 0), 0.05)
    front = sheet((lowered, 0, 2.4), (0, 0, 0.6), (0, 4, 0), 0.05)
    (space,) = split_scan(Cloud(np.vstack([walls, bulkhead, front]))).spaces
    assert space.ceiling_height - space.floor_height == pytest.approx(height, abs=0.03)
