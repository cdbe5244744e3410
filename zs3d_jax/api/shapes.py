"""Ranks shapes against any names and examples, with any predictor."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy import special

from zs3d_jax.api.examples import ExampleSource, example_shapes
from zs3d_jax.data.cloud import as_cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence.shape_examples import with_examples
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.methods.labelling import shape_scores
from zs3d_jax.methods.method import Description, Predictor
from zs3d_jax.runtime.threads import in_threads
from zs3d_jax.semantics.vocabulary import OTHER, HintSource, NameSource, Naming, Vocabulary


@dataclasses.dataclass(frozen=True)
class Classification:
    label: str  # The best name, or `other`.
    scores: dict[str, float]  # For each name, in the order given. They sum to 1.
    match: float = 1.0  # How likely the best name is right, given that the shape may be none of them.


@dataclasses.dataclass(frozen=True, eq=False)
class Question:
    """Everything that is asked, checked before any shape is read."""

    labels: list[str]
    vocabulary: Vocabulary  # Those of the labels that the model has words for. The rest have only examples.
    rivals: Vocabulary  # The model's own classes that were not offered.
    examples: list[Any]  # Samples, and for each its index in `labels`.
    example_labels: np.ndarray
    allow_other: bool


@dataclasses.dataclass(frozen=True, eq=False)
class ShapeModel:
    predictor: Predictor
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
        names = [] if classes is None and shown and not is_trained else self.naming.typed(classes)
        typed = {name_key(name.label) for name in names}
        added = [label for label in shown if name_key(label) not in typed]
        names += self.naming.typed(added) if added else []
        shown_keys = set(map(name_key, shown))
        if allow_other and OTHER not in shown_keys:
            names = [name for name in names if name_key(name.label) != OTHER]
        if not names:
            raise InputError(
                f"`{OTHER}` is the answer where no name fits. Give a name too, as in --classes=chair."
            )
        worded = [n for n in names if name_key(n.label) not in shown_keys or self._has_words(n, vectors)]
        vocabulary = self._vocabulary(worded, hints, vectors) if worded else self._rivals([])[:0]
        keys = [name_key(name.label) for name in names]
        columns = [keys.index(name_key(label)) for label, shapes in shown.items() for _ in shapes]
        samples = self.samples([shape for shapes in shown.values() for shape in shapes], up_axis, "Examples")
        labels = [name.label for name in names]
        return Question(
            labels, vocabulary, self._rivals(worded), samples, np.array(columns, int), allow_other
        )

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

    def describe(self, samples: Sequence[Any]) -> Description:
        return self.predictor.describe(np.array(samples))

    def answer(self, samples: Sequence[Any], question: Question, joint: bool = False) -> list[Classification]:
        description = self.describe(samples)
        chances = self._chances(description, question, joint)
        if question.examples:
            of_examples = self.describe(question.examples)
            both = jax.tree.map(lambda *parts: np.concatenate(parts), description, of_examples)
            chances = np.vstack([chances, self._chances(of_examples, question, joint=False)])
            features, likeness = self.predictor.comparable(both)
            chances = with_examples(chances, features, question.example_labels, likeness)
        return [_classification(row, question) for row in chances]

    def _chances(self, description: Description, question: Question, joint: bool) -> np.ndarray:
        """(M, labels + 1) from the names alone. The last column is for none of them."""
        vocabulary, chances = (
            question.vocabulary,
            np.zeros((len(description["features"]), len(question.labels) + 1)),
        )
        fit = np.zeros(len(chances))
        if len(vocabulary):
            logits = shape_scores(self.predictor, description, vocabulary, joint).astype(np.float64)
            # Never quite 0, so that the names keep their order.
            fit = self.predictor.fit_chances(description, vocabulary, question.rivals).clip(1e-9, 1)
            columns = [question.labels.index(label) for label in vocabulary.labels]
            chances[:, columns] = fit[:, None] * special.softmax(logits, axis=1)
        chances[:, -1] = 1 - fit
        return chances

    def _vocabulary(self, names: list[ClassName], hints: HintSource, vectors: str) -> Vocabulary:
        vocabulary = self.naming.vocabulary(names, hints, vectors)
        for label in vocabulary[vocabulary.is_new & (np.isfinite(vocabulary.hints).sum(1) == 1)].labels:
            log.warning("The hint for %r gives one side, and only proportions count. Add another.", label)
        return vocabulary

    def _rivals(self, names: list[ClassName]) -> Vocabulary:
        """The unseen classes of a run stand for anything new, unless a new name was offered."""
        own, offered = self.naming.vocabulary(self.naming.usual), {name_key(name.label) for name in names}
        has_new = bool(offered - {name_key(name.label) for name in self.naming.seen})
        return own[
            np.array([name_key(label) not in offered for label in own.labels]) & ~(own.is_new & has_new)
        ]

    def _has_words(self, name: ClassName, vectors: str) -> bool:
        try:
            self.naming.vocabulary([name], "none", vectors)
        except InputError:
            return False
        return True


def _classification(chances: np.ndarray, question: Question) -> Classification:
    named = chances[:-1]
    label = OTHER if question.allow_other and chances[-1] > 0.5 else question.labels[named.argmax()]
    scores = dict(zip(question.labels, (named / named.sum()).tolist(), strict=True))
    return Classification(label, scores, float(named.max()))
