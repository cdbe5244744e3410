"""Runs the shipped network on a room."""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from safetensors.numpy import load_file, save
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.indoor import GEOMETRY_CLASSES
from zs3d_jax.features.geometry.graph import build_graph, capacity, pad
from zs3d_jax.features.geometry.network import GeometryNetwork
from zs3d_jax.geometry.grid import tiles
from zs3d_jax.geometry.rows import padded_size
from zs3d_jax.runtime.inference import Replicas

WEIGHTS = Path(__file__).with_name("weights.safetensors")
NETWORK = GeometryNetwork(len(GEOMETRY_CLASSES))
TILE = 16.0  # Metres. A wider room is labelled in parts, which bounds the memory of the grids.
MARGIN = 1.5  # Metres of its surroundings that a part sees.
MIN_SIZE = 4096  # Graphs are padded to this many patches times a power of two, so few sizes are compiled.

_apply = jax.jit(NETWORK.apply)


def label_patches(cloud: Cloud, weights: Path = WEIGHTS) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's patch (N,), and the patches' log-probabilities (P, C) and features (P, F).

    The cloud is one room or storey: finite points in metres, z up, with the floor at z = 0. Its heading,
    its place and its colours do not matter. The C columns are those of `GEOMETRY_CLASSES`.
    """
    variables, index = _replicas(weights), np.empty(len(cloud.xyz), np.int32)
    logits, features, done = [], [], 0
    for rows, is_own in tiles(cloud.xyz, TILE, MARGIN):
        graph, patch = build_graph(cloud.xyz[rows])
        size = max(MIN_SIZE, padded_size(capacity(graph)))
        tile_logits, tile_features = map(np.asarray, _apply(next(variables), pad([graph], size)))
        used, numbers = np.unique(patch[is_own], return_inverse=True)
        index[rows[is_own]] = done + numbers
        logits.append(tile_logits[used])
        features.append(tile_features[used])
        done += len(used)
    return index, special.log_softmax(np.concatenate(logits), axis=1), np.concatenate(features)


@functools.cache
def _replicas(path: Path) -> Replicas:
    return Replicas(load_weights(path))


def load_weights(path: Path) -> dict[str, Any]:
    flat = {name: array.astype(np.float32) for name, array in load_file(path).items()}
    return {"params": traverse_util.unflatten_dict(flat, sep="/")}


def weights_file(params: dict[str, Any]) -> bytes:
    """The content of a weights file. Half precision halves its size."""
    flat = traverse_util.flatten_dict(params, sep="/")
    return save({name: np.ascontiguousarray(array, np.float16) for name, array in flat.items()})
