"""Name shapes, or label every point of a scan, with class names that you type."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from zs3d_jax.api.settings import ONLY_FOR_TASK, PredictSettings
from zs3d_jax.cli.common import distributed_flag, start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log

if TYPE_CHECKING:
    from zs3d_jax.api.model import Model


@dataclasses.dataclass(frozen=True)
class Options(PredictSettings):
    distributed: str = distributed_flag()


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "input")
    model, task = chosen_model(options, options.distributed)
    from zs3d_jax.cli.predicting import scans, shapes

    if options.edits:
        from zs3d_jax.live.saved import check_edits

        check_edits(Path(options.edits).expanduser())
        if options.classes or options.examples:
            log.warning(
                "The names and labels are those of --edits, so --classes and --examples are not used."
            )
        options = dataclasses.replace(options, classes="", examples="")
    model = model.for_names(options.classes or None, options.tags)
    if task == "objects":
        shapes.predict(model.shapes, options)
    else:
        scans.predict(model.rooms, options)


def chosen_model(options: PredictSettings, distributed: str = "") -> tuple["Model", str]:
    """The model that the flags ask for, and its task."""
    if not (options.workdir or options.task):
        raise InputError(
            "Give --task=objects or --task=scenes for the pretrained model, or a run as --workdir."
        )
    start_jax(distributed)
    from zs3d_jax.api.functions import load, pretrained

    if options.workdir:
        model = load(options.workdir, method=options.method, use_pictures=options.use_pictures)
    else:
        model = pretrained()
    task = options.task or next(iter(model.parts))
    if task not in model.parts:
        raise InputError(f"{options.workdir} is not a run for {task}. Leave out --task, or give another run.")
    of_other_tasks = [name for other, names in ONLY_FOR_TASK.items() if other != task for name in names]
    if unused := [name for name in of_other_tasks if getattr(options, name)]:
        raise InputError(f"--{unused[0]} does not apply to {task}. Remove it.")
    return model, task
