"""Time the networks and whole jobs, beside PyTorch, ONNX Runtime and transformers."""

import dataclasses
import json
from collections.abc import Sequence

from zs3d_jax.experiments.benchmark import BenchmarkSettings, benchmark, benchmark_text
from zs3d_jax.io import flags
from zs3d_jax.io.settings import setting


@dataclasses.dataclass(frozen=True)
class Options(BenchmarkSettings):
    json: bool = setting(False, "Print the times as JSON.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options))
    results = benchmark(options)
    print(json.dumps(results, indent=1) if options.json else benchmark_text(results))
