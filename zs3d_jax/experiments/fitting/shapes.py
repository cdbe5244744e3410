"""Fits the weights of a shape's pictures, by likelihood."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.evidence.fitting import cross_entropy, most_probable
from zs3d_jax.evidence.fusion import fuse
from zs3d_jax.evidence.shape_pictures import everyday_cosines, fit_evidence, name_cosines
from zs3d_jax.evidence.sizes import guessed_hints
from zs3d_jax.experiments.development import WRONG_UNITS, NamedShapes
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.weights import Weights
from zs3d_jax.methods.held_out_shapes import held_out
from zs3d_jax.methods.pretrained.shapes import PicturedShapes, PicturePredictor
from zs3d_jax.methods.pretrained.shapes_with_run import fold_evidence, joining_weights
from zs3d_jax.runs.run import Run
from zs3d_jax.semantics.catalogue import catalogue, names_in, things_named
from zs3d_jax.semantics.vocabulary import HintSource, Vocabulary

# The prior of each step, and its spreads. 100 is about the image-text model's own scale.
NAMING = (
    {"pictures": 100.0, "hints": 0.5, "proportions": 0.5},
    {"pictures": 50.0, "hints": 0.5, "proportions": 0.5},
)
SIZES = {"size": 1.0, "size_with_hints": 2.0}, {"size": 0.5, "size_with_hints": 2.0}
JOINT = {"levelling": 0.5, "pull": 5.0}, {"levelling": 0.05, "pull": 5.0}
FITTING = (
    {"fit_best": 100.0, "fit_everyday": 0.0, "fit_bias": 0.0, "fit_sparse": 0.0},
    {"fit_best": 50.0, "fit_everyday": 50.0, "fit_bias": 5.0, "fit_sparse": 1.0},
)
JOINING = (
    {"pictures": 1.0, "seen": 0.5, "novelty": 1.0, "bias": 0.0},
    {"pictures": 0.5, "seen": 0.5, "novelty": 1.0, "bias": 3.0},
)
# Simulated users list these shares of a collection's names, each so many times.
LISTED_SHARES, DRAWS = (0.25, 0.5, 0.75, 1.0, 1.0, 1.0), 5
WRONG_SHARE = 0.2  # Of the shapes of known size, which are given a wrong unit.

Asked = tuple[ShapeDescription, Vocabulary, np.ndarray]  # Shapes, names, and the right columns.


def fit_shapes(model: ShapeModel, collections: Sequence[NamedShapes], hinted: NamedShapes) -> Weights:
    """`hinted` has ModelNet's classes, and is asked about once more with their hints."""
    pictures = model.predictor
    assert isinstance(pictures, PicturePredictor)
    asked = [_asked(model, one) for one in collections] + [_asked(model, hinted, "modelnet40")]
    sized = [question for one in collections for question in _with_sizes(model, one)]

    def losses(weights: Weights, questions: Sequence[Asked], joint: bool = False) -> np.ndarray:
        predictor = dataclasses.replace(pictures, weights=weights)
        logits = ((predictor.logits(shapes, names, joint), truth) for shapes, names, truth in questions)
        return np.concatenate([np.empty(0), *itertools.starmap(cross_entropy, logits)])

    naming = most_probable(lambda weights: losses(weights | dict.fromkeys(SIZES[0], 0), asked).sum(), *NAMING)
    naming |= most_probable(lambda weights: losses(naming | weights, sized).sum(), *SIZES)
    # For the expected count of right answers: clusters make every answer surer, which likelihood would forbid.
    joint = most_probable(lambda weights: -np.exp(-losses(naming | weights, asked, joint=True)).sum(), *JOINT)
    return naming | joint | _fit_other(pictures, collections)


def _asked(
    model: ShapeModel, shapes: NamedShapes, hints: HintSource = None, more: Sequence[str] = ()
) -> Asked:
    classes, truth = np.unique(shapes.names, return_inverse=True)
    related = {
        thing for name in classes for own in things_named(name) for thing in (*own.lineage, *own.members)
    }
    names = [*classes.tolist(), *(name for name in more if catalogue()[name] not in related)]
    return shapes.description, model.question(names, hints).vocabulary, truth


def _with_sizes(model: ShapeModel, shapes: NamedShapes) -> Iterator[Asked]:
    """Those of known size, some with a wrong unit: among their own names, the default ones too, and with hints."""
    description, random = shapes.description, np.random.default_rng(0)
    if description.diagonals is None or not (is_sized := np.isfinite(description.diagonals)).any():
        return
    description, names = description[is_sized], shapes.names[is_sized]
    factors = np.where(random.random(len(names)) < WRONG_SHARE, random.choice(WRONG_UNITS, len(names)), 1)
    some_wrong = NamedShapes(description.replace(diagonals=description.diagonals * factors), names)
    _, vocabulary, truth = _asked(model, some_wrong)
    yield some_wrong.description, vocabulary, truth
    yield _asked(model, some_wrong, more=names_in("shapes"))
    if len(names) >= 2 * len(vocabulary):  # Otherwise a hint would be one shape's own size.
        hints = guessed_hints(description.real_sides, truth, np.arange(len(vocabulary)), 0)
        yield some_wrong.description, dataclasses.replace(vocabulary, hints=hints), truth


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
                (
                    fit_evidence(cosines[:, listed], everyday, description.is_sparse),
                    np.where(np.isin(truth, listed), 1, -1),
                )
            )

    def loss(weights: Weights) -> float:
        logits = (signs * fuse(evidence, weights).astype(np.float64) for evidence, signs in trials)
        return -sum(special.log_expit(own).sum() for own in logits) / DRAWS

    return most_probable(loss, *FITTING)
