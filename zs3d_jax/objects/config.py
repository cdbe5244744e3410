"""Settings for shapes. The defaults are the `objects_best` preset."""

import dataclasses
from typing import ClassVar

from zs3d_jax.config import RunConfig, setting


@dataclasses.dataclass(frozen=True)
class ObjectConfig(RunConfig):
    task: ClassVar[str] = "objects"

    method: str = setting(
        "calibrated",
        "calibrated: ours. conse: the paper's word-vector head. basic: its plain head. "
        "supervised: the plain head on all classes.",
        choices=("calibrated", "conse", "basic", "supervised"),
    )
    encoder: str = setting("pointnet", "Point features.", choices=("pointnet", "edgeconv"), role="backbone")
    pooling: str = setting("max", "Pooling over points.", choices=("max", "netvlad"), role="backbone")
    narrow: int = setting(1, "Divides the encoder's widths.", least=1, most=16, role="backbone")
    centres: int = setting(128, "NetVLAD centres.", least=1, role="backbone")
    k: int = setting(20, "EdgeConv neighbours.", least=1, most=128, role="backbone")
    points: int = setting(256, "Points a shape.", least=2, most=16384, role="backbone")
    align: bool = setting(
        True, "Turn each shape's long side to x, so that its heading is free.", role="backbone"
    )
    epochs: float = setting(12.0, "Passes over the training shapes.", least=0, role="backbone")
    batch_size: int = setting(32, "Shapes a step, over all devices.", least=2, role="backbone")
    learning_rate: float = setting(
        0.002, "Adam's first rate, which decays as a cosine.", least=0, role="backbone"
    )
    weight_decay: float = setting(0.05, "Decoupled weight decay.", least=0, role="backbone")
    label_smoothing: float = setting(
        0.1, "Share of each label spread over all.", least=0, most=1, role="backbone"
    )
    top_t: int = setting(10, "ConSE: how many seen classes describe a shape.", least=1)
    rehearsals: int = setting(2, "calibrated: backbones trained without some seen classes.", least=0, most=3)
    joint: bool = setting(False, "Score the test shapes together, as one collection.")
