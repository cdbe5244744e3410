import numpy as np
import pytest
from scipy.spatial.distance import pdist

from zs3d_jax.geometry.boxes import align, box_sides, plan_axes, upright_box


def cloud_and_footprints(seed):
    """Some points, and the length and width of their box at each whole degree."""
    random = np.random.default_rng(seed)
    xyz = random.random((40, 3)) @ random.normal(size=(3, 3))
    turned = (xyz[:, 0] + 1j * xyz[:, 1]) * np.exp(1j * np.radians(np.arange(180)))[:, None]
    return xyz, np.column_stack([np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)])


@pytest.mark.parametrize("seed", range(6))
def test_an_objects_box_has_the_shortest_outline_and_touches_it_on_every_side(seed):
    xyz, footprints = cloud_and_footprints(seed)
    xyz += (5e5, 4e6, 0)
    centre, size, heading = upright_box(xyz)
    assert size[0] >= size[1] and 0 <= heading < np.pi
    assert size[:2].sum() == pytest.approx(footprints.sum(1).min())
    local = xyz - centre
    local[:, :2] = local[:, :2] @ plan_axes(heading)
    np.testing.assert_allclose([-local.min(0), local.max(0)], [size / 2] * 2, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_shape_is_turned_and_not_mirrored_to_its_least_footprint(seed):
    xyz, footprints = cloud_and_footprints(seed)
    (turned,), (sides,) = align(xyz[None]), box_sides(xyz[None])
    least = sorted(footprints[footprints.prod(1).argmin()], reverse=True)
    np.testing.assert_allclose(sides, [*least, np.ptp(xyz[:, 2])], rtol=1e-5)
    np.testing.assert_allclose(pdist(turned), pdist(xyz), rtol=1e-5)
    assert np.linalg.det(turned[:3]) == pytest.approx(np.linalg.det(xyz[:3]), rel=1e-4)
