"""Train a model, or resume one, and score it."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.cli import flags
from zs3d_jax.cli.common import distributed_flag, print_results, start_jax
from zs3d_jax.config import RunConfig, Settings, setting
from zs3d_jax.io.errors import InputError
from zs3d_jax.objects.config import ObjectConfig
from zs3d_jax.scenes.config import SceneConfig


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    workdir: str = setting("", "The run's folder, local or gs://. The same command resumes it.")
    task: str = setting(
        "", "Checked against the data, which tells the task.", choices=("", "objects", "scenes")
    )
    distributed: str = distributed_flag()
    json: bool = setting(False, "Print the scores as JSON.")


KINDS = (Options, ObjectConfig, SceneConfig)


def describe() -> str:
    shared = [field.name for field in dataclasses.fields(RunConfig) if field.name != "method"]
    return (
        f"  {'--flagfile':29} A file of flags, or a preset: {', '.join(flags.presets())}.\n"
        f"{flags.describe(Options)}\n{flags.describe(RunConfig, ['method'])}\n\n"
        f"For shapes:\n{flags.describe(ObjectConfig, shared)}\n\nFor rooms:\n{flags.describe(SceneConfig, shared)}"
    )


def run(arguments: Sequence[str]) -> None:
    given = flags.parse(arguments, *KINDS)
    options, shared = flags.build(Options, given, "workdir"), flags.build(RunConfig, given, "data")
    start_jax(options.distributed)
    from zs3d_jax import tasks

    dataset = tasks.open_data(shared.data, shared.up_axis, shared.units)
    kind = tasks.task_of(dataset).config
    if options.task not in ("", kind.task):
        raise InputError(
            f"The flags are for {options.task}, but {dataset.name} is data for {kind.task}. "
            f"Use a preset such as --flagfile={kind.task}_best."
        )
    known = {field.name for settings in (Options, kind) for field in dataclasses.fields(settings)}
    if foreign := sorted(given.keys() - known):
        raise InputError(
            f"--{foreign[0]} does not apply to {kind.task}, the task of {dataset.name}. Remove it."
        )
    run = tasks.plan(flags.build(kind, given), options.workdir, dataset)
    print_results(tasks.train(run, dataset), options.json)
