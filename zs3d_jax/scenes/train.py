"""The stages of a run on rooms."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from zs3d_jax.data.splits import class_table
from zs3d_jax.data.store import Rooms
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.runs import Run
from zs3d_jax.runtime import devices, supervised
from zs3d_jax.runtime.loop import Resident
from zs3d_jax.scenes import gan, rehearsal
from zs3d_jax.scenes.backbone import RoomNetwork, train_backbone
from zs3d_jax.scenes.bank import Bank, collect_bank
from zs3d_jax.scenes.blocks import BlockSampler
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.reference import Reference
from zs3d_jax.scenes.thinned import ThinnedRooms
from zs3d_jax.scenes.unlabelled import labelled_shares
from zs3d_jax.transfer.calibration import Rehearsal, calibrate


def network_of(run: Run[SceneConfig]) -> RoomNetwork:
    vectors = run.known_vectors if run.config.has_word_head else None
    return RoomNetwork(run.config, len(run.known) + run.config.use_unlabelled, vectors)


def last_stage(run: Run[SceneConfig]) -> str:
    """The backbone is trained on, with a new head, if it lacks one of the run's outputs."""
    return "adapted" if run.config.use_unlabelled or run.backbone.labels != run.labels else "backbone"


def sampler_of(run: Run[SceneConfig], rooms: Rooms) -> BlockSampler:
    training = np.flatnonzero(np.isin(rooms.ids, list(run.data["training_rooms"])))
    return BlockSampler(ThinnedRooms(run.config, rooms), training, run.targets(class_table(run.split, rooms)))


def check_rooms(run: Run[SceneConfig], rooms: Rooms) -> None:
    config, sampler = run.config, sampler_of(run, rooms)
    devices.check_divisible("batch_size", config.batch_size)
    if config.method == "pfnet":
        devices.check_divisible("gan_batch_size", config.gan_batch_size)
        devices.check_divisible("classifier_batch_size", config.classifier_batch_size)
    if config.use_unlabelled and config.method in ("baseline", "supervised"):
        raise InputError(f"--use_unlabelled does not apply to --method={config.method}. Remove one of them.")
    totals = rehearsal.class_counts(sampler).sum(0)
    if np.count_nonzero(totals) < 2:
        raise InputError(
            f"The {len(sampler.training)} training rooms of {rooms.name} have labels of fewer than two seen "
            "classes. Add labelled rooms, or name fewer in --test_rooms."
        )
    if config.use_unlabelled and totals.sum() == rooms.sizes[sampler.training].sum():
        raise InputError(f"Every training point of {rooms.name} has a seen label. Remove --use_unlabelled.")
    if absent := [label for label, total in zip(run.labels, totals, strict=True) if not total]:
        log.warning("No training room has %s, so that cannot be learnt.", ", ".join(absent))


def train_rooms(run: Run[SceneConfig], rooms: Rooms) -> None:
    config, stages, network, sampler = run.config, run.stages, network_of(run), sampler_of(run, rooms)
    if run.backbone.labels == run.labels:
        plain = RoomNetwork(config, len(run.known), network.vectors)
        variables = train_backbone(stages, "backbone", plain, sampler, config.backbone_steps)
    else:
        variables = supervised.variables_of(run.final("backbone"))
    if last_stage(run) == "adapted":
        with_none = dataclasses.replace(sampler, unlabelled=len(run.known) if config.use_unlabelled else -1)
        variables = train_backbone(stages, "adapted", network, with_none, config.adapt_steps, variables)
    bank = functools.cache(lambda: collect_bank(network, variables, sampler))
    if config.use_unlabelled:
        stages.once("labelled", lambda: {"shares": labelled_shares(bank().points.logits, bank().labels)})
    if config.method == "pfnet":
        _train_gan(run, bank)
    elif config.method == "calibrated":
        _calibrate(run, sampler, bank)


def _train_gan(run: Run[SceneConfig], bank: Callable[[], Bank]) -> None:
    config = run.config

    def features() -> np.ndarray:
        return np.asarray(bank().points.features(config.features))

    def examples() -> gan.Examples:
        return gan.Examples.of((features() - scale["mean"]) / scale["spread"], bank().labels, run.vectors)

    scale = run.stages.once("scale", lambda: {"mean": features().mean(0), "spread": features().std(0) + 1e-3})
    init = functools.partial(
        gan.init_gan, config, len(scale["mean"]), run.vectors.shape[1], gan.gan_optimiser(config)
    )
    run.stages.fit(
        "gan", init, gan.gan_step(config, len(run.known)), config.capped(config.gan_steps), Resident(examples)
    )


def _calibrate(run: Run[SceneConfig], sampler: BlockSampler, bank: Callable[[], Bank]) -> None:
    stages, seen = run.stages, len(run.known)

    def rehearse(name: str, held: np.ndarray) -> Rehearsal:
        return rehearsal.rehearse(stages, name, sampler, held)

    stages.once("reference", lambda: Reference.fit(*bank(), seen))
    rehearsals = [
        Rehearsal(**stages.once(f"rehearsal{n}_evidence", functools.partial(rehearse, f"rehearsal{n}", held)))
        for n, held in enumerate(rehearsal.folds(sampler), 1)
    ]
    # A rehearsal holds out few classes, so the unseen names stand beside them as wrong answers.
    names = run.vectors[:seen], run.vectors[seen:]
    stages.once("calibration", lambda: calibrate(rehearsals, *names, rehearsal.PRIOR, rehearsal.harmonic_iou))
