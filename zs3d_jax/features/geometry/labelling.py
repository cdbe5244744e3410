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

    The points are one room's, in metres, with the floor at z = 0.
    """
    graph, variables, count = build_graph(points, regions), next(_replicas(weights)), len(regions)
    reading = _of_regions({"params": variables["regions"]}, pack([graph], max(MIN_SIZE, padded_size(count))))
    features, hosts, together, _ = (np.asarray(array)[:count] for array in reading)
    groups = group_regions(graph, special.expit(together / TEMPERATURE))
    box = boxes(graph, groups)

    def of_groups(rows: np.ndarray) -> np.ndarray:
        padded = np.resize(rows, (GROUPS_PER_CALL, rows.shape[1]))
        return np.column_stack(_of_groups({"params": variables["objects"]}, padded))[: len(rows)]

    found = in_chunks(of_groups, group_features(graph, features, groups, box), GROUPS_PER_CALL)
    quality, areas = found[:, -1], members(groups.of_region, graph.areas).sum(1)
    chosen = best_division(groups.of_region, areas**AREA_POWER * special.expit(quality))
    return (
        features,
        hosts,
        Candidates(groups.of_region, chosen, found[:, :-1].astype(np.float16), box, quality),
    )


def class_probabilities(features: np.ndarray) -> np.ndarray:
    """(M, W) -> (M, C), for `GEOMETRY_CLASSES`."""
    return special.softmax(features.astype(np.float32) @ class_weights().T, axis=1)


def bareness(classes: np.ndarray) -> np.ndarray:
    """(M, C) probabilities -> (M,): that of being a ceiling, a floor or a wall."""
    return classes[:, SHELL].sum(1)


def class_weights() -> np.ndarray:
    """(C, W): what the network makes of its classes' name vectors."""
    return _variables(WEIGHTS)["classes"]


@functools.cache
def _variables(path: Path) -> dict[str, Any]:
    return traverse_util.unflatten_dict(read_weights(path), sep="/")


@functools.cache
def _replicas(path: Path) -> Replicas:
    return Replicas(_variables(path))
