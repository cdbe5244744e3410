"""Score a trained run again, on its own data or on other data."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.cli import flags
from zs3d_jax.cli.common import distributed_flag, print_results, start_jax
from zs3d_jax.config import EvaluationConfig, setting


@dataclasses.dataclass(frozen=True)
class Options(EvaluationConfig):
    workdir: str = setting("", "The run's folder. Nothing in it is changed.")
    distributed: str = distributed_flag()
    json: bool = setting(False, "Print the scores as JSON.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "workdir")
    start_jax(options.distributed)
    from zs3d_jax import tasks

    print_results(tasks.evaluate(options.workdir, options), options.json)
