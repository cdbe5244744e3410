"""The forward pass of MPNet (Song et al. 2020) and MiniLM (Wang et al. 2020), on their published weights.

Both are BERT encoders. MPNet adds a bias for each pair of tokens, by their offset, and has no token types.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special


class Architecture(NamedTuple):
    layers: int
    first_position: int
    epsilon: float  # of its layer norms
    # Its names for the queries, keys, values and output, and for the norm after them.
    attention: tuple[str, ...]


MPNET = Architecture(12, 2, 1e-5, ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"))
MINILM = Architecture(
    6, 0, 1e-12, ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm")
)
HEADS = 12  # Of both.
ARCHITECTURES = {(30527, 768): MPNET, (30522, 384): MINILM}  # By the shape of the table of words.
EXACT_OFFSETS, MAX_OFFSET = 8, 128  # Of MPNet's buckets.


def token_states(weights: Mapping[str, np.ndarray], sentences: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """Token ids -> (tokens, D) for each sentence. They run as one sequence, so the weights are read once."""
    table = weights["embeddings.word_embeddings.weight"]
    model = ARCHITECTURES.get(table.shape)
    if not model or f"encoder.layer.{model.layers}.output.dense.bias" in weights:
        raise ValueError("it has another architecture")

    def dense(name: str, x: np.ndarray) -> np.ndarray:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name: str, x: np.ndarray) -> np.ndarray:
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + model.epsilon)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    lengths = [len(ids) for ids in sentences]
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    position = np.concatenate([np.arange(length) for length in lengths])
    bias = np.where(sentence == sentence[:, None], 0, -np.inf).astype(np.float32)
    x = table[np.concatenate(sentences)]
    x += weights["embeddings.position_embeddings.weight"][model.first_position + position]
    if model is MPNET:
        bias = (
            bias
            + weights["encoder.relative_attention_bias.weight"].T[:, _buckets(position - position[:, None])]
        )
    else:
        x += weights["embeddings.token_type_embeddings.weight"][0]
    x = norm("embeddings.LayerNorm", x)
    for layer in (f"encoder.layer.{number}" for number in range(model.layers)):
        *inputs, output, output_norm = (f"{layer}.attention.{name}" for name in model.attention)
        queries, keys, values = (dense(name, x).reshape(len(x), HEADS, -1).swapaxes(0, 1) for name in inputs)
        attention = special.softmax(queries @ keys.swapaxes(1, 2) / keys.shape[2] ** 0.5 + bias, axis=2)
        x = norm(output_norm, x + dense(output, (attention @ values).swapaxes(0, 1).reshape(x.shape)))
        hidden = dense(f"{layer}.intermediate.dense", x)
        x = norm(
            f"{layer}.output.LayerNorm", x + dense(f"{layer}.output.dense", hidden * special.ndtr(hidden))
        )
    return np.split(x, np.cumsum(lengths)[:-1])


def _buckets(offsets: np.ndarray) -> np.ndarray:
    """Near offsets have a bucket each, and far ones share them on a log scale. Keys ahead take the upper half."""
    distance, near = np.abs(offsets), EXACT_OFFSETS
    far = near + (near * np.log2(distance.clip(near) / near) / np.log2(MAX_OFFSET / near)).astype(int)
    return 2 * near * (offsets > 0) + np.where(distance < near, distance, far.clip(max=2 * near - 1))
