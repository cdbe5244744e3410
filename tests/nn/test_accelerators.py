"""Every step lowers for CUDA and TPU, in the forms that those devices take."""

import dataclasses
import functools

import jax
import numpy as np
import pytest

from tests.made_rooms import panel_room
from zs3d_jax.experiments import workloads
from zs3d_jax.features.geometry import labelling
from zs3d_jax.features.geometry.graph import build_graph, pack
from zs3d_jax.features.room_network import RoomNetwork
from zs3d_jax.features.scans import drawing
from zs3d_jax.features.shape_network import ShapeNetwork
from zs3d_jax.methods.devise import hinge_rank_loss
from zs3d_jax.methods.generative.examples import Examples
from zs3d_jax.methods.genz import generator
from zs3d_jax.methods.pfnet import gan
from zs3d_jax.nn.encoders import Dgcnn, EdgeConvNet, PointNet
from zs3d_jax.nn.pooling import MaxPooling, NetVlad
from zs3d_jax.nn.siglip import ImageTower, TextTower, TowerConfig
from zs3d_jax.regions.patches import diffuse
from zs3d_jax.regions.regions import Points
from zs3d_jax.regions.surfaces import cut_regions
from zs3d_jax.runtime import supervised
from zs3d_jax.runtime.inference import batch_for_device

KEY = jax.random.PRNGKey(0)
NETWORKS = {
    "pointnet_max": workloads.network_of("pointnet_max"),
    "edgeconv_netvlad": ShapeNetwork(
        dataclasses.replace(workloads.SHAPES, encoder="edgeconv", pooling="netvlad"), 30
    ),
    "dgcnn_scene": workloads.network_of("dgcnn_scene"),
    "dgcnn_baseline": RoomNetwork(workloads.ROOMS, 30, workloads.VECTORS),
}


@pytest.fixture
def as_accelerator(monkeypatch):
    yield lambda: (monkeypatch.setattr(jax, "default_backend", lambda: "gpu"), jax.clear_caches())
    jax.clear_caches()


def lowered(function, *arguments):
    def flat(*leaves):
        return jax.tree.leaves(function(*jax.tree.unflatten(jax.tree.structure(arguments), leaves)))

    exported = jax.export.export(jax.jit(flat), platforms=["cuda", "tpu"])(*jax.tree.leaves(arguments))
    assert exported.platforms == ("cuda", "tpu")
    return exported.mlir_module()


@pytest.mark.parametrize("name", NETWORKS)
def test_a_training_step_lowers(name, as_accelerator):
    as_accelerator()
    batch = workloads.batch_of(name)
    init = supervised.initialiser(NETWORKS[name], batch[0].shape[-1], supervised.optimiser(1e-3, 0, 10))
    step = supervised.supervised_step(hinge_rank_loss if "baseline" in name else supervised.cross_entropy())
    assert ("top_k" in lowered(step, jax.eval_shape(init, KEY), batch, KEY).replace("topk", "top_k")) == (
        name != "pointnet_max"
    )


@pytest.mark.parametrize("layer", [Dgcnn(4, 8), EdgeConvNet(4, 8), PointNet(8), MaxPooling(8), NetVlad(8, 2)])
def test_no_product_of_a_layer_or_its_gradient_is_left_to_bfloat16(layer, as_accelerator):
    as_accelerator()
    points = np.zeros((2, 16, 6), "f")

    def total(variables, points):
        outputs, _ = layer.apply(variables, points, True, mutable=["batch_stats"])
        return sum(output.sum() for output in jax.tree.leaves(outputs))

    variables = jax.eval_shape(lambda points: layer.init(KEY, points, False), points)
    program = lowered(jax.value_and_grad(total, (0, 1)), variables, points)
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products and all("precision = [HIGHEST, HIGHEST]" in line for line in products)


def test_the_gan_step_lowers():
    config, vectors = workloads.ROOMS, workloads.VECTORS[:5]
    state = jax.eval_shape(lambda key: gan.init_gan(config, 8, 300, gan.gan_optimiser(config), key), KEY)
    examples = Examples.of(np.zeros((9, 8), "f"), np.arange(9, dtype=np.int32) % 3, vectors)
    assert "dot_general" in lowered(gan.gan_step(config, 3), state, examples, KEY)


def test_the_mmd_generators_step_lowers():
    state = jax.eval_shape(lambda key: generator.init_generator(8, 300, key), KEY)
    examples = Examples.of(np.zeros((9, 8), "f"), np.arange(9, dtype=np.int32) % 3, workloads.VECTORS[:3])
    assert "dot_general" in lowered(generator.generator_step, state, examples, KEY)


@pytest.mark.parametrize(
    ("tower", "inputs"),
    [
        (functools.partial(ImageTower, merging=((0, 0.7),)), np.zeros((2, 224, 160, 3), "B")),
        (TextTower, np.zeros((2, 64), "i")),
    ],
)
def test_the_image_text_model_lowers(tower, inputs):
    tower = tower(TowerConfig(num_hidden_layers=1))
    assert "dot_general" in lowered(tower.apply, jax.eval_shape(tower.init, KEY, inputs), inputs)


def test_the_geometry_network_lowers(as_accelerator):
    as_accelerator()
    points = Points.of(np.random.default_rng(0).random((50, 3), np.float32), None)
    graph, weights = (
        pack([build_graph(points, cut_regions(points))], 2048),
        labelling._variables(labelling.WEIGHTS)["networks"]["0"],
    )
    assert "dot_general" in lowered(labelling.GeometryNetwork().apply, {"params": weights["regions"]}, graph)


def test_the_disc_renderer_lowers_and_draws_the_same(as_accelerator, monkeypatch):
    cloud, calls, drawn = panel_room(0.06), [], drawing._drawn
    scene = Points.of(cloud.xyz, cloud.rgb), drawing.Camera.of(np.array([0.3, 0.9, 1.5]), 0.3, -0.35), 64
    on_cpu = drawing.draw(*scene)
    as_accelerator()
    monkeypatch.setattr(drawing, "_drawn", lambda *given: calls.append(given) or drawn(*given))
    picture = drawing.draw(*scene)
    assert (
        np.abs(picture.pixels - on_cpu.pixels.astype(int)).max() <= 1
        and (picture.shown == on_cpu.shown).all()
    )
    assert "scatter" not in lowered(drawn.__wrapped__, *calls[0])


def test_diffusion_lowers():
    assert "gather" in lowered(
        diffuse, np.zeros((8, 16), "f"), np.zeros((8, 10), "i"), np.zeros((8, 10), "f")
    )


def test_an_accelerator_takes_larger_batches_and_gives_the_same_embeddings(tiny_pictures, as_accelerator):
    pictures = np.random.default_rng(0).integers(256, size=(19, 32, 32, 3), dtype=np.uint8)
    on_cpu, size = tiny_pictures.embed_pictures(pictures), batch_for_device(4)
    as_accelerator()
    assert batch_for_device(4) > size == 4
    np.testing.assert_allclose(tiny_pictures.embed_pictures(pictures), on_cpu, atol=1e-5)


def test_the_accelerator_forms_give_the_cpu_forms_values_and_gradients(as_accelerator):
    network, points = Dgcnn(4, 8), jax.random.uniform(KEY, (2, 64, 6))
    variables = jax.jit(lambda: network.init(KEY, points, False))()

    def outcome():
        def loss(params):
            (_, last), _ = network.apply(
                variables | {"params": params}, points, True, mutable=["batch_stats"]
            )
            return (last * np.sin(np.arange(last.size)).reshape(last.shape)).sum()

        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss))(variables["params"]))

    on_cpu = outcome()
    as_accelerator()
    for mine, other in zip(outcome(), on_cpu, strict=True):
        np.testing.assert_allclose(mine, other, atol=2e-3 * np.abs(other).max() + 1e-3)
