"""A shape's strays and ground."""

import numpy as np
import pytest
import trimesh

from tests.buildings import box, sheet, sphere, stored_as
from tests.layouts import put, rows
from zs3d_jax.data.axes import TURNS
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.datasets import open_dataset
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.figures import figure_of, figures_of
from zs3d_jax.data.generated import SHAPE_CLASSES, make_shape
from zs3d_jax.data.geometry import sample_shape, shape_points
from zs3d_jax.data.paint import Paint
from zs3d_jax.data.upright import upright_shape
from zs3d_jax.data.upright.shape import ground_axis

RANDOM = np.random.default_rng(0)
SHAPES = {name: make_shape(name, RANDOM, 1024).astype(float) for name in SHAPE_CLASSES}


def kept(xyz):
    return upright_shape(Cloud(xyz, labels=np.arange(len(xyz)))).labels


def disc(radius, z, count):
    return np.c_[sphere(RANDOM, count, radius)[:, :2], np.full(count, z)]


@pytest.mark.parametrize("name", SHAPES)
def test_strays_do_not_change_a_shapes_points(name):
    clean = sample_shape(Cloud(SHAPES[name]), 256)
    for count, distance in ((0, 1), (1, 2.5), (1, 1e6), (30, 6)):
        xyz = np.vstack([sphere(RANDOM, count, distance), SHAPES[name]])
        np.testing.assert_array_equal(shape_points(Cloud(xyz), 256), clean)


@pytest.mark.parametrize("name", ["chair", "table", "sofa"])
@pytest.mark.parametrize(
    ("count", "reach", "noise", "slope"), [(250, 1.1, 0, 0), (4000, 4, 0.004, 0), (600, 1.5, 0.002, 4)]
)
def test_the_ground_under_a_shape_is_removed(name, count, reach, noise, slope):
    shape = SHAPES[name]
    ground = np.c_[RANDOM.uniform(-reach, reach, (count, 2)), RANDOM.normal(shape[:, 2].min(), noise, count)]
    found = kept(stored_as(np.vstack([shape, ground, [[0, 9, -9]]]), tilt=slope))
    assert np.sum(found >= 1024) < 0.05 * count and np.sum(found < 1024) > 0.9 * 1024


def test_a_shape_on_the_ground_keeps_its_underside():
    crate = box((0, 0, 0), (1, 1, 1), 0.05)
    xyz = np.vstack([crate, sheet((-1, -1, 0), (3, 0, 0), (0, 3, 0), 0.1)])
    left = xyz[kept(xyz)]
    assert np.ptp(left, axis=0).max() < 1.1 and np.sum(left[:, 2] < 0.012) == pytest.approx(400, abs=60)


POLE = box((-0.03, -0.03, 0), (0.03, 0.03, 1), 0.02)
OWN_PARTS = {
    "a table's top": np.vstack([POLE, disc(0.8, 1, 900)]),
    "a plate's base": (lambda p: np.c_[p[:, :2], (np.hypot(*p.T[:2]) - 0.7).clip(0) / 2])(disc(1, 0, 1500)),
    "a lamp's base": np.vstack([POLE, disc(0.5, 0, 400), disc(0.5, 0.02, 400)]),
    "a laptop's keyboard": np.vstack(
        [sheet((0, 0, 0), (1, 0, 0), side, 0.04) for side in ((0, 0.7, 0), (0, -0.2, 0.7))]
    ),
    "separate parts": np.vstack(
        [sphere(RANDOM, 700, 1), sphere(RANDOM, 300, 0.5) + 3, sphere(RANDOM, 20, 0.1) - 1.2]
    ),
}


@pytest.mark.parametrize("kind", OWN_PARTS)
def test_a_shapes_own_parts_stay(kind):
    assert len(kept(OWN_PARTS[kind])) == len(OWN_PARTS[kind])


def test_a_mesh_loses_its_ground_and_far_scraps_and_keeps_its_paint():
    pyramid = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0.3, 0.3, 1]]
    ground, scrap = [[-3, -3, 0], [4, -3, 0], [4, 4, 0], [-3, 4, 0]], [[20, 0, 5], [20.1, 0, 5], [20, 0.1, 5]]
    xyz = np.array(ground + scrap + pyramid)
    faces = np.array([[0, 1, 2], [0, 2, 3], [4, 5, 6], [7, 8, 9], [7, 8, 10], [8, 9, 10], [7, 9, 10]])
    paint = Paint.of(7, np.arange(7)[:, None, None])
    mesh = Cloud(stored_as(xyz, "y"), faces=faces, up_axis="y", paint=paint, attributes={"id": np.arange(11)})
    shape = upright_shape(mesh)
    np.testing.assert_allclose(shape.xyz[shape.faces], xyz[faces[3:]], atol=1e-9)
    assert shape.paint.corners[:, 0, 0].tolist() == [3, 4, 5, 6] and shape.attributes["id"].tolist() == [
        7,
        8,
        9,
        10,
    ]
    np.testing.assert_array_equal(upright_shape(shape).xyz, shape.xyz)


def test_prepared_shapes_are_rid_of_strays_too(tmp_path):
    for name, strays in (("clean", []), ("dirty", [[50, 0, 0]])):
        put(tmp_path / name / "a.xyz", rows(np.array([*SHAPES["chair"], *strays])))
    np.testing.assert_array_equal(*open_dataset(tmp_path).points)


def on_floor(shape):
    floor = RANDOM.uniform(-1.6, 1.6, (1500, 2))
    return np.vstack([shape, np.c_[floor, RANDOM.normal(shape[:, 2].min(), 0.002, len(floor))]])


@pytest.mark.parametrize("axis", TURNS)
@pytest.mark.parametrize("stated", [None, "y"])
def test_a_floor_tells_which_way_is_up_and_goes(axis, stated):
    chair = SHAPES["chair"]
    figures = figures_of(Cloud(stored_as(on_floor(chair), axis), up_axis=stated))
    assert figures[-1].up_axis == "z"
    np.testing.assert_allclose(
        *(np.ptp(f.xyz, axis=0) for f in (figures[-1], figure_of(Cloud(chair)))), atol=0.1
    )
    # Upside down it may be a table's top, so the whole shape is offered too.
    assert [len(figure.xyz) for figure in figures[:-1]] == ([2524] if axis in ("-y", "-z") else [])


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_with_no_floor_has_no_ground_on_any_side(name):
    assert ground_axis(Cloud(SHAPES[name])) is None


CONES = {
    "pyramid": trimesh.creation.cone(1, 2.6, sections=4),
    "cone": trimesh.creation.cone(1, 1.5),
    "bell tent": trimesh.creation.revolve([[0, 0]] + [[(1 - t) ** 2, 2 * t] for t in np.linspace(0, 1, 9)]),
    "traffic cone": trimesh.creation.cone(0.5, 2) + trimesh.creation.box((1.8, 1.8, 1e-4)),
}


@pytest.mark.parametrize("kind", CONES)
def test_a_cone_keeps_its_own_base_and_loses_a_wide_floor(kind):
    mesh = Cloud(CONES[kind].vertices, faces=np.array(CONES[kind].faces))
    assert len(upright_shape(mesh).faces) == len(mesh.faces)
    for seed, noise in enumerate([0, 0, 0.003, 0.003, 0.01, 0.01]):
        random = np.random.default_rng(seed)
        xyz = sample_faces(mesh, 1024, random).xyz + random.normal(0, noise, (1024, 3))
        assert len(kept(xyz)) == 1024
    assert np.sum(kept(on_floor(sample_faces(mesh, 1024, random).xyz / 2)) >= 1024) < 300
