"""Our method for shapes."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from zs3d_jax.data.training import TrainingShapes
from zs3d_jax.evidence import sizes
from zs3d_jax.evidence.calibration import Outcomes, harmonic_mean
from zs3d_jax.evidence.fusion import Calibration, Evidence, both_sides
from zs3d_jax.evidence.joint import refine_with_gate
from zs3d_jax.evidence.novelty import SeenClasses
from zs3d_jax.evidence.words import misfit, word_evidence
from zs3d_jax.features.occupancy import occupancy
from zs3d_jax.features.shape_backbone import ShapeBackbone
from zs3d_jax.features.space import Space
from zs3d_jax.io.settings import setting
from zs3d_jax.methods.calibrated.stages import Validation, restore, train_calibration
from zs3d_jax.methods.folds import Fold, shape_folds, some_of_each_class
from zs3d_jax.methods.held_out_shapes import keep_held_out
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.shape_methods import NetworkShapePredictor, NetworkShapes, ShapeMethod
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

SHRINKAGE, OCCUPANCY_SHRINKAGE = 1.0, 10.0
OCCUPANCY_SHARE = 0.7  # Of a shape's likeness to a class, in choosing a new name. The backbone has the rest.
SHAPES_PER_CLASS = 120  # Enough to stand for it.
SEEN_SCALE = 20.0  # From a cosine with a class mean to a logit.
# Where the best seen class is not on offer, a new name loses this share of its lead over the best that is.
UNOFFERED_SHARE = 0.5


@dataclasses.dataclass(frozen=True)
class CalibratedShapes(ShapeMethod):
    """Ours: word and hint evidence and a novelty gate, weighted on held-out seen classes."""

    adds_pictures: ClassVar[bool] = True
    prior: ClassVar[Calibration] = Calibration(
        naming={"words": 5, "words_with_hints": 3, "hints": 0.6},
        gate={"mean": 0.7, "logit": 0.5, "bias": -1}
        | {"mean_with_hints": 0.7, "logit_with_hints": 0.5, "hints": 0.5, "bias_with_hints": -1.5},
        least={"words": -np.inf},
    )

    rehearsals: int = setting(2, "Backbones trained without some seen classes.", least=0, most=3)

    def train(self, data: TrainingShapes, vocabulary: Vocabulary, stages: Stages) -> None:
        super().train(data, vocabulary, stages)
        train_calibration(self, data, vocabulary.seen, vocabulary[:0], stages)
        for number, fold in enumerate(self.folds(data), 1):
            keep_held_out(stages, number, self._some_of_each_class(fold.validation), fold.held)

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        return CalibratedShapePredictor(self.backbone(seen, stages), *restore(stages), seen.vectors)

    def seen_classes(self, backbone: ShapeBackbone, data: TrainingShapes) -> SeenClasses:
        some = self._some_of_each_class(data)
        seen = SeenClasses.fit(backbone.describe(some.points), some.labels, SHRINKAGE, {})
        grids = Space.fit(occupancy(some.points), some.labels, data.classes, OCCUPANCY_SHRINKAGE)
        return seen._replace(plain={"occupancy": grids})

    def folds(self, data: TrainingShapes) -> Iterator[Fold]:
        return shape_folds(data, self.rehearsals, self.seed)

    def train_fold(self, fold: Fold, stages: Stages, name: str) -> ShapeBackbone:
        return self.train_shorter(fold.training, stages, name)

    def validate(self, backbone: ShapeBackbone, seen: SeenClasses, fold: Fold) -> Validation:
        some = self._some_of_each_class(fold.validation)
        found = CalibratedShapePredictor(backbone, seen, self.prior, np.empty(0)).describe(some.points)
        hints = sizes.guessed_hints(found.sides, some.labels, np.flatnonzero(fold.held), self.seed)
        evidence = sizes.size_evidence(found.sides, hints).scores
        return Validation(some.labels, found.novelty, found.products, _gram(seen), evidence, found.logits)

    def objective(self, outcomes: Outcomes, called_new: np.ndarray) -> float:
        """The harmonic mean of both sides' accuracies."""
        hits = outcomes.weights * (outcomes.right & (called_new == outcomes.new))
        seen, new = hits[~outcomes.new].sum(), hits[outcomes.new].sum()
        return harmonic_mean(seen, new)

    def _some_of_each_class(self, data: TrainingShapes) -> TrainingShapes:
        return data[some_of_each_class(data.labels, SHAPES_PER_CLASS, self.seed)]


class GatedShapes(NetworkShapes):
    novelty: dict[str, np.ndarray]  # Each measure is (M,).
    products: np.ndarray  # (M, C) with the seen classes' means


@dataclasses.dataclass(frozen=True, eq=False)
class CalibratedShapePredictor(NetworkShapePredictor):
    seen: SeenClasses
    calibration: Calibration
    seen_vectors: np.ndarray

    def describe(self, items: Any) -> GatedShapes:
        layers, space = super().describe(items), self.seen.space
        features, novelty = space.place(layers.features), self.seen.novelty(vars(layers))
        logits = SEEN_SCALE * space.cosines(features)
        products = features @ space.means.T
        if grids := self.seen.plain.get("occupancy"):
            products += OCCUPANCY_SHARE * (grids.place(occupancy(items)) @ grids.means.T - products)
        return GatedShapes(features, layers.sides, logits, novelty, products)

    def evidence(self, description: GatedShapes, new: Vocabulary) -> dict[str, Evidence]:
        return {
            "words": word_evidence(description.products, _gram(self.seen), self.seen_vectors, new.vectors),
            "hints": sizes.size_evidence(description.sides, new.hints),
        }

    def score(self, description: GatedShapes, vocabulary: Vocabulary, joint: bool = False) -> np.ndarray:
        evidence = self.evidence(description, vocabulary.new)
        named, novelty = (
            self.calibration.named(evidence),
            self.calibration.novelty(description.novelty, evidence),
        )
        if joint:  # It leaves the order of the seen classes alone: that is already good.
            cluster = bool(vocabulary.is_new.all() and evidence["hints"].applies.all())
            named, novelty = refine_with_gate(named, novelty, description.features, cluster)
        if 0 < named.shape[1] < len(vocabulary):
            novelty = novelty - _handicap(description.logits, vocabulary, evidence, named.argmax(1))
        return vocabulary.arranged(*both_sides(description.logits, named, novelty))

    def score_together(self, description: GatedShapes, vocabulary: Vocabulary) -> np.ndarray:
        return self.score(description, vocabulary, joint=True)


def _gram(seen: SeenClasses) -> np.ndarray:
    gram, grids = seen.space.gram, seen.plain.get("occupancy")
    return gram + OCCUPANCY_SHARE * (grids.gram - gram) if grids else gram


def _handicap(
    seen: np.ndarray, vocabulary: Vocabulary, evidence: dict[str, Evidence], best: np.ndarray
) -> np.ndarray:
    """(M,): the gate was set with all seen classes and many new names on offer. With few, a new name must fit."""
    words = evidence["words"].scores[np.arange(len(best)), best]
    gap = seen.max(1) - seen[:, vocabulary.seen.seen_index].max(1)
    return misfit(words) * ~evidence["hints"].applies[best] + UNOFFERED_SHARE * gap
