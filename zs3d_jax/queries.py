"""The names that a trained model is asked about, with their vectors and hints."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zs3d_jax.config import listed
from zs3d_jax.data.splits import ClassName
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_names
from zs3d_jax.io.names import name_key
from zs3d_jax.runs import Run
from zs3d_jax.semantics.hints import Hints, hints_from_mapping, read_hints

MOST_NAMES = 1000

HintSource = str | os.PathLike | Mapping[str, Any] | None


@dataclasses.dataclass(frozen=True, eq=False)
class Query:
    labels: list[str]
    known: np.ndarray  # (Q,): the index among the run's known classes, or -1 for a new name
    vectors: np.ndarray  # (Q, D)
    hints: np.ndarray  # (Q, 3), NaN where nothing is said

    @classmethod
    def of(cls, run: Run[Any], names: Sequence[ClassName], hints: Hints | None, vectors: str = "") -> "Query":
        labels = [name.label for name in names]
        known = {name_key(label): index for index, label in enumerate(run.labels)}
        return cls(
            labels,
            np.array([known.get(name_key(label), -1) for label in labels]),
            run.lexicon.embed([name.words for name in names], vectors or None),
            hints.table(labels) if hints else np.full((len(labels), 3), np.nan),
        )

    @property
    def is_new(self) -> np.ndarray:
        return self.known < 0

    def part(self, chosen: slice | np.ndarray) -> "Query":
        labels = [self.labels[index] for index in np.arange(len(self.labels))[chosen]]
        return Query(labels, self.known[chosen], self.vectors[chosen], self.hints[chosen])


def typed_names(run: Run[Any], classes: str | Sequence[str]) -> list[ClassName]:
    """Without repeats. A class of the run keeps its spelling as typed, and the words that the run embeds."""
    if isinstance(classes, str):
        is_file = classes.lower().endswith((".txt", ".csv"))
        classes = read_names(os.path.expanduser(classes)) if is_file else listed(classes)
    typed = [str(name).strip() for name in classes]
    if not any(typed) or len(typed) > MOST_NAMES:
        raise InputError(
            f"{len(typed):,} class names were given. Give 1 to {MOST_NAMES:,}, as in --classes=bed,sofa."
        )
    words = {name_key(name.label): name.words for name in run.classes}
    names: dict[str, ClassName] = {}
    for name in filter(None, typed):
        names.setdefault(name_key(name), ClassName(name, words.get(name_key(name), name)))
    return list(names.values())


def chosen_hints(run: Run[Any], source: HintSource, names: Sequence[ClassName]) -> Hints | None:
    """The run's own hints, with those of `source` on top. `none` drops them all."""
    if source == "none":
        return None
    if not source:
        return run.hints
    known = list(dict.fromkeys([*(name.label for name in (*names, *run.classes)), *run.data["classes"]]))
    if isinstance(source, Mapping):
        given = hints_from_mapping(source, run.config.task, known)
    else:
        given = read_hints(os.fspath(source), run.config.task, known)
    return run.hints.merged(given) if run.hints else given
