"""Score a trained run, the pretrained model, or another tool's labels."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.cli.common import distributed_flag, method_flag, print_results, start_jax
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.io import flags
from zs3d_jax.io.settings import setting


@dataclasses.dataclass(frozen=True)
class Options(EvaluationSettings):
    workdir: str = setting("", "A run's folder, which is left unchanged. Default: the pretrained model.")
    method: str = method_flag()
    predictions: str = setting(
        "", "Another tool's labels for --data: a table of shapes, or a folder of rooms."
    )
    distributed: str = distributed_flag()
    json: bool = setting(False, "Print the scores as JSON.")


def run(arguments: Sequence[str]) -> None:
    given = flags.build(Options, flags.parse(arguments, Options)).values()
    as_json = given.pop("json")
    start_jax(given.pop("distributed"))
    from zs3d_jax.api.functions import evaluate

    print_results(evaluate(**given), as_json)
