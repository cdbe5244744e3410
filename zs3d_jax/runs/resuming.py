"""A folder holds one run. The same command resumes it, and any other is refused."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.runs import migrations
from zs3d_jax.runs.record import RECORD, VECTORS, Origin, read_record, same_vectors
from zs3d_jax.runs.run import Run
from zs3d_jax.runtime.devices import on_leader
from zs3d_jax.runtime.workdir import Workdir

IDENTITY = ("method", "backbone", "scoring")  # The roles of the settings that a resume must repeat.


def with_former_defaults(flags: Mapping[str, Any], workdir: Workdir) -> dict[str, Any]:
    """So that the command that began a run still resumes it, after a default has changed."""
    former = migrations.former_defaults(read_record(workdir)) if workdir.has(RECORD) else {}
    if kept := [f"--{name}={value}" for name, value in former.items() if name not in flags]:
        log.info("%s keeps its own %s.", workdir.path, " and ".join(kept))
    return former | dict(flags)


@contextlib.contextmanager
def claimed(run: Run) -> Iterator[None]:
    """Holds the folder, which is new or holds this same run. Otherwise nothing in it is touched."""
    with contextlib.ExitStack() as held:
        on_leader(lambda: _claim(run, held))
        yield


def _claim(run: Run, held: contextlib.ExitStack) -> None:
    workdir = run.workdir
    try:
        check_folder(run)
        held.enter_context(workdir.locked())
        check_folder(run)
        if not workdir.has(RECORD):
            workdir.write(VECTORS, run.lexicon.to_bytes())
        workdir.write_json(RECORD, run.record())  # On a resume too, since the inputs may have moved.
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot write in {workdir.path}: {error}. Choose another --workdir.") from None


def check_folder(run: Run) -> None:
    path = run.workdir.path
    if run.workdir.has(RECORD):
        if changes := _changes(run, read_record(run.workdir)):
            raise InputError(
                f"{path} holds a different run: {'; '.join(changes)}. "
                "Repeat its settings to resume it, or choose another --workdir."
            )
    elif path.exists() and (not path.is_dir() or _holds_other_files(run.workdir)):
        raise InputError(f"{path} exists and is not a run's folder. Choose a new or empty --workdir.")


def _changes(run: Run, old: dict[str, Any]) -> list[str]:
    new = run.record()
    if old["task"] != new["task"]:
        return [f"it is for {old['task']}, and this data is for {new['task']}"]
    changes = [
        f"--{name} was {old['config'][name]}, and is now {value}"
        for name, value in (run.settings.values("method") | run.method.values(*IDENTITY)).items()
        if old["config"].get(name, value) != value
    ]
    was, now = _contents(old), _contents(new)
    changed = [name for name in now if was[name] != now[name]]
    changed += [] if same_vectors(old["vectors"]["sketch"], new["vectors"]["sketch"]) else ["vectors"]
    for cause, effect in (("split", "vectors"), ("data", "test_rooms")):
        changed = [name for name in changed if name != effect or cause not in changed]
    changes += [f"the contents of --{name} changed" for name in changed]
    if not changes and not run.backbone.matches(Origin(**old["backbone"])):
        changes.append("--backbone_from gives another backbone")
    return changes


def _contents(record: dict[str, Any]) -> dict[str, Any]:
    return {
        "data": record["data"]["fingerprint"],
        "test_rooms": record["data"]["test_rooms"],
        "split": (record["split"]["seen"], record["split"]["unseen"]),
        "hints": record["hints"] and record["hints"]["rows"],
    }


def _holds_other_files(workdir: Workdir) -> bool:
    names = {entry.name for entry in workdir.path.iterdir()}
    # A run that was killed as it began may have left its lock and its vectors.
    ours = {VECTORS} if names & {".lock", ".lease"} else set()
    return any(not name.startswith(".") for name in names - ours)
