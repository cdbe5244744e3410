"""The simulated user, and the fit of the network for clicks."""

import numpy as np
from safetensors.numpy import load, load_file

from zs3d_jax import pretrained
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_scanned_room
from zs3d_jax.evidence import clicks
from zs3d_jax.experiments.development import NamedRoom
from zs3d_jax.experiments.fitting.clicks import clicks_in, fit_clicks
from zs3d_jax.experiments.fitting.spreading import PRIOR, fit_spreading
from zs3d_jax.experiments.scores.asking import scans_of
from zs3d_jax.experiments.simulated_user import touching, wrong_patches
from zs3d_jax.io.weights import fitted
from zs3d_jax.runtime.loop import Stages


def test_the_user_clicks_the_middle_of_each_wrong_patch_the_largest_first():
    xyz, truth = np.arange(40)[:, None] * [0.1, 0, 0], np.repeat([0, 1, -1, 0], 10)
    labels = np.where(truth < 0, 2, truth)
    labels[7:15], labels[32:39] = 2, 1  # The first covers two true classes, and so is two patches.
    assert wrong_patches(xyz, touching(xyz), truth, labels, np.ones(40), 9) == [35, 12, 8]


def test_the_shipped_network_is_right_where_it_is_sure_in_rooms_that_it_never_met():
    examples = clicks_in(range(3))
    logits = clicks.click_network(
        clicks.shipped("clicks", clicks.WEIGHTS), examples["pairs"].astype(np.float32)
    )
    shares, is_sure = examples["share"].astype(float), logits > 1
    assert shares[is_sure].mean() > 0.85 and shares[is_sure].sum() > 0.6 * shares.sum()


def test_the_spread_is_fitted_to_trust_the_network_where_it_is_right():
    model, scene = pretrained().rooms, make_scanned_room(1, density=200)
    used, truth = np.unique(scene.cloud.labels, return_inverse=True)
    room = NamedRoom(Cloud(scene.cloud.xyz), truth, [GEOMETRY_CLASSES[label] for label in used])
    weights = fit_spreading(scans_of(model, [room], "Rooms"))
    assert weights.keys() == fitted()["clicks"].keys() and 0.2 < weights["network"] != PRIOR["network"]


def test_a_short_fit_gives_weights_like_the_shipped_ones():
    fitted, shipped = load(fit_clicks(Stages(), rooms=1, steps=5)), load_file(clicks.WEIGHTS)
    assert {key: one.shape for key, one in fitted.items()} == {key: one.shape for key, one in shipped.items()}
