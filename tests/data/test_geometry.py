import numpy as np
import pytest

from zs3d_jax.data.axes import UNITS, to_z_up
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.geometry import normalise_shape, shape_points
from zs3d_jax.io.errors import InputError

POINTS = np.random.default_rng(0).normal(size=(500, 3))


@pytest.mark.parametrize("axis", "xyz")
def test_the_up_axis_turns_to_z_without_a_mirror(axis):
    rotation = to_z_up(np.eye(3), axis)
    assert rotation["xyz".index(axis)].tolist() == [0, 0, 1]
    assert np.linalg.det(rotation) == pytest.approx(1)


def test_y_up_convention_and_unknown_axis():
    assert to_z_up(np.array([[1, 2, 3]]), "y").tolist() == [[1, -3, 2]]
    with pytest.raises(InputError, match="x, y or z"):
        to_z_up(POINTS, "w")


def test_units_agree_with_each_other():
    assert 12 * UNITS["in"] == pytest.approx(UNITS["ft"])
    assert 1000 * UNITS["mm"] == 100 * UNITS["cm"] == UNITS["m"] == 1


def test_a_normalised_shape_is_centred_in_the_unit_sphere():
    points = normalise_shape(POINTS * 40 + 7)
    assert points.dtype == np.float32
    assert np.abs(points.mean(axis=0)).max() < 1e-6
    assert np.linalg.norm(points, axis=1).max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("xyz", "up_axis"),
    [
        (POINTS[::-1], "z"),
        (POINTS + np.array([665187.5, 5648349.8, 241]), "z"),
        (POINTS * 1000, "z"),
        (POINTS[:, [0, 2, 1]] * [1, 1, -1], "y"),
    ],
    ids=["reordered", "survey", "millimetres", "y up"],
)
def test_the_same_shape_gives_the_same_points(xyz, up_axis):
    np.testing.assert_allclose(
        shape_points(Cloud(xyz), 64, up_axis), shape_points(Cloud(POINTS), 64), atol=1e-6
    )


def test_too_few_points_are_repeated_evenly():
    points = shape_points(Cloud(POINTS[:5]), 52)
    assert sorted(np.unique(points, axis=0, return_counts=True)[1]) == [10, 10, 10, 11, 11]


def test_a_prefix_is_a_fair_sample():
    prefix = shape_points(Cloud(POINTS), 500)[:100]
    assert np.abs(prefix.mean(axis=0)).max() < 0.1


def test_faces_are_sampled_by_area():
    large = [[0, 0, 0], [3, 0, 0], [0, 3, 0]]
    small = [[0, 0, 1], [1, 0, 1], [0, 1, 1]]
    mesh = Cloud(np.array(large + small), faces=np.array([[0, 1, 2], [3, 4, 5], [0, 0, 3]]))
    points = shape_points(mesh, 4000)
    assert np.mean(points[:, 2] > 0) == pytest.approx(0.1, abs=0.02)
    assert len(np.unique(points, axis=0)) == 4000
    np.testing.assert_array_equal(points, shape_points(mesh, 4000))


def test_a_mesh_without_area_falls_back_on_its_vertices():
    mesh = Cloud(POINTS, faces=np.array([[0, 0, 1]]))
    np.testing.assert_array_equal(shape_points(mesh, 32), shape_points(Cloud(POINTS), 32))


def test_non_finite_points_are_dropped_and_counted(caplog):
    xyz = np.vstack([POINTS, [[np.nan, 0, 0], [0, np.inf, 0]]])
    np.testing.assert_array_equal(shape_points(Cloud(xyz), 64), shape_points(Cloud(POINTS), 64))
    assert "Dropped 2 of 502" in caplog.text
    assert np.isfinite(shape_points(Cloud(xyz, faces=np.array([[0, 1, 2], [0, 1, 500]])), 64)).all()


@pytest.mark.parametrize(("value", "cause"), [(5648349.1, "are equal"), (np.nan, "finite")])
def test_a_shape_without_size_is_an_error(value, cause):
    with pytest.raises(InputError, match=cause):
        shape_points(Cloud(np.full((7, 3), value)), 16)
