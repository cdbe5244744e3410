"""Fit the pretrained model's weights again, and write them into the package."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import Settings, setting

# In this order, since the weights for rooms are fitted on the rooms that the first finds.
PARTS = ("buildings", "shapes", "rooms")


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    data: str = setting("", "A folder of development data, laid out as in docs/fitting.md.")
    workdir: str = setting("", "A run trained on ModelNet40's seen classes, for the weights that runs use.")
    only: str = setting("", "Fit one part alone. `buildings` needs no --data.", choices=("", *PARTS))
    checkpoints: str = setting(
        "runs/buildings", "A folder from which a stopped fit of `buildings` carries on."
    )


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "checkpoints")
    parts = [options.only] if options.only else list(PARTS)
    if options.only != "buildings" and not (options.data and Path(options.data).expanduser().is_dir()):
        raise InputError("--data is missing, or is no folder. Give a folder of development data.")
    start_jax()
    if "buildings" in parts:
        from zs3d_jax.experiments.fitting.buildings import refit_buildings

        print(refit_buildings(options.checkpoints))
        parts.remove("buildings")
    if parts:
        from zs3d_jax.experiments.development import Development
        from zs3d_jax.experiments.fitting.refit import refit

        print(
            json.dumps(refit(Development(Path(options.data).expanduser()), options.workdir, parts), indent=1)
        )
