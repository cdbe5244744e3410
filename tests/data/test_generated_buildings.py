"""A generated building's truth is that of its points."""

import numpy as np
import pytest
import shapely

from zs3d_jax.data.generated import BUILDING_CLASSES, make_outdoor_scan, make_scanned_building
from zs3d_jax.data.generated.layout import STYLES
from zs3d_jax.data.generated.partial import CUTS, cut
from zs3d_jax.data.generated.parts import Dice


@pytest.fixture(scope="module")
def scans():
    return [make_scanned_building(seed, style, "mesh", 25) for seed, style in enumerate([*STYLES] * 3)]


def points(scan, name):
    return scan.cloud.xyz[scan.cloud.labels == BUILDING_CLASSES.index(name)]


def test_the_styles_hold_every_class_and_feature_between_them(scans):
    found = {BUILDING_CLASSES[label] for scan in scans for label in np.unique(scan.cloud.labels)}
    rooms = [room for scan in scans for room in scan.rooms]
    assert {"stairs", "railing", "duct", "beam", "ground", "tree", "facade"} <= found
    assert {one.name for scan in scans for one in scan.openings} == {"door", "window", "opening"}
    assert any(room.is_mezzanine for room in rooms) and not all(room.is_flat for room in rooms)
    assert max(len(scan.floors) for scan in scans) > 2


def test_rooms_do_not_overlap_and_hold_their_floors(scans):
    for scan in scans:
        floor = points(scan, "floor")
        for storey in range(len(scan.floors)):
            outlines = [
                room.outline for room in scan.rooms if room.storey == storey and not room.is_mezzanine
            ]
            assert shapely.union_all(outlines).area == pytest.approx(shapely.area(outlines).sum(), rel=0.01)
        for room in (room for room in scan.rooms if room.outline.area > 12):
            z = floor[shapely.contains_xy(room.outline, *floor.T[:2]), 2]
            assert np.sum(np.abs(z - room.floor_height) < 0.05) > room.outline.area


def test_an_opening_is_a_hole_in_a_wall(scans):
    for scan in scans:
        wall, lines = points(scan, "wall"), shapely.union_all([wall.line for wall in scan.walls])
        for opening in scan.openings:
            middle = np.array([*opening.line.centroid.coords[0], np.mean(opening.z)])
            assert opening.line.distance(lines) < 0.4
            assert opening.name != "opening" or np.linalg.norm(wall - middle, axis=1).min() > 0.1


@pytest.mark.parametrize("how", CUTS)
def test_a_cut_takes_points_and_never_adds_area(how):
    whole = make_scanned_building(1, "office", "mesh", 250)
    part = cut(whole, how, Dice(0))
    assert len(part.cloud.xyz) == len(part.heights) < len(whole.heights)
    assert (
        sum(room.outline.area for room in part.rooms) <= sum(room.outline.area for room in whole.rooms) + 1e-6
    )


def test_the_seed_decides_the_scan():
    a, b, c = (make_scanned_building(seed, "suite", density=30).cloud.xyz for seed in (3, 3, 4))
    assert np.array_equal(a, b) and len(a) != len(c) and not make_outdoor_scan(0).rooms
