"""Train the pretrained model's geometry network again, on generated rooms. The defaults give the shipped one."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    workdir: str = setting("runs/geometry", "A folder for the rooms, the checkpoints and the weights.")
    rooms: int = setting(3600, "How many scans to generate.", least=2)
    steps: int = setting(8000, "Training steps, of about six rooms each.", least=50)
    seed: int = setting(0, "Decides the rooms, the first weights and the order of the batches.", least=0)


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "workdir")
    start_jax()
    from zs3d_jax.experiments.fitting.geometry import train_in

    print(train_in(options.workdir, options.rooms, options.steps, options.seed))
