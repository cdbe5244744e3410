import numpy as np
import pytest

from tests.made_rooms import PANELS, on, panel_room
from zs3d_jax.regions.regions import Points
from zs3d_jax.regions.surfaces import cut_regions, differences, find_surfaces, smooth_regions


def cut(cloud):
    return cut_regions(Points.of(cloud.xyz, cloud.rgb))


def surfaces_of(regions):
    return find_surfaces(regions, np.ones((len(regions.areas), 1)))[regions.index]


def purity(groups, labels):
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    return counts.max(1).sum() / len(labels)


@pytest.mark.parametrize("spacing", [0.03, 0.07])
def test_regions_follow_the_panels_at_any_density(spacing):
    cloud = panel_room(spacing)
    regions = cut(cloud)
    surfaces = surfaces_of(regions)
    assert purity(regions.index, cloud.labels) > 0.96 and purity(surfaces, cloud.labels) > 0.95
    assert len(regions.areas) < 250
    assert np.bincount(surfaces[on(cloud, "floor")]).max() > 0.85 * on(cloud, "floor").sum()
    area = sum(np.linalg.norm(np.cross(first, second)) for _, first, second, _ in PANELS.values())
    assert regions.areas.sum() == pytest.approx(area, rel=0.1)


def test_only_colour_parts_two_panels_of_one_plane():
    for colour in (True, False):
        cloud = panel_room(colour=colour)
        regions = cut(cloud)
        surfaces = surfaces_of(regions)
        wall, poster = (np.bincount(surfaces[on(cloud, name)]).argmax() for name in ("east", "poster"))
        assert (wall != poster) == colour


def test_merged_regions_have_the_sums_and_means_of_their_parts():
    regions = cut(panel_room(0.1))
    group = np.random.default_rng(0).permutation(len(regions)) % 5
    merged, members = regions.merged(group), group == np.arange(5)[:, None]
    shares = members * regions.areas / (members @ regions.areas)[:, None]
    np.testing.assert_array_equal(merged.index, group[regions.index])
    np.testing.assert_allclose(merged.areas, members @ regions.areas, rtol=1e-5)
    for name in ("centres", "slopes", "colours"):
        expected = np.tensordot(shares, getattr(regions, name), 1)
        np.testing.assert_allclose(getattr(merged, name), expected, atol=1e-5)
    borders = members @ regions.graph.toarray() @ members.T * (1 - np.eye(5))
    np.testing.assert_allclose(merged.graph.toarray(), borders, rtol=1e-5)


def test_smoothing_minimises_its_energy_and_fills_regions_of_no_weight():
    regions, random = cut(panel_room(0.1)), np.random.default_rng(0)
    count = len(regions.areas)
    values, weights = random.normal(size=(count, 1)), regions.areas * (random.random(count) < 0.7)
    first, second = np.nonzero(np.triu(regions.graph.toarray()))
    links = 2 * regions.graph[first, second] / (1 + differences(regions, first, second) / 2)
    rows = np.vstack(
        [np.diag(weights**0.5), links[:, None] ** 0.5 * (np.eye(count)[first] - np.eye(count)[second])]
    )
    wanted = np.vstack([weights[:, None] ** 0.5 * values, np.zeros((len(links), 1))])
    np.testing.assert_allclose(
        smooth_regions(regions, values, weights, 2), np.linalg.lstsq(rows, wanted)[0], atol=1e-3
    )
