"""Fits the weights of a shape's pictures, by likelihood."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import special

from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.evidence.fitting import cross_entropy, most_probable
from zs3d_jax.evidence.fusion import fuse
from zs3d_jax.evidence.shape_pictures import everyday_cosines, fit_evidence, name_cosines
from zs3d_jax.experiments.development import NamedShapes
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.weights import Weights
from zs3d_jax.methods.held_out_shapes import held_out
from zs3d_jax.methods.pretrained.shapes import PicturedShapes, PicturePredictor
from zs3d_jax.methods.pretrained.shapes_with_run import fold_evidence, joining_weights
from zs3d_jax.runs.run import Run

# The prior of each step, and its spreads. 100 is about the image-text model's own scale.
NAMING = {"pictures": 100.0, "hints": 0.5}, {"pictures": 50.0, "hints": 0.5}
JOINT = {"levelling": 0.5, "pull": 5.0}, {"levelling": 0.05, "pull": 5.0}
FITTING = (
    {"fit_best": 100.0, "fit_everyday": 0.0, "fit_bias": 0.0},
    {"fit_best": 50.0, "fit_everyday": 50.0, "fit_bias": 5.0},
)
JOINING = (
    {"pictures": 1.0, "seen": 0.5, "novelty": 1.0, "bias": 0.0},
    {"pictures": 0.5, "seen": 0.5, "novelty": 1.0, "bias": 3.0},
)
# Simulated users list these shares of a collection's names, each so many times.
LISTED_SHARES, DRAWS = (0.25, 0.5, 0.75, 1.0), 5


def fit_shapes(model: ShapeModel, collections: Sequence[NamedShapes], hinted: NamedShapes) -> Weights:
    """`hinted` has ModelNet's classes, and is asked about once more with their hints."""
    pictures = model.predictor
    assert isinstance(pictures, PicturePredictor)
    asked = []
    for (description, names), hints in [*((one, None) for one in collections), (hinted, "modelnet40")]:
        classes, truth = np.unique(names, return_inverse=True)
        asked.append((description, model.question(classes.tolist(), hints).vocabulary, truth))

    def losses(weights: Weights, joint: bool) -> np.ndarray:
        predictor = dataclasses.replace(pictures, weights=weights)
        return np.concatenate(
            [cross_entropy(predictor.logits(shapes, names, joint), truth) for shapes, names, truth in asked]
        )

    naming = most_probable(lambda weights: losses(weights, joint=False).sum(), *NAMING)
    # For the expected count of right answers: clusters make every answer surer, which likelihood would forbid.
    joint = most_probable(lambda weights: -np.exp(-losses(naming | weights, joint=True)).sum(), *JOINT)
    return naming | joint | _fit_other(pictures, collections)


def fit_joining(model: ShapeModel, run: Run) -> Weights:
    """Where the fit of each run's own weights starts, from one run's validation folds."""
    assert isinstance(model.predictor, PicturePredictor)
    if not (
        folds := [fold_evidence(model.predictor, run.vocabulary.seen, *fold) for fold in held_out(run.stages)]
    ):
        raise InputError(
            f"{run.workdir.path} has no held-out shapes. Give a run of the default method on shapes."
        )
    return joining_weights(folds, *JOINING)


def _fit_other(pictures: PicturePredictor, collections: Sequence[NamedShapes]) -> Weights:
    """Whether a shape has one of the listed names."""
    random, trials = np.random.default_rng(0), []
    for description, names in collections:
        assert isinstance(description, PicturedShapes)
        classes, truth = np.unique(names, return_inverse=True)
        cosines = name_cosines(pictures.model, description.embeddings, classes.tolist())
        everyday = everyday_cosines(pictures.model, description.embeddings)
        for share in LISTED_SHARES * DRAWS:
            listed = random.permutation(len(classes))[: max(1, round(share * len(classes)))]
            trials.append(
                (fit_evidence(cosines[:, listed], everyday), np.where(np.isin(truth, listed), 1, -1))
            )

    def loss(weights: Weights) -> float:
        logits = (signs * fuse(evidence, weights).astype(np.float64) for evidence, signs in trials)
        return -sum(special.log_expit(own).sum() for own in logits) / DRAWS

    return most_probable(loss, *FITTING)
