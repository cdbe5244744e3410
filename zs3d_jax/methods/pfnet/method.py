"""PFNet's stages, and its predictor."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from jax.tree_util import Partial

from zs3d_jax.data.training import TrainingRooms
from zs3d_jax.features.space import unit
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.methods.generative.balance import HeldOut, Sample, balanced
from zs3d_jax.methods.generative.classifier import Classifiers
from zs3d_jax.methods.generative.examples import Examples
from zs3d_jax.methods.generative.rooms import GenerativeRooms
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.pfnet import gan
from zs3d_jax.methods.pfnet.classifier import classifier_of, with_more_unseen
from zs3d_jax.methods.pfnet.settings import PfNetSettings
from zs3d_jax.methods.room_methods import ClassifyingPredictor, keeping
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.runtime.loop import Resident, Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

LAYERS = {"edges": ("edges",), "last": ("last",), "both": ("edges", "last")}
# Features of an unseen class for each one of a seen class: those that a validation fold tries,
LOG_RATIOS = np.linspace(0, 12, 49)
USUAL_RATIO = 10  # and that of a run with no validation fold, from held-out classes of S3DIS.


@dataclasses.dataclass(frozen=True)
class PfNet(PfNetSettings, GenerativeRooms):
    """Liu et al.: a classifier fitted on generated point features."""

    def checked(self, data: TrainingRooms) -> Self:
        devices.check_divisible("gan_batch_size", self.gan_batch_size)
        return super().checked(data)

    def generated_layers(self) -> Partial:
        return keeping(*LAYERS[self.features])

    def train(self, data: TrainingRooms, vocabulary: Vocabulary, stages: Stages) -> None:
        super().train(data, vocabulary, stages)
        seen = vocabulary.seen
        vectors = _conditions(self, np.vstack([seen.vectors, vocabulary.new.vectors]), seen.vectors)
        real = functools.cache(lambda: self.sample(self.backbone(seen, stages), data))
        scale = stages.once("scale", lambda: _scale_of(real()[0]))
        self._train_gan(real, scale, vectors, len(seen), stages, "gan")
        if not self.synthetic_unseen:
            count = stages.once("balance", lambda: self._balance(data, seen.vectors, stages))["count"]
            log.info("balance: %d features an unseen class, and %d a seen one", count, self.synthetic_seen)

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        if not (self.synthetic_unseen or stages.has("balance")):
            raise InputError(
                "This run has no count of its own, since it was given one. Set --synthetic_unseen."
            )
        count = self.synthetic_unseen or int(stages.final("balance")["count"])
        return PfNetPredictor(
            self.with_head(self.generated_layers(), seen, stages),
            seen,
            dataclasses.replace(self, synthetic_unseen=count),
            stages.final("gan")["generator"]["params"],
            stages.final("scale"),
        )

    def _train_gan(
        self,
        real: Callable[[], Sample],
        scale: Any,
        vectors: np.ndarray,
        seen: int,
        stages: Stages,
        name: str,
    ) -> Any:
        """The generator's parameters. The first `seen` of the vectors are those of the real features' classes."""
        init = functools.partial(
            gan.init_gan, self, len(scale["mean"]), vectors.shape[1], gan.gan_optimiser(self)
        )
        examples = Resident(lambda: Examples.of(_standardised(real()[0], scale), real()[1], vectors))
        state = stages.fit(name, init, gan.gan_step(self, seen), self.capped(self.gan_steps), examples)
        return state["generator"]["params"]

    def _balance(self, data: TrainingRooms, vectors: np.ndarray, stages: Stages) -> dict[str, Any]:
        """The paper raises the unseen count until both sides balance on its test rooms. Here rehearsals do."""
        curves = [
            self._validate_fold(fold, vectors[fold.order], stages, f"{name}_gan")
            for name, fold in self.held_out(data, stages)
        ]
        ratio = np.exp(balanced(LOG_RATIOS, curves)) if curves else USUAL_RATIO
        return {"count": round(ratio * self.synthetic_seen)}

    def _validate_fold(self, fold: HeldOut, vectors: np.ndarray, stages: Stages, name: str) -> np.ndarray:
        """(ratios, 2): the accuracy of each side."""
        scale, kept = _scale_of(fold.features), int(fold.kept)
        vectors = _conditions(self, vectors, vectors[:kept])
        generator = self._train_gan(lambda: (fold.features, fold.labels), scale, vectors, kept, stages, name)
        classifier = classifier_of(self, generator, vectors, self.synthetic_seen)
        logits = classifier.logits(_standardised(fold.validation, scale))
        return np.array(
            [fold.accuracies(with_more_unseen(logits, kept, one).argmax(1)) for one in LOG_RATIOS]
        )


def _conditions(settings: PfNetSettings, vectors: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """All seen names have a large part in common, which the generator would take for a constant."""
    return unit(vectors - seen.mean(0)) if settings.centre_vectors else vectors


def _scale_of(features: np.ndarray) -> dict[str, np.ndarray]:
    return {"mean": features.mean(0), "spread": features.std(0) + 1e-3}


def _standardised(features: np.ndarray, scale: dict[str, np.ndarray]) -> np.ndarray:
    return (features - scale["mean"]) / scale["spread"]


@dataclasses.dataclass(frozen=True, eq=False)
class PfNetPredictor(ClassifyingPredictor):
    settings: PfNetSettings
    generator: Any
    scale: dict[str, np.ndarray]
    classifiers: Classifiers = dataclasses.field(default_factory=Classifiers)

    def classify(self, features: np.ndarray, seen: Vocabulary, new: Vocabulary) -> Lazy:
        """Eq. 6 with the seen classes, and Eq. 4 without them."""
        settings = self.settings
        vectors = _conditions(settings, np.vstack([seen.vectors, new.vectors]), self.seen.vectors)
        count = settings.synthetic_seen if len(seen) else settings.synthetic_unseen
        classifier = self.classifiers.get(
            vectors.tobytes(), lambda: classifier_of(settings, self.generator, vectors, count)
        )

        def logits(rows: slice) -> np.ndarray:
            equal = classifier.logits(_standardised(features[rows], self.scale))
            return with_more_unseen(equal, len(seen), np.log(settings.synthetic_unseen / count))

        return Lazy((len(features), len(vectors)), logits)
