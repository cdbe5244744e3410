"""Walls, openings, stairs and slabs, in buildings whose truth is known."""

import itertools

import jax
import numpy as np
import pytest
import shapely
from safetensors.numpy import load, load_file

from tests import flat
from tests.buildings import box, sheet, stored_as
from tests.flat import labelled
from zs3d_jax import Cloud
from zs3d_jax.building import elevations, gaps
from zs3d_jax.building.faces import Face, SlicedPoints, faces_of
from zs3d_jax.building.slabs import find_slabs
from zs3d_jax.building.stairs import find_treads
from zs3d_jax.building.structure import Structure
from zs3d_jax.building.walls import find_walls
from zs3d_jax.data.generated import make_scanned_building
from zs3d_jax.data.upright import split_scan
from zs3d_jax.data.upright.building import Space
from zs3d_jax.data.upright.outlines import fitted_outlines
from zs3d_jax.experiments.fitting import buildings, openings
from zs3d_jax.experiments.scores.building_scores import shares_of
from zs3d_jax.experiments.scores.opening_scores import structure_outcomes
from zs3d_jax.geometry.graphs import min_cut
from zs3d_jax.geometry.lines import Line, as_places
from zs3d_jax.runtime.loop import Stages

NO_POINTS = SlicedPoints(np.full((1, 3), 99.0))


@pytest.fixture(scope="module")
def found():
    return labelled(flat.flat())


def test_holes_and_leaves_are_measured_and_a_wardrobe_s_shadow_is_no_opening(found):
    measured = sorted(found.openings, key=lambda one: (one.name, one.centre))
    for one, (name, centre, *sizes) in zip(measured, flat.OPENINGS, strict=True):
        assert one.name == name and np.allclose(one.centre, centre, atol=0.15)
        np.testing.assert_allclose([one.width, one.height, one.sill], sizes, atol=0.06)
        assert found.walls[one.wall - 1].shape.footprint.contains(shapely.Point(one.centre))
    assert [len(one.rooms) for one in measured] == [2, 1, 1, 1]
    hinge, _, tip = measured[0].swing
    assert abs(hinge - (4.14 + 0.6j)) < 0.06 and abs(tip - (4.94 + 0.6j)) < 0.1 and not measured[1].swing


def test_the_objects_agree_with_the_openings(found):
    objects = [one for one in found.objects if one.name in ("door", "window")]
    assert [(one.name, one.centre, one.size[::2]) for one in objects] == [
        (one.name, one.centre, (one.width, one.height)) for one in found.openings
    ]
    assert [one.instance for one in found.objects] == list(range(1, len(found.objects) + 1))
    assert [one.points for one in found.objects] == np.bincount(
        found.instances, minlength=len(found.objects) + 1
    )[1:].tolist()
    assert found.instances[found.keep("door")].all()


def test_openings_need_no_labels(found):
    bare = Structure.unlabelled(found.building)
    assert [one.centre for one in bare.openings] == [one.centre for one in found.openings]
    assert not bare.inventory.objects


def test_two_faces_make_one_measured_wall_and_one_face_an_assumed_one(found):
    (inner,) = [wall for wall in found.walls if wall.measured]
    assert inner.thickness == pytest.approx(flat.THICKNESS, abs=0.005) and len(found.walls) == 5
    back = max(found.walls, key=lambda wall: wall.start[1] + wall.end[1])
    assert back.length == pytest.approx(8, abs=0.02) and 0.85 < back.seen < 0.95 and inner.seen > 0.98
    assert all(0.001 < wall.distance < 0.004 for wall in found.walls)  # The points have 3 mm of noise.
    assert sorted(room.area for room in found.rooms) == pytest.approx([13.51, 14], abs=0.03)


def test_an_outer_face_is_measured_and_a_labelled_partition_is_a_wall():
    skin = sheet((-0.32, -0.3, 0), (0, 4.1, 0), (0, 0, flat.TOP), flat.SPACING)
    partition = box((2.9, 2, 0), (3, 2.9, flat.TOP), flat.SPACING, ["-z", "+z"])
    walls = labelled(flat.flat(("wall", skin), ("wall", partition))).walls
    thicknesses = {round(wall.start[0], 1): wall.thickness for wall in walls if wall.measured}
    assert sorted(thicknesses.values()) == pytest.approx([0.1, 0.14, 0.32], abs=0.015)


@pytest.mark.parametrize("seed", range(6))
def test_walls_at_any_angle_close_around_their_rooms_and_never_overlap(seed):
    random = np.random.default_rng(seed)
    turn = np.exp(1j * random.uniform(0, 7))
    whole = shapely.Polygon([(0, 0), (9, random.uniform(-2, 2)), (8, 7), (random.uniform(-2, 2), 6)])
    cuts = [
        shapely.LineString(ends).buffer(0.06)
        for ends in ([(4, -9), (random.uniform(3, 6), 19)], [(-9, 3), (19, 3)])
    ]
    rooms = shapely.transform(
        whole - shapely.union_all(cuts), lambda xy: (as_places(xy) * turn).view(float).reshape(-1, 2)
    )
    walls = find_walls(faces_of([Space(0, room, 0, 2.5) for room in rooms.geoms]), rooms, NO_POINTS)
    areas = [wall.footprint for wall in walls]
    assert len(walls) == 6 and [wall.thickness for wall in walls if wall.is_measured] == pytest.approx(
        [0.12] * 2
    )
    assert max((one & other).area for one, other in itertools.combinations([*areas, rooms], 2)) < 1e-3
    built = shapely.union_all([rooms, *areas]).buffer(1e-3, join_style="mitre")
    assert not built.interiors and built.area == pytest.approx(
        whole.buffer(0.25, join_style="mitre").area, rel=0.002
    )


@pytest.mark.parametrize("heading", [0, 31])
def test_an_outline_moves_onto_its_faces_and_runs_on_behind_a_cupboard(heading):
    walls = flat.outside(box((0, 0, 0), (5, 4, 2.5), 0.05, ["-z", "+z"]), ((4.3, 3.3, -1), (6, 5, 3)))
    traced = [(0.05, -0.03), (2, 0.08), (4.96, 0.02), (5.04, 3.4), (4.4, 3.95), (-0.04, 4.06)]

    def turned(xy):
        return stored_as(np.insert(xy, 2, 0, 1), heading=heading)[:, :2]

    (found,) = fitted_outlines([shapely.Polygon(turned(traced))], [stored_as(walls, heading=heading)])
    assert len(found.exterior.coords) == 5
    assert found.hausdorff_distance(shapely.transform(shapely.box(0, 0, 5, 4), turned)) < 0.005


@pytest.mark.parametrize("seed", range(5))
def test_a_graph_cut_is_the_best_of_all_choices(seed):
    random = np.random.default_rng(seed)
    gains, pairs, costs = random.normal(0.3, 1, 7), random.integers(0, 8, (12, 2)), random.random(12)

    def worth(chosen):
        return gains @ chosen - costs @ np.not_equal(*np.append(chosen, False)[pairs.T])

    best = max(map(worth, itertools.product([False, True], repeat=7)))
    assert worth(min_cut(gains, pairs, costs)) == pytest.approx(best, abs=1e-6)


def test_the_points_near_a_face_are_those_that_a_plain_search_finds():
    random = np.random.default_rng(0)
    xyz = random.uniform(0, 6, (4000, 3))
    for ends in random.uniform(-1, 7, (8, 2, 2)):
        face = Face(Line(*as_places(ends)), 1, 0, 1, 3)
        near, local = SlicedPoints(xyz).near(face, 0.2, (-0.5, 0.9), (0, 2)), face.line.local(as_places(xyz))
        is_near = (abs(local.real - face.line.length / 2) < face.line.length / 2 + 0.2) & (
            abs(local.imag + 0.2) < 0.7
        )
        assert sorted(near.rows) == np.flatnonzero(is_near & (abs(xyz[:, 2] - 2) < 1)).tolist()


def test_a_rectangle_is_read_back_from_its_depths_to_a_fifth_of_a_pixel():
    face = Face(Line(0, 5), 1, 0, 10, 12.6)
    along, rise = elevations.pixel_centres(face, 64)
    reading = np.zeros((len(along), 64, elevations.OUTPUTS))
    depths = [
        np.minimum.outer(np.minimum(along - a, b - along), np.minimum(rise - 0.93, 2.11 - rise))
        for a, b in ((0.52, 1.71), (1.79, 3.004))
    ]
    reading[..., elevations.DEPTH], reading[..., 2] = np.max(depths, 0) / elevations.MAX_DEPTH, 9
    found = [
        (*np.real(gap.line), gap.low, gap.high)
        for gap in gaps.gaps_in(face, reading[..., elevations.DEPTH], gaps.kind_probabilities(reading))
    ]
    np.testing.assert_allclose(found, [(0.52, 1.71, 10.93, 12.11), (1.79, 3.004, 10.93, 12.11)], atol=0.011)


def test_a_flight_has_its_treads_and_makes_a_well_in_the_slab_above():
    steps = [
        box((0, 0.25 * n, 0.18 * n), (1, 0.25 * n + 0.25, 0.18 * n + 0.18), 0.03, ["-z", "+y", "-x", "+x"])
        for n in range(15)
    ]
    treads = find_treads(stored_as(np.vstack(steps), heading=25))
    np.testing.assert_allclose([tread.height for tread in treads], 0.18 * np.arange(1, 16), atol=0.01)
    np.testing.assert_allclose([tread.outline.area for tread in treads], 0.25, atol=0.04)
    room, well = shapely.box(0, 0, 5, 5), shapely.box(1, 1, 2, 4)
    lower, upper = find_slabs([Space(0, room, 0, 2.45), Space(1, room, 2.7, None)], [], [(well, 2.7)])
    assert (lower.is_measured, upper.is_measured, upper.thickness) == (False, True, pytest.approx(0.25))
    assert [lower.outline.area, upper.outline.area] == pytest.approx([25, 22], abs=0.1)


def test_generated_homes_have_their_walls_and_openings():
    scans = [make_scanned_building(seed, "home", "tripod") for seed in (1, 2)]
    structures = (Structure.unlabelled(split_scan(Cloud(scan.cloud.xyz))) for scan in scans)
    shares = shares_of(map(structure_outcomes, structures, scans))
    assert min(shares.values()) > 70, shares


def test_a_short_fit_lowers_the_loss_and_gives_weights_like_the_shipped_ones():
    losses = []

    def loss(*given):
        metrics = openings.RECIPE.loss(*given)
        jax.debug.callback(losses.append, metrics["loss"])
        return metrics

    short = openings.RECIPE._replace(
        sources=((openings.elevation_examples, 1),), steps=30, batch_size=1, loss=loss
    )
    weights = load(buildings.fit_buildings(Stages(), {"elevations": short}))
    assert jax.tree.map(np.shape, weights) == jax.tree.map(np.shape, load_file(elevations.WEIGHTS))
    assert np.mean(losses[-10:]) < 0.8 * np.mean(losses[:3])
