"""Data parallelism over devices and hosts, with JAX's own sharding."""

import contextlib
import ipaddress
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from flax import serialization
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from zs3d_jax.io.errors import InputError, RunStoppedError
from zs3d_jax.io.locations import cache_root
from zs3d_jax.nn.clouds import DATA_AXIS

Item = TypeVar("Item")

DETERMINISTIC = "--xla_gpu_exclude_nondeterministic_ops"
CACHE_FAILURE = re.compile(r"Error (?:reading|writing) persistent compilation cache entry for '([\w.-]*)")


def use_deterministic_ops() -> None:
    """Call before JAX first computes. A GPU otherwise adds scattered gradients in any order, so a resume drifts."""
    flags = os.environ.get("XLA_FLAGS", "")
    if DETERMINISTIC not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {DETERMINISTIC}=true".strip()


def use_compilation_cache() -> None:
    """Keeps compiled steps under `$ZS3D_CACHE`, unless the user has given JAX another place."""
    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    folder, show_warning = cache_root() / "compiled", warnings.showwarning
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)

    # JAX carries on after an entry fails, but only warns of it, and never replaces a damaged one.
    def drop_failed_entries(message: Warning | str, *where: Any, **named: Any) -> None:
        if not (failure := CACHE_FAILURE.match(str(message))):
            show_warning(message, *where, **named)
            return
        with contextlib.suppress(OSError):
            for entry in folder.glob(f"{failure[1]}-*"):
                entry.unlink()

    warnings.filterwarnings("always", CACHE_FAILURE.pattern)
    warnings.showwarning = drop_failed_entries


def join_cluster(spec: str) -> None:
    """`auto` asks the cluster's metadata service; `HOST:PORT,PROCESSES,INDEX` contacts that host alone."""
    if spec == "auto":
        jax.distributed.initialize()
        return
    address, *numbers = spec.split(",")
    if ":" not in address or len(numbers) != 2 or not all(number.isdigit() for number in numbers):
        raise InputError(f"--distributed={spec} is unclear. Give `auto`, or HOST:PORT,PROCESSES,INDEX.")
    count, index = map(int, numbers)
    if index >= count:
        raise InputError(f"--distributed={spec}: give an index below the number of processes.")
    jax.distributed.initialize(
        address,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=_bind_address(address),
    )


def _bind_address(address: str) -> str:
    """Where process 0 listens. Not at its own name, which may mean loopback to it (127.0.1.1 on Debian)."""
    host, _, port = address.rpartition(":")
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return address if host.lower() == "localhost" else f"[::]:{port}"
    return address


def is_leader() -> bool:
    """One host writes."""
    return jax.process_index() == 0


def global_mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (DATA_AXIS,))


def check_divisible(flag: str, size: int) -> None:
    devices = jax.device_count()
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
    packed = np.frombuffer(serialization.msgpack_serialize({"value": value}), np.uint8)
    sizes = multihost_utils.process_allgather(np.int32(len(packed)))
    padded = multihost_utils.process_allgather(np.pad(packed, (0, sizes.max() - len(packed))))
    rows = zip(padded, sizes, strict=True)
    return [serialization.msgpack_restore(row[:size].tobytes())["value"] for row, size in rows]


def on_leader(action: Callable[[], Any]) -> Any:
    """Runs `action` on one host. Every host waits, and gets its result or its refusal."""
    if jax.process_count() == 1:
        return action()
    outcome = {}
    if is_leader():
        try:
            outcome = {"result": action()}
        except InputError as error:
            outcome = {"error": str(error)}
        except RunStoppedError as error:
            outcome = {"error": str(error), "exit_status": error.exit_status}
    outcome = gather(outcome)[0]
    if "exit_status" in outcome:
        raise RunStoppedError(outcome["error"], outcome["exit_status"])
    if "error" in outcome:
        raise InputError(outcome["error"])
    return outcome["result"]


def map_over_hosts(
    function: Callable[[Item], Any],
    items: Sequence[Item],
    watch: Callable[[Sequence[Item]], Iterable[Item]] = iter,
) -> list[Any]:
    """`[function(item) for item in items]`, each host doing only its share."""
    hosts = jax.process_count()
    shares = gather([function(item) for item in watch(items[jax.process_index() :: hosts])])
    return [shares[index % hosts][index // hosts] for index in range(len(items))]


class LocalRunner:
    """Applies `function(variables, rows)` on this host's devices, in batches of one shape."""

    def __init__(self, function: Callable[[Any, Any], Any], variables: Any, batch_size: int) -> None:
        self.mesh = Mesh(np.array(jax.local_devices()), (DATA_AXIS,))
        self.batch_size = -(-batch_size // self.mesh.size) * self.mesh.size
        self.variables = replicate(variables, self.mesh)
        self.function = jax.jit(function)

    def batches(
        self, count: int, rows: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """Yields (indices, outputs) for `rows(indices)`. The next batch is under way while one is used."""
        pending = None
        for start in range(0, count, self.batch_size):
            indices = np.arange(start, min(start + self.batch_size, count))
            batch = split_rows(rows(np.resize(indices, self.batch_size)), self.mesh)
            with jax.set_mesh(self.mesh):
                started = indices, self.function(self.variables, batch)
            if pending:
                yield _unpadded(*pending)
            pending = started
        if pending:
            yield _unpadded(*pending)

    def __call__(self, rows: np.ndarray) -> Any:
        outputs = [output for _, output in self.batches(len(rows), rows.__getitem__)]
        return jax.tree.map(lambda *parts: np.concatenate(parts), *outputs)


def _unpadded(indices: np.ndarray, outputs: Any) -> tuple[np.ndarray, Any]:
    return indices, jax.tree.map(lambda output: np.asarray(output)[: len(indices)], outputs)
