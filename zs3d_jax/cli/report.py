"""Write the tables and figures of a run, a sweep or any folder of runs."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.io import flags
from zs3d_jax.io.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    runs: str = setting("", "A run's folder, a sweep's, or any folder of runs.")
    out: str = setting("", "The file to write: .html, .md, .csv or .tex.")
    baseline: str = setting("", "One of those runs, to compare the others with. Default: each table's first.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "runs", "out")
    from zs3d_jax.reporting.report import write_report

    write_report(options.runs, options.out, options.baseline)
    print(options.out)
