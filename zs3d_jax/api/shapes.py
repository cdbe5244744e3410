"""Ranks shapes against any names, with any predictor."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.io.progress import log
from zs3d_jax.methods.labelling import shape_scores
from zs3d_jax.methods.method import Description, Predictor
from zs3d_jax.semantics.vocabulary import HintSource, NameSource, Naming, Vocabulary


@dataclasses.dataclass(frozen=True)
class Classification:
    label: str
    scores: dict[str, float]  # For each name, in the order given. They sum to 1.


@dataclasses.dataclass(frozen=True, eq=False)
class ShapeModel:
    predictor: Predictor
    naming: Naming

    def vocabulary(
        self, classes: NameSource | None, hints: HintSource = None, vectors: str = ""
    ) -> Vocabulary:
        vocabulary = self.naming.vocabulary(self.naming.typed(classes), hints, vectors)
        for label in vocabulary[vocabulary.is_new & (np.isfinite(vocabulary.hints).sum(1) == 1)].labels:
            log.warning("The hint for %r gives one side, and only proportions count. Add another.", label)
        return vocabulary

    def describe(self, samples: Sequence[Any]) -> Description:
        """From what the predictor's `sample` gave for each shape."""
        return self.predictor.describe(np.stack(samples))

    def answer(self, samples: Sequence[Any], vocabulary: Vocabulary, joint: bool) -> list[Classification]:
        logits = shape_scores(self.predictor, self.describe(samples), vocabulary, joint)
        return [
            Classification(
                vocabulary.labels[row.argmax()], dict(zip(vocabulary.labels, row.tolist(), strict=True))
            )
            for row in special.softmax(logits.astype(np.float64), axis=1)
        ]
