import numpy as np
import pytest

from tests.buildings import sheet
from zs3d_jax.data.generated import make_scanned_room, wear
from zs3d_jax.data.generated.kinds import kinds, make_thing
from zs3d_jax.data.generated.parts import Dice


@pytest.mark.parametrize("side", [0.02, 0.04])
def test_meshing_keeps_a_surface_in_place_and_takes_its_noise_out(side):
    rng = np.random.default_rng(0)
    normals = rng.standard_normal((30_000, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    xyz = normals * rng.normal(0.4, 0.005, (len(normals), 1)) + 7
    vertices, rows = wear.meshed(xyz, normals, side)
    radii = np.linalg.norm(vertices - 7, axis=1)
    assert abs(radii.mean() - 0.4) < 0.003 and radii.std() < 0.002
    assert np.linalg.norm(vertices - xyz[rows], axis=1).max() < 1.1 * side
    assert len(vertices) == pytest.approx(1.5 * 4 * np.pi * 0.4**2 / side**2, rel=0.1)


def test_meshing_adds_nothing_between_surfaces_that_are_far_apart():
    xyz = np.vstack([sheet((0, 0, z), (1, 0, 0), (0, 1, 0), 0.02) for z in (0, 0.3)])
    vertices, _ = wear.meshed(xyz, np.where(xyz[:, 2:] > 0.1, -1, 1) * np.array([0, 0, 1]), 0.03)
    assert np.abs(np.abs(vertices[:, 2] - 0.15) - 0.15).max() < 0.01


def test_a_varied_thing_keeps_its_name_and_about_its_size_and_its_copies_stay_alike():
    dice, changed = Dice(0), 0
    for name in kinds():
        item = make_thing(dice, name).items[0]
        first, second = wear.varied(dice, [item, item.moved(1)])
        assert first.name == name and first.parts is second.parts
        assert (np.diff(first.bounds) < np.diff(item.bounds) + 0.31).all()
        changed += first.parts != item.parts
    assert changed > len(kinds()) / 3


@pytest.mark.parametrize("seed", range(4))
def test_a_worn_room_keeps_a_label_for_each_point_and_its_floor(seed):
    scene = make_scanned_room(seed, "bathroom", handheld=True, density=400, worn=True)
    xyz, labels = scene.cloud.xyz, scene.cloud.labels
    assert len(xyz) == len(labels) == len(scene.instances) == len(scene.hosts) == len(scene.cloud.rgb)
    assert np.abs(xyz[labels == 1, 2]).max() < 0.2
