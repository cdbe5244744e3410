"""Times each workload beside its PyTorch peer. Every measurement has a fresh process, for its peak memory."""

import importlib.util
import multiprocessing
import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.runtime.memory import peak_megabytes, reuse_freed_memory

NETWORKS = ("pointnet_max", "edgeconv_max", "dgcnn_scene", "dgcnn_scene_inference")
WORKLOADS = (*NETWORKS, "gan", "room", "loop")
PEERS = {
    "eager": "PyTorch",
    "tuned": "PyTorch, our allocator setting",
    "compiled": "torch.compile",
}
LEAST_CALLS = 3
LOOP_STEPS = 200


def benchmark(names: Sequence[str], peers: Sequence[str], seconds: float) -> dict[str, Any]:
    for flag, given, known in (("workloads", names, WORKLOADS), ("peers", peers, PEERS)):
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"--{flag}: {unknown[0]!r} is unknown. Choose from: {', '.join(known)}.")
    if peers and not importlib.util.find_spec("torch"):
        log.warning("PyTorch is not installed, so no peer is timed. `make benchmark` installs it.")
        peers = []
    machine = _isolated(_machine, seconds)
    results = {}
    for name in names:
        log.info("Timing %s", name)
        results[name] = row = _isolated(_ours, name, seconds)
        if name in NETWORKS:
            row["matmul_share"] = row["gflop"] / (row["step_ms"] / 1000) / machine["matmul_gflops"]
            row["peers"] = {peer: _against(row, name, peer, seconds) for peer in peers}
    return {"machine": machine, "workloads": results}


def benchmark_text(results: dict[str, Any]) -> str:
    lines = [
        "{device}, {cores} cores, JAX {jax}; matmul {matmul_gflops:.0f} GFLOP/s".format(**results["machine"])
    ]
    lines.append(f"\n{'':34}{'ms':>9}{'compile s':>11}{'peak MB':>9}")

    def line(title: str, row: dict[str, Any], note: str) -> str:
        return (
            f"{title:34}{row['step_ms']:9.1f}{row['compile_s']:11.1f}{row['peak_mb']:9.0f}  {note}".rstrip()
        )

    for name, row in results["workloads"].items():
        notes = {
            "matmul_share": "{:.0%} of the matmul rate",
            "points": "{:,} points",
            "over_bare_step": "{:.2f} times the bare pointnet_max step",
        }
        lines.append(
            line(name, row, "".join(text.format(row[key]) for key, text in notes.items() if key in row))
        )
        for peer, other in row.get("peers", {}).items():
            title = f"  {PEERS[peer]}"
            failed = f"{title:34}failed: {other.get('error')}"
            lines.append(
                failed
                if "error" in other
                else line(title, other, f"ours is {other['ratio']:.1f} times as fast")
            )
    return "\n".join(lines)


def _against(ours: dict[str, Any], name: str, peer: str, seconds: float) -> dict[str, Any]:
    try:
        row = _isolated(_peer, name, peer, seconds)
    except RuntimeError as error:  # torch.compile needs a C++ compiler, and the peer may run out of memory.
        return {"error": str(error).splitlines()[0]}
    return row | {"ratio": row["step_ms"] / ours["step_ms"]}


def _isolated(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _machine(seconds: float) -> dict[str, Any]:
    reuse_freed_memory()
    import jax

    from zs3d_jax.experiments import workloads

    rate = 2 * 2048**3 / _timed(workloads.ours("matmul"), seconds)["step_ms"] / 1e6
    device = f"{jax.device_count()} x {jax.devices()[0].device_kind} ({platform.machine()})"
    return {"device": device, "cores": os.cpu_count(), "jax": jax.__version__, "matmul_gflops": rate}


def _ours(name: str, seconds: float) -> dict[str, Any]:
    reuse_freed_memory()
    from zs3d_jax.experiments import workloads

    if name == "room":
        call, points = workloads.whole_room()
        return _timed(call, seconds) | {"points": points}
    if name == "loop":
        bare = _timed(workloads.ours("pointnet_max"), seconds)
        inside = 1000 * workloads.loop_seconds("pointnet_max", LOOP_STEPS)
        return bare | {"step_ms": inside, "over_bare_step": inside / bare["step_ms"]}
    row = _timed(workloads.ours(name), seconds)
    return row | {"gflop": workloads.product_flops(name) / 1e9} if name in NETWORKS else row


def _peer(name: str, peer: str, seconds: float) -> dict[str, Any]:
    if peer == "tuned":
        reuse_freed_memory()
    from zs3d_jax.experiments import workloads

    try:
        return _timed(workloads.peer(name, compiled=peer == "compiled"), seconds)
    except Exception as error:  # PyTorch's own exceptions do not all survive the trip between processes.
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


def _timed(call: Callable[[], object], seconds: float) -> dict[str, Any]:
    """The median call. What the first call takes beyond that is compilation."""
    times: list[float] = []
    while len(times) <= LEAST_CALLS or sum(times[1:]) < seconds:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    median = statistics.median(times[1:])
    return {"step_ms": 1000 * median, "compile_s": max(times[0] - median, 0), "peak_mb": peak_megabytes()}
