"""What a process sets before JAX first computes."""

import contextlib
import ipaddress
import os
import re
import warnings
from typing import Any

import jax

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import cache_root

DETERMINISTIC = "--xla_gpu_exclude_nondeterministic_ops"
CACHE_FAILURE = re.compile(r"Error (?:reading|writing) persistent compilation cache entry for '([\w.-]*)")


def start_jax(distributed: str = "") -> None:
    """Every command and API function calls this first. Each setting gives way to one that the user made."""
    use_deterministic_ops()
    if distributed:
        join_cluster(distributed)
    use_compilation_cache()


def use_deterministic_ops() -> None:
    """A GPU otherwise adds scattered gradients in any order, so a resume drifts."""
    flags = os.environ.get("XLA_FLAGS", "")
    if DETERMINISTIC not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {DETERMINISTIC}=true".strip()


def use_compilation_cache() -> None:
    """Keeps compiled steps under `$ZS3D_CACHE`, unless the user has given JAX another place."""
    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    folder, show_warning = cache_root() / "compiled", warnings.showwarning
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)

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
