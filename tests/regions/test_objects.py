"""Objects from true labels, through the shipped network."""

import numpy as np
import pytest

from tests.buildings import box, labels_among
from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import make_scanned_room, shell
from zs3d_jax.data.generated.kinds import make_thing
from zs3d_jax.data.generated.parts import Dice, Item, Part, around
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.generated.scenes import scan_room
from zs3d_jax.data.generated.surfaces import sample_surfaces
from zs3d_jax.data.upright.building import Building, Room, Storey
from zs3d_jax.data.upright.frame import Frame
from zs3d_jax.evaluation.answers import matched_objects, object_overlaps
from zs3d_jax.geometry.boxes import plan_axes, upright_box
from zs3d_jax.methods.labelling import PointLabels
from zs3d_jax.regions.plausibility import box_fit, usual_boxes
from zs3d_jax.semantics.catalogue import catalogue


def points_of(items, density=500):
    samples = sample_surfaces(items, density, np.random.default_rng(0))
    return samples.xyz.astype(float), samples.item


def segmentation(xyz, labels, names, candidate=None):
    """Of one room. Without `candidate`, the network finds the objects."""
    cloud, count = Cloud(xyz), len(xyz)
    building = Building(cloud, Frame(), [Storey(0, None)], [Room(cloud, 0, np.zeros(3))], np.arange(count))
    part = PointLabels(labels, np.ones(count), False, candidate, np.arange(9)[:, None], np.ones(9))
    return Segmentation(labels, part.confidence, names, [], {}, building, [part])


def counts(scene, names):
    """Of the objects: those that are reported and right, those reported, and the true ones."""
    labels = labels_among(scene, names)
    found, truth = (
        segmentation(scene.cloud.xyz, labels, [*names, "other"]),
        (scene.instances + 1) * (labels < len(names)),
    )
    return (
        matched_objects(truth, labels, found.instances, labels).sum(),
        len(found.objects),
        len(set(truth) - {0}),
    )


@pytest.mark.parametrize(
    ("kind", "gap", "least"), [("dining chair", 0.02, 0.6), ("dining chair", 0.12, 0.8), ("desk", 0.25, 0.7)]
)
def test_most_things_in_a_row_stay_apart(kind, gap, least):
    totals = np.zeros(3)
    for seed in range(9):
        plan, count = Plan(Dice(seed), 7, 3, 2.6), 2 + seed % 3
        item = make_thing(plan.dice, kind, **{"x": 0.65, "wing": 0} if kind == "desk" else {}).items[0]
        row = [item.moved(0.9 + place * (2 * item.bounds[0][1] + gap), 0.55) for place in range(count)]
        totals += counts(scan_room(plan, shell.enclosure(plan) + row, False, 400), ["chair", "table"])
    assert 2 * totals[0] / totals[1:].sum() > least


@pytest.mark.parametrize("seed", range(6))
def test_a_chair_in_pieces_is_one(seed):
    xyz, _ = points_of(make_thing(Dice(seed), "dining chair").items)
    xyz = xyz[(np.abs(xyz[:, 2] - 0.62) > 0.08) & (np.abs(xyz[:, 2] - 0.25) > 0.08)]
    found = segmentation(xyz, np.zeros(len(xyz), int), ["Chairs"], np.digitize(xyz[:, 2], [0.25, 0.62]))
    assert set(found.instances) == {1}


def test_a_table_keeps_its_cut_off_legs_and_its_neighbour_stays_apart():
    table = make_thing(Dice(0), "dining table", x=0.8, y=0.45).items[0]
    xyz, truth = points_of([table, table.moved(1.7)])
    xyz, truth = (column[np.abs(xyz[:, 2] - 0.5) > 0.1] for column in (xyz, truth))
    found = segmentation(xyz, 0 * truth, ["table"], 2 * truth + (xyz[:, 2] > 0.5))
    assert np.unique([found.instances, truth], axis=1).shape == (2, 2) and found.instances.min() == 1


def test_any_name_has_objects_but_surfaces_specks_and_unlabelled_points_have_none():
    xyz, truth = points_of([Item("box", [Part(around(0.1, x), around(0.1), (0.5, 1))]) for x in range(5)])
    xyz, labels = (
        np.vstack([xyz, [[9, 9, 0], [9, 9, 0.01]]]),
        np.append(np.array([0, 0, 1, -1, 3])[truth], [0, 2]),
    )
    found = segmentation(
        xyz, labels, ["fire extinguisher", "Walls", "chair", "4711"], np.append(truth, [5, 5])
    )
    assert np.array_equal(found.instances, np.append(np.array([1, 2, 0, 0, 3])[truth], [0, 0]))


@pytest.mark.parametrize(
    ("name", "low", "high", "count"),
    [
        ("bed", (0, 0, 0), (2, 1.5, 0.6), 1),
        ("bed", (0, 0, 0.4), (0.4, 0.3, 0.5), 0),
        ("toilet", (0, 0, 2.4), (0.3, 0.1, 2.6), 0),
    ],
)
def test_what_cannot_be_the_thing_by_size_or_place_is_not_reported(name, low, high, count):
    xyz = box(low, high, 0.04)
    assert len(segmentation(xyz, np.zeros(len(xyz), int), [name], np.zeros(len(xyz), int)).objects) == count


def test_a_things_own_box_fits_it_best_and_a_thing_with_no_size_says_nothing():
    things = [catalogue()[name] for name in ("bed", "toilet", "picture", "mug")]
    fits = box_fit(usual_boxes(things), [*things, catalogue()["furniture"], None])
    assert (fits.argmax(1) == np.arange(4)).all() and np.allclose(fits[:, 4:], 0)


def test_overlaps_are_those_of_sets():
    truth, found = np.random.default_rng(0).integers(0, 4, (2, 60))
    expected = [
        [np.sum((truth == t) & (found == f)) / np.sum((truth == t) | (found == f)) for f in (1, 2, 3)]
        for t in (1, 2, 3)
    ]
    np.testing.assert_allclose(object_overlaps(truth, found), np.pad(expected, ((1, 0), (1, 0))))


@pytest.mark.parametrize("density", [150, 1000])
def test_the_furniture_of_generated_rooms_is_found_at_any_density(density):
    rooms = (
        make_scanned_room(seed, kind, False, density)
        for seed, kind in enumerate(("meeting room", "lounge", "office"))
    )
    right, reported, true = np.sum([counts(room, ["chair", "table", "sofa"]) for room in rooms], axis=0)
    assert true > 15 and 2 * right / (reported + true) > 0.85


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
