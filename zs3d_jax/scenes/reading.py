"""Runs a network over every point of a scan, and gathers the evidence along its surfaces."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jax import Array
from scipy import special

from zs3d_jax.data.scans import CHUNK, Scan
from zs3d_jax.io.progress import progress
from zs3d_jax.runtime.devices import LocalRunner
from zs3d_jax.scenes.backbone import Points, RoomNetwork, describe
from zs3d_jax.scenes.blocks import block_inputs, cover
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.patches import Patches
from zs3d_jax.scenes.traits import trait_evidence, traits_of

Readings = dict[str, np.ndarray]  # Each (M, some width), in float16: a large scan has millions of rows.
Head = Callable[[Any, Points], dict[str, Array]]  # Its first argument is its parameters.

POINTS_A_BATCH = 4096
MANY_POINTS = 500_000


def point_runner(
    network: RoomNetwork, variables: Any, head: Head, parameters: Any, batch_size: int
) -> LocalRunner:
    def apply(both: Any, inputs: Array) -> dict[str, Array]:
        return head(both[1], describe(network, both[0], inputs))

    return LocalRunner(
        apply, (variables, parameters), batch_size or max(1, POINTS_A_BATCH // network.config.points)
    )


def read_scan(config: SceneConfig, runner: LocalRunner, scan: Scan) -> Readings:
    rows, centres = cover(config, scan)
    readings: Readings = {}
    batches = runner.batches(
        len(rows), lambda blocks: block_inputs(config, scan, rows[blocks], centres[blocks])
    )
    with progress("blocks", len(rows), quiet=len(scan.xyz) < MANY_POINTS) as update:
        for blocks, outputs in batches:
            for name, values in outputs.items():
                if name not in readings:
                    readings[name] = np.empty((len(scan.xyz), values.shape[-1]), np.float16)
                readings[name][rows[blocks]] = values.clip(-6e4, 6e4)
            update(blocks[-1] + 1)
    return readings


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))


def strangeness(familiarity: np.ndarray) -> np.ndarray:
    """(M,) from 0 to 1: a rough gate that needs no calibration, so that a rehearsal can use it."""
    return special.expit(-2 * (familiarity.mean(1, dtype=np.float32) + 1.3))


def pooled_evidence(
    scan: Scan, patches: Patches, strange: np.ndarray, values: np.ndarray, hints: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each patch, the mean over its thing of `values` (M, C), and of the evidence for `hints` (U, 3)."""
    sums = np.zeros((len(patches.sizes), values.shape[1] + len(hints)), np.float32)
    for rows in chunks(len(strange)):
        evidence = np.hstack([values[rows], trait_evidence(traits_of(scan, rows), hints)])
        patches.add(sums, rows, evidence * strange[rows, None])
    pooled = patches.pooled(sums, strange)
    return pooled[:, : values.shape[1]], pooled[:, values.shape[1] :]
