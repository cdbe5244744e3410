"""PFNet's point classifiers, fitted on generated features alone (Eq. 4-7)."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from zs3d_jax.methods.generative.classifier import Fitted, Schedule, fit_classifier
from zs3d_jax.methods.pfnet.networks import Generator
from zs3d_jax.methods.pfnet.settings import PfNetSettings

HIDDEN = 64
MAX_FEATURES = 400_000  # Generated for one classifier, so that many names cost no more steps than twenty.


def classifier_of(settings: PfNetSettings, generator: Any, vectors: np.ndarray, count: int) -> Fitted:
    """Fitted on `count` generated features for each of the `vectors`, or on as many as the limit allows."""
    labels = np.repeat(np.arange(len(vectors), dtype=np.int32), min(count, MAX_FEATURES // len(vectors)))
    size, keys = settings.classifier_batch_size, jax.random.split(jax.random.PRNGKey(settings.seed), 3)
    steps = settings.capped(max(1, round(settings.classifier_epochs * len(labels) / size)))
    features = _generated(settings.noise, generator, vectors, labels, keys[0])
    schedule = Schedule(steps, size, settings.classifier_learning_rate)
    return fit_classifier(features, labels, np.ones(len(vectors)), HIDDEN, schedule, keys[1:])


def with_more_unseen(logits: np.ndarray, seen_count: int, log_ratio: float) -> np.ndarray:
    """As if each unseen class had had exp(`log_ratio`) times the features of a seen one.

    That is what its count does to the classifier that minimises Eq. 6, so no more features need be made.
    """
    return logits + np.float32(log_ratio) * (np.arange(logits.shape[1]) >= seen_count)


@functools.partial(jax.jit, static_argnums=0)
def _generated(noise: int, generator: Any, vectors: Array, labels: Array, key: Array) -> Any:
    network = Generator(*generator["params"]["Dense_0"]["kernel"].shape)
    return network.apply(generator, jax.random.normal(key, (len(labels), noise)), vectors, labels)
