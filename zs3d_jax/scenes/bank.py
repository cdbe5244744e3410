"""A class-balanced sample of the frozen backbone's point features, which the later stages learn from."""

import functools
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.io.progress import track
from zs3d_jax.runtime.devices import LocalRunner, map_over_hosts
from zs3d_jax.scenes.backbone import Points, RoomNetwork, describe
from zs3d_jax.scenes.blocks import BlockSampler, block_inputs

POINTS_A_CLASS = 24  # In each block.
BLOCKS_A_TASK = 32


class Bank(NamedTuple):
    points: Points
    labels: np.ndarray  # (M,)


def collect_bank(network: RoomNetwork, variables: Any, sampler: BlockSampler) -> Bank:
    config = network.config
    runner = LocalRunner(functools.partial(describe, network), variables, batch_size=8)

    def collect(numbers: range) -> list[np.ndarray]:
        blocks = [sampler.block(np.random.default_rng([config.seed, 1, number])) for number in numbers]
        points = runner(np.stack([block_inputs(config, *block[:3]) for block in blocks]))
        labels = np.stack([block[3] for block in blocks])
        # A block's points are already shuffled, so its first few of a class are a fair sample.
        members = labels[..., None] == np.arange(labels.max() + 1)
        kept = (members & (members.cumsum(1) <= POINTS_A_CLASS)).any(-1)
        return [array[kept] for array in (*points, labels)]

    count = min(config.feature_blocks, BLOCKS_A_TASK * (config.max_steps or config.feature_blocks))
    tasks = [range(start, min(start + BLOCKS_A_TASK, count)) for start in range(0, count, BLOCKS_A_TASK)]
    results = map_over_hosts(collect, tasks, functools.partial(track, title="features"))
    *points, labels = map(np.concatenate, zip(*results, strict=True))
    return Bank(Points(*points), labels)
