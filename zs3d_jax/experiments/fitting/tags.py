"""Fits the weights of tags, on single shapes and on pairs that stand side by side."""

from collections.abc import Sequence

import numpy as np

from zs3d_jax.evidence.fitting import logistic_regression
from zs3d_jax.evidence.shape_pictures import everyday_cosines, name_cosines, tag_evidence
from zs3d_jax.experiments.development import NamedShapes
from zs3d_jax.experiments.pairs import PAIRS, Tagged
from zs3d_jax.io.weights import Weights
from zs3d_jax.methods.pretrained.shapes import PicturedShapes, PicturePredictor

PRIOR = {"tag": 100.0, "tag_everyday": 0.0, "tag_bias": 0.0}
SPREADS = {"tag": 50.0, "tag_everyday": 50.0, "tag_bias": 5.0}
ABSENT = 5  # Tags that a simulated user asks for, and that the shape lacks.


def fit_tags(
    pictures: PicturePredictor, collections: Sequence[NamedShapes], pairs: Sequence[Tagged]
) -> Weights:
    random, signs, truth = np.random.default_rng(0), [], []
    # As many single shapes as pairs, or the second thing in a shape would count for nothing.
    singles = [
        (
            description[rows := random.permutation(len(names))[: PAIRS // 2]],
            names[rows, None],
            np.unique(names).tolist(),
        )
        for description, names in collections
    ]
    for description, own, names in [*singles, *pairs]:
        assert isinstance(description, PicturedShapes)
        cosines = name_cosines(pictures.model, description.embeddings, names)
        evidence = tag_evidence(cosines, everyday_cosines(pictures.model, description.embeddings))
        tables = {kind: np.broadcast_to(one.scores, cosines.shape) for kind, one in evidence.items()}
        for row, tags in enumerate(own):
            is_true = np.isin(names, tags)
            for column in [*np.flatnonzero(is_true), *random.permutation(np.flatnonzero(~is_true))[:ABSENT]]:
                signs.append({kind: table[row, column] for kind, table in tables.items()})
                truth.append(is_true[column])
    return logistic_regression(signs, truth, PRIOR, SPREADS)
