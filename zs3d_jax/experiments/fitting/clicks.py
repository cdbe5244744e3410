"""Trains the network that spreads clicks, on generated rooms whose labels a simulated model got partly wrong."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_scanned_room
from zs3d_jax.evidence.clicks import Places, click_network, considered, pair_features
from zs3d_jax.experiments.fitting.room_examples import GREY
from zs3d_jax.experiments.fitting.training import FIRST_SEED, Network, batches_of, generated_examples, train
from zs3d_jax.experiments.simulated_user import touching, wrong_patches
from zs3d_jax.features.geometry.labelling import class_probabilities
from zs3d_jax.features.scans.describing import RegionFeatures, describe_room
from zs3d_jax.geometry.groups import group_means, least_rows, renumber
from zs3d_jax.io.weights import weights_file
from zs3d_jax.runtime.loop import Metrics, Stages
from zs3d_jax.semantics.catalogue import catalogue

ROOMS, STEPS, BATCH_SIZE, LEARNING_RATE = 400, 4000, 32, 0.004
OWN_SEEDS = 9 * FIRST_SEED  # The geometry network has not learnt these rooms.
MODELS, WRONG_CLICKS, RANDOM_CLICKS = 3, 20, 4  # For each room; and for each model.
PAIRS = 96  # The regions that are kept for each click.
UNASKED = 0.1  # The share of classes that the model has no name for.
NOISE = 0.1  # Of the features. It keeps the network from counting on the generator's exact habits.


def fit_clicks(stages: Stages, rooms: int = ROOMS, steps: int = STEPS) -> bytes:
    """The content of the weights file."""
    examples = generated_examples(stages, "clicked_rooms", clicks_in, OWN_SEEDS, rooms)
    network = Network(click_network)

    def init(key: Array) -> Any:
        return network.init(key, jnp.zeros(examples["pairs"][:1].shape))["params"]

    def loss(params: Any, batch: Any, key: Array) -> Metrics:
        pairs = batch["pairs"] + NOISE * jax.random.normal(key, batch["pairs"].shape)
        errors = optax.sigmoid_binary_cross_entropy(network.apply({"params": params}, pairs), batch["share"])
        return {"loss": errors.mean()}

    batches = batches_of(examples, BATCH_SIZE, stages.seed)
    return weights_file({"clicks": train(stages, "clicks", init, loss, batches, steps, LEARNING_RATE)})


def clicks_in(seeds: range) -> dict[str, np.ndarray]:
    found = [example for seed in seeds for example in _examples(seed)]
    return jax.tree.map(lambda *arrays: np.stack(arrays).astype(np.float16), *found)


def _examples(seed: int) -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.default_rng(seed)
    scene = make_scanned_room(seed, handheld=rng.random() < 0.85)
    cloud = Cloud(scene.cloud.xyz, None if rng.random() < GREY else scene.cloud.rgb)
    regions, labels = describe_room(cloud, pictures=False), np.asarray(scene.cloud.labels)
    pairs, sizes = touching(regions.centres, 1.0), np.bincount(regions.of_point)
    for _ in range(MODELS):
        name_of = _naming(rng)
        # Some users count a pillow as part of its bed.
        is_hosted = (scene.hosts >= 0) & (rng.random(len(name_of)) < 0.5)[labels]
        of_points = name_of[np.where(is_hosted, scene.hosts, labels)]
        piece = renumber(regions.of_point * len(name_of) + of_points)
        truth = of_points[least_rows(-np.bincount(piece)[piece], regions.of_point)]
        names, truth = np.unique(truth, return_inverse=True)
        places = Places.of(regions, np.zeros(3), _answers(regions, name_of[:, None] == names, rng))
        clicks = wrong_patches(regions.centres, pairs, truth, places.answers.argmax(1), sizes, WRONG_CLICKS)
        for row in [*clicks, *rng.choice(len(truth), RANDOM_CLICKS, p=sizes / sizes.sum())]:
            click = places.only(row)
            rows = considered(places, click)
            odds = np.sqrt(regions.areas[rows]) * (1 + 2 * (places.groups[rows] == click.groups).any(1))
            rows = rng.choice(rows, PAIRS, p=odds / odds.sum())
            yield {
                "pairs": pair_features(places.only(rows), click, truth[row], True),
                "share": group_means(of_points == names[truth[row]], regions.of_point)[rows],
            }


def _naming(rng: np.random.Generator) -> np.ndarray:
    """(C,): a name's number for each of the network's classes. Only some users tell kinds of chair apart."""
    things = [catalogue()[name] for name in GEOMETRY_CLASSES]
    is_merged = {thing.family.name: rng.random() < 0.7 for thing in things}
    names = [thing.family.name if is_merged[thing.family.name] else thing.name for thing in things]
    return np.unique(names, return_inverse=True)[1]


def _answers(regions: RegionFeatures, takes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(R, Q + 1), where `takes` (C, Q) gives the classes their names. Real models err by object and by surface."""
    objects = regions.objects
    takes = takes & (rng.random(takes.shape[1]) > UNASKED)
    takes = np.column_stack([takes, ~takes.any(1)])
    own, whole = (
        np.log(one @ takes + 1e-4)
        for one in (regions.classes, class_probabilities(objects.features)[objects.chosen])
    )
    groups = np.zeros(len(own), int), objects.chosen, objects.of_region[:, 1], regions.surface
    noise = sum(rng.normal(0, rng.uniform(0, 0.9), (one.max() + 1, own.shape[1]))[one] for one in groups)
    logits = rng.uniform(0.3, 0.6) * (own + whole) + noise - 2 * (np.arange(own.shape[1]) == own.shape[1] - 1)
    return special.softmax(np.where(takes.any(0), logits, -np.inf), axis=1)
