"""Fits the weights of example shapes, by the likelihood of simulated questions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.evidence.fitting import most_probable
from zs3d_jax.evidence.shape_examples import with_examples
from zs3d_jax.experiments.development import NamedShapes
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.io.weights import Weights

PRIOR = {"bias": -8.0, "steepness": 7.0, "floor": -4.0, "votes_power": 0.4, "correction": 5.0}
SPREAD = 5.0  # Of each weight about its prior.
# With poor features, the likeliest fit would give every shape a vote, however unlike the example it is.
LOWEST = {"steepness": 5.0, "votes_power": 0.0}
QUESTIONS_PER_SHAPE = 0.5  # Simulated for each shape of a collection.
MAX_NAMES, MAX_NUMBERS, MAX_EXAMPLES = 16, 3, 3  # In a question; the last is for each class.
STRANGERS = 3  # In a mixed folder, for each shape of a listed class.
MIN_PROBABILITY = 1e-5  # A mislabelled shape costs no more than this.


class Trial(NamedTuple):
    """The arguments of `with_examples`, and the right columns."""

    probabilities: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    truth: np.ndarray


def fit_examples(model: ShapeModel, collections: Sequence[NamedShapes]) -> Weights:
    random = np.random.default_rng(0)
    trials = [trial for collection in collections for trial in _trials(model, *collection, random)]

    def loss(weights: Weights) -> float:
        right = (with_examples(*one[:3], weights)[np.arange(len(one.truth)), one.truth] for one in trials)
        return -sum(np.log(probabilities + MIN_PROBABILITY).sum() for probabilities in right)

    return most_probable(loss, PRIOR, dict.fromkeys(PRIOR, SPREAD), LOWEST)


def _trials(
    model: ShapeModel, description: ShapeDescription, names: np.ndarray, random: np.random.Generator
) -> Iterator[Trial]:
    """Some classes have a name, some a part number, and the rest are `other`.

    Half the folders are mixed, and half hold only listed classes, each with examples.
    """
    features, classes = model.predictor.comparable(description)[0], np.unique(names)
    for _ in range(round(QUESTIONS_PER_SHAPE * len(names))):
        order, is_closed = random.permutation(classes).tolist(), random.random() < 0.5
        named = int(random.integers(2, min(MAX_NAMES, len(classes) - 1) + 1))
        asked = order[: named + random.integers(min(MAX_NUMBERS, len(classes) - 1 - named) + 1)]
        truth = np.array([asked.index(name) if name in asked else len(asked) for name in names])
        counts = random.integers(1, MAX_EXAMPLES + 1, len(asked) + 1)
        if is_closed:
            counts[-1] = 0
        else:
            counts[:named] *= random.random(named) < random.random()
            counts[-1] -= 1
        # Each class keeps a shape to be asked about.
        members = [random.permutation(np.flatnonzero(truth == label))[1:] for label in range(len(counts))]
        examples = np.concatenate([rows[:count] for rows, count in zip(members, counts, strict=True)])
        rest = np.setdiff1d(np.arange(len(names)), examples)
        listed, strangers = rest[truth[rest] < len(asked)], rest[truth[rest] == len(asked)]
        shapes = np.append(
            listed, random.permutation(strangers)[: 0 if is_closed else STRANGERS * len(listed)]
        )
        if len(examples):
            question = model.question(asked[:named], allow_other=True)
            of_names = model.name_probabilities(description, question, joint=False)
            rows = np.concatenate([shapes, examples])
            padded = np.insert(of_names[rows], [named] * (len(asked) - named), 0, axis=1)
            yield Trial(padded, features[rows], truth[examples], truth[shapes])
