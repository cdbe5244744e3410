"""Names a shape by drawing it and asking the image-text model."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figures_of
from zs3d_jax.data.splits import ClassName
from zs3d_jax.data.store import Shapes
from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.evidence.shape_pictures import (
    clustered,
    contrasts,
    everyday_cosines,
    fit_evidence,
    name_cosines,
    tag_evidence,
)
from zs3d_jax.evidence.sizes import proportion_evidence, real_size_evidence, size_evidence, usual_sizes
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.features.meanings import explanation, meanings
from zs3d_jax.features.shape_pictures import PicturedShape, pictured, pictured_file
from zs3d_jax.features.siglip import Siglip, load_siglip
from zs3d_jax.features.space import unit
from zs3d_jax.io.weights import Weights, fitted
from zs3d_jax.methods.predictors import Measured, ShapePredictor
from zs3d_jax.runtime.threads import in_threads
from zs3d_jax.semantics.catalogue import names_in
from zs3d_jax.semantics.vocabulary import Naming, Vocabulary


def load() -> tuple[ShapePredictor, Naming]:
    """With no names given, it chooses among everyday things."""
    names = tuple(ClassName(name, name) for name in sorted(names_in("shapes")))
    return PicturePredictor(load_siglip()), Naming("objects", usual=names)


def search_scores(shapes: Sequence[Measured], query: str | Measured) -> np.ndarray:
    """(M,) from -1 to 1: how well each shape fits a phrase, or its cosine with another shape."""
    embeddings = np.array([shape.sample.embedding for shape in shapes], np.float64)
    if isinstance(query, str):
        return name_cosines(load_siglip(), embeddings, [query])[:, 0]
    return (unit(embeddings) @ unit(query.sample.embedding.astype(np.float64))).clip(-1, 1)


class PicturedShapes(ShapeDescription):
    embeddings: np.ndarray  # (M, D): the features, before they are made unit vectors
    is_sparse: np.ndarray  # (M,)


@dataclasses.dataclass(frozen=True, eq=False)
class PicturePredictor(ShapePredictor):
    model: Siglip
    weights: Weights = dataclasses.field(default_factory=lambda: fitted()["shapes"])

    def sample(self, cloud: Cloud, up_axis: str | None) -> PicturedShape:
        return pictured(self.model, *figures_of(cloud, up_axis))

    def sample_file(self, path: Path, read: Callable[[], Cloud], up_axis: str | None) -> Measured:
        return Measured(*pictured_file(self.model, path, read, up_axis))

    def samples_of(self, data: Shapes, rows: np.ndarray) -> list[PicturedShape]:
        return list(in_threads(lambda row: pictured(self.model, data.figure(row)), rows, "Drawing shapes"))

    def describe(self, items: Sequence[PicturedShape]) -> PicturedShapes:
        embeddings, sides = np.array([one.embedding for one in items]), np.array([one.sides for one in items])
        return PicturedShapes(unit(embeddings), sides, embeddings, np.array([one.is_sparse for one in items]))

    def score(self, description: PicturedShapes, vocabulary: Vocabulary) -> np.ndarray:
        cosines = name_cosines(self.model, description.embeddings, vocabulary.words)
        usual = usual_sizes([things for _, things in meanings(self.model, tuple(vocabulary.words))])
        hints = size_evidence(description.sides, vocabulary.hints)
        usual_proportions = np.where(hints.applies[:, None], np.nan, usual)  # A hint knows better.
        evidence = {
            "pictures": Evidence(contrasts(self.model, description.embeddings, vocabulary.words, cosines)),
            "hints": hints,
            "proportions": Evidence(proportion_evidence(description.sides, usual_proportions)),
            "size": real_size_evidence(description.real_sides, vocabulary.hints, usual),
        }
        return fuse(evidence, self.weights)

    def score_together(self, description: PicturedShapes, vocabulary: Vocabulary) -> np.ndarray:
        return clustered(self.score(description, vocabulary), description.features, self.weights)

    def fit_probabilities(
        self, description: PicturedShapes, vocabulary: Vocabulary, negatives: Vocabulary
    ) -> np.ndarray:
        cosines = name_cosines(self.model, description.embeddings, vocabulary.words)
        evidence = fit_evidence(
            cosines, everyday_cosines(self.model, description.embeddings), description.is_sparse
        )
        return special.expit(fuse(evidence, self.weights))

    def tag_probabilities(self, description: PicturedShapes, tags: Sequence[str]) -> np.ndarray:
        cosines = name_cosines(self.model, description.embeddings, tags)
        evidence = tag_evidence(cosines, everyday_cosines(self.model, description.embeddings))
        return special.expit(fuse(evidence, self.weights))

    def explain(self, vocabulary: Vocabulary) -> str:
        return explanation(self.model, vocabulary.words)

    def comparable(self, description: PicturedShapes) -> tuple[np.ndarray, Weights]:
        return description.features, fitted()["picture_examples"]

    def protocol(self) -> dict[str, Any]:
        return {"pictures": True, "generated_geometry": True}  # Generated shapes gave the centres.
