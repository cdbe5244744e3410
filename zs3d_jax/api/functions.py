"""The commands as Python functions. Their keyword arguments are the commands' flags."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import Any

from zs3d_jax.api.model import Model
from zs3d_jax.data import splits
from zs3d_jax.evaluation.other_tools import their_job
from zs3d_jax.evaluation.protocol import Dataset, EvaluationSet, chosen_split, task_of
from zs3d_jax.evaluation.scoring import Job, Scoring
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import suggestion
from zs3d_jax.methods import PRETRAINED, pretrained_for
from zs3d_jax.methods.method import Method, Predictor
from zs3d_jax.runs import training
from zs3d_jax.runs.run import Location, open_run
from zs3d_jax.runs.scored import score_into
from zs3d_jax.runs.scoring import open_data, run_job
from zs3d_jax.runs.settings import preset_flags
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.loop import deterministic_steps
from zs3d_jax.runtime.memory import reuse_freed_memory
from zs3d_jax.runtime.startup import library_call
from zs3d_jax.semantics.vocabulary import Naming

MethodSource = str | type[Method]


def tune_process() -> None:
    """Makes training on a CPU as fast as the command's. Call it before JAX first computes; it cannot be undone.

    Each core becomes a JAX device, and the allocator keeps freed memory. No other function changes the process.
    """
    devices.split_cpu()
    reuse_freed_memory()


@library_call()
def load(workdir: Location, *, method: MethodSource = "", use_pictures: bool | None = None) -> Model:
    """A trained run's model. A run of your own method needs that `method` again.

    By default, a run of our method adds the pretrained model when it is asked about a name that it did not learn.
    """
    run = open_run(workdir, _method_name(method))
    task, predictor = run.method.task, run.predictor()  # Read now, so that the folder may go.
    if not (run.method.adds_pictures if use_pictures is None else use_pictures):
        return Model({task: lambda: (predictor, run.naming)})
    # With pictures, no name needs a word vector, and a shape's new names go to the image-text model alone.
    naming = dataclasses.replace(
        run.naming, lexicon=None if task == "objects" else run.lexicon, needs_vectors=False
    )
    join = run.joining(predictor)
    joined = Model({task: lambda: (join(), naming)})
    return joined if use_pictures else Model({task: lambda: (predictor, run.naming)}, joined)


def pretrained() -> Model:
    """The model that needs no training, for shapes and scans. Its first use downloads the image model."""
    return Model({task: functools.partial(_load_pretrained, task) for task in PRETRAINED})


def load_dataset(path: Location, *, up_axis: str = "", units: str = "") -> Dataset:
    """A dataset's folder, a prepared file, or `modelnet40`, as `Shapes` or `Rooms`."""
    return open_data(path, up_axis, units)


def load_split(dataset: Dataset, split: Location = "", *, unseen: Any = "") -> splits.Split:
    """A shipped split or a file; or the `unseen` names; or by default the dataset's own."""
    return chosen_split(_as_flag(split), _as_flag(unseen), dataset)


@library_call()
def train(
    data: Location | Dataset,
    workdir: Location,
    *,
    method: MethodSource = "",
    flagfile: Location = "",
    exact_resume: bool = False,
    **flags: Any,
) -> dict[str, Any]:
    """Trains or resumes a run, and returns its scores. `load(workdir)` then gives the model."""
    given = (preset_flags(os.fspath(flagfile)) if flagfile else {}) | _as_flags(flags)
    given |= {"method": _method_name(method)} if method else {}
    if not isinstance(data, Dataset):
        given["data"] = os.fspath(data)
        data = open_data(data, given.get("up_axis", ""), given.get("units", ""))
    with deterministic_steps(exact_resume):
        return training.train(training.plan(given, workdir, data), data)


@library_call()
def evaluate(
    workdir: Location = "",
    *,
    data: Location | Dataset = "",
    method: MethodSource = "",
    predictions: Location = "",
    names_only: bool = False,
    out: Location = "",
    **flags: Any,
) -> dict[str, Any]:
    """The scores of a run, of another tool's `predictions`, or with neither, of the pretrained model.

    The folder `out` gets them too, with each item's score for every name.
    """
    changes = _as_flags(
        {name: value for name, value in flags.items() if name not in EvaluationSettings.flags()}
    )
    dataset = data if isinstance(data, Dataset) else None
    options = EvaluationSettings.from_flags(_as_flags(flags if dataset else flags | {"data": data}))
    if workdir and predictions:
        raise InputError("--workdir and --predictions both say what to score. Give one of them.")
    if names_only and not predictions:
        raise InputError("--names_only describes another tool's --predictions. Remove it.")
    if workdir:
        job = run_job(open_run(workdir, _method_name(method)), options, dataset, **changes)
    elif unknown := sorted(changes):
        raise InputError(f"Unknown setting {unknown[0]}{suggestion(unknown[0], EvaluationSettings.flags())}.")
    elif not data:
        raise InputError(
            "--workdir or --data is missing. Give a run, or data for the pretrained model or --predictions."
        )
    else:
        dataset = dataset or open_data(options.data, options.up_axis, options.units)
        unseen = options.unseen or ("" if options.split or dataset.default_split else "none")
        test = EvaluationSet.of(dataset, chosen_split(options.split, unseen, dataset), options.test_rooms)
        job = their_job(predictions, test, names_only) if predictions else _pretrained_job(test, options)
    return score_into(out, job) if out else job.score(None).results


def _pretrained_job(test: EvaluationSet, options: EvaluationSettings) -> Job:
    predictor, naming = _load_pretrained(task_of(test.dataset))
    scoring = Scoring.of(test, naming, options, {"method": "pretrained"})
    return Job(test, functools.partial(scoring.score, predictor))


def _load_pretrained(task: str) -> tuple[Predictor, Naming]:
    return pretrained_for(task).load()


def _method_name(method: MethodSource) -> str:
    return method if isinstance(method, str) else f"{method.__module__}:{method.__qualname__}"


def _as_flags(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _as_flag(value) for name, value in values.items() if value is not None}


def _as_flag(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ",".join(map(os.fspath, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
