"""Settings for rooms. The defaults are the `scenes_best` preset."""

import dataclasses
from typing import ClassVar

from zs3d_jax.config import RunConfig, setting


@dataclasses.dataclass(frozen=True)
class SceneConfig(RunConfig):
    task: ClassVar[str] = "scenes"

    method: str = setting(
        "calibrated",
        "calibrated: ours. pfnet: the paper's. baseline: its projection. supervised: its bound, on all labels.",
        choices=("calibrated", "pfnet", "baseline", "supervised"),
    )
    test_rooms: str = setting(
        "", "A file of room names. Default: the data's list, or its test area.", role="input"
    )
    use_unlabelled: bool = setting(False, "Learn `none of the seen classes` from points with no seen label.")

    voxel_size: float = setting(
        0.04, "Scans are thinned to this spacing, in metres.", least=0.005, role="backbone"
    )
    block_size: float = setting(1.0, "The side of a column, in metres.", least=0.1, role="backbone")
    points: int = setting(512, "Points a block.", least=2, most=16384, role="backbone")
    colour: bool = setting(True, "Use colour, if the data has it.", role="backbone")
    surfaces: bool = setting(True, "Local slope and roughness as inputs, in any heading.", role="backbone")
    narrow: int = setting(2, "Divides the backbone's widths.", least=1, most=16, role="backbone")
    k: int = setting(16, "EdgeConv neighbours.", least=1, most=128, role="backbone")
    backbone_steps: int = setting(900, "Steps of the backbone.", least=1, role="backbone")
    batch_size: int = setting(8, "Blocks a step, over all devices.", least=1, role="backbone")
    learning_rate: float = setting(
        0.004, "Adam's first rate, which decays as a cosine.", least=0, role="backbone"
    )
    weight_decay: float = setting(0.05, "Decoupled weight decay.", least=0, role="backbone")
    balance: float = setting(
        0.5, "Share of blocks centred on a class drawn evenly.", least=0, most=1, role="backbone"
    )

    adapt_steps: int = setting(
        450, "Further steps, for --use_unlabelled or a backbone of other classes.", least=1
    )
    rehearsals: int = setting(2, "calibrated: backbones trained without some seen classes.", least=0)
    rehearsal_steps: int = setting(250, "calibrated: steps of each of those.", least=1)
    feature_blocks: int = setting(384, "Blocks whose features the later stages learn from.", least=1)
    features: str = setting("edges", "pfnet: the layer to generate.", choices=("edges", "last", "both"))
    beta: float = setting(0.1, "pfnet: the weight of the semantic regularizer.", least=0)
    noise: int = setting(32, "pfnet: the size of the generator's noise.", least=1)
    hidden: int = setting(256, "pfnet: hidden width of generator, critic and regularizer.", least=1)
    gan_steps: int = setting(2000, "pfnet: generator steps.", least=1)
    critic_steps: int = setting(5, "pfnet: critic steps a generator step.", least=1)
    gan_batch_size: int = setting(128, "pfnet: points a step.", least=1)
    gan_learning_rate: float = setting(0.0005, "pfnet: Adam's rate for all three.", least=0)
    synthetic_seen: int = setting(20000, "pfnet: generated features a seen class.", least=1)
    synthetic_unseen: int = setting(20000, "pfnet: generated features an unseen class.", least=1)
    classifier_epochs: float = setting(10.0, "pfnet: passes over the generated features.", least=0)
    classifier_batch_size: int = setting(4096, "pfnet: features a classifier step.", least=1)
    classifier_learning_rate: float = setting(0.003, "pfnet: Adam's rate for the classifiers.", least=0)
