"""Rehearses zero-shot classification on the training shapes, with a third of the seen classes held out."""

import dataclasses

import numpy as np

from zs3d_jax import metrics
from zs3d_jax.data.boxes import box_sides
from zs3d_jax.objects import sizes
from zs3d_jax.objects.backbone import backbone_runner, run_backbone, train_backbone
from zs3d_jax.objects.config import ObjectConfig
from zs3d_jax.objects.model import ShapeNetwork
from zs3d_jax.objects.reference import Reference, representatives
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.transfer.calibration import Outcomes, Rehearsal
from zs3d_jax.transfer.evidence import Calibration

PRIOR = Calibration(np.array([[5, 0], [3, 0.6]]), np.array([[-0.7, -0.5, 0, -1], [-0.7, -0.5, 0.5, -1.5]]))
VALIDATION_SHARE = 0.15
EPOCHS_SHARE = 2 / 3


def folds(config: ObjectConfig, labels: np.ndarray) -> list[np.ndarray]:
    """The classes that each rehearsal holds out."""
    present = np.random.default_rng([config.seed, 2]).permutation(np.unique(labels))
    return [present[fold::3] for fold in range(config.rehearsals)] if len(present) >= 3 else []


def rehearse(
    stages: Stages, name: str, config: ObjectConfig, shapes: np.ndarray, labels: np.ndarray, held: np.ndarray
) -> Rehearsal:
    """`held` (C,) marks the classes to hold out."""
    random = np.random.default_rng([config.seed, 3])
    training = ~held[labels] & (random.random(len(labels)) > VALIDATION_SHARE)
    training[np.unique(labels, return_index=True)[1][~held[np.unique(labels)]]] = True
    kept_labels = ((~held).cumsum() - 1)[labels]
    network = ShapeNetwork(
        dataclasses.replace(config, epochs=EPOCHS_SHARE * config.epochs), int((~held).sum())
    )
    runner = backbone_runner(
        network, train_backbone(stages, name, network, shapes[training], kept_labels[training])
    )
    fitting, scored = (
        np.flatnonzero(side)[representatives(labels[side], random)] for side in (training, ~training)
    )
    reference = Reference.fit(run_backbone(config, runner, shapes[fitting]), kept_labels[fitting])
    space = reference.space
    features, logits = run_backbone(config, runner, shapes[scored])
    placed, sides, truth = space.place(features), box_sides(shapes[scored]), labels[scored]
    hints = sizes.guessed_hints(sides, truth, np.flatnonzero(held), config.seed)
    right = space.cosines(placed).argmax(1) == kept_labels[scored]
    familiarity = reference.familiarity(placed, logits)
    return Rehearsal(
        held, truth, right, familiarity, placed @ space.means.T, space.gram, sizes.size_evidence(sides, hints)
    )


def harmonic_accuracy(outcomes: Outcomes, called_new: np.ndarray) -> float:
    hits = outcomes.weights * (outcomes.right & (called_new == outcomes.new))
    return metrics.harmonic(hits[~outcomes.new].sum(), hits[outcomes.new].sum()) or 0.0
