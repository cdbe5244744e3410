"""Fit the pretrained model's weights again, and write them into the package."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import Settings, setting

NETWORKS = ("buildings", "openings", "clicks")  # These learn from generated data alone.
# In this order, since the weights for rooms are fitted on the rooms that the first finds.
PARTS = (*NETWORKS, "shapes", "rooms")


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    data: str = setting("", "A folder of development data, laid out as in docs/fitting.md.")
    workdir: str = setting("", "A run trained on ModelNet40's seen classes, for the weights that runs use.")
    only: str = setting(
        "", "Fit one part alone. `buildings`, `openings` and `clicks` need no --data.", choices=("", *PARTS)
    )
    checkpoints: str = setting("runs/networks", "A folder from which a stopped fit of those carries on.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "checkpoints")
    parts = [options.only] if options.only else list(PARTS)
    if options.only not in NETWORKS and not (options.data and Path(options.data).expanduser().is_dir()):
        raise InputError("--data is missing, or is no folder. Give a folder of development data.")
    start_jax()
    from zs3d_jax.building import elevations
    from zs3d_jax.data.upright import networks
    from zs3d_jax.evidence import clicks
    from zs3d_jax.experiments.fitting.buildings import fit_buildings
    from zs3d_jax.experiments.fitting.clicks import fit_clicks
    from zs3d_jax.experiments.fitting.openings import fit_openings
    from zs3d_jax.experiments.fitting.training import refit_network

    fits: dict[str, Any] = {
        "buildings": (fit_buildings, networks.WEIGHTS),
        "openings": (fit_openings, elevations.WEIGHTS),
        "clicks": (fit_clicks, clicks.WEIGHTS),
    }
    for fit, path in (fits[part] for part in parts if part in fits):
        print(refit_network(fit, path, options.checkpoints))
    if parts := [part for part in parts if part not in fits]:
        from zs3d_jax.experiments.development import Development
        from zs3d_jax.experiments.fitting.refit import refit

        print(
            json.dumps(refit(Development(Path(options.data).expanduser()), options.workdir, parts), indent=1)
        )
