"""MPNet's forward pass (Song et al. 2020) on its published weights, which would otherwise take PyTorch."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

LAYERS, HEADS = 12, 12
FIRST_POSITION = 2
EXACT_OFFSETS, FARTHEST_OFFSET = 8, 128


def token_states(weights: Mapping[str, np.ndarray], sentences: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """Token ids -> (tokens, D) for each sentence. They run end to end, so that the weights are read once."""

    def dense(name: str, x: np.ndarray) -> np.ndarray:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name: str, x: np.ndarray) -> np.ndarray:
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def heads(name: str, x: np.ndarray) -> np.ndarray:
        return dense(name, x).reshape(len(x), HEADS, -1).swapaxes(0, 1)

    lengths = [len(ids) for ids in sentences]
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    position = np.concatenate([np.arange(length) for length in lengths])
    bias = weights["encoder.relative_attention_bias.weight"].T[:, _buckets(position - position[:, None])]
    bias[:, sentence != sentence[:, None]] = -np.inf
    words = weights["embeddings.word_embeddings.weight"][np.concatenate(sentences)]
    x = norm(
        "embeddings", words + weights["embeddings.position_embeddings.weight"][FIRST_POSITION + position]
    )
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        queries, keys, values = (heads(f"{layer}.attention.attn.{part}", x) for part in "qkv")
        attention = special.softmax(queries @ keys.swapaxes(1, 2) / keys.shape[2] ** 0.5 + bias, axis=2)
        mixed = (attention @ values).swapaxes(0, 1).reshape(x.shape)
        x = norm(f"{layer}.attention", x + dense(f"{layer}.attention.attn.o", mixed))
        hidden = dense(f"{layer}.intermediate.dense", x)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", hidden * special.ndtr(hidden)))
    return np.split(x, np.cumsum(lengths)[:-1])


def _buckets(offsets: np.ndarray) -> np.ndarray:
    """Near offsets have a bucket each, and far ones share them on a log scale. Keys ahead take the upper half."""
    distance, near = np.abs(offsets), EXACT_OFFSETS
    far = near + (near * np.log2(distance.clip(near) / near) / np.log2(FARTHEST_OFFSET / near)).astype(int)
    return 2 * near * (offsets > 0) + np.where(distance < near, distance, far.clip(max=2 * near - 1))
