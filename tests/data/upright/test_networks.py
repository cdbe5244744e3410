"""The networks' layers and inputs, against plain references, and their training."""

import jax
import numpy as np
import pytest
from safetensors.numpy import load, load_file
from scipy import signal, stats

from zs3d_jax.data.upright import networks, pose
from zs3d_jax.experiments.fitting import buildings
from zs3d_jax.runtime.loop import Stages

RANDOM = np.random.default_rng(0)


def test_a_convolution_is_scipy_s():
    x, kernel = RANDOM.normal(size=(1, 6, 7, 2)), RANDOM.normal(size=(3, 2, 3, 2))
    found = networks._convolution(lambda name, rows, width: rows @ kernel.reshape(6, 6), "", x)
    inputs = np.maximum(x[0] / np.sqrt(np.mean(x[0] ** 2, -1, keepdims=True) + 0.1), 0)
    for out in range(2):
        parts = (signal.correlate2d(inputs[..., c], kernel[:, c, :, out], "same") for c in range(2))
        np.testing.assert_allclose(found[0, ..., out], sum(parts) / 3, atol=1e-9)


def test_numpy_and_linen_give_the_same_plan():
    stored, params = load_file(networks.WEIGHTS), {}
    for key in (key for key in stored if key.startswith("plans/")):
        params.setdefault(key.split("/")[1], {})[key.split("/")[2]] = stored[key].astype(np.float32)
    plan = RANDOM.random((1, 16, 24, len(params["cell"]["kernel"])), np.float32)
    linen = jax.jit(buildings.Network(networks.plan_network).apply)({"params": params}, plan)
    np.testing.assert_allclose(
        networks.plan_network(networks.shipped("plans"), plan), linen, rtol=1e-3, atol=1e-3
    )


def test_the_scale_s_density_is_a_mixture_of_student_t():
    mixture, spacing = np.array([0.3, -1, 0.5, -0.7, -1, 0.2]), np.geomspace(0.001, 10, 9)
    shares, widths = np.exp(mixture[:2]) / np.exp(mixture[:2]).sum(), 0.04 + np.exp(mixture[4:] - 1.5)
    modes = stats.t.pdf(np.log(spacing / pose.USUAL_SPACING)[:, None], pose.TAILS, mixture[2:4], widths)
    np.testing.assert_allclose(pose.scale_density(mixture, spacing), np.log(modes @ shares))


def test_rays_find_a_surface_s_end_the_gap_and_the_last_hit():
    z = np.array([0, 1, 2, 9, 10, 11, 12, 20, 31.0])
    xyz = np.vstack([np.column_stack([0 * z, 0 * z, z]), [[50, 50, 15]]])
    down, up = np.expm1(3 * pose._rays(xyz, 2, np.array([4]))[0, :, :4])
    np.testing.assert_allclose(down, [1, 7, 4 / pose.RAY_WIDTHS[0], 10])
    np.testing.assert_allclose(up, [2, 8, 4 / pose.RAY_WIDTHS[0], 21])


@pytest.mark.parametrize("name", ["surfaces", "plans", "pose0"])
def test_a_short_fit_lowers_the_loss_and_gives_weights_like_the_shipped_ones(name):
    losses, recipe = [], buildings.RECIPES[name]

    def loss(*given):
        metrics = recipe.loss(*given)
        jax.debug.callback(losses.append, metrics["loss"])
        return metrics

    sources = tuple((make, 2) for make, _ in recipe.sources)
    short = recipe._replace(sources=sources, steps=40, batch_size=1, loss=loss)
    weights = load(buildings.fit_buildings(Stages(), {name: short}))
    shipped = {key: array.shape for key, array in load_file(networks.WEIGHTS).items() if key.startswith(name)}
    assert {key: array.shape for key, array in weights.items()} == shipped
    assert np.mean(losses[-10:]) < 0.8 * np.mean(losses[:3])
