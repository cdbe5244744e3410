"""Train a model, or resume one, and score it."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.cli.common import distributed_flag, print_results, start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.settings import Settings, TrainingSettings, setting
from zs3d_jax.methods import METHODS, shipped_methods
from zs3d_jax.runs.settings import RunSettings, parse_training

SUBJECTS = {"objects": "shapes", "scenes": "rooms"}


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    workdir: str = setting("", "The run's folder, local or gs://. The same command resumes it.")
    distributed: str = distributed_flag()
    exact_resume: bool = setting(False, "On a GPU: slower steps, which a resume repeats to the last bit.")
    json: bool = setting(False, "Print the scores as JSON.")


def describe() -> str:
    """The shared flags; then for each task, those of all its methods, and each method with its own."""
    parts = [f"  {'--flagfile':29} A file of flags, or a preset: {', '.join(flags.presets())}."]
    parts += [flags.describe(kind) for kind in (Options, RunSettings, TrainingSettings)]
    for task, subject in SUBJECTS.items():
        methods = dict(zip(METHODS[task], shipped_methods(task), strict=True))
        common = set.intersection(*(set(method.flags()) for method in methods.values()))
        first = next(iter(methods.values()))
        parts += [
            f"\nFor {subject}:",
            flags.describe(first, first.flags().keys() - common | TrainingSettings.flags().keys()),
        ]
        for name, method in methods.items():
            parts += [f"\n--method={name}, for {subject}. {method.__doc__}", flags.describe(method, common)]
    return "\n".join(filter(None, parts))


def run(arguments: Sequence[str]) -> None:
    start_jax(flags.peek(arguments, "distributed"))  # Before a user's method can touch a device.
    given = parse_training(arguments, Options)
    options, data = flags.build(Options, given, "workdir"), flags.build(RunSettings, given, "data").data
    from zs3d_jax.api.functions import train
    from zs3d_jax.runtime.devices import split_cpu

    split_cpu()
    rest = {name: value for name, value in given.items() if name not in (*Options.flags(), "data")}
    print_results(train(data, options.workdir, exact_resume=options.exact_resume, **rest), options.json)
