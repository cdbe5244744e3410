import numpy as np
import pytest
import shapely

from zs3d_jax.data.generated import GEOMETRY_CLASSES, ROOM_KINDS, make_scanned_room, scanner
from zs3d_jax.data.generated.furnishing import FIRST
from zs3d_jax.data.generated.kinds import kinds, make_thing
from zs3d_jax.data.generated.materials import MATERIALS
from zs3d_jax.data.generated.parts import Dice, Item, Part, around, post
from zs3d_jax.data.generated.plan import Plan, Wall
from zs3d_jax.data.generated.surfaces import Solids, outer_surfaces, sample_surfaces
from zs3d_jax.regions.plausibility import usual_boxes
from zs3d_jax.semantics.catalogue import catalogue


def test_every_kind_of_room_is_furnished_and_each_object_has_one_class():
    found = set()
    for seed, kind in enumerate([*ROOM_KINDS] * 2):
        room = make_scanned_room(seed, kind, density=100)
        xyz, labels = room.cloud.xyz, room.cloud.labels
        assert np.abs(xyz[labels == GEOMETRY_CLASSES.index("floor"), 2]).max() < 0.2
        assert len(np.unique([room.instances, labels], axis=1).T) == len(np.unique(room.instances))
        found |= set(labels)
    assert len(found) > 130


def test_every_kind_is_in_the_catalogue_has_about_its_size_and_can_get_into_a_room():
    placed, tags = set(), set(FIRST) | {"window", "sill"}
    for name, kind in kinds().items():
        made, variables = zip(*(make_thing(Dice(seed), name) for seed in range(25)), strict=True)
        placed |= {item.name for items in made for item in items if kind.on}
        tags |= {top.tag for items in made for top in items[0].tops}
        assert set(kind.materials) <= MATERIALS.keys(), name
        assert kind.counts.keys() <= {"any", *(tag for room in ROOM_KINDS.values() for tag in room.tags)}, (
            name
        )
        longest = np.median([max(2 * one["x"], 2 * one["y"], one["h"]) for one in variables])
        assert 1 / 3 < longest / usual_boxes([catalogue()[name]])[0, :3].max() < 3, name
    assert placed == kinds().keys() and len(placed) >= 120
    assert {on for kind in kinds().values() for on in kind.on} <= tags


def test_given_variables_are_kept_and_what_comes_with_a_thing_knows_its_host():
    bed, *others = make_thing(Dice(1), "bed", x=0.9, h=0.5).items
    assert any(part.x == (-0.9, 0.9) and part.z[1] == 0.5 for part in bed.parts)
    assert {item.host for item in others if item.name == "pillow"} == {"bed"}


@pytest.mark.parametrize("seed", range(5))
def test_a_parts_points_lie_between_its_inside_and_its_outside(seed):
    dice = Dice(seed)
    shape = {
        "round": dice(0, 1),
        "soft": dice(0, 1),
        "tilt": dice(-1, 1),
        "turn": dice(0, 3),
        "axis": seed % 3,
    }
    items = [Item("box", [Part(around(0.5), around(0.3), around(0.2), **shape)]).moved(heading=1)]
    xyz, _, _, part = sample_surfaces(items, 300, dice.arrays)
    assert Solids.of(items).hold(part, 0.98 * xyz).all() and not Solids.of(items).hold(part, 1.02 * xyz).any()


def test_a_void_cuts_what_came_before_it_and_a_thing_hides_what_it_stands_on():
    top = Item("counter", [Part(around(1), around(1), (0, 1))])
    bowl = Item("sink", [Part(around(0.3), around(0.3), (0.8, 1.1), void=1)])
    book = Item("book", [Part((0.5, 0.8), around(0.2), (1, 1.02))])
    xyz, normals, item, _ = outer_surfaces([top, bowl, book], 2000, np.random.default_rng(0))
    on_top = xyz[(item == 0) & (normals[:, 2] > 0)]
    assert len(on_top) / 2000 == pytest.approx(4 - 0.36 - 0.12, abs=0.1)
    assert not (
        (np.abs(on_top[:, :2] - (0.65, 0)) < (0.15, 0.2)).all(1) | (np.abs(on_top[:, :2]) < 0.3).all(1)
    ).any()
    assert (
        np.sum(item == 1) / 2000 == pytest.approx(0.36 + 4 * 0.12, abs=0.05) and xyz[item == 1, 2].max() <= 1
    )
    assert (np.sum(((0, 0, 0.9) - xyz) * normals, 1)[item == 1] > 0).all()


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
