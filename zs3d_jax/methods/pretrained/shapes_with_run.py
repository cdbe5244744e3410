"""A run with the pictures, for shapes: the run knows its seen classes best, and the pictures know the new ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.store import Shapes
from zs3d_jax.evidence.fitting import cross_entropy, most_probable
from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.features.shape_pictures import PicturedShape
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.io.progress import log
from zs3d_jax.io.weights import Weights, fitted
from zs3d_jax.methods.calibrated.shapes import GatedShapes
from zs3d_jax.methods.predictors import ShapePredictor
from zs3d_jax.methods.pretrained.shapes import PicturedShapes, PicturePredictor
from zs3d_jax.runtime.threads import in_threads
from zs3d_jax.semantics.vocabulary import Vocabulary

# A run's own fit starts from the shipped weights, and stays within about this far of each.
SPREADS = {"pictures": 0.2, "seen": 0.3, "novelty": 0.5, "bias": 1.0}
USUAL_NOVELTY = 0.75  # Between that of seen and new shapes. It stands in for a method that measures none.

Fold = tuple[dict[str, Evidence], np.ndarray]  # The evidence about some shapes, and their labels.


@dataclasses.dataclass(frozen=True, eq=False)
class Sample(PicturedShape):
    of_run: Any


class JoinedShapes(PicturedShapes):
    seen: np.ndarray  # (M, C): the run's logits of its seen classes
    novelty: np.ndarray  # (M,): how unlike them the run finds each shape


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class RunWithPictures(PicturePredictor):
    run: ShapePredictor
    seen: Vocabulary
    joining: Weights

    def sample(self, cloud: Cloud, up_axis: str | None) -> Sample:
        return Sample(**vars(super().sample(cloud, up_axis)), of_run=self.run.sample(cloud, up_axis))

    sample_file = ShapePredictor.sample_file  # type: ignore[assignment]  # The run needs the points, cached or not.

    def samples_of(self, data: Shapes, rows: np.ndarray) -> list[PicturedShape]:
        pairs = zip(super().samples_of(data, rows), self.run.samples_of(data, rows), strict=True)
        return [Sample(**vars(shape), of_run=of_run) for shape, of_run in pairs]

    def describe(self, items: Any) -> JoinedShapes:
        of_run = self.run.describe(np.array([item.of_run for item in items]))
        seen = np.asarray(self.run.score(of_run, self.seen)[:])
        novelty = (
            _mean(of_run.novelty) if isinstance(of_run, GatedShapes) else np.full(len(seen), USUAL_NOVELTY)
        )
        return JoinedShapes(**vars(super().describe(items)), seen=seen, novelty=novelty)

    def score(self, description: Any, vocabulary: Vocabulary) -> np.ndarray:
        # Hints stand in for training shapes, so a seen class needs none.
        hints = np.where(vocabulary.is_new[:, None], vocabulary.hints, np.nan)
        pictures = super().score(description, dataclasses.replace(vocabulary, hints=hints))
        return fuse(
            _evidence(pictures, description.seen, description.novelty, vocabulary.seen_index), self.joining
        )

    def protocol(self) -> dict[str, Any]:
        return self.run.protocol() | super().protocol()

    def with_batch_size(self, batch_size: int) -> Self:
        return dataclasses.replace(self, run=self.run.with_batch_size(batch_size))


def joined(run: ShapePredictor, seen: Vocabulary, held_out: Sequence[Any]) -> RunWithPictures:
    pictures = PicturePredictor(load_siglip())
    if not (folds := [fold_evidence(pictures, seen, *fold) for fold in held_out]):
        log.info("This run kept no held-out shapes, so the pictures have their usual weight.")
    joining = joining_weights(folds, fitted()["run_with_pictures"], SPREADS)
    return RunWithPictures(pictures.model, run=run, seen=seen, joining=joining)


def fold_evidence(
    pictures: PicturePredictor, seen: Vocabulary, kept: dict[str, Any], fold: dict[str, Any]
) -> Fold:
    """For the shapes that a run kept of a validation fold, whose held-out classes play the new names."""
    rows, held = kept["rows"], fold["held"]
    shapes = list(
        in_threads(lambda xyz: pictures.sample(Cloud(xyz), "z"), kept["points"], "Weighing the pictures")
    )
    unhinted = dataclasses.replace(seen, hints=np.full_like(seen.hints, np.nan))
    scores, index = (
        pictures.score(pictures.describe(shapes), unhinted),
        np.where(held, -1, (~held).cumsum() - 1),
    )
    return _evidence(scores, fold["logits"][rows], _mean(fold["novelty"])[rows], index), fold["truth"][rows]


def joining_weights(folds: Sequence[Fold], prior: Weights, spreads: Weights) -> Weights:
    """Half the shapes are of held-out classes, so neither side is favoured."""

    def loss(weights: Weights) -> float:
        return sum(cross_entropy(fuse(evidence, weights), truth).sum() for evidence, truth in folds)

    return most_probable(loss, prior, spreads) if folds else prior


def _mean(measures: dict[str, np.ndarray]) -> np.ndarray:
    return np.mean(list(measures.values()), axis=0)


def _evidence(
    pictures: Any, seen: np.ndarray, novelty: np.ndarray, seen_index: np.ndarray
) -> dict[str, Evidence]:
    is_new = seen_index < 0
    return {
        "pictures": Evidence(pictures),
        "seen": Evidence((seen - seen.max(axis=1, keepdims=True))[:, seen_index], ~is_new),
        "novelty": Evidence(novelty[:, None], is_new),
        "bias": Evidence(1, is_new),
    }
