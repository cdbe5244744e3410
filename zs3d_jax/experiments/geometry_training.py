"""Trains the geometry network. It reads no file: every room is generated from the seed."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax import Array

from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_building, make_scanned_room
from zs3d_jax.features.geometry.graph import Graph, Level, build_graph, capacity, pad
from zs3d_jax.features.geometry.labelling import NETWORK, WEIGHTS, weights_file
from zs3d_jax.geometry.groups import group_means
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import track
from zs3d_jax.runtime.loop import Metrics, Resident, Stages
from zs3d_jax.runtime.workdir import Workdir

SETTINGS = "geometry.json"
BATCH_PATCHES = 4096  # two or three rooms
ROOMS_PER_STAGE = 100  # Rooms are generated and saved in stages, so that an interrupted run keeps them.
BUILDING_EVERY = 25  # One seed in so many gives rooms that adjoin, with walls seen from both sides.
STOREY_MARGIN, MIDDLE_HALF_WIDTH = 0.15, 4.5  # Metres: kept beyond a floor and a ceiling, and of a building.
FIRST_SEED = 1_000_000  # Tests and scores use the seeds below it, so no run has trained on their rooms.
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.05
# They keep the network from relying on the generator's exact sizes.
FEATURE_NOISE, FEATURE_DROPOUT = 0.06, 0.05
MAX_STRETCH = 0.06  # Of a room along each axis: real furniture comes in more sizes than the generator's.
BALANCE = 0.35  # A class's loss is weighted by its share of the area, to the power of minus this.

Example = tuple[Graph, np.ndarray]  # a room, and each patch's shares of the classes (P, C)


def train_in(folder: str, rooms: int, steps: int, seed: int) -> str:
    """Trains or resumes in a folder, and returns the path of the weights file."""
    workdir, settings = Workdir.at(folder), {"rooms": rooms, "steps": steps, "seed": seed}
    with workdir.locked():
        if workdir.has(SETTINGS) and (earlier := workdir.read_json(SETTINGS)) != settings:
            raise InputError(
                f"{folder} holds a run with {earlier}. Repeat those, or choose another --workdir."
            )
        workdir.write_json(SETTINGS, settings)
        workdir.write(WEIGHTS.name, train(Stages(workdir, seed), rooms, steps))
    return str(workdir.path / WEIGHTS.name)


def train(stages: Stages, rooms: int, steps: int) -> bytes:
    """The content of the weights file."""
    seeds = range(FIRST_SEED * (stages.seed + 1), FIRST_SEED * (stages.seed + 1) + rooms)
    saved = [
        stages.once(f"rooms_{first}", lambda first=first: _batches(seeds[first : first + ROOMS_PER_STAGE]))  # type: ignore[misc]
        for first in track(range(0, rooms, ROOMS_PER_STAGE), "generating")
    ]
    data = jax.tree.map(lambda *parts: np.concatenate(parts), *saved)
    del saved
    levels = {name: Level(**data["graphs"][name]) for name in ("patches", "blocks")}
    graphs, shares = Graph(**data["graphs"] | levels), data["shares"]
    areas = np.einsum("bp,bpc->c", graphs.areas, shares, dtype=np.float32)
    class_weights = (areas / areas.sum() + 1e-4) ** -BALANCE

    schedule = optax.linear_onecycle_schedule(steps, LEARNING_RATE, 0.03, 0.99, 50, 1000)
    optimiser = optax.contrib.muon(schedule, weight_decay=WEIGHT_DECAY, consistent_rms=0.2)

    def init(key: Array) -> TrainState:
        params = NETWORK.init(key, jax.tree.map(lambda array: array[0], graphs))["params"]
        return TrainState.create(apply_fn=NETWORK.apply, params=params, tx=optimiser)

    resident = Resident(lambda: (graphs, shares, class_weights))
    return weights_file(stages.fit("geometry", init, _step, steps, resident)["params"])


def _step(state: TrainState, data: Any, key: Array) -> tuple[TrainState, Metrics]:
    graphs, all_shares, class_weights = data
    choice, noise, dropout = jax.random.split(key, 3)
    number = jax.random.randint(choice, (), 0, len(all_shares))
    graph, shares = jax.tree.map(lambda array: array[number], (graphs, all_shares))
    # Each feature's noise is the same for the whole batch, as the bias of another scanner would be.
    shape = graph.features.shape[1:]
    features = graph.features + FEATURE_NOISE * jax.random.normal(noise, shape)
    features = jnp.where(jax.random.bernoulli(dropout, FEATURE_DROPOUT, shape), features.mean(0), features)
    targets = shares * class_weights * jnp.sqrt(graph.areas)[:, None]

    def objective(params: Any) -> tuple[Array, Array]:
        logits, _ = state.apply_fn({"params": params}, graph._replace(features=features))
        accuracy = jnp.average(logits.argmax(1) == shares.argmax(1), weights=graph.areas)
        return -(targets * jax.nn.log_softmax(logits)).sum() / targets.sum(), accuracy

    (loss, accuracy), grads = jax.value_and_grad(objective, has_aux=True)(state.params)
    return state.apply_gradients(grads=grads), {"loss": loss, "accuracy": accuracy}


def _rooms(seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The points and labels of one room, or of the middle of each storey of a small building."""
    is_building = seed % BUILDING_EVERY == BUILDING_EVERY - 1
    scene = make_building(seed, bays=1) if is_building else make_scanned_room(seed)
    xyz, labels = scene.cloud.xyz, np.asarray(scene.cloud.labels)
    for floor, ceiling, _ in scene.storeys:
        kept = (xyz[:, 2] > floor - STOREY_MARGIN) & (xyz[:, 2] < ceiling + STOREY_MARGIN)
        kept &= not is_building or np.abs(xyz[:, 1]) < MIDDLE_HALF_WIDTH
        yield xyz[kept] - (0, 0, floor), labels[kept]


def _example(xyz: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> Example:
    graph, patch = build_graph(xyz * rng.uniform(1 - MAX_STRETCH, 1 + MAX_STRETCH, 3))
    return graph, group_means(np.eye(len(GEOMETRY_CLASSES), dtype=np.float32)[labels], patch)


def _batches(seeds: range) -> dict[str, Any]:
    """The rooms of these seeds, packed into batches of equal size. A room too large for a batch is left out."""
    rng = np.random.default_rng(seeds[0])
    examples = [_example(*room, rng) for seed in seeds for room in _rooms(seed)]
    packs: list[list[Example]] = []
    for example in sorted(examples, key=lambda example: -capacity(example[0])):
        spare = BATCH_PATCHES - capacity(example[0])
        pack = next((pack for pack in packs if sum(capacity(graph) for graph, _ in pack) <= spare), None)
        if pack:
            pack.append(example)
        elif spare >= 0:
            packs.append([example])
    graphs = jax.tree.map(
        lambda *arrays: np.stack(arrays), *(pad([g for g, _ in pack], BATCH_PATCHES) for pack in packs)
    )
    joined = [np.concatenate([shares for _, shares in pack]) for pack in packs]
    shares = np.stack([np.pad(rows, ((0, BATCH_PATCHES - len(rows)), (0, 0))) for rows in joined])
    return {
        "graphs": graphs._replace(features=graphs.features.astype(np.float16)),
        "shares": shares.astype(np.float16),
    }
