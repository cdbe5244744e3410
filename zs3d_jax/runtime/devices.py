"""Data parallelism over devices and hosts, with JAX's own sharding."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from flax import serialization
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from zs3d_jax.io.errors import InputError, RunStoppedError
from zs3d_jax.nn.clouds import DATA_AXIS, largest_divisor, on_cpu
from zs3d_jax.runtime.threads import in_threads, usable_cores

Item = TypeVar("Item")

MAX_CPU_DEVICES = 4
_cores_are_devices = False


def split_cpu() -> None:
    """Makes each core a device, unless the user chose a count or JAX has already computed.

    Each then takes its own clouds of a batch, which is much faster than sharing every small operation.
    """
    global _cores_are_devices
    chosen = jax.config.jax_num_cpu_devices > 0 or "device_count" in os.environ.get("XLA_FLAGS", "")  # type: ignore[attr-defined]
    if not chosen and not jax.distributed.is_initialized():
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(usable_cores(), MAX_CPU_DEVICES))
            _cores_are_devices = True


def _is_split_cpu() -> bool:
    return _cores_are_devices and on_cpu()


def inference_devices() -> list[Any]:
    return jax.local_devices()[: 1 if _is_split_cpu() else None]


def is_leader() -> bool:
    """One host writes."""
    return jax.process_index() == 0


def global_mesh(batch_size: int = 1) -> Mesh:
    """All the devices; but of a CPU that `split_cpu` divided, as many as share the batch evenly."""
    count = largest_divisor(batch_size, jax.device_count()) if _is_split_cpu() else None
    return Mesh(np.array(jax.devices()[:count]), (DATA_AXIS,))


def check_divisible(flag: str, size: int) -> None:
    devices = 1 if _is_split_cpu() else jax.device_count()
    if size % devices:
        fit = -(-size // devices) * devices
        raise InputError(f"--{flag}={size} does not divide over {devices} devices. Use --{flag}={fit}.")


def host_rows(size: int) -> range:
    """This host's rows of a global batch."""
    share = size // jax.process_count()
    return range(jax.process_index() * share, (jax.process_index() + 1) * share)


def split_rows(tree: Any, mesh: Mesh) -> Any:
    """This host's rows -> arrays split over the mesh."""
    sharding = NamedSharding(mesh, PartitionSpec(DATA_AXIS))
    return jax.tree.map(lambda rows: jax.make_array_from_process_local_data(sharding, rows), tree)


def replicate(tree: Any, mesh: Mesh) -> Any:
    """A fresh copy on every device, which is safe to donate."""
    sharding = NamedSharding(mesh, PartitionSpec())
    return jax.tree.map(lambda leaf: jax.make_array_from_process_local_data(sharding, np.array(leaf)), tree)


def to_host(tree: Any) -> Any:
    return jax.tree.map(np.array, tree)


def sharded(tree: Any) -> Any:
    """Inside a step: divides the rows of a batch that was drawn on the device."""
    if jax.sharding.get_abstract_mesh().size <= 1:
        return tree
    return jax.lax.with_sharding_constraint(tree, PartitionSpec(DATA_AXIS))


def gather(value: Any) -> list[Any]:
    """Each host's tree of dicts, lists, text and arrays, on every host. It is also a barrier."""
    if jax.process_count() == 1:
        return [value]
    # As bytes, since hosts' shapes differ and JAX would narrow 64-bit counts.
    # In place, a dict keeps the order of its keys.
    packed = np.frombuffer(serialization.msgpack_serialize({"value": value}, in_place=True), np.uint8)
    sizes = multihost_utils.process_allgather(np.int32(len(packed)))
    padded = multihost_utils.process_allgather(np.pad(packed, (0, sizes.max() - len(packed))))
    rows = zip(padded, sizes, strict=True)
    return [serialization.msgpack_restore(row[:size].tobytes())["value"] for row, size in rows]


def on_every_host(action: Callable[[], Any]) -> list[Any]:
    """Each host's result, on every host. One host's refusal is raised on all, so that none waits for it."""
    if jax.process_count() == 1:
        return [action()]
    try:
        outcome = {"result": action()}
    except InputError as error:
        outcome = {"error": str(error)}
    except (RunStoppedError, OSError) as error:
        outcome = {"error": str(error), "exit_status": getattr(error, "exit_status", 1)}
    outcomes = gather(outcome)
    for outcome in outcomes:
        if "exit_status" in outcome:
            raise RunStoppedError(outcome["error"], outcome["exit_status"])
        if "error" in outcome:
            raise InputError(outcome["error"])
    return [outcome["result"] for outcome in outcomes]


def on_leader(action: Callable[[], Any]) -> Any:
    """Runs `action` on one host. Every host waits, and gets its result or its refusal."""
    return on_every_host(action if is_leader() else lambda: None)[0]


def share_among_hosts(work: Callable[[Sequence[Item]], Iterable[Any]], items: Sequence[Item]) -> list[Any]:
    """`list(work(items))`, which has a result for each item. Each host does only its share."""
    hosts = jax.process_count()
    shares = on_every_host(lambda: list(work(items[jax.process_index() :: hosts])))
    return [shares[index % hosts][index // hosts] for index in range(len(items))]


def map_over_hosts(function: Callable[[Item], Any], items: Sequence[Item], title: str) -> list[Any]:
    """`[function(item) for item in items]`, shared among hosts and their threads."""
    return share_among_hosts(lambda share: in_threads(function, share, title), items)
