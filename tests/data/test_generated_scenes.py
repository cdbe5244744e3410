import numpy as np
import pytest
import shapely

from zs3d_jax.data.generated import GEOMETRY_CLASSES, ROOM_KINDS, make_building, make_scanned_room, scanner
from zs3d_jax.data.generated.parts import Dice, Item, Part, around, post, sample_surfaces
from zs3d_jax.data.generated.plan import Plan, Wall


def test_the_kinds_of_room_hold_every_class_between_them():
    found = set()
    for seed, kind in enumerate([*ROOM_KINDS, *ROOM_KINDS, "bathroom", "bathroom"]):
        room = make_scanned_room(seed, kind, density=100)
        xyz, labels = room.cloud.xyz, room.cloud.labels
        assert np.abs(xyz[labels == GEOMETRY_CLASSES.index("floor"), 2]).max() < 0.15
        assert len(np.unique(np.column_stack([room.instances, labels]), axis=0)) == len(
            np.unique(room.instances)
        )
        found |= {GEOMETRY_CLASSES[label] for label in np.unique(labels)}
    assert found == set(GEOMETRY_CLASSES)


def test_the_seed_decides_the_room():
    a, b, c = (make_scanned_room(seed, density=50).cloud for seed in (3, 3, 4))
    assert np.array_equal(a.xyz, b.xyz) and np.array_equal(a.rgb, b.rgb) and len(a.xyz) != len(c.xyz)


def test_points_lie_on_a_moved_box_by_area_with_outward_normals():
    item = Item("bin", [Part(around(1), around(0.5), (0, 2))]).moved(3, 0, 1, np.pi / 2)
    xyz, normals, *_ = sample_surfaces([item], 500, np.random.default_rng(0))
    inside = (xyz - (3, 0, 2)) / (0.5, 1, 1)
    np.testing.assert_allclose((inside * normals).sum(1), 1, atol=1e-5)
    assert len(xyz) == pytest.approx(16 * 500, rel=0.05) and np.abs(inside).max() < 1.0001


def test_a_post_is_round():
    xyz, normals, *_ = sample_surfaces([Item("column", [post(0.3, (0, 2))])], 200, np.random.default_rng(0))
    np.testing.assert_allclose(np.hypot(*xyz[normals[:, 2] == 0, :2].T), 0.3, atol=1e-3)


def test_a_wall_is_what_its_cuts_leave():
    wall = Wall(0, 0, 0, 5, cut=[((1, 2), (0, 2)), ((1.5, 4), (2.5, 3)), ((3, 4), (1, 2))])
    left = sum(np.ptp(part.x) * np.ptp(part.z) for part in wall.surface(3).parts)
    assert left == pytest.approx(15 - 2 - 1.25 - 1)


def test_furniture_stays_inside_an_l_shaped_plan_and_apart():
    plan = Plan(Dice(0), 6, 5, 3, notch=(3, 2))
    for place in [plan.against_wall, plan.anywhere] * 10:
        place([Item("cabinet", [Part(around(0.5), around(0.3), (0, 1))])])
    together = shapely.union_all(plan.footprints)
    assert plan.outline.area == 24 and len(plan.items) > 10 and plan.outline.contains(together)
    assert together.area == pytest.approx(shapely.area(plan.footprints).sum())


def test_a_scanner_sees_neither_backs_nor_what_is_hidden():
    wall = Item("wall", [Part((-3, 3), (0, 0), (0, 3))])
    screen = Item("cabinet", [Part((-1, 1), (0.5, 0.8), (0, 3))])
    rng = np.random.default_rng(0)
    samples = sample_surfaces([wall, screen], 800, rng)
    seen = scanner.visible(samples, np.array([[0, 4, 1.5]]), rng)
    x, is_wall = np.abs(samples.xyz[:, 0]), samples.item == 0
    assert seen[is_wall & (x > 1.6)].all() and seen[is_wall & (x < 0.9)].mean() < 0.01
    assert not seen[samples.normals[:, 1] < -0.9].any()


def test_a_building_has_two_storeys_and_the_upper_is_smaller():
    building = make_building(0, bays=1, density=60)
    lower, upper = building.storeys
    floor = building.cloud.xyz[building.cloud.labels == GEOMETRY_CLASSES.index("floor"), 2]
    assert set(floor.round(1)) == {lower.floor_height, round(upper.floor_height, 1)}
    assert lower.ceiling_height < upper.floor_height and 0.5 < upper.floor_area / lower.floor_area < 0.7
