import numpy as np
import pytest
from scipy import sparse

from zs3d_jax.geometry import graphs, groups


@pytest.mark.parametrize(("count", "span"), [(0, 1), (1, 1), (200, 5), (200, 300), (200, 70_000)])
def test_numbers_rows_and_least_values_are_those_found_one_group_at_a_time(count, span):
    random = np.random.default_rng(span)
    keys, values = random.choice(random.integers(span, size=30), count), random.integers(-3, 3, count)
    distinct = sorted(set(keys))
    members = [np.flatnonzero(keys == key) for key in distinct]
    group = groups.renumber(keys)
    assert group.tolist() == [distinct.index(key) for key in keys]
    assert [rows.tolist() for rows in groups.group_rows(keys)] == [rows.tolist() for rows in members]
    assert groups.first_rows(group).tolist() == [rows[0] for rows in members]
    assert groups.group_min(values, group).tolist() == [values[rows].min() for rows in members]
    assert groups.least_rows(values, keys).tolist() == [rows[values[rows].argmin()] for rows in members]


@pytest.mark.parametrize("shape", [(), (0,), (4,), (3, 3)])
@pytest.mark.parametrize(("given", "kept"), [("u1", "f8"), ("f4", "f4"), ("f8", "f8")])
def test_sums_and_means_of_any_shape_and_type(shape, given, kept):
    random = np.random.default_rng(0)
    group, values = random.permutation(60) % 7, random.uniform(0, 255, (60, *shape)).astype(given)
    for weights in (None, random.random(60)):
        each = (group == np.arange(7)[:, None]) * (1.0 if weights is None else weights)
        sums, means = groups.group_sums(values, group, weights), groups.group_means(values, group, weights)
        assert sums.dtype == means.dtype == kept
        np.testing.assert_allclose(sums, np.tensordot(each, values, 1), rtol=1e-5)
        np.testing.assert_allclose(means, np.tensordot(each / each.sum(1)[:, None], values, 1), rtol=1e-5)


@pytest.mark.parametrize("links", [0, 10, 25, 200])
def test_components_are_what_links_reach_either_way(links):
    pairs, reaches = np.random.default_rng(links).integers(30, size=(links, 2)), np.eye(30, dtype=bool)
    reaches[tuple(pairs.T)] = True
    first_reached = np.linalg.matrix_power(reaches | reaches.T, 30).argmax(1)
    assert graphs.components(pairs, 30).tolist() == np.unique(first_reached, return_inverse=True)[1].tolist()


def test_label_spreading_reaches_its_closed_form():
    random, dense = np.random.default_rng(0), np.zeros((20, 20))
    near, weights = random.random((20, 20)).argsort(1)[:, :4], random.random((20, 4)) * (1, 1, 0, 1)
    np.put_along_axis(dense, near, weights, 1)
    links, values = graphs.neighbour_graph(near, weights), random.normal(size=(20, 3))
    assert links.nnz == 60
    expected = 0.4 * np.linalg.solve(np.eye(20) - 0.6 * dense / dense.sum(1)[:, None], values)
    np.testing.assert_allclose(graphs.spread_labels(graphs.row_shares(links), values, 0.6, 80), expected)


def test_laplacian_smoothing_is_the_least_squares_fit():
    random, eye = np.random.default_rng(0), np.eye(20)
    links = np.triu(random.random((20, 20)) * (random.random((20, 20)) < 0.2), 1)
    values, weights = random.normal(size=(20, 2)), random.random(20) * (random.random(20) < 0.7)
    links[0], weights[0] = 0, 0  # A node with neither weight nor neighbours.
    first, second = np.nonzero(links)
    rows = np.vstack([np.diag(weights**0.5), links[first, second, None] ** 0.5 * (eye[first] - eye[second])])
    wanted = np.vstack([weights[:, None] ** 0.5 * values, np.zeros((len(first), 2))])
    found = graphs.laplacian_smooth(sparse.csr_array(links + links.T), values, weights)
    np.testing.assert_allclose(found, np.linalg.lstsq(rows, wanted)[0], atol=1e-6)
