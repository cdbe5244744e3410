"""Train, evaluate and load, for either task: the data or the run tells which."""

import dataclasses
import io
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax import reuse, runs
from zs3d_jax.config import EvaluationConfig, RunConfig
from zs3d_jax.data.datasets import open_dataset, scored_rooms
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.io.downloads import dataset_path
from zs3d_jax.io.errors import InputError
from zs3d_jax.objects.config import ObjectConfig
from zs3d_jax.objects.evaluate import evaluate_shapes
from zs3d_jax.objects.predict import ShapeModel
from zs3d_jax.objects.train import check_shapes, train_shapes
from zs3d_jax.runs import Backbone, Run
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.evaluate import evaluate_rooms
from zs3d_jax.scenes.predict import RoomModel
from zs3d_jax.scenes.train import check_rooms, train_rooms
from zs3d_jax.semantics.hints import read_hints
from zs3d_jax.semantics.lexicon import Lexicon
from zs3d_jax.trials import chosen_split, plan_trial, room_sizes

Dataset = Shapes | Rooms
Location = str | os.PathLike


class Task(NamedTuple):
    config: type[RunConfig]
    check: Callable[..., None]
    train: Callable[..., None]
    model: Callable[..., Any]
    evaluate: Callable[..., tuple[dict[str, Any], dict[str, Any]]]


TASKS = {
    "objects": Task(ObjectConfig, check_shapes, train_shapes, ShapeModel, evaluate_shapes),
    "scenes": Task(SceneConfig, check_rooms, train_rooms, RoomModel, evaluate_rooms),
}


def task_of(dataset: Dataset) -> Task:
    return TASKS["objects" if isinstance(dataset, Shapes) else "scenes"]


def open_data(data: str, up_axis: str = "", units: str = "m") -> Dataset:
    return open_dataset(dataset_path(data), up_axis=up_axis or None, units=units)


def open_run(workdir: Location) -> Run[Any]:
    return runs.open_run(workdir, [task.config for task in TASKS.values()])


def load(workdir: Location) -> Any:
    """A `ShapeModel` or a `RoomModel`, from a run's folder alone."""
    run = open_run(workdir)
    return TASKS[run.config.task].model(run)


def plan(
    config: Any,
    workdir: Location,
    dataset: Dataset,
    build_lexicon: Callable[[str, Sequence[str]], Lexicon] = Lexicon.build,
) -> Run[Any]:
    """Checks every input, and writes nothing."""
    split = chosen_split(config.split, config.unseen, dataset)
    data: dict[str, Any] = {fact: getattr(dataset, fact) for fact in ("name", "fingerprint", "generated")}
    data |= {"classes": list(dataset.classes), "has_colour": False, "training_rooms": {}, "test_rooms": {}}
    if isinstance(dataset, Rooms):
        is_test = scored_rooms(dataset, config.test_rooms, split.test_area)
        data |= {"training_rooms": room_sizes(dataset, ~is_test), "test_rooms": room_sizes(dataset, is_test)}
        data["has_colour"] = dataset.has_colour
        config = dataclasses.replace(config, colour=config.colour and dataset.has_colour)
    # So that `evaluate` finds the data from any directory.
    config = dataclasses.replace(config, data=os.path.abspath(dataset_path(config.data)))
    names = split.seen + split.unseen
    labels = list(dict.fromkeys([*(name.label for name in names), *dataset.classes]))
    hints = read_hints(config.hints, config.task, labels) if config.hints not in ("", "none") else None
    lexicon = build_lexicon(config.vectors, tuple(name.words for name in names))
    known = runs.known_classes(config, split)
    vectors = runs.sketch(lexicon.embed([name.words for name in known])) if config.has_word_head else []
    backbone = Backbone(
        config.method,
        config.seed,
        [name.label for name in known],
        vectors,
        dataset.fingerprint,
        data["training_rooms"],
        config.max_steps,
    )
    run = Run(Workdir.at(workdir), config, split, lexicon, hints, data, backbone)
    if config.backbone_from:
        run = reuse.borrowing(run, open_run(config.backbone_from))
    task_of(dataset).check(run, dataset)
    return run


def train(run: Run[Any], dataset: Dataset) -> dict[str, Any]:
    """Trains or resumes a planned run, scores it, and writes its results."""
    task = task_of(dataset)
    trial = plan_trial(run, dataset, EvaluationConfig())
    with run.claimed():
        if run.config.backbone_from:
            reuse.copy_stages(open_run(run.config.backbone_from), run)
        task.train(run, dataset)
        results, samples = task.evaluate(task.model(run), dataset, trial)
        archive = io.BytesIO()
        np.savez_compressed(archive, **samples)
        devices.on_leader(lambda: run.workdir.write(runs.SAMPLES, archive.getvalue()))
        devices.on_leader(lambda: run.workdir.write_json(runs.RESULTS, results))
    return results


def evaluate(workdir: Location, options: EvaluationConfig, dataset: Dataset | None = None) -> dict[str, Any]:
    run = open_run(workdir)
    dataset = dataset or _data_to_score(run, options)
    task = TASKS[run.config.task]
    if task_of(dataset) is not task:
        raise InputError(f"This run is for {run.config.task}, and {dataset.name} is not. Give other --data.")
    trial = plan_trial(run, dataset, options)
    return task.evaluate(task.model(run), dataset, trial)[0]


def _data_to_score(run: Run[Any], options: EvaluationConfig) -> Dataset:
    config = run.config
    if options.data and os.path.abspath(options.data) != config.data:
        return open_data(options.data, options.up_axis, options.units or "m")
    if not os.path.exists(config.data):
        raise InputError(f"The run's data is no longer at {config.data}. Give its place as --data.")
    dataset = open_data(config.data, options.up_axis or config.up_axis, options.units or config.units)
    if not options.data and dataset.fingerprint != run.data["fingerprint"]:
        raise InputError(
            f"{config.data} has changed since training. To score it as it is now, give it as --data."
        )
    return dataset
