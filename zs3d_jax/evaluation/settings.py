"""The settings of `evaluate`."""

import dataclasses

from zs3d_jax.io.settings import Settings, setting, units_setting, up_axis_setting


def hints_setting() -> str:
    return setting(
        "", "A CSV of class hints, or `modelnet40` or `s3dis`; `none` for names alone.", role="input"
    )


@dataclasses.dataclass(frozen=True)
class EvaluationSettings(Settings):
    """What to score on. For a run, whatever is left empty is as in training."""

    data: str = setting("", "Other data, or the run's data in a new place.")
    split: str = setting("", "Another split, whose unseen classes the run has not seen.")
    unseen: str = setting("", "Unseen class names, comma-separated, in place of --split.")
    test_rooms: str = setting("", "A file of room names.")
    vectors: str = setting("", "The run's own vector sources, for names that the run did not keep.")
    hints: str = hints_setting()
    joint: bool = setting(None, "Shapes: refine the predictions over the whole test set.")
    use_pictures: bool = setting(False, "Add the pretrained model's evidence to the run's.")
    up_axis: str = up_axis_setting()
    units: str = units_setting()
    batch_size: int = setting(
        0, "Shapes or blocks at a time; 0 for the default. Scores do not depend on it.", least=0
    )
