"""Blocks, hints and the sharing of evidence along surfaces."""

import jax
import numpy as np
import pytest
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import make_room
from zs3d_jax.data.scans import Scan
from zs3d_jax.evidence.heights import height_and_level, height_evidence, point_evidence
from zs3d_jax.evidence.unlabelled import labelled_shares, unlabelled_logit
from zs3d_jax.features.blocks import cover
from zs3d_jax.features.room_network import RoomNetwork, RoomSettings
from zs3d_jax.io.errors import InputError
from zs3d_jax.regions.patches import Pooling, cut_patches
from zs3d_jax.runtime import supervised

NAN = np.nan
DOOR, BOARD, TABLE = [0, 2.1, 0.02], [0.9, 2.1, 0.02], [0.4, 0.85, 0.7]


@pytest.mark.parametrize("points", [7, 512])
def test_blocks_cover_every_point_within_its_column(points):
    scan = Scan.of(make_room(np.random.default_rng(0), (5, 4, 2.6), 0.1), 0.1)
    rows, centres = cover(RoomSettings(points=points), scan)
    assert set(rows.ravel()) == set(range(len(scan.xyz)))
    assert np.abs(scan.xyz[rows, :2] - centres[:, None]).max() < 0.6


def test_a_vast_sparse_scan_is_refused_before_its_blocks_are_made():
    xyz = np.random.default_rng(0).random((30_000, 3)) * [900, 900, 3]
    with pytest.raises(InputError, match=r"too sparse.*--units"):
        cover(RoomSettings(), Scan.of(Cloud(xyz), 0.04))


def test_a_block_with_no_seen_label_gives_zero_loss_and_finite_weights():
    network, key = RoomNetwork(RoomSettings(narrow=16, k=4), 3), jax.random.PRNGKey(0)
    init = supervised.initialiser(network, 6, supervised.optimiser(0.01, 0, 5))
    batch = np.zeros((2, 16, 6), "f"), np.full((2, 16), -1)
    step = supervised.supervised_step(supervised.cross_entropy())
    state, metrics = jax.jit(lambda: step(init(key), batch, key))()
    assert metrics["loss"] == 0 and all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))


def test_hints_favour_the_points_that_they_describe_and_empty_cells_say_nothing():
    points = np.float32([[0.7, 1], [1.5, 0], [0.3, 0], [2.9, 1]])
    evidence = point_evidence(
        points, np.array([TABLE, BOARD, DOOR, [2.4, NAN, NAN], [NAN] * 3, [NAN, NAN, 1]])
    )
    assert evidence[:, :4].argmax(1).tolist() == [0, 1, 2, 3]
    assert not evidence[:, 4].any() and np.isfinite(evidence).all()
    assert evidence[0, 5] == evidence[3, 5] > 0 > evidence[1, 5]


def test_pooling_names_a_whole_door_by_its_lower_part_but_not_the_board_beside_it():
    x, z = np.mgrid[0:4:0.04, 0:2.6:0.04].reshape(2, -1)
    scan = Scan.of(Cloud(np.stack([x, 0 * x, z], 1)), 0.04)
    x, _, z = scan.xyz.T
    door, board = (x < 0.9) & (z < 2.05), (x > 1.6) & (x < 3) & (z > 1) & (z < 2)
    hints, patches = np.array([DOOR, BOARD]), cut_patches(scan, colour=False)
    assert point_evidence(height_and_level(scan), hints).argmax(1)[door & (z > 1)].all()
    pooled = height_evidence(scan, Pooling(patches, 0.01 + 0.98 * (door | board)), hints).scores
    named = pooled[patches.index].argmax(1)
    assert not named[door].any() and named[board].all()


def test_seen_points_that_lack_labels_are_not_taken_for_a_new_class():
    thinly_labelled, fully_labelled, new = np.log([[0.3, 1e-3, 0.7], [1e-3, 0.99, 0.01], [0.01, 0.01, 0.98]])
    shares = labelled_shares(np.array([thinly_labelled, fully_labelled] * 9), np.array([0, 1] * 9))
    np.testing.assert_allclose(shares, [0.3, 0.99], atol=0.01)
    none = special.expit(unlabelled_logit(np.array([thinly_labelled, fully_labelled, new]), shares)[:, 0])
    assert none[0] < 0.1 and none[1] < 0.1 and none[2] > 0.9


@pytest.mark.parametrize("columns", [1, 17])
def test_pooling_is_a_hundred_rounds_of_diffusion_between_novel_patches(columns):
    random = np.random.default_rng(columns)
    patches = cut_patches(Scan.of(make_room(random, (3, 3, 2.4), 0.3), 0.3), colour=True)
    novelty, values = random.random(len(patches.index)), random.normal(size=(len(patches.index), columns))
    members = patches.index == np.arange(len(patches))[:, None]
    links = patches.graph.toarray() * ((members @ novelty / patches.areas) ** 2 + 1e-4)
    means = (members * novelty) @ values / (members @ novelty)[:, None]
    expected = np.linalg.matrix_power(links / links.sum(1, keepdims=True), 100) @ means
    np.testing.assert_allclose(Pooling(patches, novelty)(values), expected, atol=1e-4)
