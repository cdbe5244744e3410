"""What a process sets before JAX first computes, and the part of it that a library call borrows."""

import contextlib
import functools
import ipaddress
import os
import re
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache

from zs3d_jax.io import cache
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import cache_root
from zs3d_jax.io.process import one_blas_thread, process_restored
from zs3d_jax.io.settings import listed

CACHE_FAILURE = re.compile(r"Error (?:reading|writing) persistent compilation cache entry for '([\w.-]*)")
MAX_COMPILED_BYTES = 2**30  # A step is about a megabyte.
MIN_COMPILE_SECONDS = 0.05  # Anything quicker is not worth a file.

_lock = threading.Lock()


@contextlib.contextmanager
def library_call() -> Iterator[None]:
    """Uses the cache of compiled code and one BLAS thread meanwhile. Afterwards the process is as it was.

    JAX has one such cache for the whole process, so it cannot be set for a thread.
    """
    with process_restored() as undo, one_blas_thread():
        with _lock:
            if previous := use_compilation_cache():
                undo.callback(_restore, previous)
        yield


def use_compilation_cache() -> dict[str, Any]:
    """Keeps compiled code under `$ZS3D_CACHE`, unless JAX has another place. Gives the settings that it replaced."""
    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return {}
    folder, show_warning = cache_root() / "compiled", warnings.showwarning
    _trim_once(folder)
    previous = _update(
        {
            "jax_compilation_cache_dir": str(folder),
            "jax_persistent_cache_min_compile_time_secs": MIN_COMPILE_SECONDS,
        }
    )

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
    return previous


def _update(settings: dict[str, Any]) -> dict[str, Any]:
    previous = {name: getattr(jax.config, name) for name in settings}
    for name, value in settings.items():
        jax.config.update(name, value)
    return previous


def _restore(settings: dict[str, Any]) -> None:
    _update(settings)
    compilation_cache.reset_cache()  # Else JAX would go on using the folder that it has opened.


@functools.cache
def _trim_once(folder: Path) -> None:
    """JAX's own limit fails on entries that were written without it, and locks the folder for every read."""
    with contextlib.suppress(OSError):
        cache.trim(folder, MAX_COMPILED_BYTES, ("-cache",))


def join_cluster(spec: str) -> None:
    """`auto` asks the cluster's metadata service; `HOST:PORT,PROCESSES,INDEX` contacts that host alone."""
    if spec == "auto":
        jax.distributed.initialize(local_device_ids=_own_gpus())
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


def _own_gpus() -> list[int] | None:
    """Under Slurm with one task a host, or with GPUs shown to each task alone: all the visible ones ([] for all).

    Otherwise None: JAX then takes those of `$JAX_LOCAL_DEVICE_IDS`, or one GPU by the task's place on its host.
    """
    tasks, hosts = os.environ.get("SLURM_NTASKS"), os.environ.get("SLURM_STEP_NUM_NODES")
    visible = listed(os.environ.get("CUDA_VISIBLE_DEVICES") or os.environ.get("ROCR_VISIBLE_DEVICES", ""))
    are_own = tasks == hosts or len(visible) == 1 or "SLURM_GPUS_PER_TASK" in os.environ
    is_ours_to_choose = tasks and are_own and not os.environ.get("JAX_LOCAL_DEVICE_IDS")
    return list(range(len(visible))) if is_ours_to_choose else None


def _bind_address(address: str) -> str:
    """Where process 0 listens. Not at its own name, which may mean loopback to it (127.0.1.1 on Debian)."""
    host, _, port = address.rpartition(":")
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return address if host.lower() == "localhost" else f"[::]:{port}"
    return address
