"""The settings of `predict`, which `label` shares."""

import dataclasses
from typing import Any

from zs3d_jax.evaluation.settings import hints_setting
from zs3d_jax.io.settings import (
    PAINTS,
    POINT_FORMATS,
    Settings,
    floors_setting,
    setting,
    units_setting,
    up_axis_setting,
)

ONLY_FOR_TASK = {
    "objects": ("joint", "allow_other", "tags", "thumbnails"),
    "scenes": (
        "objects",
        "rooms",
        "openings",
        "walls",
        "plan",
        "ifc",
        "floors",
        "keep",
        "drop",
        "paint",
        "format",
    ),
}


def method_setting() -> Any:
    return setting("", "For a run of your own method: its package.module:Name again.")


def thumbnails_setting() -> Any:
    return setting("", "A folder for a picture of each shape. Its row names the picture.")


def all_files_setting() -> Any:
    return setting(False, "Also list the files that have no answer, each with its reason.")


@dataclasses.dataclass(frozen=True)
class PredictSettings(Settings):
    workdir: str = setting(
        "", "A trained run's folder, which is left unchanged. Default: the pretrained model."
    )
    task: str = setting(
        "",
        "Name whole shapes, or label a scan's points. A run knows its own.",
        choices=("", "objects", "scenes"),
    )
    method: str = method_setting()
    input: str = setting("", "A mesh or point file, or a folder of them.")
    classes: str = setting(
        "",
        "Names, comma-separated or in a .txt or .csv file. A run on scans adds them to its seen classes.",
    )
    vectors: str = setting("", "The run's own vector sources, for words that the run did not keep.")
    hints: str = hints_setting()
    tags: str = setting(
        "", "Shapes: names like those of --classes, each scored by itself. A shape may have several."
    )
    joint: bool = setting(False, "Shapes: refine the answers over the whole folder.")
    examples: str = setting(
        "", "Shapes: a folder with a folder of shapes for each class. A scan: a CSV of x,y,z,name."
    )
    edits: str = setting("", "A folder that `zs3d label` saved. Its answers take the place of the model's.")
    use_pictures: bool = setting(
        None,
        "With a run, add the pretrained model. "
        "Default: when --classes has a name that a run of our method did not learn.",
    )
    allow_other: bool = setting(
        None, "Shapes: one that no name fits is `other`. Default: only without a run."
    )
    up_axis: str = up_axis_setting()
    units: str = units_setting()
    floors: str = floors_setting()
    out: str = setting(
        "", "Shapes: a .csv or .json file. A scan: a .ply, .las, .laz, .e57 or .npy file. Scans: a folder."
    )
    format: str = setting(
        "",
        "Scans: the format of the files in --out. Default: each input's own, else ply.",
        choices=("", *POINT_FORMATS),
    )
    paint: str = setting(
        "", "The colours of the points in --out. Default: class for PLY, else input.", choices=("", *PAINTS)
    )
    objects: str = setting("", "A scan: a .csv or .json file with a row for each object. Scans: a folder.")
    rooms: str = setting("", "A scan: a .csv or .json file with a row for each room. Scans: a folder.")
    openings: str = setting(
        "", "A scan: a .csv or .json file with a row for each door and window. Scans: a folder."
    )
    walls: str = setting("", "A scan: a .csv or .json file with a row for each wall. Scans: a folder.")
    plan: str = setting(
        "", "A scan: a .svg, .pdf or .dxf file with a plan of each storey. Scans: a folder, for PDFs."
    )
    ifc: str = setting("", "A scan: an .ifc file with a model of the building. Scans: a folder.")
    keep: str = setting("", "A scan: --out gets only the points of these classes, comma-separated.")
    drop: str = setting("", "A scan: --out gets all but the points of these classes.")
    thumbnails: str = thumbnails_setting()
    html: str = setting("", "A page with a 3D view. For several scans, a folder.")
    json: bool = setting(False, "Print the answers as JSON.")
    all_files: bool = all_files_setting()
