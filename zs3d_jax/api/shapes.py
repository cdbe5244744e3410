"""Ranks shapes against any names and examples, with any predictor."""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.api.examples import ExampleSource, example_shapes
from zs3d_jax.data.cloud import as_cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence.shape_examples import with_examples
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import has_words, name_key, same_thing
from zs3d_jax.io.progress import log
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.methods.predictors import ShapePredictor
from zs3d_jax.runtime.threads import in_threads
from zs3d_jax.semantics.catalogue import things_named
from zs3d_jax.semantics.vocabulary import OTHER, HintSource, NameSource, Naming, Vocabulary


@dataclasses.dataclass(frozen=True)
class Classification:
    label: str  # The best name, or `other`.
    scores: dict[str, float]  # For each name, in the order given. They sum to 1.
    match: float = 1.0  # How likely the best name is right, given that the shape may be none of them.
    protocol: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)  # As in `Segmentation`.


@dataclasses.dataclass(frozen=True, eq=False)
class Question:
    """Everything that is asked, checked before any shape is read."""

    labels: list[str]
    vocabulary: Vocabulary  # Those of the labels that the model has words for. The rest have only examples.
    negatives: Vocabulary  # The model's own classes that were not offered.
    examples: ShapeDescription | None
    example_labels: np.ndarray  # Indices of `labels`; one more is `other`.
    allow_other: bool


@dataclasses.dataclass(frozen=True, eq=False)
class ShapeModel:
    predictor: ShapePredictor
    naming: Naming

    def question(
        self,
        classes: NameSource | None,
        hints: HintSource = None,
        vectors: str = "",
        examples: ExampleSource = None,
        allow_other: bool | None = None,
        up_axis: str | None = None,
    ) -> Question:
        """A class with examples joins the names. `other` is allowed by default only where nothing was trained."""
        shown, is_trained = example_shapes(examples), bool(self.naming.seen)
        allow_other = not is_trained if allow_other is None else allow_other
        given = [] if classes is None and shown and not is_trained else self.naming.typed(classes)
        names, column_of = self._with_folders(given, shown, allow_other)
        columns = np.array([column_of[label] for label, shapes in shown.items() for _ in shapes], int)
        samples = self.samples([shape for shapes in shown.values() for shape in shapes], up_axis, "Examples")
        described = self.describe(samples) if samples else None

        def asking(is_worded: np.ndarray) -> Question:
            chosen = list(itertools.compress(names, is_worded))
            vocabulary = self.naming.vocabulary(chosen, hints, vectors) if chosen else self._negatives([])[:0]
            labels = [name.label for name in names]
            return Question(labels, vocabulary, self._negatives(chosen), described, columns, allow_other)

        is_worded = np.array(
            [column not in columns or self._has_words(name, vectors) for column, name in enumerate(names)]
        )
        if described and (is_unasked := is_worded & [name not in given for name in names]).any():
            # A folder's name may be anything. It counts only if it is the answer for one of its own examples.
            is_answer = self.name_probabilities(described, asking(is_worded), joint=False)[:, :-1] > 0.5
            is_worded &= ~is_unasked | (is_answer & (columns[:, None] == np.arange(len(names)))).any(axis=0)
        question = asking(is_worded)
        self._report(question.vocabulary, is_typed=classes is not None)
        return question

    def _with_folders(
        self, given: list[ClassName], folders: Collection[str], allow_other: bool
    ) -> tuple[list[ClassName], dict[str, int]]:
        """The names with those that only examples have, and each folder's place among them; one more is `other`."""
        names = {name_key(name.label): name for name in given}
        keys = {label: same_thing(label, names) or name_key(label) for label in folders}
        names |= {key: self.naming.typed([label])[0] for label, key in keys.items() if key not in names}
        if allow_other:
            names.pop(OTHER, None)
        if not names:
            raise InputError(
                f"`{OTHER}` is the answer where no name fits. Give a name too, as in --classes=chair."
            )
        return list(names.values()), {label: [*names, OTHER].index(key) for label, key in keys.items()}

    def samples(self, shapes: Sequence[Any], up_axis: str | None, title: str = "Shapes") -> list[Any]:
        """Each shape is a Cloud, an array or a file's path."""

        def sample(shape: Any) -> Any:
            if not isinstance(shape, str | os.PathLike):
                return self.predictor.sample(as_cloud(shape), up_axis)
            path = Path(shape).expanduser()
            try:
                return self.predictor.sample_file(path, functools.partial(read_cloud, path), up_axis)
            except (InputError, OSError) as error:
                raise InputError(str(error) if path.name in str(error) else f"{path}: {error}") from None

        return list(in_threads(sample, shapes, title))

    def describe(self, samples: Sequence[Any]) -> ShapeDescription:
        return self.predictor.describe(np.array(samples))

    def answer(self, samples: Sequence[Any], question: Question, joint: bool = False) -> list[Classification]:
        description = self.describe(samples)
        probabilities = self.name_probabilities(description, question, joint)
        if not (of_examples := question.examples):
            return [self._classification(row, row, question) for row in probabilities]
        probabilities = np.vstack(
            [probabilities, self.name_probabilities(of_examples, question, joint=False)]
        )
        features, weights = self.predictor.comparable(description + of_examples)
        deciding = matches = with_examples(probabilities, features, question.example_labels, weights)
        if len(question.vocabulary) and not question.allow_other:
            # What no name fits must still get one of the names, and not the class of the least unlike example.
            named = probabilities[:, :-1] / probabilities[:, :-1].sum(axis=1, keepdims=True)
            deciding = with_examples(
                np.pad(named, ((0, 0), (0, 1))), features, question.example_labels, weights
            )
        return [self._classification(*rows, question) for rows in zip(deciding, matches, strict=True)]

    def name_probabilities(
        self, description: ShapeDescription, question: Question, joint: bool
    ) -> np.ndarray:
        """(M, labels + 1) from the names alone. The last column is for none of them."""
        vocabulary, count = question.vocabulary, len(description)
        probabilities, fit = np.zeros((count, len(question.labels) + 1)), np.zeros(count)
        if len(vocabulary):
            logits = self.predictor.logits(description, vocabulary, joint).astype(np.float64)
            # Never quite 0, so that the names keep their order.
            fit = self.predictor.fit_probabilities(description, vocabulary, question.negatives).clip(1e-9, 1)
            columns = [question.labels.index(label) for label in vocabulary.labels]
            probabilities[:, columns] = fit[:, None] * special.softmax(logits, axis=1)
        probabilities[:, -1] = 1 - fit
        return probabilities

    def _report(self, vocabulary: Vocabulary, is_typed: bool) -> None:
        for label in vocabulary[vocabulary.is_new & (np.isfinite(vocabulary.hints).sum(1) == 1)].labels:
            log.warning("The hint for %r gives one side, and only proportions count. Add another.", label)
        if is_typed and (explained := self.predictor.explain(vocabulary)):
            log.info(explained)

    def _negatives(self, names: list[ClassName]) -> Vocabulary:
        """The unseen classes of a run stand for anything new, unless a new name was offered."""
        own, offered = self.naming.vocabulary(self.naming.usual), {name_key(name.label) for name in names}
        has_new = bool(offered - {name_key(name.label) for name in self.naming.seen})
        return own[
            np.array([name_key(label) not in offered for label in own.labels]) & ~(own.is_new & has_new)
        ]

    def _has_words(self, name: ClassName, vectors: str) -> bool:
        """For a class with examples. As text, a part number would pull in whatever happens to look like it."""
        is_code = not has_words(name.label) or (re.search(r"\d", name.label) and not things_named(name.label))
        if self.naming.seen_index(name.label) < 0 and (is_code or name_key(name.label) == OTHER):
            return False
        try:
            self.naming.vocabulary([name], "none", vectors)
        except InputError:
            return False
        return True

    def _classification(
        self, probabilities: np.ndarray, matches: np.ndarray, question: Question
    ) -> Classification:
        named = probabilities[:-1]
        label = OTHER if question.allow_other and probabilities[-1] > 0.5 else question.labels[named.argmax()]
        scores = dict(zip(question.labels, (named / named.sum()).tolist(), strict=True))
        return Classification(label, scores, float(matches[named.argmax()]), protocol_of(self.predictor))
