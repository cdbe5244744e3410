"""Run every cell of a paper's table or figure."""

from collections.abc import Sequence
from typing import Any

from zs3d_jax.cli import flags, train
from zs3d_jax.cli.common import start_jax
from zs3d_jax.experiments.config import SweepConfig as Options
from zs3d_jax.io.errors import RunStoppedError


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "grid", "data", "out")
    start_jax()
    from zs3d_jax.experiments.sweep import STATUSES, sweep

    failed = []
    for outcome in sweep(options, preset_flags):
        print(f"{outcome.folder}: {outcome.status}", flush=True)
        failed += [outcome.folder] * (outcome.status not in STATUSES)
    if failed:
        raise RunStoppedError(
            f"These cells failed: {', '.join(failed)}. Repeat the command to try them again."
        )


def preset_flags(name: str) -> dict[str, Any]:
    return flags.parse([f"--flagfile={flags.preset_path(name)}"], *train.KINDS)
