"""3DGenZ on any features: what it learns, and how it scores names."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

import jax
import numpy as np
from scipy import special

from zs3d_jax.io.settings import TrainingSettings, setting
from zs3d_jax.methods.folds import some_of_each_class
from zs3d_jax.methods.generative.balance import HeldOut, Sample, balanced
from zs3d_jax.methods.generative.classifier import Classifiers, Fitted, Schedule, fit_classifier
from zs3d_jax.methods.generative.examples import Examples
from zs3d_jax.methods.genz.generator import generated, generator_step, init_generator
from zs3d_jax.runtime.loop import Resident, Stages

VARIANCE = 80.0  # Features are scaled to this total, so that their distances suit the bandwidths.
CLASSIFIER = Schedule(steps=300, batch_size=256, learning_rate=0.01)
# The constants that a validation fold tries, as log odds: a classifier can be so sure that only one near 1 matters.
CONSTANT_ODDS = np.linspace(-6, 12, 37)


@dataclasses.dataclass(frozen=True)
class GenZSettings(TrainingSettings):
    generator_steps: int = setting(1000, "Steps of the generator.", least=1)
    features_a_class: int = setting(200, "Features for the classifier, real or generated.", least=1)
    unseen_weight: float = setting(50.0, "An unseen class's weight in the classifier's loss.", least=0.01)


@dataclasses.dataclass(frozen=True, eq=False)
class GenZ:
    settings: GenZSettings
    real: dict[str, np.ndarray]  # Scaled `features` of seen classes, their `labels`, and `mean` and `scale`.
    generator: Any
    constant: float = 0.0
    classifiers: Classifiers = dataclasses.field(default_factory=Classifiers)

    @classmethod
    def restore(cls, settings: GenZSettings, stages: Stages) -> Self:
        constant = float(stages.final("balance")["constant"])
        return cls(settings, stages.final("real"), stages.final("generator")["params"], constant)

    def logits(self, features: np.ndarray, seen_count: int, new: np.ndarray) -> np.ndarray:
        """(M, F) -> (M, `seen_count` + U), for all the seen classes or none, and the `new` vectors (U, D)."""
        classifier = self.classifiers.get(
            (seen_count, new.tobytes()), lambda: self._classifier(seen_count, new)
        )
        logits = classifier.logits((features - self.real["mean"]) * self.real["scale"])
        return less_constant(logits, seen_count, self.constant) if seen_count else logits

    def _classifier(self, seen_count: int, new: np.ndarray) -> Fitted:
        settings, keys = self.settings, jax.random.split(jax.random.PRNGKey(self.settings.seed), 3)
        real = self.real["labels"] < seen_count
        fake = generated(self.generator, new, settings.features_a_class, keys[0])
        features = np.vstack([self.real["features"][real], *np.asarray(fake)])
        new_labels = np.repeat(seen_count + np.arange(len(new)), settings.features_a_class)
        labels = np.concatenate([self.real["labels"][real], new_labels])
        weights = np.repeat([1, settings.unseen_weight], [seen_count, len(new)])
        return fit_classifier(features, labels, weights, 0, CLASSIFIER, keys[1:])


def less_constant(logits: np.ndarray, seen_count: int, constant: float) -> np.ndarray:
    """Logits whose best is that of the probabilities, once `constant` is taken from each seen one.

    The seen classes move down together, as far as the best of them does, so that they keep their order.
    """
    logs = special.log_softmax(logits.astype(float), axis=1)
    best = logs[:, :seen_count].max(1, keepdims=True)
    logs[:, :seen_count] += np.log((np.exp(best) - constant).clip(1e-300)) - best
    return logs.astype(np.float32)


def train_genz(
    settings: GenZSettings,
    sample: Callable[[], Sample],
    folds: Iterable[tuple[str, HeldOut]],
    vectors: np.ndarray,
    stages: Stages,
) -> None:
    """The stages after the backbone. `vectors` are the seen classes' alone."""

    def learn(real: dict[str, np.ndarray], vectors: np.ndarray, name: str) -> GenZ:
        init = functools.partial(init_generator, len(real["mean"]), vectors.shape[1])
        examples = Resident(lambda: Examples.of(real["features"], real["labels"], vectors))
        state = stages.fit(name, init, generator_step, settings.capped(settings.generator_steps), examples)
        return GenZ(settings, real, state["params"])

    def validate_fold(name: str, fold: HeldOut) -> np.ndarray:
        kept, ordered = int(fold.kept), vectors[fold.order]
        model = learn(_scaled(settings, fold.features, fold.labels), ordered, f"{name}_generator")
        logits = model.logits(fold.validation, kept, ordered[kept:])
        answers = (less_constant(logits, kept, one).argmax(1) for one in special.expit(CONSTANT_ODDS))
        return np.array([*map(fold.accuracies, answers)])

    def balance() -> dict[str, float]:
        curves = [validate_fold(*fold) for fold in folds]
        return {"constant": special.expit(balanced(CONSTANT_ODDS, curves)) if curves else 0.0}

    learn(stages.once("real", lambda: _scaled(settings, *sample())), vectors, "generator")
    stages.once("balance", balance)


def _scaled(settings: GenZSettings, features: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    rows = some_of_each_class(labels, settings.features_a_class, settings.seed)
    features, mean = features[rows], features[rows].mean(0)
    scale = np.sqrt(VARIANCE / (features.var(0).sum() + 1e-6), dtype=np.float32)
    return {"features": (features - mean) * scale, "labels": labels[rows], "mean": mean, "scale": scale}
