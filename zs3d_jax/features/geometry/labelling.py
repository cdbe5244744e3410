"""Runs the shipped networks on a room's regions."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import traverse_util
from safetensors import safe_open
from scipy import special

from zs3d_jax.features.geometry.candidates import boxes, group_features, group_regions, members
from zs3d_jax.features.geometry.graph import build_graph, pack
from zs3d_jax.features.geometry.network import GeometryNetwork, ObjectNetwork
from zs3d_jax.geometry.groups import best_division
from zs3d_jax.geometry.rows import in_chunks, padded_size
from zs3d_jax.io.weights import read_weights
from zs3d_jax.regions.regions import AREA_POWER, Points, Regions
from zs3d_jax.runtime.inference import Replicas

WEIGHTS = Path(__file__).with_name("weights.safetensors")
MIN_SIZE = 2048  # Graphs are padded to this many regions times a power of two, so few sizes are compiled.
GROUPS_PER_CALL = 1024
TEMPERATURE = 1.4  # Of the links, which are too sure in real scans. It was chosen on the development rooms.

with safe_open(WEIGHTS, "numpy") as _file:
    # Names of the catalogue.
    GEOMETRY_CLASSES: tuple[str, ...] = tuple(json.loads(_file.metadata()["classes"]))
SHELL = list(map(GEOMETRY_CLASSES.index, ("ceiling", "floor", "wall")))

_of_regions, _of_groups = jax.jit(GeometryNetwork().apply), jax.jit(ObjectNetwork().apply)


class Candidates(NamedTuple):
    """K groups of a room's R regions, each of which may be one object."""

    of_region: np.ndarray  # (R, L): the groups that hold each region, from fine to coarse
    chosen: np.ndarray  # (R,): the one of those that it has in the likeliest division of the room
    features: np.ndarray  # (K, W)
    boxes: np.ndarray  # (K, 4): length, width, height, and the height of the middle
    quality: np.ndarray  # (K,): the logit of its expected IoU with a true object


def read_regions(
    points: Points, regions: Regions, weights: Path = WEIGHTS
) -> tuple[np.ndarray, np.ndarray, Candidates]:
    """(R, W) features for each region's class, the same for its host's, and the candidate objects.

    The points are one room's, in metres, with the floor at z = 0. The members of the ensemble have their features side
    by side, so that a product with `class_weights` is the mean of their logits.
    """
    graph, networks, count = build_graph(points, regions), next(_replicas(weights)), len(regions)
    packed = pack([graph], max(MIN_SIZE, padded_size(count)))
    readings = [_of_regions({"params": network["regions"]}, packed) for network in networks]
    features, hosts, together, _ = (np.array(arrays)[:, :count] for arrays in zip(*readings, strict=True))
    groups = group_regions(graph, special.expit(together / TEMPERATURE).mean(0))
    box = boxes(graph, groups)
    found = np.array(
        [
            _read_groups(network["objects"], group_features(graph, own, groups, box))
            for network, own in zip(networks, features, strict=True)
        ]
    )
    quality, areas = found[..., -1].mean(0), members(groups.of_region, graph.areas).sum(1)
    chosen = best_division(groups.of_region, areas**AREA_POWER * special.expit(quality))
    of_groups = np.concatenate(found[..., :-1], axis=1, dtype=np.float16)
    return (
        np.concatenate(features, axis=1),
        np.concatenate(hosts, axis=1),
        Candidates(groups.of_region, chosen, of_groups, box, quality),
    )


def _read_groups(params: Any, groups: np.ndarray) -> np.ndarray:
    """(K, F) -> (K, W + 1): one member's features, and its logit of the IoU."""

    def read(rows: np.ndarray) -> np.ndarray:
        padded = np.resize(rows, (GROUPS_PER_CALL, rows.shape[1]))
        return np.column_stack(_of_groups({"params": params}, padded))[: len(rows)]

    return in_chunks(read, groups, GROUPS_PER_CALL)


def class_probabilities(features: np.ndarray) -> np.ndarray:
    """(M, W) -> (M, C), for `GEOMETRY_CLASSES`."""
    return special.softmax(features.astype(np.float32) @ class_weights().T, axis=1)


def bareness(classes: np.ndarray) -> np.ndarray:
    """(M, C) probabilities -> (M,): that of being a ceiling, a floor or a wall."""
    return classes[:, SHELL].sum(1)


def class_weights() -> np.ndarray:
    """(C, W): what the ensemble makes of its classes' name vectors."""
    return _variables(WEIGHTS)["classes"]


@functools.cache
def _variables(path: Path) -> dict[str, Any]:
    return traverse_util.unflatten_dict(read_weights(path), sep="/")


@functools.cache
def _replicas(path: Path) -> Replicas:
    return Replicas(list(_variables(path)["networks"].values()))
