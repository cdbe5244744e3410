"""Rehearses zero-shot segmentation on the training rooms, with the rarer seen classes held out."""

import dataclasses

import numpy as np

from zs3d_jax import metrics
from zs3d_jax.runtime.devices import map_over_hosts
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.scenes import reading
from zs3d_jax.scenes.backbone import RoomNetwork, train_backbone
from zs3d_jax.scenes.bank import collect_bank
from zs3d_jax.scenes.blocks import BlockSampler
from zs3d_jax.scenes.patches import Patches
from zs3d_jax.scenes.reference import Reference
from zs3d_jax.scenes.traits import guessed_hint, traits_of
from zs3d_jax.transfer.calibration import Outcomes, Rehearsal
from zs3d_jax.transfer.evidence import Calibration

# A wall fits the hint of a door, so hints name a new thing and do not find it.
PRIOR = Calibration(np.array([[4.0, 0], [0.7, 4]]), np.array([[-1, -1, 0, -2.6], [-1, -1, 0, -2.6]]))
ROOMS_A_CLASS = 3  # Validation rooms.
POINTS_A_CLASS = 500  # From each of them.
NEW_SHARE = 0.15  # Of a room's points, assumed: the true share would take the unseen labels.


def class_counts(sampler: BlockSampler) -> np.ndarray:
    """(training rooms, seen classes)."""
    return sampler.counts @ (sampler.targets[:, None] == np.arange(sampler.targets.max() + 1))


def folds(sampler: BlockSampler) -> list[np.ndarray]:
    """What each rehearsal holds out. New classes are things in a room, and not its floor or walls."""
    totals = class_counts(sampler).sum(0)
    present = [label for label in np.argsort(totals, kind="stable") if totals[label]]
    rarer, count = present[: len(present) // 2] if len(present) >= 3 else [], sampler.source.config.rehearsals
    return [np.isin(np.arange(len(totals)), rarer[fold::count]) for fold in range(min(count, len(rarer)))]


def rehearse(stages: Stages, name: str, sampler: BlockSampler, held: np.ndarray) -> Rehearsal:
    config, counts, kept_labels = sampler.source.config, class_counts(sampler), (~held).cumsum() - 1
    scored = np.unique(np.argsort(-counts[:, held], axis=0, kind="stable")[:ROOMS_A_CLASS])
    rest = np.delete(np.arange(len(counts)), scored)
    # With too few rooms to spare any, the backbone trains on those that score it.
    can_spare = len(rest) >= len(scored) and (counts[rest].any(0) == counts.any(0))[~held].all()
    targets = np.append(np.where(held, -1, kept_labels), -1)[sampler.targets]
    training = dataclasses.replace(
        sampler, training=sampler.training[rest if can_spare else slice(None)], targets=targets
    )
    network = RoomNetwork(config, int((~held).sum()))
    variables = train_backbone(stages, name, network, training, config.rehearsal_steps)
    reference = Reference.fit(*collect_bank(network, variables, training), network.classes)
    runner = reading.point_runner(network, variables, Reference.read, reference, 0)
    rooms = sampler.training[scored].tolist()
    hints = _guessed_hints(sampler, rooms, np.flatnonzero(held))

    def score(room: int) -> list[np.ndarray]:
        scan, labels = sampler.source.read(room)
        readings, patches = reading.read_scan(config, runner, scan), Patches.of(scan, config.colour)
        seen, familiarity = readings["seen"], patches.smoothed(readings["familiarity"])
        strange = reading.strangeness(familiarity)
        products, evidence = reading.pooled_evidence(scan, patches, strange, readings["products"], hints)
        truth, random = sampler.visible(labels), np.random.default_rng([config.seed, 2, room])
        members = (np.flatnonzero(truth == label) for label in range(len(held)))
        rows = np.concatenate([random.permutation(rows)[:POINTS_A_CLASS] for rows in members])
        right, patch = seen[rows].argmax(1) == kept_labels[truth[rows]], patches.index[rows]
        return [truth[rows], right, familiarity[rows].astype(np.float32), products[patch], evidence[patch]]

    truth, right, familiarity, products, evidence = map(
        np.concatenate, zip(*map_over_hosts(score, rooms), strict=True)
    )
    return Rehearsal(held, truth, right, familiarity, products, reference.features.space.gram, evidence)


def harmonic_iou(outcomes: Outcomes, called_new: np.ndarray) -> float:
    """Of the seen classes' mean recall, and the IoU of the held-out classes taken as one."""
    found, mistaken = (outcomes.weights @ (called_new & side) for side in (outcomes.new, ~outcomes.new))
    recall = outcomes.weights @ (outcomes.right & ~called_new & ~outcomes.new)
    return metrics.harmonic(recall, NEW_SHARE * found / (NEW_SHARE + (1 - NEW_SHARE) * mistaken)) or 0.0


def _guessed_hints(sampler: BlockSampler, rooms: list[int], classes: np.ndarray) -> np.ndarray:
    def members(room: int) -> list[np.ndarray]:
        scan, labels = sampler.source.read(room)
        traits, truth = traits_of(scan), sampler.visible(labels)
        return [traits[truth == label] for label in classes]

    random = np.random.default_rng([sampler.source.config.seed, 3])
    by_class = map(np.concatenate, zip(*map_over_hosts(members, rooms), strict=True))
    return np.array([guessed_hint(traits, random) if len(traits) else [np.nan] * 3 for traits in by_class])
