"""Name shapes, or label every point of a scan, with class names that you type."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.cli import flags
from zs3d_jax.cli.common import start_jax
from zs3d_jax.config import AXES, UNIT_NAMES, Settings, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    workdir: str = setting("", "A trained run's folder. Nothing in it is changed.")
    input: str = setting("", "A mesh or point file, or a folder of them.")
    classes: str = setting(
        "",
        "Names, comma-separated or in a .txt or .csv file. A scan adds them to the seen classes. Default: the run's.",
    )
    vectors: str = setting("", "The run's own vector sources, for words that the run did not keep.")
    hints: str = setting("", "A CSV of class hints, or `modelnet40` or `s3dis`; `none` for names alone.")
    joint: bool = setting(False, "Shapes: refine the answers over the whole folder.")
    up_axis: str = setting(
        "", "The input's up axis. Default: y for GLB, and z for the rest.", choices=("", *AXES)
    )
    units: str = setting("m", "The unit of a scan's coordinates.", choices=UNIT_NAMES)
    out: str = setting(
        "", "Shapes: a .csv or .json file. A scan: a .ply, .las, .laz or .npy file. Scans: a folder."
    )
    html: str = setting("", "A page with a 3D view. For several scans, a folder.")
    json: bool = setting(False, "Print the answers as JSON.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "workdir", "input")
    start_jax()
    from zs3d_jax import tasks
    from zs3d_jax.cli import predict_scans, predict_shapes

    model = tasks.load(options.workdir)
    (predict_shapes if model.config.task == "objects" else predict_scans).predict(model, options)
