"""Times each workload beside its peers. Every measurement has a fresh process, for its peak memory."""

import dataclasses
import importlib.util
import multiprocessing
import platform
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.experiments import jobs
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import Settings, listed, setting
from zs3d_jax.runtime.memory import peak_megabytes, reuse_freed_memory
from zs3d_jax.runtime.threads import usable_cores

Row = dict[str, Any]

NETWORKS = ("pointnet_max", "edgeconv_max", "dgcnn_scene", "dgcnn_scene_inference")
ENCODERS = ("encoder", "encoder_exact")  # With merged tokens, as for shapes; and without, as for scans.
JOBS = ("shapes", "scan", "building")
WORKLOADS = (*NETWORKS, *ENCODERS, "gan", "room", "loop", *JOBS)
MIN_CALLS = 3  # After the first, which compiles.
LOOP_STEPS = 200


class Peer(NamedTuple):
    title: str
    packages: tuple[str, ...]
    workloads: tuple[str, ...]


# All but the first run with `reuse_freed_memory`, as we do.
PEERS = {
    "eager": Peer("PyTorch, as it comes", ("torch",), NETWORKS),
    "tuned": Peer("PyTorch", ("torch",), NETWORKS),
    "compiled": Peer("torch.compile", ("torch",), NETWORKS),
    "onnx": Peer("ONNX Runtime", ("torch", "onnx", "onnxruntime"), ("dgcnn_scene_inference",)),
    "transformers": Peer("transformers", ("torch", "transformers"), (*ENCODERS, "shapes")),
    "bfloat16": Peer("transformers, bfloat16", ("torch", "transformers"), (*ENCODERS, "shapes")),
}


@dataclasses.dataclass(frozen=True)
class BenchmarkSettings(Settings):
    workloads: str = setting("", f"Some of {', '.join(WORKLOADS)}. Default: all.")
    peers: str = setting(",".join(PEERS), "Those to time, if they are installed.")
    seconds: float = setting(4.0, "The least time to measure each step for.", least=0)
    shapes: str = setting(
        "", "For that job: a folder with a folder of files for each name. Default: generated."
    )
    scan: str = setting("", "For that job: a scan's file. Default: a generated room.")
    workdir: str = setting("", "A run for the scan and building jobs. Default: the pretrained model.")


def benchmark(settings: BenchmarkSettings) -> Row:
    names, peers = listed(settings.workloads) or WORKLOADS, listed(settings.peers)
    for flag, given, known in (("workloads", names, WORKLOADS), ("peers", peers, PEERS)):
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"--{flag}: {unknown[0]!r} is unknown. Choose from: {', '.join(known)}.")
    for flag in ("shapes", "scan", "workdir"):
        if (path := getattr(settings, flag)) and not Path(path).expanduser().exists():
            raise InputError(f"There is nothing at --{flag}={path}. Check the path.")
    peers = [peer for peer in peers if set(names) & set(PEERS[peer].workloads) and _is_installed(peer)]
    machine, results = _isolated(_machine, settings.seconds), {}
    for name in names:
        log.info("Timing %s", name)
        own_peers = [peer for peer in peers if name in PEERS[peer].workloads]
        row = (_job if name in JOBS else _step)(name, own_peers, settings)
        for other in row.get("peers", {}).values():
            if "error" not in other and "error" not in row:
                other["ratio"] = other["step_ms"] / row["step_ms"]
        if "gflop" in row:
            row["matmul_share"] = row["gflop"] / (row["step_ms"] / 1000) / machine["matmul_gflops"]
        results[name] = row | {"best_peer_ratio": best_peer_ratio(name, row.get("peers", {}))}
    return {"machine": machine, "workloads": results}


def best_peer_ratio(name: str, timed: dict[str, Row]) -> float | None:
    """None unless every peer of the workload ran, since the missing one may be the best."""
    ratios: list[Any] = [timed.get(key, {}).get("ratio") for key in PEERS if name in PEERS[key].workloads]
    return min(ratios) if ratios and None not in ratios else None


def benchmark_text(results: Row) -> str:
    notes = {
        "best_peer_ratio": "{:.2f} times as fast as the best peer",
        "ratio": "ours is {:.2f} times as fast",
        "matmul_share": "{:.0%} of the matmul rate",
        "points": "{:,} points",
        "files": "{:,} files",
        "top1": "{:.1f}% right",
        "over_bare_step": "{:.2f} times the bare pointnet_max step",
        "over_command": "Python takes {:.2f} times as long",
    }

    def line(title: str, row: Row) -> str:
        if "error" in row:
            return f"{title:26}failed: {row['error']}"
        said = "; ".join(text.format(row[key]) for key, text in notes.items() if row.get(key) is not None)
        compiling = f"{row['compile_s']:.1f}" if "compile_s" in row else ""
        return f"{title:26}{row['step_ms']:9.1f}{compiling:>11}{row['peak_mb']:9.0f}  {said}".rstrip()

    lines = [
        "{device}, {cores} cores, JAX {jax}; matmul {matmul_gflops:.0f} GFLOP/s".format(**results["machine"]),
        f"\n{'':26}{'ms':>9}{'compile s':>11}{'peak MB':>9}",
    ]
    for name, row in results["workloads"].items():
        lines.append(line(name, row))
        lines += [line(f"  {PEERS[peer].title}", other) for peer, other in row.get("peers", {}).items()]
    return "\n".join(lines)


def _is_installed(peer: str) -> bool:
    missing = [name for name in PEERS[peer].packages if not importlib.util.find_spec(name)]
    if missing:
        log.warning("The peer `%s` needs %s. `make benchmark` installs it.", peer, " and ".join(missing))
    return not missing


def _step(name: str, peers: Sequence[str], settings: BenchmarkSettings) -> Row:
    from zs3d_jax.experiments import workloads

    row = _isolated(_ours, name, settings.seconds)
    if any(name in peer.workloads for peer in PEERS.values()):
        # Made here, so that a peer's process does not pay for JAX's memory.
        given = name, workloads.batch_of(name), workloads.VECTORS, settings.seconds
        row["peers"] = {peer: _attempted(_isolated, _peer, peer, *given) for peer in peers}
    return row


def _job(name: str, peers: Sequence[str], settings: BenchmarkSettings) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        if name == "scan":
            return _attempted(jobs.label_scan, settings.scan, settings.workdir, Path(scratch))
        if name == "building":
            return _attempted(jobs.draw_building, settings.workdir, Path(scratch))
        folder = Path(settings.shapes).expanduser() if settings.shapes else jobs.write_shapes(Path(scratch))
        row = _attempted(jobs.name_shapes, folder)
        return row | {"peers": {peer: _attempted(jobs.name_shapes_by_peer, peer, folder) for peer in peers}}


def _attempted(measure: Callable[..., Row], *arguments: Any) -> Row:
    """torch.compile needs a C++ compiler, a peer may run out of memory, and a job needs a download."""
    try:
        return measure(*arguments)
    except RuntimeError as error:
        return {"error": str(error).splitlines()[0]}


def _isolated(function: Callable[..., Row], *arguments: Any) -> Row:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _machine(seconds: float) -> Row:
    reuse_freed_memory()
    import jax

    from zs3d_jax.experiments import workloads

    rate = 2 * 2048**3 / _timed(workloads.ours("matmul"), seconds)["step_ms"] / 1e6
    device = f"{jax.device_count()} x {jax.devices()[0].device_kind} ({platform.machine()})"
    return {"device": device, "cores": usable_cores(), "jax": jax.__version__, "matmul_gflops": rate}


def _ours(name: str, seconds: float) -> Row:
    reuse_freed_memory()
    from zs3d_jax.experiments import workloads
    from zs3d_jax.runtime import devices

    devices.split_cpu()
    if name == "room":
        call, points = workloads.whole_room()
        return _timed(call, seconds) | {"points": points}
    if name == "loop":
        bare = _timed(workloads.ours("pointnet_max"), seconds)
        inside = 1000 * workloads.loop_seconds("pointnet_max", LOOP_STEPS)
        return bare | {"step_ms": inside, "over_bare_step": inside / bare["step_ms"]}
    row = _timed(workloads.ours(name), seconds)
    return row | {"gflop": workloads.product_flops(name) / 1e9} if name in NETWORKS else row


def _peer(peer: str, name: str, batch: Any, vectors: Any, seconds: float) -> Row:
    if peer != "eager":
        reuse_freed_memory()
    try:
        from zs3d_jax.experiments import torch_peer

        return _timed(torch_peer.runner(peer, name, batch, vectors), seconds)
    except Exception as error:  # PyTorch's own exceptions do not all survive the trip between processes.
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


def _timed(call: Callable[[], object], seconds: float) -> Row:
    """The median call. What the first call takes beyond that is compilation."""
    times: list[float] = []
    while len(times) <= MIN_CALLS or sum(times[1:]) < seconds:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    median = statistics.median(times[1:])
    return {"step_ms": 1000 * median, "compile_s": max(times[0] - median, 0), "peak_mb": peak_megabytes()}
