"""Ranks shapes against any names and examples, with any predictor."""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.api.examples import ExampleSource, example_shapes
from zs3d_jax.data.cloud import as_cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.measures import Measures
from zs3d_jax.data.splits import ClassName
from zs3d_jax.evidence.shape_examples import by_size, with_examples
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.features.drawing.views import Preview
from zs3d_jax.io.errors import InputError, naming_file
from zs3d_jax.io.names import has_words, name_key, same_thing
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import parse_units
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.methods.predictors import Measured, ShapePredictor
from zs3d_jax.runtime.threads import in_threads
from zs3d_jax.semantics.catalogue import things_named
from zs3d_jax.semantics.glossary import Gloss, read_glossary
from zs3d_jax.semantics.vocabulary import OTHER, HintSource, NameSource, Naming, Vocabulary


@dataclasses.dataclass(frozen=True)
class Classification:
    label: str  # The best name, or `other`.
    scores: dict[str, float]  # For each name, in the order given. They sum to 1.
    match: float = 1.0  # How likely the best name is right, given that the shape may be none of them.
    protocol: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)  # As in `Segmentation`.
    size: tuple[float, ...] | None = None  # Along the file's x, y and z, in its `units`.
    units: str | float | None = None
    faces: int = 0
    parent: str | None = None  # Of the label, if the class list gives one.
    tags: list[str] = dataclasses.field(default_factory=list)  # Those that are likely, the likeliest first.
    tag_scores: dict[str, float] = dataclasses.field(default_factory=dict)  # Each tag's own probability.
    thumbnail: bytes | None = dataclasses.field(default=None, repr=False)  # A JPEG, if it was drawn.


@dataclasses.dataclass(frozen=True, eq=False)
class Question:
    """Everything that is asked, checked before any shape is read."""

    labels: list[str]
    vocabulary: Vocabulary  # A row for each name and synonym that the model has words for.
    negatives: Vocabulary  # The model's own classes that were not offered.
    examples: ShapeDescription | None
    example_labels: np.ndarray  # Indices of `labels`; one more is `other`.
    allow_other: bool
    glossary: Mapping[str, Gloss]  # By `name_key`.
    tags: dict[str, Gloss]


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
        units: str | float | None = None,
        tags: NameSource | None = None,
        glossary: Mapping[str, Gloss] | None = None,
    ) -> Question:
        """A class with examples joins the names. `other` is allowed by default only where nothing was trained.

        `glossary` stands in for that of `classes`.
        """
        glosses = {name_key(name): gloss for name, gloss in (glossary or read_glossary(classes)).items()}
        tagged = (
            {name.label: Gloss() for name in self.naming.typed(tags)} | read_glossary(tags) if tags else {}
        )
        shown, is_trained = example_shapes(examples), bool(self.naming.seen)
        allow_other = not is_trained if allow_other is None else allow_other
        given = [] if classes is None and shown and not is_trained else self.naming.typed(classes)
        names, column_of = self._with_folders(given, shown, allow_other)
        columns = np.array([column_of[label] for label, shapes in shown.items() for _ in shapes], int)
        samples = self.samples(
            [shape for shapes in shown.values() for shape in shapes], up_axis, "Examples", units
        )
        described = self.describe(samples) if samples else None

        def asking(is_worded: np.ndarray) -> Question:
            chosen = list(itertools.compress(names, is_worded))
            chosen += [
                ClassName(name.label, synonym)
                for name in names
                for synonym in glosses.get(name_key(name.label), Gloss()).synonyms
            ]
            vocabulary = self.naming.vocabulary(chosen, hints, vectors) if chosen else self._negatives([])[:0]
            labels, negatives = [name.label for name in names], self._negatives(chosen)
            return Question(labels, vocabulary, negatives, described, columns, allow_other, glosses, tagged)

        # Without examples or synonyms, even a part number is all that there is to go by.
        has_more = [
            column in columns or glosses.get(name_key(name.label), Gloss()).synonyms
            for column, name in enumerate(names)
        ]
        is_worded = np.array(
            [not more or self._has_words(name, vectors) for more, name in zip(has_more, names, strict=True)]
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

    def samples(
        self,
        shapes: Sequence[Any],
        up_axis: str | None,
        title: str = "Shapes",
        units: str | float | None = None,
    ) -> list[Measured]:
        """Each shape is a Cloud, an array or a file's path. `units` is for those that state none."""

        def sample(shape: Any) -> Measured:
            if not isinstance(shape, str | os.PathLike):
                return Measured(self.predictor.sample(cloud := as_cloud(shape), up_axis), Measures.of(cloud))
            with naming_file(path := Path(shape).expanduser()):
                return self.predictor.sample_file(path, functools.partial(read_cloud, path), up_axis)

        units = parse_units(units)
        return [one.given(units) for one in in_threads(sample, shapes, title)]

    def describe(self, samples: Sequence[Measured]) -> ShapeDescription:
        description = self.predictor.describe(np.array([one.sample for one in samples]))
        return description.replace(diagonals=np.array([one.measures.metres for one in samples]))

    def answer(
        self, samples: Sequence[Measured], question: Question, joint: bool = False
    ) -> list[Classification]:
        description = self.describe(samples)
        deciding = matches = names = self.name_probabilities(description, question, joint)
        if question.examples:
            names = np.vstack([names, self.name_probabilities(question.examples, question, joint=False)])
            sort = self._by_examples(description + question.examples, question)
            deciding = matches = sort(names)
            if len(question.vocabulary) and not question.allow_other:
                # What no name fits must still get one of the names, and not the class of the least unlike example.
                named = np.pad(names[:, :-1] / names[:, :-1].sum(axis=1, keepdims=True), ((0, 0), (0, 1)))
                deciding = sort(named)
        return [self._classification(*rows, question) for rows in zip(deciding, matches, strict=True)]

    def catalogued(
        self, answers: Sequence[Classification], samples: Sequence[Measured], question: Question
    ) -> list[Classification]:
        """The model's answers, or a user's, with each shape's size, parent, tags and picture."""
        rows = []
        for answer, (sample, measures), tags in zip(
            answers, samples, self._tags(samples, question), strict=True
        ):
            row = dataclasses.replace(
                answer,
                size=measures.size,
                units=measures.units,
                faces=measures.faces,
                parent=question.glossary.get(name_key(answer.label), Gloss()).parent,
                tags=sorted((tag for tag in tags if tags[tag] > 0.5), key=lambda tag: -tags[tag]),
                tag_scores=tags,
                thumbnail=sample.thumbnail.tobytes() if isinstance(sample, Preview) else None,
            )
            rows.append(row)
        return rows

    def _tags(self, samples: Sequence[Measured], question: Question) -> list[dict[str, float]]:
        """A tag has the probability of its likeliest synonym. A parent has that of its likeliest child too."""
        words = {tag: {tag, *gloss.synonyms} for tag, gloss in question.tags.items()}
        if not words:
            return [{} for _ in samples]
        for tag in question.tags:
            below, above = tag, {tag}
            while below in question.tags and (parent := question.tags[below].parent) and parent not in above:
                words.setdefault(parent, set()).update({tag, *question.tags[tag].synonyms})
                above.add(below := parent)
        every = sorted(set().union(*words.values()))
        table = self.predictor.tag_probabilities(self.describe(samples), every)
        columns = [table[:, np.isin(every, list(own))].max(axis=1).tolist() for own in words.values()]
        return [dict(zip(words, row, strict=True)) for row in zip(*columns, strict=True)]

    def _by_examples(self, both: ShapeDescription, question: Question) -> Callable[[np.ndarray], np.ndarray]:
        """From the names' probabilities to the answers'. `both` describes the shapes, and then the examples."""
        (features, weights), labels = self.predictor.comparable(both), question.example_labels
        things, sides = list(map(things_named, question.labels)), both.real_sides
        meanings = np.array([*map(things.index, things), -1])

        def sort(names: np.ndarray) -> np.ndarray:
            return by_size(with_examples(names, features, labels, weights), features, sides, labels, meanings)

        return sort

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
            best = np.full((len(question.labels), count), -np.inf)  # Of each label's name and synonyms.
            np.maximum.at(best, list(map(question.labels.index, vocabulary.labels)), logits.T)
            probabilities[:, :-1] = fit[:, None] * special.softmax(best.T, axis=1)
        probabilities[:, -1] = 1 - fit
        return probabilities

    def _report(self, vocabulary: Vocabulary, is_typed: bool) -> None:
        for label in vocabulary[vocabulary.is_new & (np.isfinite(vocabulary.hints).sum(1) == 1)].labels:
            log.warning("The hint for %r gives one side, and proportions take two. Add another.", label)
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
        """For a class with examples or synonyms. As text, a part number would pull in whatever looks like it."""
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
