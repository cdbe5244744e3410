"""Plans a run, and trains it in its folder."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from zs3d_jax.data.datasets import scored_rooms
from zs3d_jax.data.splits import Split, class_table, scored_shapes
from zs3d_jax.data.store import Shapes
from zs3d_jax.data.training import TrainingRooms, TrainingShapes
from zs3d_jax.evaluation import validation
from zs3d_jax.evaluation.protocol import Dataset, chosen_split, task_of
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.io.downloads import dataset_path
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.npz import npz_bytes
from zs3d_jax.io.progress import log
from zs3d_jax.runs import borrowing
from zs3d_jax.runs.recognising import is_same_data, room_digests
from zs3d_jax.runs.record import RECORD, SAMPLES, Origin, read_record, sketch
from zs3d_jax.runs.resuming import claimed, with_former_defaults
from zs3d_jax.runs.run import Location, Run, learnt_classes
from zs3d_jax.runs.scored import write_results
from zs3d_jax.runs.scoring import plan_scoring
from zs3d_jax.runs.settings import RunSettings, configured
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.semantics.hints import read_hints
from zs3d_jax.semantics.lexicon import Lexicon


def plan(
    flags: Mapping[str, Any],
    workdir: Location,
    dataset: Dataset,
    build_lexicon: Callable[[str, Sequence[str], Sequence[str]], Lexicon] = Lexicon.build,
) -> Run:
    """Checks every input, and writes nothing."""
    flags = with_former_defaults(flags, Workdir.at(workdir))
    settings, method = configured(flags, task_of(dataset), dataset.name)
    if settings.data:  # So that `evaluate` finds the data from any directory.
        settings = dataclasses.replace(settings, data=os.path.abspath(dataset_path(settings.data)))
    split = chosen_split(settings.split, settings.unseen, dataset)
    if not split.seen:
        raise InputError(f"The split {split.name} leaves no seen class to train on. List fewer names.")
    if settings.validate:
        split = _held_out(split, dataset, settings, method.seed, Workdir.at(workdir))
    data = _data_record(dataset, settings, split, Workdir.at(workdir))
    names, learnt = split.seen + split.unseen, learnt_classes(method, split)
    labels = list(dict.fromkeys([*(name.label for name in names), *dataset.classes]))
    hints = read_hints(settings.hints, method.task, labels) if settings.hints not in ("", "none") else None
    lexicon = build_lexicon(settings.vectors, *(tuple(name.words for name in own) for own in (names, learnt)))
    origin = Origin(
        method=settings.method,
        seed=method.seed,
        labels=[name.label for name in learnt],
        vectors=sketch(lexicon.embed([name.words for name in learnt])) if method.head == "words" else [],
        data=data["fingerprint"],
        rooms=data["training_rooms"],
        max_steps=method.max_steps,
    )
    run = Run(Workdir.at(workdir), settings, method, split, lexicon, hints, data, origin)
    if settings.backbone_from:
        run = borrowing.borrowing(run, dataset)
    return dataclasses.replace(run, method=run.method.checked(training_data(run, dataset)))


def _held_out(split: Split, dataset: Dataset, settings: RunSettings, seed: int, workdir: Workdir) -> Split:
    """A run that resumes keeps its fold, even if a later catalogue would give another."""
    began = Split.from_json(read_record(workdir)["split"]) if workdir.has(RECORD) else split
    if began.is_validation and set(began.seen + began.unseen) == set(split.seen):
        return began
    if isinstance(dataset, Shapes):
        return validation.held_out_split(split, validation.held_shape_classes(split, seed))
    is_training = ~scored_rooms(dataset, settings.test_rooms, split.test_area)
    return validation.held_out_split(split, validation.held_room_classes(split, dataset, is_training, seed))


def _data_record(dataset: Dataset, settings: RunSettings, split: Split, workdir: Workdir) -> dict[str, Any]:
    """A run that resumes on its own data keeps its first record of it, even if that is now converted differently."""
    began = read_record(workdir)["data"] if workdir.has(RECORD) else {}
    if began and not is_same_data(workdir, began, dataset, settings.data):
        began = {}
    if began and began["source"] is None and began["fingerprint"] != dataset.fingerprint:
        log.warning(
            "%s kept no digest of its data's files, and %s fits all that it did keep, so it carries on. "
            "If you have changed the data, choose another --workdir.",
            workdir.path,
            dataset.name,
        )
    data = {
        "name": dataset.name,
        "fingerprint": began.get("fingerprint", dataset.fingerprint),
        "source": dataset.source.digest if dataset.source else began.get("source"),
        "generated": dataset.generated,
        "classes": list(dataset.classes),
    }
    if isinstance(dataset, Shapes):
        return data | {"has_colour": False, "training_rooms": {}, "test_rooms": {}, "room_digests": []}
    sizes = dict(zip(dataset.ids, dataset.sizes.tolist(), strict=True))
    sizes |= began["training_rooms"] | began["test_rooms"] if began else {}
    is_test = scored_rooms(dataset, settings.test_rooms, split.test_area)
    is_scored = validation.validation_rooms(split, dataset, ~is_test) if split.is_validation else is_test
    training, test = (
        {dataset.ids[row]: sizes[dataset.ids[row]] for row in np.flatnonzero(rows)}
        for rows in (~is_test & ~is_scored, is_scored)
    )
    return data | {
        "has_colour": dataset.has_colour and began.get("has_colour", True),
        "training_rooms": training,
        "test_rooms": test,
        "room_digests": room_digests(dataset, training),
    }


def training_data(run: Run, dataset: Dataset) -> TrainingShapes | TrainingRooms:
    """The one place where training reads labels: test items and unseen classes go no further."""
    labels = np.append(run.vocabulary.seen_index, -1)[class_table(run.split, dataset)]
    if isinstance(dataset, Shapes):
        shapes = TrainingShapes(dataset.points, labels[dataset.labels], len(run.labels))
        shapes = shapes[~dataset.is_test & ~scored_shapes(run.split, dataset) & (shapes.labels >= 0)]
        if len(np.unique(shapes.labels)) < 2:
            raise InputError(
                f"{dataset.name} has training shapes for fewer than two seen classes of the split {run.split.name}. "
                "Train on the dataset of the seen classes, then score this one with `evaluate --data`."
            )
        return shapes
    rows = np.flatnonzero(np.isin(dataset.ids, list(run.data["training_rooms"])))
    rooms = TrainingRooms.from_dataset(dataset, rows, labels, len(run.labels))
    rooms = dataclasses.replace(rooms, has_colour=run.data["has_colour"])
    if np.count_nonzero(rooms.counts.sum(0)) < 2:
        raise InputError(
            f"The {len(rooms)} training rooms of {dataset.name} have labels of fewer than two seen "
            "classes. Add labelled rooms, or name fewer in --test_rooms."
        )
    return rooms


def train(run: Run, dataset: Dataset) -> dict[str, Any]:
    """Trains or resumes a planned run, scores it, and writes its results."""
    scoring = plan_scoring(run, dataset, EvaluationSettings())
    data = training_data(run, dataset)
    if isinstance(data, TrainingRooms) and not (totals := data.counts.sum(0)).all():
        log.warning(
            "No training room has %s, so that cannot be learnt.", ", ".join(np.array(run.labels)[totals == 0])
        )
    with claimed(run):
        if run.settings.backbone_from:
            borrowing.copy_stages(run)
        run.method.train(data, run.vocabulary, run.stages)
        scored = scoring.score(run.predictor())
        devices.on_leader(lambda: run.workdir.write(SAMPLES, npz_bytes(scored.samples)))
        write_results(run.workdir, scored)
    return scored.results
