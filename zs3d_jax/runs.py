"""A run: what it was asked to do, recorded in its folder so that it can resume, move and be reused."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from zs3d_jax.config import RunConfig
from zs3d_jax.data.splits import ClassName, Split
from zs3d_jax.io.errors import InputError
from zs3d_jax.runtime.devices import on_leader
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.semantics.hints import Hints
from zs3d_jax.semantics.lexicon import Lexicon

FORMAT = 1
RECORD, VECTORS, RESULTS, SAMPLES = "run.json", "vectors.npz", "results.json", "samples.npz"

Config = TypeVar("Config", bound=RunConfig)


@dataclasses.dataclass(frozen=True)
class Backbone:
    """What a backbone learnt from. It goes with the weights into any run that reuses them."""

    method: str
    seed: int
    labels: list[str]  # Its classes, in the order of its outputs.
    vectors: list[float]  # A `sketch` of those classes' vectors, if its head holds them.
    data: str  # The fingerprint of its data.
    rooms: dict[str, int]  # The rooms that it trained on, and their sizes.
    max_steps: int

    def matches(self, other: "Backbone") -> bool:
        rest = dataclasses.replace(other, vectors=self.vectors)
        return self == rest and same_vectors(self.vectors, other.vectors)


@dataclasses.dataclass(frozen=True, eq=False)
class Run(Generic[Config]):
    workdir: Workdir
    config: Config
    split: Split
    lexicon: Lexicon
    hints: Hints | None
    data: dict[str, Any]  # name, fingerprint, generated, classes, has_colour, training_rooms, test_rooms
    backbone: Backbone

    @property
    def classes(self) -> tuple[ClassName, ...]:
        return self.split.seen + self.split.unseen

    @functools.cached_property
    def vectors(self) -> np.ndarray:
        """(seen + unseen, D)."""
        return self.lexicon.embed([name.words for name in self.classes])

    @property
    def known(self) -> tuple[ClassName, ...]:
        return known_classes(self.config, self.split)

    @property
    def labels(self) -> list[str]:
        return [name.label for name in self.known]

    @functools.cached_property
    def known_vectors(self) -> np.ndarray:
        return self.lexicon.embed([name.words for name in self.known])

    @property
    def stages(self) -> Stages:
        return Stages(self.workdir, self.config.seed, self.config.checkpoint_seconds)

    def final(self, stage: str) -> dict[str, Any]:
        return self.stages.checkpoints(stage).final()

    def targets(self, table: np.ndarray) -> np.ndarray:
        """For a `class_table`: each data class's index in `known`, or -1 if its labels may not be read."""
        known = [self.known.index(name) if name in self.known else -1 for name in self.classes]
        return np.array([*known, -1])[table]

    def record(self) -> dict[str, Any]:
        record = {
            "format": FORMAT,
            "task": self.config.task,
            "config": dataclasses.asdict(self.config),
            "split": self.split.to_json(),
            "data": self.data,
            "vectors": {"description": self.lexicon.description, "sketch": sketch(self.vectors)},
            "hints": self.hints and self.hints.to_json(),
            "backbone": dataclasses.asdict(self.backbone),
        }
        return json.loads(json.dumps(record))

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Holds the folder, which is new or holds this same run. Otherwise nothing in it is touched."""
        with contextlib.ExitStack() as held:
            on_leader(lambda: self._claim(held))
            yield

    def _claim(self, held: contextlib.ExitStack) -> None:
        try:
            self.check_folder()
            held.enter_context(self.workdir.locked())
            self.check_folder()
            if not self.workdir.has(RECORD):
                self.workdir.write(VECTORS, self.lexicon.to_bytes())
            # Rewritten on a resume too, since the inputs may have moved.
            self.workdir.write_json(RECORD, self.record())
        except (PermissionError, NotADirectoryError) as error:
            raise InputError(
                f"Cannot write in {self.workdir.path}: {error}. Choose another --workdir."
            ) from None

    def check_folder(self) -> None:
        path = self.workdir.path
        if self.workdir.has(RECORD):
            if changes := self._changes(read_record(self.workdir)):
                raise InputError(
                    f"{path} holds a different run: {'; '.join(changes)}. "
                    "Repeat its settings to resume it, or choose another --workdir."
                )
        elif path.exists() and (not path.is_dir() or _holds_other_files(self.workdir)):
            raise InputError(f"{path} exists and is not a run's folder. Choose a new or empty --workdir.")

    def _changes(self, old: dict[str, Any]) -> list[str]:
        new = self.record()
        if old["task"] != new["task"]:
            return [f"it is for {old['task']}, and this data is for {new['task']}"]
        changes = [
            f"--{name} was {old['config'][name]}, and is now {value}"
            for name, value in self.config.with_role("method", "backbone").items()
            if old["config"].get(name, value) != value
        ]
        was, now = _contents(old), _contents(new)
        changed = [name for name in now if was[name] != now[name]]
        changed += [] if same_vectors(old["vectors"]["sketch"], new["vectors"]["sketch"]) else ["vectors"]
        for cause, effect in (("split", "vectors"), ("data", "test_rooms")):
            changed = [name for name in changed if name != effect or cause not in changed]
        changes += [f"the contents of --{name} changed" for name in changed]
        if not changes and not self.backbone.matches(Backbone(**old["backbone"])):
            changes.append("--backbone_from gives another backbone")
        return changes


def known_classes(config: RunConfig, split: Split) -> tuple[ClassName, ...]:
    """Those whose labels a run reads. The supervised bound sorts them, so that one model serves all splits."""
    if config.method == "supervised":
        return tuple(sorted(split.seen + split.unseen, key=lambda name: name.label))
    return split.seen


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


def sketch(vectors: np.ndarray) -> list[float]:
    """A few fixed projections. No hash would do: a text encoder's last bits differ between processors."""
    directions = np.random.RandomState(0).standard_normal((4, vectors.size))  # numpy freezes this stream.
    return (directions @ vectors.ravel()).tolist()


def same_vectors(first: list[float], second: list[float]) -> bool:
    return len(first) == len(second) and np.allclose(first, second, rtol=0, atol=2e-3)


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_record(workdir: Workdir) -> dict[str, Any]:
    if not workdir.has(RECORD):
        raise InputError(
            f"{workdir.path} is not a run: it has no {RECORD}. Give the --workdir of a train command."
        )
    record = workdir.read_json(RECORD)
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise InputError(f"{workdir.path / RECORD} was not written by zs3d_jax. Give a run's folder.")
    if record["format"] > FORMAT:
        raise InputError(
            f"{workdir.path} has format {record['format']}, newer than {FORMAT}. Upgrade zs3d_jax."
        )
    return record


def open_run(location: str | os.PathLike, config_types: Sequence[type[RunConfig]]) -> Run[Any]:
    workdir = Workdir.at(location)
    record = read_record(workdir)
    try:
        config_type = {config_type.task: config_type for config_type in config_types}[record["task"]]
        return Run(
            workdir,
            config_type(**record["config"]),
            Split.from_json(record["split"]),
            Lexicon.from_bytes((workdir.path / VECTORS).read_bytes()),
            record["hints"] and Hints.from_json(record["hints"]),
            record["data"],
            Backbone(**record["backbone"]),
        )
    except (KeyError, TypeError, OSError) as error:
        raise InputError(f"{workdir.path} is damaged ({error!r}). Copy the run again, or retrain.") from None
