"""Fit the pretrained model's weights again on development data, and write them into the package."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    data: str = setting("", "A folder of development data, laid out as in docs/fitting.md.")
    workdir: str = setting("", "A run trained on ModelNet40's seen classes, for the weights that runs use.")
    only: str = setting("", "Fit the weights of one task alone.", choices=("", "shapes", "rooms"))


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "data")
    start_jax()
    from zs3d_jax.experiments.development import Development
    from zs3d_jax.experiments.fitting.refit import refit

    data, parts = (
        Development(Path(options.data).expanduser()),
        [options.only] if options.only else ["shapes", "rooms"],
    )
    print(json.dumps(refit(data, options.workdir, parts), indent=1))
