"""`--use_pictures` for shapes: the run knows its seen classes best, and the pictures know the new ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.store import Shapes
from zs3d_jax.evidence.shape_pictures import clustered
from zs3d_jax.features.shape_pictures import PicturedShape
from zs3d_jax.io import weights as fitting
from zs3d_jax.io.progress import log
from zs3d_jax.methods.calibrated.shapes import SEEN_SCALE
from zs3d_jax.methods.method import Description, Predictor
from zs3d_jax.runtime.threads import in_threads
from zs3d_jax.semantics.vocabulary import Vocabulary


class Weights(NamedTuple):
    pictures: float  # For every name.
    seen: float  # Of the run's logit for a seen class, measured from its best.
    novelty: float  # For a new name: of how unlike the seen classes the run finds the shape.
    bias: float  # For a new name.


# Fitted on the held-out seen classes of a ModelNet run. A run's own fit starts here, and stays within about SPREAD.
PRIOR = Weights(pictures=0.9, seen=0.55, novelty=1.35, bias=-2.0)
SPREAD = Weights(pictures=0.2, seen=0.3, novelty=0.5, bias=1.0)
USUAL_NOVELTY = 0.75  # Between that of seen and new shapes. It stands in for a method that measures none.


@dataclasses.dataclass(frozen=True, eq=False)
class Sample(PicturedShape):
    of_run: Any


@dataclasses.dataclass(frozen=True, eq=False)
class RunWithPictures(Predictor):
    run: Predictor
    pictures: Predictor
    seen: Vocabulary
    weights: Weights

    @classmethod
    def fit(cls, run: Predictor, pictures: Predictor, seen: Vocabulary, held_out: Sequence[Any]) -> Self:
        folds = [fold_terms(pictures, seen, *fold) for fold in held_out]
        if not folds:
            log.info("This run kept no held-out shapes, so the pictures have their usual weight.")
        return cls(run, pictures, seen, fitted_weights(folds) if folds else PRIOR)

    def sample(self, cloud: Cloud, up_axis: str | None) -> Sample:
        return Sample(**vars(self.pictures.sample(cloud, up_axis)), of_run=self.run.sample(cloud, up_axis))

    def samples_of(self, data: Shapes, rows: np.ndarray) -> list[Sample]:
        pairs = zip(self.pictures.samples_of(data, rows), self.run.samples_of(data, rows), strict=True)
        return [Sample(**vars(shape), of_run=of_run) for shape, of_run in pairs]

    def describe(self, items: Any) -> Description:
        of_run = self.run.describe(np.array([item.of_run for item in items]))
        seen = np.asarray(self.run.score(of_run, self.seen)[:])
        novelty = _mean_novelty(of_run) if "novelty" in of_run else np.full(len(seen), USUAL_NOVELTY)
        return self.pictures.describe(items) | {"seen": seen, "novelty": novelty}

    def score(self, description: Description, vocabulary: Vocabulary) -> np.ndarray:
        # Hints stand in for training shapes, so a seen class needs none.
        hints = np.where(vocabulary.is_new[:, None], vocabulary.hints, np.nan)
        pictures = self.pictures.score(description, dataclasses.replace(vocabulary, hints=hints))
        terms = _terms(pictures, description["seen"], description["novelty"], vocabulary.seen_index)
        return terms @ np.array(self.weights)

    def score_together(self, description: Description, vocabulary: Vocabulary) -> np.ndarray:
        return clustered(self.score(description, vocabulary), description["features"])

    def fit_probabilities(
        self, description: Description, vocabulary: Vocabulary, negatives: Vocabulary
    ) -> np.ndarray:
        return self.pictures.fit_probabilities(description, vocabulary, negatives)

    def comparable(self, description: Description) -> tuple[np.ndarray, fitting.Weights]:
        return self.pictures.comparable(description)

    def explain(self, vocabulary: Vocabulary) -> str:
        return self.pictures.explain(vocabulary)

    def protocol(self) -> dict[str, Any]:
        return self.run.protocol() | self.pictures.protocol()

    def with_batch_size(self, batch_size: int) -> Self:
        return dataclasses.replace(self, run=self.run.with_batch_size(batch_size))


def fold_terms(
    pictures: Predictor, seen: Vocabulary, kept: dict[str, Any], evidence: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """(M, C, 4) terms and (M,) labels of a fold's shapes, whose held-out classes play the new names."""
    rows, held = kept["rows"], evidence["held"]
    shapes = list(
        in_threads(lambda xyz: pictures.sample(Cloud(xyz), "z"), kept["points"], "Weighing the pictures")
    )
    unhinted = dataclasses.replace(seen, hints=np.full_like(seen.hints, np.nan))
    logits = SEEN_SCALE * evidence["products"][rows] / np.sqrt(np.diag(evidence["gram"]) + 1e-12)
    index = np.where(held, -1, (~held).cumsum() - 1)
    terms = _terms(
        pictures.score(pictures.describe(shapes), unhinted), logits, _mean_novelty(evidence)[rows], index
    )
    return terms, evidence["truth"][rows]


def fitted_weights(folds: list[tuple[np.ndarray, np.ndarray]]) -> Weights:
    """The likeliest weights, given the prior. Half the shapes are of held-out classes, so neither side is favoured."""
    terms, truth = (np.concatenate(part) for part in zip(*folds, strict=True))

    def loss(weights: np.ndarray) -> float:
        of_truth = special.log_softmax(terms @ weights, axis=1)[np.arange(len(truth)), truth]
        return np.sum(((weights - PRIOR) / SPREAD) ** 2) / 2 - of_truth.sum()

    return Weights(*optimize.minimize(loss, PRIOR).x)


def _mean_novelty(described: dict[str, Any]) -> np.ndarray:
    return np.mean(list(described["novelty"].values()), axis=0)


def _terms(pictures: Any, seen: np.ndarray, novelty: np.ndarray, seen_index: np.ndarray) -> np.ndarray:
    """(M, Q, 4): what each of the weights multiplies."""
    is_new, behind = seen_index < 0, (seen - seen.max(axis=1, keepdims=True))[:, seen_index]
    return np.stack(
        np.broadcast_arrays(pictures, behind * ~is_new, novelty[:, None] * is_new, is_new), axis=-1
    )
