import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.made_rooms import panel_room
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import Scan
from zs3d_jax.regions import patches as settings
from zs3d_jax.regions.patches import cut_patches, plane_smoother


@pytest.mark.parametrize("colour", [True, False])
def test_links_and_smoothing_are_those_of_all_pairs(colour):
    random, room = np.random.default_rng(0), panel_room(0.12)
    scan = Scan.of(Cloud(room.xyz + random.normal(0, 0.01, room.xyz.shape), room.rgb), 0.05)
    patches, values = cut_patches(scan, colour), random.normal(size=len(scan.xyz))
    members = patches.index == np.arange(len(patches))[:, None]
    means = members / members.sum(1, keepdims=True)
    centres, colours, normals = means @ scan.xyz, means @ scan.rgb / 255, scan.surface[members.argmax(1), :3]
    apart = cdist(centres, centres)
    links = members.sum(1) * (apart < settings.REACH) * (apart.argsort(1).argsort(1) < settings.NEIGHBOURS)
    links = links * np.exp(-colour * cdist(colours, colours) ** 2 / (2 * settings.COLOUR_SPREAD**2))
    np.testing.assert_allclose(patches.graph.toarray(), links, atol=1e-4)

    steps = np.einsum("ai,abi->ab", normals, centres[:, None] - centres)
    links *= (normals @ normals.T) ** 2 * np.exp(-((steps / settings.PLANE_STEP) ** 2))
    around = (links @ means @ values / links.sum(1))[patches.index]
    expected = settings.OWN_SHARE * values + (1 - settings.OWN_SHARE) * around
    np.testing.assert_allclose(plane_smoother(patches)(values), expected, atol=1e-4)


def test_a_single_point_is_a_patch_that_keeps_its_value():
    patches = cut_patches(Scan.of(Cloud(np.zeros((1, 3))), 0.05), colour=True)
    assert plane_smoother(patches)(np.array([2.0])) == pytest.approx([2])
