"""A run: what it was asked to do, as its folder records it."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable
from typing import Any

from zs3d_jax.data.splits import ClassName, Split
from zs3d_jax.io.errors import InputError
from zs3d_jax.methods import find_method, is_own, pretrained_for
from zs3d_jax.methods.held_out_shapes import held_out
from zs3d_jax.methods.method import Method, Predictor
from zs3d_jax.methods.predictors import for_task
from zs3d_jax.runs.migrations import MigratedStages
from zs3d_jax.runs.record import FORMAT, VECTORS, Origin, read_record, sketch
from zs3d_jax.runs.settings import RunSettings
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.semantics.hints import Hints
from zs3d_jax.semantics.lexicon import Lexicon
from zs3d_jax.semantics.vocabulary import Naming, Vocabulary

Location = str | os.PathLike


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    workdir: Workdir
    settings: RunSettings
    method: Method
    split: Split
    lexicon: Lexicon
    hints: Hints | None
    # name, fingerprint, source, generated, classes, has_colour, training_rooms, test_rooms, room_digests
    data: dict[str, Any]
    backbone: Origin

    @functools.cached_property
    def naming(self) -> Naming:
        seen, usual = learnt_classes(self.method, self.split), self.split.seen + self.split.unseen
        return Naming(self.method.task, seen, usual, self.lexicon, self.hints, tuple(self.data["classes"]))

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        """The split's names: the seen, then the unseen."""
        return self.naming.vocabulary(self.naming.usual)

    @property
    def labels(self) -> list[str]:
        """The classes that it learns, in the order of its training labels."""
        return [name.label for name in self.naming.seen]

    @property
    def stages(self) -> Stages:
        return MigratedStages(
            self.workdir, self.method.seed, self.settings.checkpoint_seconds, task=self.method.task
        )

    def predictor(self, use_pictures: bool = False) -> Predictor:
        predictor = for_task(self.method.predictor(self.vocabulary.seen, self.stages), self.method.task)
        return self.joining(predictor)() if use_pictures else predictor

    def joining(self, predictor: Predictor) -> Callable[[], Predictor]:
        """What adds the pretrained model to the run's predictor. It reads the folder now, and the image model later."""
        given = predictor, self.vocabulary.seen, held_out(self.stages)
        return lambda: pretrained_for(self.method.task, with_run=True).joined(*given)

    def with_backbone(self, origin: Origin) -> "Run":
        method: Any = self.method
        if origin.labels != self.labels:
            method = dataclasses.replace(method, new_head=True)
        if method.head == "any":
            method = dataclasses.replace(method, borrowed_words=bool(origin.vectors))
        return dataclasses.replace(self, method=method, backbone=origin)

    def record(self) -> dict[str, Any]:
        record = {
            "format": FORMAT,
            "task": self.method.task,
            "config": self.settings.values() | self.method.values(),
            "split": self.split.to_json(),
            "data": self.data,
            "vectors": {"description": self.lexicon.description, "sketch": sketch(self.vocabulary.vectors)},
            "hints": self.hints and self.hints.to_json(),
            "backbone": dataclasses.asdict(self.backbone),
        }
        return json.loads(json.dumps(record))


def learnt_classes(method: Method, split: Split) -> tuple[ClassName, ...]:
    """Those whose labels a run reads. The supervised bound sorts them, so that one model serves all splits."""
    if method.reads_unseen_labels:
        return tuple(sorted(split.seen + split.unseen, key=lambda name: name.label))
    return split.seen


def open_run(location: Location, method: str = "") -> Run:
    """A user's own method is imported only if `method` names it again: a folder must not choose what code runs."""
    workdir = Workdir.at(location)
    record = read_record(workdir)
    try:
        config = record["config"]
        stored, method = config["method"], method or ("" if is_own(config["method"]) else config["method"])
        if method != stored and not (is_own(method) and is_own(stored)):
            fix = "If you trust that code, give the flag again." if is_own(stored) else "Leave out --method."
            raise InputError(f"{workdir.path} was trained with --method={stored}. {fix}")
        run = Run(
            workdir,
            RunSettings.from_flags(config),
            find_method(record["task"], method).from_flags(config),
            Split.from_json(record["split"]),
            Lexicon.from_bytes(workdir.read(VECTORS)),
            record["hints"] and Hints.from_json(record["hints"]),
            record["data"],
            Origin(**record["backbone"]),
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"{workdir.path} is damaged ({error!r}). Copy the run again, or retrain.") from None
    return run.with_backbone(run.backbone)
