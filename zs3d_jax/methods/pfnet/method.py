"""PFNet's stages, and its predictor."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from zs3d_jax.data.training import TrainingRooms
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.pfnet import gan
from zs3d_jax.methods.pfnet.classifier import classified, fit_classifier
from zs3d_jax.methods.pfnet.settings import PfNetSettings
from zs3d_jax.methods.room_methods import ClassifyingPredictor, RoomMethod, keeping
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.runtime.loop import Resident, Stages
from zs3d_jax.semantics.vocabulary import Vocabulary

LAYERS = {"edges": ("edges",), "last": ("last",), "both": ("edges", "last")}


@dataclasses.dataclass(frozen=True)
class PfNet(PfNetSettings, RoomMethod):
    """Liu et al.: a classifier fitted on generated point features."""

    def checked(self, data: TrainingRooms) -> Self:
        devices.check_divisible("gan_batch_size", self.gan_batch_size)
        return super().checked(data)

    def train(self, data: TrainingRooms, vocabulary: Vocabulary, stages: Stages) -> None:
        super().train(data, vocabulary, stages)
        vectors = np.vstack([vocabulary.seen.vectors, vocabulary.new.vectors])

        @functools.cache
        def real() -> tuple[np.ndarray, np.ndarray]:
            layers, labels = self.backbone(vocabulary.seen, stages).sample(data)
            return keeping(*LAYERS[self.features])(layers)["features"], labels

        def examples() -> gan.Examples:
            features, labels = real()
            return gan.Examples.of((features - scale["mean"]) / scale["spread"], labels, vectors)

        scale = stages.once("scale", lambda: {"mean": real()[0].mean(0), "spread": real()[0].std(0) + 1e-3})
        init = functools.partial(
            gan.init_gan, self, len(scale["mean"]), vectors.shape[1], gan.gan_optimiser(self)
        )
        stages.fit(
            "gan", init, gan.gan_step(self, data.classes), self.capped(self.gan_steps), Resident(examples)
        )

    def predictor(self, seen: Vocabulary, stages: Stages) -> Predictor:
        backbone = self.with_head(keeping(*LAYERS[self.features]), seen, stages)
        return PfNetPredictor(
            backbone, seen, self, stages.final("gan")["generator"]["params"], stages.final("scale")
        )


@dataclasses.dataclass(frozen=True, eq=False)
class PfNetPredictor(ClassifyingPredictor):
    settings: PfNetSettings
    generator: Any
    scale: dict[str, np.ndarray]
    classifiers: dict[bytes, Any] = dataclasses.field(
        default_factory=dict
    )  # Fitted once for each set of names.

    def classify(self, features: np.ndarray, seen: Vocabulary, new: Vocabulary) -> Lazy:
        """Eq. 6 with the seen classes, and Eq. 4 without them."""
        vectors = np.vstack([seen.vectors, new.vectors])
        if (key := vectors.tobytes()) not in self.classifiers:
            counts = [self.settings.synthetic_seen] * len(seen) + [self.settings.synthetic_unseen] * len(new)
            self.classifiers[key] = fit_classifier(self.settings, self.generator, vectors, counts)

        def logits(rows: slice) -> np.ndarray:
            standardised = (features[rows] - self.scale["mean"]) / self.scale["spread"]
            return classified(self.classifiers[key], standardised)

        return Lazy((len(features), len(vectors)), logits)
