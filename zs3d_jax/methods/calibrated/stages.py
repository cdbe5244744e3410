"""The stages that follow the backbone, the same for shapes and rooms."""

import functools
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from zs3d_jax.evidence.calibration import Outcomes, ValidationFold, calibrate
from zs3d_jax.evidence.fusion import Calibration
from zs3d_jax.evidence.novelty import SeenClasses
from zs3d_jax.methods.folds import Fold
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary


class Validation(NamedTuple):
    """M items of a fold's validation side, as its backbone saw them. See `ValidationFold` for the shapes."""

    truth: np.ndarray
    novelty: dict[str, np.ndarray]
    products: np.ndarray
    gram: np.ndarray
    hints: np.ndarray
    logits: np.ndarray
    reach: float = 0.0


class Task(Protocol):
    """What differs between shapes and rooms."""

    prior: ClassVar[Calibration]

    def backbone(self, seen: Vocabulary, stages: Stages) -> Any: ...

    def seen_classes(self, backbone: Any, data: Any) -> SeenClasses: ...

    def folds(self, data: Any) -> Iterable[Fold]: ...

    def train_fold(self, fold: Fold, stages: Stages, name: str) -> Any: ...

    def validate(self, backbone: Any, seen: SeenClasses, fold: Fold) -> Validation: ...

    def objective(self, outcomes: Outcomes, called_new: np.ndarray) -> float: ...


def train_calibration(task: Task, data: Any, seen: Vocabulary, negatives: Vocabulary, stages: Stages) -> None:
    """`negatives` are further names that stand beside the held-out ones as wrong answers."""

    def validate_fold(fold: Fold, name: str) -> ValidationFold:
        backbone = task.train_fold(fold, stages, name)
        kept = task.seen_classes(backbone, fold.training)
        found = task.validate(backbone, kept, fold)
        right = np.flatnonzero(~fold.held)[found.logits.argmax(1)] == found.truth
        return ValidationFold(held=fold.held, right=right, **found._asdict())

    stages.once("reference", lambda: task.seen_classes(task.backbone(seen, stages), data))
    rehearsals = [
        ValidationFold(
            **stages.once(f"rehearsal{n}_evidence", functools.partial(validate_fold, fold, f"rehearsal{n}"))
        )
        for n, fold in enumerate(task.folds(data), 1)
    ]
    stages.once(
        "calibration",
        lambda: calibrate(rehearsals, seen.vectors, negatives.vectors, task.prior, task.objective),
    )


def restore(stages: Stages) -> tuple[SeenClasses, Calibration]:
    return SeenClasses.restore(stages.final("reference")), Calibration(**stages.final("calibration"))
