"""Write a run's or a sweep's tables and figures."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.io import flags
from zs3d_jax.io.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    runs: str = setting("", "A run's folder, or a sweep's.")
    out: str = setting("", "The file to write: .html, .md, .csv or .tex.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "runs", "out")
    from zs3d_jax.reporting.report import write_report

    write_report(options.runs, options.out)
    print(options.out)
