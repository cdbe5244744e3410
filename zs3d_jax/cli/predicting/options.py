"""The flags of `predict`."""

import dataclasses

from zs3d_jax.cli.common import method_flag
from zs3d_jax.evaluation.settings import hints_setting
from zs3d_jax.io.settings import Settings, setting, units_setting, up_axis_setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    workdir: str = setting("", "A trained run's folder. Nothing in it is changed.")
    method: str = method_flag()
    input: str = setting("", "A mesh or point file, or a folder of them.")
    classes: str = setting(
        "",
        "Names, comma-separated or in a .txt or .csv file. A scan adds them to the seen classes. Default: the run's.",
    )
    vectors: str = setting("", "The run's own vector sources, for words that the run did not keep.")
    hints: str = hints_setting()
    joint: bool = setting(False, "Shapes: refine the answers over the whole folder.")
    up_axis: str = up_axis_setting()
    units: str = units_setting()
    out: str = setting(
        "", "Shapes: a .csv or .json file. A scan: a .ply, .las, .laz or .npy file. Scans: a folder."
    )
    html: str = setting("", "A page with a 3D view. For several scans, a folder.")
    json: bool = setting(False, "Print the answers as JSON.")
