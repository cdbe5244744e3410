import numpy as np
import pytest

from zs3d_jax.data.generated import GEOMETRY_CLASSES, furniture, make_scanned_room
from zs3d_jax.data.generated.parts import Dice, Item, Part, around, sample_surfaces
from zs3d_jax.geometry.boxes import plan_axes, upright_box
from zs3d_jax.regions.objects import find_instances


def points_of(items, density=500):
    samples = sample_surfaces(items, density, np.random.default_rng(0))
    return samples.xyz.astype(float), samples.item


def instances_of(xyz, name):
    return find_instances(xyz, np.zeros(len(xyz), int), [name])


def matched(found, truth):
    """How many true objects have a found one that overlaps them by more than half."""
    both = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(both, (found, truth), 1)
    return int((2 * both > both.sum(0) + both.sum(1, keepdims=True) - both)[1:].sum())


def test_most_rows_of_chairs_with_no_gap_between_them_are_counted_exactly():
    exact = []
    for seed in range(40):
        chair, count = furniture.chair(Dice(seed), ("plain", "armchair")[seed % 2]), 2 + seed // 2 % 5
        row = [chair.moved(place * 2 * chair.bounds[0][1]).moved(heading=seed) for place in range(count)]
        xyz, truth = points_of(row)
        found = instances_of(xyz, "Chairs")
        exact.append(found.max() == matched(found, truth) == count)
    assert np.mean(exact) >= 0.7


@pytest.mark.parametrize("seed", range(6))
def test_a_chair_in_pieces_is_one(seed):
    xyz, _ = points_of([furniture.chair(Dice(seed))])
    xyz = xyz[(np.abs(xyz[:, 2] - 0.62) > 0.08) & (np.abs(xyz[:, 2] - 0.25) > 0.08)]
    assert set(instances_of(xyz, "chair")) == {1}


def test_a_long_table_stays_whole_with_its_cut_off_legs_and_its_neighbour_stays_apart():
    table = furniture.table(Dice(0), 2, 0.5, 0.75)
    xyz, truth = points_of([table, table.moved(y=1.25)])
    kept = np.abs(xyz[:, 2] - 0.5) > 0.15
    assert np.array_equal(np.unique([instances_of(xyz[kept], "table"), truth[kept]], axis=1).shape, (2, 2))


def test_any_name_has_objects_but_surfaces_specks_and_unlabelled_points_have_none():
    xyz, truth = points_of([Item("bin", [Part(around(0.2, x), around(0.2), (0, 0.5))]) for x in range(4)])
    xyz, labels = (
        np.vstack([xyz, [[9, 9, 0], [9, 9, 0.01]]]),
        np.append(np.array([0, 0, 1, -1])[truth], [0, 2]),
    )
    found = find_instances(xyz, labels, ["fire extinguisher", "Walls", "chair", "absent"])
    assert np.array_equal(found, np.append(np.array([1, 2, 0, 0])[truth], [0, 0]))


@pytest.mark.parametrize("density", [150, 1000])
def test_the_furniture_of_generated_rooms_is_found_at_any_density_and_place(density):
    names = [name if name in ("chair", "table", "sofa") else "other" for name in GEOMETRY_CLASSES]
    hits = total = 0
    for seed, kind in enumerate(("meeting room", "lounge", "office")):
        room = make_scanned_room(seed, kind, density=density)
        kept = np.array(names)[room.cloud.labels] != "other"
        found = find_instances(room.cloud.xyz[kept] + (5e5, 4e6, 30), room.cloud.labels[kept], names)
        hits += matched(found, room.instances[kept])
        total += found.max() + len(np.unique(room.instances[kept]))
    assert total > 30 and 2 * hits / total > 0.85


@pytest.mark.parametrize("degrees", [0, 17, 90, 133])
def test_a_box_follows_an_l_shaped_desk(degrees):
    xyz, _ = points_of(
        [Item("desk", [Part((-1, 1), (-0.8, -0.6), (0, 1)), Part((-1, -0.8), (-0.8, 0.8), (0, 1))])]
    )
    xyz[:, :2] = xyz[:, :2] @ plan_axes(np.radians(degrees)).T + (5e5, 4e6)
    centre, size, heading = upright_box(xyz)
    np.testing.assert_allclose(
        [*centre, *size, np.degrees(heading)], [5e5, 4e6, 0.5, 2, 1.6, 1, degrees], rtol=0, atol=0.01
    )
