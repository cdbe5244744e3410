"""A class-balanced sample of the frozen backbone's point features, which every later stage learns from."""

import functools
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.progress import track
from zs3d_jax.runtime.devices import LocalRunner, map_over_hosts
from zs3d_jax.scenes.backbone import RoomNetwork
from zs3d_jax.scenes.blocks import BlockSampler, block_inputs

POINTS_A_CLASS = 16  # In each block.
UNLABELLED_POINTS = 48
BLOCKS_A_TASK = 32


class Bank(NamedTuple):
    edges: np.ndarray  # (M, F)
    last: np.ndarray  # (M, G)
    logits: np.ndarray  # (M, the backbone's classes)
    traits: np.ndarray  # (M, 2): height, and |z| of the normal
    labels: np.ndarray  # (M,), -1 for no seen label
    weights: np.ndarray  # (M,): how many points of its block each one stands for

    def where(self, chosen: np.ndarray) -> "Bank":
        return Bank(*(array[chosen] for array in self))


def collect_bank(network: RoomNetwork, variables: Any, sampler: BlockSampler, unlabelled: bool) -> Bank:
    config = network.config
    runner = LocalRunner(functools.partial(network.apply, train=False), variables, batch_size=8)

    def collect(numbers: range) -> list[np.ndarray]:
        blocks = [sampler.block(np.random.default_rng([config.seed, 1, number])) for number in numbers]
        (edges, last), logits = runner(np.stack([block_inputs(config, *block[:3]) for block in blocks]))
        parts = []
        for row, (scan, index, _, labels) in enumerate(blocks):
            for label in np.unique(labels[(labels >= 0) | unlabelled]):
                members = np.flatnonzero(labels == label)  # A block's points are already shuffled.
                kept = members[: POINTS_A_CLASS if label >= 0 else UNLABELLED_POINTS]
                traits = np.stack([scan.xyz[index[kept], 2], np.abs(scan.surface[index[kept], 2])], 1)
                weights = np.full(len(kept), len(members) / len(kept), np.float32)
                parts.append((edges[row, kept], last[row, kept], logits[row, kept], traits, labels[kept], weights))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    count = min(config.feature_blocks, BLOCKS_A_TASK * (config.max_steps or config.feature_blocks))
    tasks = [range(start, min(start + BLOCKS_A_TASK, count)) for start in range(0, count, BLOCKS_A_TASK)]
    results = map_over_hosts(collect, tasks, functools.partial(track, title="features"))
    return Bank(*(np.concatenate(column) for column in zip(*filter(None, results), strict=True)))
