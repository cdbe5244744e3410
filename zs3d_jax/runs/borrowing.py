"""`--backbone_from`: a run starts from another's backbone, unless that would leak labels or rooms."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from zs3d_jax.data.splits import ClassName
from zs3d_jax.data.store import Rooms
from zs3d_jax.evaluation.protocol import Dataset
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.runs.recognising import check_rooms, is_same_data
from zs3d_jax.runs.record import RESULTS, Origin, read_record, same_vectors, sketch
from zs3d_jax.runs.run import Run
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.checkpoints import Checkpoints
from zs3d_jax.runtime.workdir import Workdir


def check_unseen(workdir: Workdir, learnt: Iterable[str], unseen: Iterable[ClassName], fix: str) -> None:
    keys = set(map(name_key, learnt))
    if leaked := [name.label for name in unseen if name_key(name.label) in keys]:
        raise InputError(
            f"The backbone of {workdir.path} was trained on labels of {', '.join(leaked)}, "
            f"which are unseen here, so the scores would not be zero-shot. {fix}"
        )


def borrowing(run: Run, dataset: Dataset) -> Run:
    """`run` with the backbone of the lender, the run of --backbone_from. The lender's method is never imported."""
    fix = "Leave out --backbone_from, or give another run."
    lender, method = Workdir.at(run.settings.backbone_from), run.method
    record = read_record(lender)
    theirs, names = Origin(**record["backbone"]), method.values("backbone").keys()
    if record["task"] != method.task:
        raise InputError(f"{lender.path} is a run for {record['task']}, not {method.task}. {fix}")
    if not method.reads_unseen_labels:
        check_unseen(lender, theirs.labels, run.split.unseen, fix)
    if isinstance(dataset, Rooms):
        digests, tested = record["data"]["room_digests"], list(run.data["test_rooms"])
        is_own = theirs.data == record["data"]["fingerprint"]  # The lender may have borrowed it too.
        is_same = is_own and is_same_data(lender, record["data"], dataset, run.settings.data)
        check_rooms(lender, theirs.rooms, digests, dataset, tested, is_same, fix)
        digests = sorted({*digests, *run.data["room_digests"]})
        run = dataclasses.replace(run, data=run.data | {"room_digests": digests})
    elif run.split.is_validation and not record["config"].get("validate"):
        raise InputError(f"{lender.path} was trained on the shapes that --validate scores. {fix}")
    if _is_twin(lender, record, run):
        return run.with_backbone(theirs)
    heads = ("any", "words" if theirs.vectors else "classes")
    if method.head not in heads or names - record["config"].keys():
        raise InputError(
            f"A backbone trained by --method={theirs.method} does not suit {run.settings.method}. {fix}"
        )
    if (
        theirs.vectors
        and theirs.labels == run.labels
        and not same_vectors(theirs.vectors, sketch(run.vocabulary.seen.vectors))
    ):
        raise InputError(f"The backbone of {lender.path} was trained with other --vectors. {fix}")
    settings = {name: record["config"][name] for name in names}
    if settings.get("colour") and not run.data["has_colour"]:
        raise InputError(f"The backbone of {lender.path} needs colour, and this data has none. {fix}")
    _checkpoints(lender, "backbone").final()
    return dataclasses.replace(run, method=dataclasses.replace(method, **settings)).with_backbone(theirs)


def copy_stages(run: Run) -> None:
    """Copies, so that the run outlives its lender. Later stages carry over only if they would come out the same."""
    lender = Workdir.at(run.settings.backbone_from)
    record, names = read_record(lender), ["backbone"]
    if _validated_on(record, run) == _validated_on(run.record(), run):
        # The latter are the folds' results.
        pattern = "*" if _is_twin(lender, record, run) else "rehearsal*_evidence"
        names += [path.name for path in (lender.path / "checkpoints").glob(pattern)]

    def copy() -> None:
        for name in names:
            theirs, ours = _checkpoints(lender, name), _checkpoints(run.workdir, name)
            if theirs.steps() and not ours.resume():
                ours.save(theirs.steps()[-1], theirs.final(), finished=True)

    devices.on_leader(copy)


def _validated_on(record: dict[str, Any], run: Run) -> tuple[Any, ...]:
    """All that a validation fold depends on. A fold never sees unlabelled points."""
    unread = {"use_unlabelled", "adapt_steps", *run.method.values("scoring")}
    names = ["method", *(run.method.flags().keys() - unread)]
    settings = {name: record["config"].get(name) for name in names}
    labels = [name["label"] for name in record["split"]["seen"]]
    return settings, labels, record["data"]["fingerprint"], record["data"]["training_rooms"]


def _is_twin(lender: Workdir, record: dict[str, Any], run: Run) -> bool:
    """Whether the lender is finished, and differs only in settings that training never reads."""
    ours = run.record()
    changed = {name for name, value in run.method.values().items() if record["config"].get(name) != value}
    return (
        lender.has(RESULTS)
        and changed <= run.method.values("scoring").keys()
        and _validated_on(record, run) == _validated_on(ours, run)
        and (record["split"]["unseen"], record["hints"]) == (ours["split"]["unseen"], ours["hints"])
        and same_vectors(record["vectors"]["sketch"], ours["vectors"]["sketch"])
    )


def _checkpoints(workdir: Workdir, stage: str) -> Checkpoints:
    return Checkpoints(workdir.path / "checkpoints" / stage)
