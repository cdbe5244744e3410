"""How a sentence encoder's folder says that token states become one vector."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from zs3d_jax.io.errors import InputError

Pool = Callable[[np.ndarray], np.ndarray]  # (tokens, D) -> (D,)

# By sentence-transformers' names, and in its order. Its older files set `pooling_mode_<name>` to true.
POOLS: dict[str, Pool] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, axis=0, weights=np.arange(len(states)) + 1),
    "lasttoken": lambda states: states[-1],
}
OLDER_NAMES = {name: f"pooling_mode_{name}" for name in POOLS} | {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
}
MEAN = ("mean",)
KNOWN_MODULES = {"Transformer", "Pooling", "Normalize"}


def pool(states: np.ndarray, modes: Sequence[str]) -> np.ndarray:
    return np.concatenate([POOLS[mode](states) for mode in modes])


def pooling_of(folder: Path) -> tuple[str, ...]:
    """Keys of `POOLS`, whose results are concatenated. The mean, if the folder does not say."""
    try:
        listing = folder / "modules.json"
        modules = json.loads(listing.read_bytes()) if listing.exists() else []
        paths = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
        file = folder / paths.get("Pooling", "1_Pooling") / "config.json"
        config = (
            json.loads(file.read_bytes()) if "Pooling" in paths or file.exists() else {"pooling_mode": MEAN}
        )
        named = config.get("pooling_mode") or [mode for mode, key in OLDER_NAMES.items() if config.get(key)]
        modes = (named,) if isinstance(named, str) else tuple(named)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read how the encoder in {folder} pools: {error}. Get a whole copy of it."
        ) from None
    if unknown := sorted(paths.keys() - KNOWN_MODULES):
        raise InputError(
            f"The encoder in {folder} has a {unknown[0]} module, which is not supported. "
            "Export the whole model to ONNX, with a `sentence_embedding` output."
        )
    if not modes or not all(mode in POOLS for mode in modes):
        raise InputError(f"{file} asks for pooling by {list(modes)}. Choose from: {', '.join(POOLS)}.")
    return modes
