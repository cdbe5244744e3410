"""The stages of a run on shapes."""

import functools

import numpy as np

from zs3d_jax.data.splits import class_table
from zs3d_jax.data.store import Shapes
from zs3d_jax.io.errors import InputError
from zs3d_jax.objects import rehearsal
from zs3d_jax.objects.backbone import backbone_runner, posed, run_backbone, train_backbone
from zs3d_jax.objects.config import ObjectConfig
from zs3d_jax.objects.model import ShapeNetwork
from zs3d_jax.objects.reference import Reference, representatives
from zs3d_jax.runs import Run
from zs3d_jax.runtime import devices, supervised
from zs3d_jax.transfer.calibration import Rehearsal, calibrate


def network_of(run: Run[ObjectConfig]) -> ShapeNetwork:
    return ShapeNetwork(run.config, len(run.known), run.known_vectors if run.config.has_word_head else None)


def last_stage(run: Run[ObjectConfig]) -> str:
    """A borrowed backbone that knew other classes is trained on, with a new head."""
    return "backbone" if run.backbone.labels == run.labels else "adapted"


def training_labels(run: Run[ObjectConfig], data: Shapes) -> np.ndarray:
    """(M,): -1 for a shape that the run may not learn from. The one place where training reads labels."""
    return np.where(data.is_test, -1, run.targets(class_table(run.split, data))[data.labels])


def check_shapes(run: Run[ObjectConfig], data: Shapes) -> None:
    devices.check_divisible("batch_size", run.config.batch_size)
    labels = training_labels(run, data)
    if len(np.unique(labels[labels >= 0])) < 2:
        raise InputError(
            f"{data.name} has training shapes for fewer than two seen classes of the split {run.split.name}. "
            "Train on the dataset of the seen classes, then score this one with `evaluate --data`."
        )


def train_shapes(run: Run[ObjectConfig], data: Shapes) -> None:
    config, stages, network = run.config, run.stages, network_of(run)
    labels = training_labels(run, data)
    shapes, labels = posed(config, data.points[labels >= 0]), labels[labels >= 0]
    start = None if last_stage(run) == "backbone" else supervised.variables_of(run.final("backbone"))
    variables = train_backbone(stages, last_stage(run), network, shapes, labels, start)
    if config.method != "calibrated":
        return

    def fit_reference() -> Reference:
        rows = representatives(labels, np.random.default_rng([config.seed, 4]))
        outputs = run_backbone(config, backbone_runner(network, variables), shapes[rows])
        return Reference.fit(outputs, labels[rows])

    def rehearse(name: str, classes: np.ndarray) -> Rehearsal:
        held = np.isin(np.arange(len(run.known)), classes)
        return rehearsal.rehearse(stages, name, config, shapes, labels, held)

    stages.once("reference", fit_reference)
    rehearsals = [
        Rehearsal(
            **stages.once(f"rehearsal{n}_evidence", functools.partial(rehearse, f"rehearsal{n}", classes))
        )
        for n, classes in enumerate(rehearsal.folds(config, labels), 1)
    ]
    vectors, objective = run.known_vectors, rehearsal.harmonic_accuracy
    stages.once(
        "calibration", lambda: calibrate(rehearsals, vectors, vectors[:0], rehearsal.PRIOR, objective)
    )
