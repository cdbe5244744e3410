"""The numbers that were fitted to data. The scalars ship in one file, and each network in its own."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

WEIGHTS_FILE = Path(__file__).parents[1] / "weights.json"
Weights = dict[str, float]


@functools.cache
def fitted() -> dict[str, Weights]:
    """By section, and then by name."""
    return json.loads(WEIGHTS_FILE.read_bytes())


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """A network's arrays, by their paths in its tree."""
    return {name: array.astype(np.float32) for name, array in load_file(path).items()}


def weights_file(tree: dict[str, Any], notes: dict[str, str] | None = None) -> bytes:
    """The content of a file for `read_weights`. Half precision halves its size."""
    from flax import traverse_util

    flat = traverse_util.flatten_dict(tree, sep="/")
    return save({name: np.ascontiguousarray(array, np.float16) for name, array in flat.items()}, notes)
