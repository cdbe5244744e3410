"""A model's names and side information on one evaluation set."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.store import Rooms
from zs3d_jax.evaluation.evaluator import KeepScores, Scored, evaluate
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.evaluation.settings import EvaluationSettings
from zs3d_jax.io.errors import InputError
from zs3d_jax.methods.method import Predictor
from zs3d_jax.semantics.vocabulary import Naming, Vocabulary


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """An evaluation whose inputs have been checked."""

    test: EvaluationSet
    score: Callable[[KeepScores | None], Scored]
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # Of a run's method.
    source: Path | None = None  # Another tool's answers.


@dataclasses.dataclass(frozen=True, eq=False)
class Scoring:
    """It is made, and so checked, before any training."""

    test: EvaluationSet
    vocabulary: Vocabulary
    protocol: dict[str, Any]
    batch_size: int

    @classmethod
    def of(
        cls, test: EvaluationSet, naming: Naming, options: EvaluationSettings, facts: dict[str, Any]
    ) -> "Scoring":
        """`facts` are what the protocol says of the model."""
        if options.joint and isinstance(test.dataset, Rooms):
            raise InputError("--joint refines a collection of shapes, and this data has rooms. Remove it.")
        classes = (*naming.data_classes, *test.dataset.classes)
        naming = dataclasses.replace(naming, usual=(*naming.usual, *test.names), data_classes=classes)
        vocabulary = naming.vocabulary(test.names, options.hints, options.vectors)
        hints = np.isfinite(vocabulary.new.hints).any() and naming.chosen_hints(options.hints, test.names)
        used = {
            "hints": bool(hints),
            "hints_file": hints.name if hints else None,
            "joint": bool(options.joint),
        }
        return cls(test, vocabulary, test.protocol(**facts, **used), options.batch_size)

    def score(self, predictor: Predictor, keep: KeepScores | None = None) -> Scored:
        predictor = predictor.with_batch_size(self.batch_size) if self.batch_size else predictor
        scored = evaluate(predictor, self.test, self.vocabulary, self.protocol["joint"], keep)
        return scored.with_protocol(self.protocol | predictor.protocol())
