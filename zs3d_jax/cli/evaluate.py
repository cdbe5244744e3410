"""Score a trained run, the pretrained model, or another tool's labels."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from zs3d_jax.api.settings import method_setting
from zs3d_jax.cli.common import distributed_flag, print_results, start_jax
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import setting


@dataclasses.dataclass(frozen=True)
class Options(EvaluationSettings):
    workdir: str = setting("", "A run's folder, which is left unchanged. Default: the pretrained model.")
    method: str = method_setting()
    predictions: str = setting(
        "", "Another tool's labels for --data: a table of shapes, or a folder of rooms."
    )
    distributed: str = distributed_flag()
    json: bool = setting(False, "Print the scores as JSON.")


def run(arguments: Sequence[str]) -> None:
    direct = flags.on_command_line(arguments)
    given = flags.parse(direct, Options)
    start_jax(flags.peek(arguments, "distributed"))
    from zs3d_jax.api.functions import evaluate

    if len(direct) < len(arguments):
        given = _from_flagfiles(arguments) | given
    options = flags.build(Options, given).values()
    as_json, _ = options.pop("json"), options.pop("distributed")
    print_results(evaluate(**options), as_json)


def _from_flagfiles(arguments: Sequence[str]) -> dict[str, Any]:
    """A run has a record of its training, so little is taken from a flagfile that is for `train`."""
    from zs3d_jax.methods import is_own, own_method
    from zs3d_jax.runs.record import read_record
    from zs3d_jax.runs.settings import RunSettings, training_flags
    from zs3d_jax.runtime.workdir import Workdir

    method = flags.peek(arguments, "method")
    given = flags.parse(
        arguments, *training_flags(), *([own_method(method)] if is_own(method) else []), Options
    )
    if not (for_training := sorted(given.keys() - Options.flags().keys())):
        return given
    if not given.get("workdir"):
        raise InputError(
            f"The flagfile has --{for_training[0]}, which is for `train`. Give its run as --workdir."
        )
    log.info("The flagfile is for `train`, so the run is scored as it was trained.")
    has_moved = not os.path.exists(read_record(Workdir.at(given["workdir"]))["config"]["data"])
    kept = Options.flags().keys() - RunSettings.flags().keys() - {"batch_size"}
    kept |= ({"method"} if is_own(method) else set()) | ({"data", "up_axis", "units"} if has_moved else set())
    return {name: value for name, value in given.items() if name in kept}
