"""The names that a model is asked about, with their vectors and hints."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from zs3d_jax.data.splits import ClassName
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_names
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.settings import listed
from zs3d_jax.semantics.glossary import is_list_file, read_glossary
from zs3d_jax.semantics.hints import Hints, hints_from_mapping, read_hints
from zs3d_jax.semantics.lexicon import Lexicon

MAX_NAMES = 1000
OTHER = "other"  # The answer where no name fits.

HintSource = str | os.PathLike | Mapping[str, Any] | None
NameSource = str | os.PathLike | Sequence[str] | Mapping[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """Q names, in the order in which a predictor scores them."""

    labels: list[str]  # As the user or the dataset spells them.
    words: list[str]  # What is embedded for each.
    seen_index: np.ndarray  # (Q,): the label that training used for the name, or -1 for a new name
    vectors: np.ndarray  # (Q, D)
    hints: np.ndarray  # (Q, 3), NaN where nothing is said
    expected: np.ndarray  # (Q,): whether a split lists the name, so that it is known to occur in such data

    @classmethod
    def of(cls, seen: Mapping[str, Any], new: Mapping[str, Any]) -> "Vocabulary":
        """From each name's vector, with no hints. The order of `seen` gives the training labels."""
        labels, vectors = [*seen, *new], np.array([*seen.values(), *new.values()], np.float32)
        index = np.array([*range(len(seen)), *[-1] * len(new)])
        return cls(
            labels, labels, index, vectors, np.full((len(labels), 3), np.nan), np.ones(len(labels), bool)
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Vocabulary":
        rows = np.arange(len(self))[chosen]
        columns = (getattr(self, field.name) for field in dataclasses.fields(self))
        parts: Any = [[c[row] for row in rows] if isinstance(c, list) else c[rows] for c in columns]
        return Vocabulary(*parts)

    def __add__(self, other: "Vocabulary") -> "Vocabulary":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        parts: Any = [a + b if isinstance(a, list) else np.concatenate([a, b]) for a, b in pairs]
        return Vocabulary(*parts)

    @property
    def is_new(self) -> np.ndarray:
        return self.seen_index < 0

    @property
    def new(self) -> "Vocabulary":
        return self[self.is_new]

    @property
    def seen(self) -> "Vocabulary":
        """In the order of the training labels."""
        return self[np.argsort(self.seen_index)[self.is_new.sum() :]]

    def arranged(self, seen: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Columns for every seen class (M, C) and for the new names (M, U) -> (M, Q)."""
        columns = np.where(self.is_new, seen.shape[1] + self.is_new.cumsum() - 1, self.seen_index)
        return np.hstack([seen, new])[:, columns]


@dataclasses.dataclass(frozen=True, eq=False)
class Naming:
    """The names that a model has, and how it makes a vocabulary of those that a user types."""

    task: str
    seen: tuple[ClassName, ...] = ()  # In the order of the training labels.
    usual: tuple[ClassName, ...] = ()  # What is offered when the user gives no names.
    lexicon: Lexicon | None = None  # None for a model that embeds the words itself.
    hints: Hints | None = None
    data_classes: tuple[str, ...] = ()  # What the labels of its training data mean.
    needs_vectors: bool = True  # False where the pretrained model can answer for a name that has none.

    def typed(self, classes: NameSource | None) -> list[ClassName]:
        """Without repeats. One of the model's classes keeps its spelling as typed, and the model's words."""
        if classes is None:
            return list(self.usual)
        if is_list_file(classes):
            classes = list(read_glossary(classes)) or read_names(os.path.expanduser(str(classes)))
        elif isinstance(classes, str | os.PathLike):
            classes = listed(os.fspath(classes))
        typed = [str(name).strip() for name in classes]
        if not any(typed) or len(typed) > MAX_NAMES:
            raise InputError(
                f"{len(typed):,} class names were given. Give 1 to {MAX_NAMES:,}, as in --classes=bed,sofa."
            )
        names: dict[str, ClassName] = {}
        for name in filter(None, typed):
            key = same_thing(name, self._words) or name_key(name)
            names.setdefault(key, ClassName(name, self._words.get(key, name)))
        return list(names.values())

    def new_names(self, classes: NameSource | None) -> list[ClassName]:
        """Those of `typed` that were not learnt. An empty list has none."""
        typed = [] if isinstance(classes, Sized) and not len(classes) else self.typed(classes)
        return [name for name in typed if self.is_new(name.label)]

    def seen_index(self, name: str) -> int:
        """The training label of the class of that name, singular or plural; -1 for a name that was not learnt."""
        keys, key = [name_key(seen.label) for seen in self.seen], same_thing(name, self._words)
        return keys.index(key) if key in keys else -1

    def is_new(self, name: str) -> bool:
        return self.seen_index(name) < 0 and name_key(name) != OTHER

    @functools.cached_property
    def _words(self) -> dict[str, str]:
        return {name_key(name.label): name.words for name in (*self.seen, *self.usual)}

    def chosen_hints(self, source: HintSource, names: Sequence[ClassName]) -> Hints | None:
        """The model's own hints, with those of `source` on top. `none` drops them all."""
        if source == "none":
            return None
        if not source:
            return self.hints
        labels = (name.label for name in (*names, *self.seen, *self.usual))
        known = list(dict.fromkeys([*labels, *self.data_classes]))
        if isinstance(source, Mapping):
            given = hints_from_mapping(source, self.task, known)
        else:
            given = read_hints(os.fspath(source), self.task, known)
        return self.hints.merged(given) if self.hints else given

    def vocabulary(
        self, names: Sequence[ClassName], hints: HintSource = None, vectors: str = ""
    ) -> Vocabulary:
        """`vectors` gives the model's own sources again, for words that it did not keep."""
        labels, words = [name.label for name in names], [name.words for name in names]
        chosen = self.chosen_hints(hints, names)
        return Vocabulary(
            labels,
            words,
            np.array(list(map(self.seen_index, labels)), int),
            self.lexicon.embed(words, vectors or None, self.needs_vectors)
            if self.lexicon
            else np.zeros((len(names), 0)),
            chosen.table(labels) if chosen else np.full((len(labels), 3), np.nan),
            np.array([same_thing(label, self._words) is not None for label in labels], bool),
        )
