"""`--backbone_from`: a run starts from another's backbone, unless that would leak labels or rooms."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from zs3d_jax.data.splits import ClassName
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.runs import Run, same_vectors
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.loop import Stages


def check_unseen(run: Run[Any], unseen: Iterable[ClassName], fix: str) -> None:
    learnt = {name_key(label) for label in (*run.backbone.labels, *run.labels)}
    if leaked := [name.label for name in unseen if name_key(name.label) in learnt]:
        raise InputError(
            f"The backbone of {run.workdir.path} was trained on labels of {', '.join(leaked)}, "
            f"which are unseen here, so the scores would not be zero-shot. {fix}"
        )


def check_rooms(run: Run[Any], test_rooms: dict[str, int], fix: str) -> None:
    """Rooms are known by their name and their number of points."""
    trained = run.backbone.rooms | run.data["training_rooms"]
    if leaked := [name for name, size in test_rooms.items() if trained.get(name) == size]:
        raise InputError(f"{run.workdir.path} was trained on the test rooms {', '.join(leaked[:8])}. {fix}")


def borrowing(run: Run[Any], source: Run[Any]) -> Run[Any]:
    """`run` with the backbone of `source`, and its settings for it."""
    fix = "Leave out --backbone_from, or give another run."
    config, theirs = run.config, source.backbone
    if source.config.task != config.task:
        raise InputError(f"{source.workdir.path} is a run for {source.config.task}, not {config.task}. {fix}")
    lender = dataclasses.replace(source, data=source.data | {"training_rooms": {}})
    if config.method != "supervised":
        check_unseen(lender, run.split.unseen, fix)
    check_rooms(lender, run.data["test_rooms"], fix)
    if bool(theirs.vectors) != config.has_word_head:
        raise InputError(
            f"A backbone trained by --method={theirs.method} does not suit {config.method}. {fix}"
        )
    if theirs.labels == run.labels and not same_vectors(theirs.vectors, run.backbone.vectors):
        raise InputError(f"The backbone of {source.workdir.path} was trained with other --vectors. {fix}")
    settings = source.config.with_role("backbone")
    if settings.get("colour") and not run.data["has_colour"]:
        raise InputError(f"The backbone of {source.workdir.path} needs colour, and this data has none. {fix}")
    Stages(source.workdir).checkpoints("backbone").final()
    return dataclasses.replace(run, config=dataclasses.replace(config, **settings), backbone=theirs)


def copy_stages(source: Run[Any], run: Run[Any]) -> None:
    """Copies, so that the run outlives its source. Rehearsals carry over if they would be repeated."""
    same = _rehearsed_on(source) == _rehearsed_on(run)
    folder = source.workdir.path / "checkpoints"
    names = ["backbone", *(path.name for path in folder.glob("rehearsal*_evidence") if same)]

    def copy() -> None:
        for name in names:
            theirs, ours = Stages(source.workdir).checkpoints(name), Stages(run.workdir).checkpoints(name)
            if theirs.steps() and not ours.resume():
                ours.save(theirs.steps()[-1], theirs.final(), finished=True)

    devices.on_leader(copy)


def _rehearsed_on(run: Run[Any]) -> tuple[Any, ...]:
    settings = {name: value for name, value in vars(run.config).items() if name.startswith("rehearsal")}
    return run.labels, run.data["fingerprint"], run.data["training_rooms"], run.config.max_steps, settings
