"""Score a trained run, the pretrained model, or another tool's answers."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.api.settings import method_setting
from zs3d_jax.cli.common import distributed_flag, print_results, start_jax
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.io import flags
from zs3d_jax.io.settings import setting


@dataclasses.dataclass(frozen=True)
class Options(EvaluationSettings):
    workdir: str = setting("", "A run's folder, which is left unchanged. Default: the pretrained model.")
    method: str = method_setting()
    predictions: str = setting(
        "", "Another tool's labels or scores for --data: a file for shapes, or a folder for rooms."
    )
    names_only: bool = setting(
        False, "States that this tool used class names alone, so that it joins their tables."
    )
    out: str = setting("", "A folder for the results and each item's scores, which `report` reads as a run.")
    distributed: str = distributed_flag()
    json: bool = setting(False, "Print the scores as JSON.")


def run(arguments: Sequence[str]) -> None:
    start_jax(flags.peek(arguments, "distributed"))
    from zs3d_jax.api.functions import evaluate
    from zs3d_jax.runs.scoring import without_training_flags
    from zs3d_jax.runs.settings import parse_training

    direct = flags.on_command_line(arguments)
    given = parse_training(direct, Options, method=flags.peek(arguments, "method"))
    changes = {name: value for name, value in given.items() if name not in Options.flags()}
    if len(direct) < len(arguments):
        given = without_training_flags(parse_training(arguments, Options), Options.flags()) | given
    options = flags.build(Options, given).values() | changes
    as_json, _ = options.pop("json"), options.pop("distributed")
    print_results(evaluate(**options), as_json)
