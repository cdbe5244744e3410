"""Work that is independent between clouds or points, cut to suit the device."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import PartitionSpec

DATA_AXIS = "data"


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def per_cloud(function: Callable[..., Any], clouds: tuple[Any, ...], shared: tuple[Any, ...] = ()) -> Any:
    """Stacks `function(*cloud, *shared)` over the leading axis of `clouds`.

    Each device keeps to its own clouds: left alone, the partitioner would all-gather distances for
    `top_k`. A CPU takes one cloud at a time, which stays in cache; an accelerator takes them all.
    """

    def local(clouds: Any, shared: Any) -> Any:
        def one(cloud: Any) -> Any:
            return function(*cloud, *shared)

        return lax.map(one, clouds) if on_cpu() else jax.vmap(one)(clouds)

    if jax.sharding.get_abstract_mesh().size <= 1:
        return local(clouds, shared)
    split, whole = PartitionSpec(DATA_AXIS), PartitionSpec()
    return jax.shard_map(local, in_specs=(split, whole), out_specs=split, check_vma=False)(clouds, shared)


def largest_divisor(count: int, most: int) -> int:
    return max(size for size in range(1, min(count, most) + 1) if count % size == 0)


def tiles(rows: Array, most: int) -> Array:
    """(N, ...) as (tiles, rows a tile, ...): cache-sized tiles on a CPU, one tile elsewhere."""
    return rows.reshape(-1, largest_divisor(len(rows), most) if on_cpu() else len(rows), *rows.shape[1:])


def take(rows: Array, index: Array) -> Array:
    """`rows[index]` for indices known to be in range."""
    return rows.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def first_match(values: Array, wanted: Array) -> Array:
    """(M, ...), (...) -> the first row that equals `wanted`. Unlike argmax, it vectorises on a CPU."""
    rows = jnp.arange(len(values), dtype=jnp.float32).reshape(-1, *[1] * wanted.ndim)
    return jnp.where(values == wanted, rows, len(values) - 1).min(0).astype(jnp.int32)
