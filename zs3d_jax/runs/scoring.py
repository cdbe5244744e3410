"""Scores a run. Refuses unseen classes or test rooms that it was trained on."""

import dataclasses
import functools
import os
from collections.abc import Collection
from typing import Any

from zs3d_jax.data.datasets import open_dataset
from zs3d_jax.data.splits import Split, class_table, load_split
from zs3d_jax.data.store import Rooms
from zs3d_jax.evaluation.protocol import Dataset, EvaluationSet, chosen_split, task_of
from zs3d_jax.evaluation.scoring import Job, Scoring
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.io.downloads import dataset_path
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.progress import log
from zs3d_jax.methods import is_own
from zs3d_jax.runs import borrowing
from zs3d_jax.runs.recognising import check_rooms, is_same_data
from zs3d_jax.runs.record import read_record
from zs3d_jax.runs.run import Run
from zs3d_jax.runs.settings import RunSettings
from zs3d_jax.runtime.workdir import Workdir


def open_data(data: str | os.PathLike, up_axis: str = "", units: str = "") -> Dataset:
    return open_dataset(dataset_path(os.fspath(data)), up_axis=up_axis or None, units=units or None)


def plan_scoring(run: Run, dataset: Dataset, options: EvaluationSettings) -> Scoring:
    method, joint = run.method, run.settings.joint if options.joint is None else options.joint
    if task_of(dataset) != method.task:
        raise InputError(f"This run is for {method.task}, and {dataset.name} is not. Give other --data.")
    is_own_data = _is_own_data(run, dataset, options)
    if run.split.is_validation and (not is_own_data or options.split or options.unseen or options.test_rooms):
        raise InputError(
            f"{run.workdir.path} was trained with --validate, so it is scored on its own held-out items alone. "
            "Train a run without that flag for any other scores."
        )
    own_rooms = list(run.data["test_rooms"]) if is_own_data else []
    # The seen side is the run's own. A class of the data that is on neither side is not scored.
    seen = None if method.reads_unseen_labels else run.split.seen
    test = EvaluationSet.of(
        dataset, _split(run, dataset, options), options.test_rooms or own_rooms or "", seen
    )
    if not method.reads_unseen_labels:
        fix = "Choose another split, or train a run on this one."
        borrowing.check_unseen(run.workdir, [*run.backbone.labels, *run.labels], test.unseen, fix)
    if isinstance(dataset, Rooms):
        tested, fix = [dataset.ids[row] for row in test.items], "Name other rooms in --test_rooms."
        for sizes, is_same in ((run.data["training_rooms"], is_own_data), (run.backbone.rooms, False)):
            check_rooms(run.workdir, sizes, run.data["room_digests"], dataset, tested, is_same, fix)
    facts = {"method": run.settings.method, "vectors": run.lexicon.description, "seed": method.seed}
    facts |= {"max_steps": method.max_steps or run.backbone.max_steps}
    facts |= {"shared_backbone": bool(run.settings.backbone_from), **method.protocol()}
    return Scoring.of(test, run.naming, dataclasses.replace(options, joint=joint), facts)


def run_job(run: Run, options: EvaluationSettings, dataset: Dataset | None = None, **changes: Any) -> Job:
    """`changes` are settings of the method that only affect scoring."""
    own = run.method.values("scoring")
    for name in changes.keys() - own.keys():
        if name in RunSettings.flags() | run.method.flags():
            raise InputError(f"--{name} affects training, so `evaluate` cannot change it. Train another run.")
        raise InputError(f"Unknown setting {name}{suggestion(name, [*own, *EvaluationSettings.flags()])}.")
    run = dataclasses.replace(run, method=dataclasses.replace(run.method, **changes))
    scoring = plan_scoring(run, dataset or _data_to_score(run, options), options)
    if changed := {name: value for name, value in changes.items() if value != own[name]}:
        scoring = dataclasses.replace(scoring, protocol=scoring.protocol | {"changed": changed})
    return Job(
        scoring.test,
        functools.partial(scoring.score, run.predictor(options.use_pictures)),
        run.method.values(),
    )


def without_training_flags(given: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """What `evaluate`, whose flags are the `known` ones, takes from a flagfile.

    A run has a record of its training, so little is taken from a flagfile that is for `train`.
    """
    if not (for_training := sorted(given.keys() - known)):
        return given
    if not given.get("workdir"):
        raise InputError(
            f"The flagfile has --{for_training[0]}, which is for `train`. Give its run as --workdir."
        )
    log.info("The flagfile is for `train`, so the run is scored as it was trained.")
    has_moved = not os.path.exists(read_record(Workdir.at(given["workdir"]))["config"]["data"])
    kept = set(known) - RunSettings.flags().keys() - {"batch_size"}
    kept |= {"method"} if is_own(given.get("method", "")) else set()
    kept |= {"data", "up_axis", "units"} if has_moved else set()
    return {name: value for name, value in given.items() if name in kept}


def _is_own_data(run: Run, dataset: Dataset, options: EvaluationSettings) -> bool:
    return is_same_data(run.workdir, run.data, dataset, os.path.abspath(options.data or run.settings.data))


def _split(run: Run, dataset: Dataset, options: EvaluationSettings) -> Split:
    if options.split or options.unseen:
        return chosen_split(options.split, options.unseen, dataset)
    try:
        class_table(run.split, dataset)
    except InputError as error:
        if dataset.default_split:
            return load_split("", dataset)
        raise InputError(
            f"{error} To score other classes than the run's, list them as --unseen=a,b."
        ) from None
    return run.split


def _data_to_score(run: Run, options: EvaluationSettings) -> Dataset:
    settings = run.settings
    if options.data and os.path.abspath(options.data) != settings.data:
        return open_data(options.data, options.up_axis, options.units)
    if not os.path.exists(settings.data):
        raise InputError(f"The run's data is no longer at {settings.data!r}. Give its place as --data.")
    dataset = open_data(settings.data, options.up_axis or settings.up_axis, options.units or settings.units)
    if not options.data and not _is_own_data(run, dataset, options):
        raise InputError(
            f"{settings.data} has changed since training. To score it as it is now, give it as --data."
        )
    return dataset
