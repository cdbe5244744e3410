"""Run every cell of a paper's table or figure, or of your own grid."""

from collections.abc import Sequence

from zs3d_jax.cli.common import start_jax
from zs3d_jax.experiments.settings import SweepSettings as Options
from zs3d_jax.io import flags
from zs3d_jax.io.errors import RunStoppedError


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "grid", "data", "out")
    start_jax()
    from zs3d_jax.experiments.sweep import STATUSES, sweep

    failed = []
    for outcome in sweep(options):
        print(f"{outcome.folder}: {outcome.status}", flush=True)
        failed += [outcome.folder] * (outcome.status not in STATUSES)
    if failed:
        raise RunStoppedError(
            f"These cells failed: {', '.join(failed)}. Repeat the command to try them again."
        )
