"""Time the networks at the papers' sizes, beside the usual PyTorch form."""

import dataclasses
import json
from collections.abc import Sequence

from zs3d_jax.experiments.benchmark import WORKLOADS, benchmark, benchmark_text
from zs3d_jax.io import flags
from zs3d_jax.io.settings import Settings, listed, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    workloads: str = setting("", f"Some of {', '.join(WORKLOADS)}. Default: all.")
    peers: str = setting("eager", "Any of eager, compiled, and tuned (eager with our allocator setting).")
    seconds: float = setting(4.0, "The least time to measure each for.", least=0)
    json: bool = setting(False, "Print the times as JSON.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options))
    results = benchmark(listed(options.workloads) or WORKLOADS, listed(options.peers), options.seconds)
    print(json.dumps(results, indent=1) if options.json else benchmark_text(results))
