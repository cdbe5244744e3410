"""What the benchmark times: the papers' networks at their published sizes, on random inputs."""

import dataclasses
import functools
import itertools
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from zs3d_jax.data.generated import make_room
from zs3d_jax.data.scans import Scan
from zs3d_jax.features.blocks import block_inputs, cover
from zs3d_jax.features.room_network import RoomNetwork
from zs3d_jax.features.shape_backbone import shape_batches
from zs3d_jax.features.shape_network import ShapeNetwork, ShapeSettings
from zs3d_jax.features.shape_pictures import MERGING
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.methods.generative.examples import Examples
from zs3d_jax.methods.pfnet import gan
from zs3d_jax.methods.pfnet.method import PfNet
from zs3d_jax.nn.siglip import ImageTower, Merging, TowerConfig
from zs3d_jax.runtime import devices, loop, supervised
from zs3d_jax.runtime.inference import LocalRunner, Replicas, batch_for_device
from zs3d_jax.runtime.memory import release_freed_memory
from zs3d_jax.runtime.threads import WAITING_PER_THREAD
from zs3d_jax.runtime.workdir import Workdir

Call = Callable[[], object]  # Does the work once, and waits for it.

SHAPES = ShapeSettings(narrow=1, points=1024, batch_size=16, align=False)
ROOMS = PfNet(points=4096, batch_size=4, narrow=1, k=20, surfaces=False)
VECTORS = np.random.default_rng(0).normal(0, 300**-0.5, (30, 300)).astype(np.float32)
ROOM_CLASSES = 10
PICTURES = 8


def network_of(name: str) -> Any:
    if name.startswith("dgcnn"):
        return RoomNetwork(ROOMS, ROOM_CLASSES)
    return ShapeNetwork(dataclasses.replace(SHAPES, encoder=name.split("_")[0]), len(VECTORS), VECTORS)


def batch_of(name: str) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    if name.startswith("encoder"):
        side = TowerConfig().image_size
        return random.integers(256, size=(PICTURES, side, side, 3), dtype=np.uint8), np.zeros(PICTURES)
    if name.startswith("dgcnn"):
        size = (ROOMS.batch_size, ROOMS.points)
        return random.random((*size, 9), np.float32), random.integers(ROOM_CLASSES, size=size, dtype=np.int32)
    points = random.random((SHAPES.batch_size, SHAPES.points, 3), np.float32)
    return points, random.integers(len(VECTORS), size=SHAPES.batch_size, dtype=np.int32)


def ours(name: str) -> Call:
    if name == "gan":
        return _gan_steps()
    if name.startswith("encoder"):
        return _encoder(MERGING if name == "encoder" else ())
    if name == "matmul":
        square, product = jax.numpy.ones((2048, 2048)), jax.jit(lambda x: x @ x)
        return lambda: product(square).block_until_ready()
    network, batch = network_of(name), batch_of(name)
    state = jax.jit(_initialiser(network, batch[0].shape[-1]))(jax.random.PRNGKey(0))
    if name.endswith("inference"):
        runner = _logits_runner(network, state)
        return lambda: runner(batch[0])
    mesh = devices.global_mesh(len(batch[0]))
    return _repeated(_step(), state, devices.split_rows(batch, mesh), mesh)


def whole_room() -> tuple[Call, int]:
    """From a generated room's raw points to a label for each, and the number of points."""
    room, network = make_room(np.random.default_rng(0), (5.0, 4.0, 2.6), 0.014), network_of("dgcnn_scene")
    runner = _logits_runner(network, jax.jit(_initialiser(network, 9))(jax.random.PRNGKey(0)))

    def segment() -> np.ndarray:
        scan = Scan.of(room, ROOMS.voxel_size)
        rows, centres = cover(ROOMS, scan)
        labels = np.empty(len(scan.xyz), np.int32)
        labels[rows] = runner(block_inputs(ROOMS, scan, rows, centres)).argmax(-1)
        return labels[scan.nearest(room.xyz)]

    return segment, len(room.xyz)


def loop_seconds(name: str, steps: int) -> float:
    """The time of a step inside the real loop, with its batches, augmentation, checks and reports."""
    network, (points, labels) = network_of(name), batch_of(name)
    batches, asked = shape_batches(network.settings, points, labels), []

    def rows(step: int, numbers: range) -> Any:
        asked.append(time.perf_counter())
        return batches.rows(step, numbers)

    with tempfile.TemporaryDirectory() as folder:
        data = loop.Streamed(rows, batches.batch_size)
        loop.Stages(Workdir.at(folder)).fit(name, _initialiser(network, 3), _step(), steps, data)
    # The first steps compile, and the second half begins with a checkpoint that a long run seldom pays for.
    window = asked[4 * WAITING_PER_THREAD : steps // 2]
    return (window[-1] - window[0]) / (len(window) - 1)


def product_flops(name: str) -> float:
    """The operations in the matrix products that our form of the workload executes."""
    network, batch, key = network_of(name), batch_of(name), jax.random.PRNGKey(0)
    state = jax.eval_shape(_initialiser(network, batch[0].shape[-1]), key)
    if name.endswith("inference"):
        variables = supervised.variables_of(vars(state))
        return _count(jax.make_jaxpr(functools.partial(network.apply, train=False))(variables, batch[0]))
    return _count(jax.make_jaxpr(_step())(state, batch, key))


def _count(jaxpr: Any) -> float:
    """XLA's own cost analysis counts a loop's body once, so the loops are walked here."""
    total = 0.0
    for equation in getattr(jaxpr, "jaxpr", jaxpr).eqns:
        if equation.primitive.name == "dot_general":
            (axes, _), _ = equation.params["dimension_numbers"]
            contracted = [equation.invars[0].aval.shape[axis] for axis in axes]
            total += 2.0 * equation.outvars[0].aval.size * float(np.prod(contracted))
        inner = [
            value for value in equation.params.values() if hasattr(getattr(value, "jaxpr", value), "eqns")
        ]
        total += sum(map(_count, inner)) * equation.params.get("length", 1)
    return total


def _initialiser(network: Any, channels: int) -> Any:
    return supervised.initialiser(network, channels, supervised.optimiser(1e-3, 0.0, 1000))


def _step() -> loop.Step:
    return supervised.supervised_step(supervised.cross_entropy())


def _logits_runner(network: Any, state: Any) -> LocalRunner:
    logits = jax.jit(lambda variables, x: network.apply(variables, x, train=False)[1])
    return LocalRunner(
        logits, supervised.variables_of(vars(state)), min(batch_for_device(1), ROOMS.batch_size)
    )


def _repeated(step: loop.Step, state: Any, batch: Any, mesh: Any) -> Call:
    jitted, numbers = loop.jit_step(step, mesh), itertools.count()
    state, key = devices.replicate(state, mesh), np.asarray(jax.random.PRNGKey(0))

    def call() -> object:
        nonlocal state
        with jax.set_mesh(mesh):
            state, metrics = jitted(state, batch, key, number := next(numbers))
        if number == 0:  # As the training loop does.
            release_freed_memory()
        return jax.block_until_ready(metrics)

    return call


def _encoder(merging: Merging) -> Call:
    """The published image tower's layers with random weights, so that nothing is downloaded."""
    tower, model, random = ImageTower(TowerConfig()), Siglip(), np.random.default_rng(0)
    pictures = batch_of("encoder")[0]
    shapes = jax.eval_shape(tower.init, jax.random.PRNGKey(0), pictures)["params"]
    weights = traverse_util.path_aware_map(
        lambda path, one: model.stored(
            ".".join(map(str, path)), 0.02 * random.standard_normal(one.shape, "f")
        ),
        shapes,
    )
    model.towers["vision"] = tower, Replicas(weights)
    return lambda: model.embed_pictures(pictures, merging)


def _gan_steps() -> Call:
    random, width = np.random.default_rng(0), 192
    features, labels = random.random((20000, width), np.float32), random.integers(10, size=20000)
    examples = devices.replicate(Examples.of(features, labels, VECTORS[:12]), devices.global_mesh())
    state = gan.init_gan(ROOMS, width, VECTORS.shape[1], gan.gan_optimiser(ROOMS), jax.random.PRNGKey(0))
    return _repeated(gan.gan_step(ROOMS, 10), state, examples, devices.global_mesh())
