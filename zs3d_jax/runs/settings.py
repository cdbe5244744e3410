"""The settings of `train` that belong to no method."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from zs3d_jax.evaluation.settings import hints_setting
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import Settings, setting, units_setting, up_axis_setting
from zs3d_jax.methods import METHODS, find_method, is_own, own_method, shipped_methods

if TYPE_CHECKING:
    from zs3d_jax.methods.method import Method


@dataclasses.dataclass(frozen=True)
class RunSettings(Settings):
    data: str = setting(
        "", "A dataset's folder, a prepared file, or `modelnet40` to download it.", role="input"
    )
    task: str = setting(
        "", "Checked against the data, which tells the task.", choices=("", *METHODS), role="input"
    )
    method: str = setting("calibrated", "One of the methods below, or your own as package.module:Name.")
    split: str = setting("", "A shipped split, or a file of unseen names. Default: the data's.", role="input")
    unseen: str = setting(
        "", "Unseen class names, comma-separated, or `none`; in place of --split.", role="input"
    )
    test_rooms: str = setting(
        "", "A file of room names. Default: the data's list, or its test area.", role="input"
    )
    validate: bool = setting(
        False,
        "Score on held-out seen classes and training items, in place of the test set. The seed picks the fold.",
    )
    vectors: str = setting(
        "mpnet", "Word-vector files, `word2vec`, `glove`, `mpnet` or `minilm`, comma-separated.", role="input"
    )
    hints: str = hints_setting()
    joint: bool = setting(False, "Shapes: score the test shapes together, as one collection.")
    backbone_from: str = setting("", "Reuse this run's backbone, and its settings for it.", role="input")
    up_axis: str = up_axis_setting()
    units: str = units_setting()
    checkpoint_seconds: float = setting(60.0, "Time between checkpoints.", least=0, role="free")


def training_flags() -> list[type[Settings]]:
    """What a preset may set."""
    return [RunSettings, *shipped_methods()]


def parse_training(arguments: Sequence[str], *kinds: type[Settings], method: str = "") -> dict[str, Any]:
    """The flags that were given: those of training, of the user's own --method, and of the other `kinds`."""
    method = flags.peek(arguments, "method") or method
    return flags.parse(
        arguments, *training_flags(), *([own_method(method)] if is_own(method) else []), *kinds
    )


def preset_flags(name: str) -> dict[str, Any]:
    """The flags of a preset or a flagfile."""
    return flags.parse([f"--flagfile={name}"], *training_flags())


def configured(given: Mapping[str, Any], task: str, data_name: str) -> tuple[RunSettings, "Method"]:
    """From all the flags that were given. One preset serves several methods, so another method's flag is ignored."""
    settings = RunSettings.from_flags(given)
    if settings.task not in ("", task):
        raise InputError(
            f"The flags are for {settings.task}, but {data_name} is data for {task}. "
            f"Use a preset such as --flagfile={task}_best."
        )
    method = find_method(task, settings.method)
    own = RunSettings.flags() | method.flags()
    if unused := [name for name in given if name not in own]:
        others = {name for other in shipped_methods(task) for name in other.flags()}
        if foreign := [name for name in unused if name not in others]:
            raise InputError(
                f"--{foreign[0]}{suggestion(foreign[0], own)} does not apply to {task}, "
                f"the task of {data_name}. Remove it."
            )
        log.info("--method=%s has no use for --%s.", settings.method, ", --".join(unused))
    return dataclasses.replace(settings, task=task), method.from_flags(given)
