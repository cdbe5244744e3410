"""SigLIP's two towers (Zhai et al. 2023), which put pictures and sentences in one space.

Parameters have the names and layout of the published checkpoint, so loading it converts nothing.
Shapes: B (pictures or sentences), P (patches or tokens), D (width).
"""

import dataclasses
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Merging = tuple[tuple[int, float], ...]  # Layers, each with the share of the patches that it gets as tokens.

ALL = slice(None)

_random = nn.initializers.normal(0.02)


@dataclasses.dataclass(frozen=True)
class TowerConfig:
    """The checkpoint's own fields. The defaults are those of the base model."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    image_size: int = 224
    patch_size: int = 16
    vocab_size: int = 32000
    max_position_embeddings: int = 64


class Linear(nn.Module):
    """Multiplies in the type of its weight, and sums in float32."""

    features: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", _random, (self.features, x.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return (
            jnp.einsum("...i,oi->...o", x.astype(weight.dtype), weight, preferred_element_type=jnp.float32)
            + bias
        )


class LayerNorm(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        return jax.nn.standardize(x, variance=x.var(-1, keepdims=True), epsilon=1e-6) * weight + bias


class Mlp(nn.Module):
    hidden: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return Linear(x.shape[-1], name="fc2")(nn.gelu(Linear(self.hidden, name="fc1")(x)))


def attend(queries: Array, keys: Array, values: Array, heads: int, sizes: Array | None) -> Array:
    """Three of (B, P, D) -> (B, P, D). A key counts as often as its `sizes` (B, P) say."""
    queries, keys, values = (x.reshape(*x.shape[:2], heads, -1) for x in (queries, keys, values))
    # XLA's fast CPU kernels want each head's matrices laid out plainly, and the barrier keeps them so.
    queries, keys = queries.swapaxes(1, 2) / math.sqrt(keys.shape[-1]), keys.transpose(0, 2, 3, 1)
    queries, keys, values = lax.optimization_barrier((queries, keys, values.swapaxes(1, 2)))
    logits = queries @ keys
    shares = jnp.exp(logits - logits.max(-1, keepdims=True))
    shares = shares if sizes is None else shares * sizes[:, None, None]
    mixed = (shares @ values / shares.sum(-1, keepdims=True)).swapaxes(1, 2)
    return mixed.reshape(*mixed.shape[:2], -1)


class SelfAttention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x: Array, sizes: Array | None, wanted: slice) -> Array:
        queries = Linear(x.shape[-1], name="q_proj")(x[:, wanted])
        keys, values = (Linear(x.shape[-1], name=f"{part}_proj")(x) for part in "kv")
        return Linear(x.shape[-1], name="out_proj")(attend(queries, keys, values, self.heads, sizes))


class Block(nn.Module):
    config: TowerConfig

    @nn.compact
    def __call__(self, x: Array, sizes: Array | None, wanted: slice) -> Array:
        attention = SelfAttention(self.config.num_attention_heads, name="self_attn")
        x = x[:, wanted] + attention(LayerNorm(name="layer_norm1")(x), sizes, wanted)
        return x + Mlp(self.config.intermediate_size, name="mlp")(LayerNorm(name="layer_norm2")(x))


def merged(x: Array, sizes: Array, count: int) -> tuple[Array, Array]:
    """Token merging (Bolya et al. 2023): (P, D) tokens and their (P,) sizes -> `count` of each.

    Every third token stays. Of the others, those nearest to one of them are averaged into it.
    """
    stays = np.arange(len(x)) % 3 == 0
    halves = (x * x).sum(-1) / 2
    # Minus half the squared distance.
    similarity = x[~stays] @ x[stays].T - halves[stays] - halves[~stays, None]
    ranks = jnp.argsort(jnp.argsort(similarity.max(1)))
    places = jnp.where(ranks < count - stays.sum(), stays.sum() + ranks, similarity.argmax(1))
    places = jnp.zeros(len(x), int).at[stays].set(jnp.arange(stays.sum())).at[~stays].set(places)
    members = (places == jnp.arange(count)[:, None]) * sizes
    return members @ x / members.sum(1, keepdims=True), members.sum(1)


class Encoder(nn.Module):
    config: TowerConfig

    @nn.compact
    def __call__(self, x: Array, merging: Merging = (), wanted: slice = ALL) -> tuple[Array, Array | None]:
        """The `wanted` tokens, and if any were merged, the number of patches in each."""
        sizes, patches, last = None, x.shape[1], self.config.num_hidden_layers - 1
        for number in range(self.config.num_hidden_layers):
            if share := dict(merging).get(number):
                sizes = jnp.ones(x.shape[:2]) if sizes is None else sizes
                x, sizes = jax.vmap(merged, (0, 0, None))(x, sizes, math.ceil(share * patches))
            x = Block(self.config, name=f"layers_{number}")(x, sizes, wanted if number == last else ALL)
        return x, sizes


class PoolingHead(nn.Module):
    """One learnt query attends to the patches."""

    config: TowerConfig

    @nn.compact
    def __call__(self, tokens: Array, sizes: Array | None = None) -> Array:
        """(B, P, D) -> (B, D)."""
        width = self.config.hidden_size
        probe = self.param("probe", _random, (1, 1, width))
        heads = self.config.num_attention_heads
        kernels = self.param("in_proj_weight", _random, (3 * width, width)).reshape(3, heads, -1, width)
        biases = self.param("in_proj_bias", nn.initializers.zeros, (3 * width,)).reshape(3, heads, -1)
        # With one query, the keys' kernel goes onto it, and the values' onto the mean of the tokens.
        query = (kernels[0] * probe).sum(-1) + biases[0]
        directions = (kernels[1] * query[..., None]).sum(1) / math.sqrt(query.shape[-1])
        logits = jnp.einsum("hd,bpd->bhp", directions, tokens)
        means = nn.softmax(logits if sizes is None else logits + jnp.log(sizes)[:, None]) @ tokens
        x = jnp.einsum("bhd,hcd->bhc", means, kernels[2]) + biases[2]
        x = Linear(width, name="out_proj")(x.reshape(-1, width))
        return x + Mlp(self.config.intermediate_size, name="mlp")(LayerNorm(name="layernorm")(x))


class ImageTower(nn.Module):
    config: TowerConfig
    merging: Merging = ()  # With none, it is the published model exactly.

    def setup(self) -> None:
        width, patch = self.config.hidden_size, self.config.patch_size
        count = (self.config.image_size // patch) ** 2
        self.kernel = self.param("patch_embedding_weight", _random, (width, 3, patch, patch))
        self.bias = self.param("patch_embedding_bias", nn.initializers.zeros, (width,))
        self.positions = self.param("position_embedding_weight", _random, (count, width))
        self.encoder = Encoder(self.config)
        self.post_layernorm = LayerNorm()
        self.head = PoolingHead(self.config)

    def __call__(self, pictures: Array) -> Array:
        """(B, H, W, 3) colours from 0 to 255 -> (B, D)."""
        tokens, sizes = self.encoder(self._patches(pictures), self.merging)
        return self.head(self.post_layernorm(tokens), sizes)

    def tokens(self, pictures: Array) -> Array:
        """(B, H, W, 3) -> (B, P, D), row by row, with none merged."""
        return self.post_layernorm(self.encoder(self._patches(pictures))[0])

    def _patches(self, pictures: Array) -> Array:
        """H and W are any multiples of the patch's size."""
        width, patch = self.config.hidden_size, self.config.patch_size
        count, rows, columns = len(pictures), pictures.shape[1] // patch, pictures.shape[2] // patch
        patches = (pictures / 127.5 - 1).reshape(count, rows, patch, columns, patch, 3)
        patches = patches.transpose(0, 1, 3, 5, 2, 4).reshape(count, rows * columns, -1)
        side = self.config.image_size // patch
        positions = jax.image.resize(
            self.positions.reshape(side, side, width), (rows, columns, width), "bicubic", antialias=False
        )
        return patches @ self.kernel.reshape(width, -1).T + self.bias + positions.reshape(-1, width)

    def pool(self, tokens: Array) -> Array:
        """(B, P, D) -> (B, D)."""
        return self.head(tokens)


class TextTower(nn.Module):
    config: TowerConfig

    @nn.compact
    def __call__(self, ids: Array) -> Array:
        """(B, P) token ids, padded to the full length -> (B, D). As in training, the padding is not masked."""
        width = self.config.hidden_size
        words = self.param("token_embedding_weight", _random, (self.config.vocab_size, width))
        positions = self.param("position_embedding_weight", _random, (ids.shape[1], width))
        x, _ = Encoder(self.config, name="encoder")(words[ids] + positions, wanted=slice(-1, None))
        return Linear(width, name="head")(LayerNorm(name="final_layer_norm")(x[:, -1]))
