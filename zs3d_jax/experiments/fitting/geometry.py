"""Trains the geometry network. It reads no scan: every room is generated from the seed."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy import special

from zs3d_jax.data.generated import GEOMETRY_CLASSES
from zs3d_jax.experiments.fitting.room_examples import packs
from zs3d_jax.experiments.fitting.training import FIRST_SEED, batches_of, generated_examples, joined, train
from zs3d_jax.features.geometry.candidates import boxes, group_features, group_regions, members
from zs3d_jax.features.geometry.graph import Graph
from zs3d_jax.features.geometry.labelling import WEIGHTS
from zs3d_jax.features.geometry.network import GeometryNetwork, NameWeights, ObjectNetwork
from zs3d_jax.features.picture_reference import centred_vectors, shipped_vectors
from zs3d_jax.geometry.groups import first_rows, membership, renumber
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.weights import weights_file
from zs3d_jax.nn.products import project
from zs3d_jax.runtime.devices import split_cpu
from zs3d_jax.runtime.loop import Metrics, Stages
from zs3d_jax.runtime.threads import in_threads
from zs3d_jax.runtime.workdir import Workdir

SETTINGS = "geometry.json"
# The prefix of each member's stages, and its share of the steps. A long training suits scans from a tripod, but fits
# the generator too closely for rough ones.
MEMBERS, MIN_STEPS = {"": 1.0, "short_": 0.2}, 50
PACKS_PER_STEP, LEARNING_RATE = 2, 0.006
# They keep the network from relying on the generator's exact sizes, and on the exact vectors of its names.
FEATURE_NOISE, FEATURE_DROPOUT, NAME_NOISE = 0.06, 0.04, 0.004
BALANCE = 0.5  # A class's loss is weighted by its share, to the power of minus this.
PAIRS_SHARE, FIRST_GUESS_SHARE, HOST_SHARE = 2.0, 0.5, 0.3  # Of the other losses, beside that of the classes.
# For the object network: the packs that it learns from, its batch, and its most steps.
GROUP_PACKS, GROUPS_PER_STEP, MAX_GROUP_STEPS = 1400, 512, 12_000
GROUP_NOISE, OVERLAP_SHARE = 0.15, 6.0
NEVER = 1e4  # Off the logit of a class that is held out.
CLUTTER = GEOMETRY_CLASSES.index("clutter")  # It also stands for having no host.


class Member(NamedTuple):
    """The training of one member of the ensemble."""

    stages: Stages
    prefix: str
    seed: int  # Of its batches.
    steps: int

    def train(self, name: str, init: Any, loss: Any, examples: Any, size: int, rate: float) -> dict[str, Any]:
        batches = batches_of(examples, size, self.seed)
        return train(self.stages, self.prefix + name, init, loss, batches, self.steps, rate)


def train_in(folder: str, rooms: int, steps: int, seed: int, held_out: Collection[str] = ()) -> str:
    """Trains or resumes in a folder, and returns the path of the weights file."""
    split_cpu()
    workdir, settings = Workdir.at(folder), dict[str, Any](rooms=rooms, steps=steps, seed=seed)
    settings |= {"hold_out": sorted(held_out)} if held_out else {}
    with workdir.locked():
        if workdir.has(SETTINGS) and (earlier := workdir.read_json(SETTINGS)) != settings:
            raise InputError(
                f"{folder} holds a run with {earlier}. Repeat those, or choose another --workdir."
            )
        workdir.write_json(SETTINGS, settings)
        workdir.write(WEIGHTS.name, train_networks(Stages(workdir, seed), rooms, steps, held_out))
    return str(workdir.path / WEIGHTS.name)


def train_networks(stages: Stages, rooms: int, steps: int, held_out: Collection[str]) -> bytes:
    """The content of the weights file. Things of the `held_out` classes stay in the rooms, with no label."""
    examples = generated_examples(stages, "rooms", packs, FIRST_SEED * (stages.seed + 1), rooms)
    is_held = np.isin(GEOMETRY_CLASSES, list(held_out))
    examples["truth"] = unlabelled(examples["truth"], is_held)
    balance = class_balance(examples) * ~is_held
    networks, classes = {}, []
    for number, (prefix, share) in enumerate(MEMBERS.items()):
        member = Member(stages, prefix, stages.seed + number, max(round(share * steps), MIN_STEPS))
        networks[str(number)], of_names = train_member(member, examples, balance)
        # What all classes share changes no probability, and grows in training until it swamps half precision.
        classes.append((of_names[~is_held] - of_names[~is_held].mean(0)) / len(MEMBERS))
    notes = {"classes": json.dumps([name for name in GEOMETRY_CLASSES if name not in held_out])}
    return weights_file({"networks": networks, "classes": np.hstack(classes)}, notes)


def train_member(member: Member, examples: Any, balance: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    """The weights of its two networks, and (C, W) those of the classes."""
    params = train_regions(member, examples, balance)
    classes = np.asarray(NameWeights().apply({"params": params["names"]}, class_vectors()))
    groups = member.stages.once(
        f"{member.prefix}groups", lambda: group_examples(examples, params, GROUP_PACKS)
    )
    return {"regions": params["regions"], "objects": train_objects(member, groups, classes, balance)}, classes


def unlabelled(truth: np.ndarray, is_held: np.ndarray) -> np.ndarray:
    """(P, 3, R) `Truth`, where the regions of the (C,) held classes are one thing, of the first of them."""
    label, host, instance = truth.swapaxes(0, 1)
    host = np.where(is_held[host], -1, host).astype(truth.dtype)
    blank = np.array([is_held.argmax(), -1, instance.max() + 1], truth.dtype)[:, None]
    return np.where(is_held[label][:, None], blank, np.stack([label, host, instance], 1))


def class_vectors() -> np.ndarray:
    return centred_vectors([shipped_vectors()[name] for name in GEOMETRY_CLASSES])


def class_balance(examples: Any) -> np.ndarray:
    """(C,), with a mean of 1 over the regions."""
    sizes = np.sqrt(examples["graph"]["areas"], dtype=np.float32).ravel()
    shares = np.bincount(examples["truth"][:, 0].ravel(), sizes, len(GEOMETRY_CLASSES)) / sizes.sum()
    weights = (shares + 2e-4) ** -BALANCE
    return (weights / (weights @ shares)).astype(np.float32)


def widened(graph: dict[str, Any]) -> Graph:
    return Graph(
        **{name: one.astype("int32" if one.dtype.kind == "i" else "float32") for name, one in graph.items()}
    )


def train_regions(member: Member, examples: Any, balance: np.ndarray) -> dict[str, Any]:
    """The weights of `GeometryNetwork` and of `NameWeights`. A class with no `balance` is in no loss."""
    network, names, vectors = GeometryNetwork(), NameWeights(), class_vectors()

    def init(key: Array) -> Any:
        graph = widened({name: array[0] for name, array in examples["graph"].items()})
        return {"regions": network.init(key, graph)["params"], "names": names.init(key, vectors)["params"]}

    def loss(params: Any, batch: Any, key: Array) -> Metrics:
        noisy = vectors + NAME_NOISE * jax.random.normal(key, vectors.shape)
        of_names = names.apply({"params": params["names"]}, noisy)

        def of_pack(pack: Any, key: Array) -> Metrics:
            graph = _disturbed(widened(pack["graph"]), key)
            reading = network.apply({"params": params["regions"]}, graph)
            return _losses(reading, of_names, graph, pack["truth"].astype(jnp.int32), jnp.asarray(balance))

        return jax.tree.map(jnp.mean, jax.vmap(of_pack)(batch, jax.random.split(key, PACKS_PER_STEP)))

    return member.train("regions", init, loss, examples, PACKS_PER_STEP, LEARNING_RATE)


def _disturbed(graph: Graph, key: Array) -> Graph:
    """Each feature's noise is the same for the whole pack, as the bias of another scanner would be."""
    (noise, dropout), shape = jax.random.split(key), graph.features.shape[1:]
    features = graph.features + FEATURE_NOISE * jax.random.normal(noise, shape)
    is_dropped = jax.random.bernoulli(dropout, FEATURE_DROPOUT, shape)
    kept: Any = jnp.where(is_dropped, features.mean(0), features)
    return graph._replace(features=kept)


def _errors(features: Array, of_names: Any, labels: Array, balance: Any) -> Array:
    """The cross-entropy among the classes that have a `balance`."""
    logits = project(features, of_names.T) - NEVER * (balance == 0)
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels)


def _losses(reading: Any, of_names: Any, graph: Graph, truth: Array, balance: Array) -> Metrics:
    label, host, instance = truth
    sizes = jnp.sqrt(graph.areas) * (balance[label] > 0)
    classes = jnp.average(balance[label] * _errors(reading.features, of_names, label, balance), weights=sizes)
    hosts = _errors(reading.hosts, of_names, jnp.where(host < 0, CLUTTER, host), balance)
    is_together = instance[graph.near] == instance[:, None]
    # The borders of small objects count for more, and those that a region touches for more than those across a gap.
    whole = jax.ops.segment_sum(graph.areas, graph.room + instance, len(sizes))[graph.room + instance]
    stakes = sizes * (whole + 0.1) ** -0.35
    stakes = (
        (stakes[:, None] + stakes[graph.near])
        * jnp.where(graph.borders[..., 0] > 0, 1, 0.4)
        * ((sizes > 0)[:, None] & (sizes > 0)[graph.near])
    )
    pairs, first_guess = (
        jnp.average(optax.sigmoid_binary_cross_entropy(one, is_together), weights=stakes)
        for one in (reading.together, reading.first_guess)
    )
    others = (
        PAIRS_SHARE * pairs + FIRST_GUESS_SHARE * first_guess + HOST_SHARE * jnp.average(hosts, weights=sizes)
    )
    return {"loss": classes + others, "classes": classes, "pairs": pairs}


def group_examples(examples: Any, params: dict[str, Any], limit: int) -> dict[str, np.ndarray]:
    """The candidate objects that the trained network finds in the first packs, each with its best true object."""
    read = jax.jit(lambda graph: GeometryNetwork().apply({"params": params["regions"]}, graph))

    def of_pack(number: int) -> dict[str, np.ndarray]:
        graph = widened({name: array[number] for name, array in examples["graph"].items()})
        # The network has learnt these rooms, so without the noise it would be surer than it is of real ones.
        reading = read(_disturbed(graph, jax.random.key(number)))
        count, (label, _, instance) = np.count_nonzero(graph.areas), examples["truth"][number].astype(int)
        graph = Graph(*(array[:count] for array in graph))
        groups = group_regions(graph, special.expit(np.asarray(reading.together)[:count]))
        features = group_features(graph, np.asarray(reading.features)[:count], groups, boxes(graph, groups))
        instance, holds = renumber(graph.room + instance[:count]), members(groups.of_region, graph.areas)
        shared = (holds @ membership(instance, np.ones(count, np.float32)).T).toarray()
        areas, best = holds.sum(1), shared.argmax(1)
        overlap = shared.max(1) / (areas + np.bincount(instance, graph.areas)[best] - shared.max(1))
        truth = {
            "label": label[first_rows(instance)][best],
            "overlap": overlap,
            "purity": shared.max(1) / areas,
        }
        return truth | {"features": features.astype(np.float16), "areas": areas}

    found = in_threads(of_pack, range(min(limit, len(examples["truth"]))), "candidate objects")
    return joined(list(found))


def train_objects(member: Member, groups: Any, of_names: np.ndarray, balance: np.ndarray) -> dict[str, Any]:
    """The weights of `ObjectNetwork`."""
    network = ObjectNetwork()

    def loss(params: Any, batch: Any, key: Array) -> Metrics:
        features = batch["features"] + GROUP_NOISE * jax.random.normal(key, batch["features"].shape)
        named, quality = network.apply({"params": params}, features)
        weights = jnp.asarray(balance)[batch["label"]]
        sizes = batch["areas"].clip(max=1) ** 0.5 * (weights > 0)
        errors = _errors(named, of_names, batch["label"], balance)
        classes = jnp.average(batch["purity"] * weights * errors, weights=sizes)
        overlap = jnp.average(optax.sigmoid_binary_cross_entropy(quality, batch["overlap"]), weights=sizes)
        return {"loss": classes + OVERLAP_SHARE * overlap, "classes": classes, "overlap": overlap}

    def init(key: Array) -> Any:
        return network.init(key, groups["features"][:1].astype(np.float32))["params"]

    member = member._replace(steps=min(member.steps // 2, MAX_GROUP_STEPS))
    return member.train("objects", init, loss, groups, GROUPS_PER_STEP, LEARNING_RATE / 2)
