import numpy as np
import pytest
from scipy.spatial.distance import cdist

from zs3d_jax.geometry import neighbours


@pytest.mark.parametrize("count", [1, 3, 200])
@pytest.mark.parametrize("reach", [np.inf, 0.3])
def test_the_nearest_are_those_of_all_distances(count, reach):
    random = np.random.default_rng(count)
    points, queries = random.random((count, 3)), random.random((50, 3))
    apart = cdist(queries, points)
    order = apart.argsort(1)[:, np.arange(5).clip(max=count - 1)]
    apart = np.take_along_axis(apart, order, 1)
    distances, rows = neighbours.nearest(points, queries, 5, reach)
    np.testing.assert_allclose(distances, np.where(apart < reach, apart, np.inf))
    np.testing.assert_array_equal(rows, np.where(apart < reach, order, count))
    closest = neighbours.closest(neighbours.kd_tree(points), queries, reach)
    np.testing.assert_array_equal(closest, (distances[:, 0], rows[:, 0]))


@pytest.mark.parametrize("reach", [0.001, 0.12, 2])
def test_two_points_are_connected_if_short_steps_lead_between_them(reach):
    points = np.random.default_rng(0).random((60, 2))
    piece = neighbours.connected(points, reach)
    reaches = np.linalg.matrix_power(cdist(points, points) <= reach, 60)
    np.testing.assert_array_equal(piece[:, None] == piece, reaches)


@pytest.mark.parametrize("step", [1, 7])
def test_spacing_is_the_side_of_the_area_for_each_point(step):
    random = np.random.default_rng(step)
    points = random.random((5000, 2)) @ np.linalg.qr(random.normal(size=(3, 3)))[0][:2]
    spacings = neighbours.point_spacings(points, 12, step)
    assert len(spacings) == len(points[::step])
    assert np.median(spacings) == pytest.approx(5000**-0.5, rel=0.03)
    assert neighbours.point_spacings(points[:1], 12).tolist() == [0]


@pytest.mark.parametrize("count", [5, 300])
def test_normals_and_roughness_are_those_of_each_neighbourhoods_covariance(count):
    points = np.random.default_rng(count).normal((5e5, 4e6, 0), (1, 1, 0.1), (count, 3))
    surface = neighbours.local_surface(neighbours.kd_tree(points), points, 10)
    for found, near in zip(surface, cdist(points, points).argsort(1)[:, :10], strict=True):
        variances, axes = np.linalg.eigh(np.cov(points[near].T))
        assert abs(found[:3] @ axes[:, 0]) == pytest.approx(1, abs=1e-6)
        assert found[3] == pytest.approx(np.sqrt(3 * variances[0] / variances.sum()), abs=1e-6)


def test_the_closed_form_axis_is_the_least_eigenvector():
    random = np.random.default_rng(0)
    points = random.normal(size=(500, 12, 3)) * random.choice([0, 1e-3, 1], (500, 1, 3))
    points = points @ np.linalg.qr(random.normal(size=(500, 3, 3)))[0]
    scatter = points.swapaxes(1, 2) @ points
    (axes, share), total = neighbours.least_axis(scatter), np.trace(scatter, axis1=1, axis2=2)
    least = np.linalg.eigvalsh(scatter)[:, 0]
    np.testing.assert_allclose(np.linalg.norm(axes, axis=1), 1)
    np.testing.assert_allclose(np.einsum("ni,nij,nj->n", axes, scatter, axes), least, atol=1e-6)
    np.testing.assert_allclose(share * total, least, atol=1e-6)
