"""Cheraghian et al. (2019), with ConSE (Norouzi et al., 2014): a shape as a blend of seen classes' word vectors."""

import dataclasses
from typing import ClassVar

import numpy as np
from scipy import special

from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.evidence.sizes import size_evidence
from zs3d_jax.features.space import unit
from zs3d_jax.io.settings import setting
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.predictors import ShapePredictor
from zs3d_jax.methods.shape_methods import NetworkShapePredictor, NetworkShapes, ShapeMethod
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

WEIGHTS = {"words": 5.0, "hints": 0.6}  # Without hints, the first changes no answer.


def conse(logits: np.ndarray, seen: np.ndarray, names: np.ndarray, top_t: int) -> np.ndarray:
    """cos(sum of p_c w_c over the T likeliest classes, w_name). (M, C), (C, D), (U, D) -> (M, U)."""
    ranks = np.argsort(np.argsort(-logits, axis=1, kind="stable"), axis=1)
    return unit(np.where(ranks < top_t, special.softmax(logits, axis=1), 0) @ seen) @ unit(names).T


@dataclasses.dataclass(frozen=True)
class Basic(ShapeMethod):
    """Cheraghian et al., with a plain head: word vectors serve in ConSE alone."""

    top_t: int = setting(10, "How many seen classes describe a shape.", least=1, role="scoring")

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        return ConsePredictor(self.backbone(seen, stages), seen.vectors, self.top_t)


@dataclasses.dataclass(frozen=True)
class Conse(Basic):
    """Cheraghian et al., with the word-vector head."""

    head: ClassVar[str] = "words"


@dataclasses.dataclass(frozen=True, eq=False)
class ConsePredictor(NetworkShapePredictor):
    seen_vectors: np.ndarray
    top_t: int

    def score(self, description: NetworkShapes, vocabulary: Vocabulary) -> np.ndarray:
        if not vocabulary.is_new.any():
            return description.logits[:, vocabulary.seen_index]
        cosines = conse(description.logits, self.seen_vectors, vocabulary.vectors, self.top_t)
        hints = size_evidence(
            description.sides, np.where(vocabulary.is_new[:, None], vocabulary.hints, np.nan)
        )
        return fuse({"words": Evidence(cosines), "hints": hints}, WEIGHTS)

    def variants(self) -> dict[str, dict[str, ShapePredictor]]:
        counts = range(1, len(self.seen_vectors) + 1)
        return {"top_t": {str(count): dataclasses.replace(self, top_t=count) for count in counts}}
