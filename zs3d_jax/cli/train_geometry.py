"""Train the pretrained model's geometry network again, on generated rooms. The defaults give the shipped one."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.settings import Settings, listed, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    workdir: str = setting("runs/geometry", "A folder for the rooms, the checkpoints and the weights.")
    rooms: int = setting(5600, "How many scans to generate.", least=2)
    steps: int = setting(40000, "Steps of about six rooms. A second network takes a fifth as many.", least=50)
    seed: int = setting(0, "Decides the rooms, the first weights and the order of the batches.", least=0)
    hold_out: str = setting("", "Classes to train without, to measure names that the network has not met.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "workdir")
    start_jax()
    from zs3d_jax.data.generated.kinds import kinds
    from zs3d_jax.experiments.fitting.geometry import train_in

    held_out = listed(options.hold_out)
    for name in (name for name in held_out if name not in kinds() or name == "clutter"):
        raise InputError(f"--hold_out: {name!r} is no named kind of thing{suggestion(name, kinds())}.")
    print(train_in(options.workdir, options.rooms, options.steps, options.seed, held_out))
