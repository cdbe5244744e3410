"""Settings that both tasks share. Each field is a flag; this module imports nothing slow."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar

from zs3d_jax.io.errors import InputError

AXES = ("x", "y", "z", "-x", "-y", "-z")
UNIT_NAMES = ("m", "cm", "mm", "in", "ft")


def setting(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    least: float = -math.inf,
    most: float = math.inf,
    role: str = "method",
) -> Any:
    """A config field. Its role is one of:

    method    part of the run's identity: a resume must repeat it
    backbone  the same, and `--backbone_from` takes it from the run that trained the backbone
    input     says where something is: a resume compares the contents, so files may move
    free      does not affect the weights
    """
    metadata = {"help": help, "choices": choices, "least": least, "most": most, "role": role}
    return dataclasses.field(default=default, metadata=metadata)


def listed(text: str) -> list[str]:
    """The entries of a comma-separated flag."""
    return [entry.strip() for entry in text.split(",") if entry.strip()]


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checks each field against its choices and range."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, rule = getattr(self, field.name), field.metadata
            if rule["choices"] and value not in rule["choices"]:
                choices = ", ".join(filter(None, rule["choices"]))
                raise InputError(f"--{field.name}={value} is unknown. Choose from: {choices}.")
            if isinstance(value, int | float) and not (
                math.isfinite(value) and rule["least"] <= value <= rule["most"]
            ):
                upper = f" and at most {rule['most']}" if rule["most"] < math.inf else ""
                raise InputError(
                    f"--{field.name}={value} is out of range. Give at least {rule['least']}{upper}."
                )

    def with_role(self, *roles: str) -> dict[str, Any]:
        return {
            f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.metadata["role"] in roles
        }


@dataclasses.dataclass(frozen=True)
class RunConfig(Settings):
    task: ClassVar[str]

    data: str = setting(
        "", "A dataset's folder, a prepared file, or `modelnet40` to download it.", role="input"
    )
    split: str = setting("", "A shipped split, or a file of unseen names. Default: the data's.", role="input")
    unseen: str = setting(
        "", "Unseen class names, comma-separated, or `none`; in place of --split.", role="input"
    )
    vectors: str = setting(
        "mpnet", "Word-vector files, `word2vec`, `glove`, `mpnet` or `minilm`, comma-separated.", role="input"
    )
    hints: str = setting("", "A CSV of class hints, or `modelnet40` or `s3dis`.", role="input")
    backbone_from: str = setting("", "Reuse this run's backbone, and its settings for it.", role="input")
    up_axis: str = setting(
        "", "The data's up axis. Default: its layout's.", choices=("", *AXES), role="input"
    )
    units: str = setting("m", "The unit of a scan's coordinates.", choices=UNIT_NAMES, role="input")
    method: str = setting("calibrated", "What to train.")
    seed: int = setting(0, "Seeds every random choice.", least=0, most=2**31 - 1)
    max_steps: int = setting(0, "Caps the steps of every stage; 0 for no cap.", least=0)
    checkpoint_seconds: float = setting(60.0, "Time between checkpoints.", least=0, role="free")

    @property
    def has_word_head(self) -> bool:
        return self.method in ("conse", "baseline")

    def capped(self, steps: int) -> int:
        return min(steps, self.max_steps or steps)


@dataclasses.dataclass(frozen=True)
class EvaluationConfig(Settings):
    """What to score a run on. Whatever is left empty is as in training."""

    data: str = setting("", "Other data, or the run's data in a new place.")
    split: str = setting("", "Another split, whose unseen classes the run has not seen.")
    unseen: str = setting("", "Unseen class names, comma-separated, in place of --split.")
    test_rooms: str = setting("", "A file of room names.")
    vectors: str = setting("", "The run's own vector sources, for names that the run did not keep.")
    hints: str = setting("", "A CSV of class hints, or `modelnet40` or `s3dis`; `none` for names alone.")
    joint: bool = setting(None, "Shapes: refine the predictions over the whole test set.")
    up_axis: str = setting("", "The up axis of --data.", choices=("", *AXES))
    units: str = setting("", "The unit of --data.", choices=("", *UNIT_NAMES))
    batch_size: int = setting(
        0, "Shapes or blocks at a time; 0 suits the device. Scores do not depend on it.", least=0
    )
