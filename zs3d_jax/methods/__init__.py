"""The table of methods. Nothing outside a method asks which one is running."""

import importlib
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from zs3d_jax.io.errors import InputError

if TYPE_CHECKING:
    from zs3d_jax.methods.method import Method

# For each task and `--method`: a module of this package, and the class in it. Each is imported when it is used.
METHODS = {
    "objects": {
        "calibrated": "calibrated.shapes:CalibratedShapes",
        "conse": "conse:Conse",
        "basic": "conse:Basic",
        "genz": "genz.shapes:GenZShapes",
        "supervised": "supervised:SupervisedShapes",
    },
    "scenes": {
        "calibrated": "calibrated.rooms:CalibratedRooms",
        "pfnet": "pfnet.method:PfNet",
        "baseline": "devise:Devise",
        "genz": "genz.rooms:GenZRooms",
        "supervised": "supervised:SupervisedRooms",
    },
}
# The pretrained model needs no run. Each module has `load()`, and its sibling NAME_with_run has `joined(...)`.
PRETRAINED = {"objects": "pretrained.shapes", "scenes": "pretrained.rooms"}


def pretrained_for(task: str, with_run: bool = False) -> ModuleType:
    return importlib.import_module(f"{__name__}.{PRETRAINED[task]}{'_with_run' * with_run}")


def is_own(name: str) -> bool:
    """Whether `--method` names a user's class, as `package.module:Name`."""
    return ":" in name


def shipped_methods(*tasks: str) -> list[type["Method"]]:
    return [find_method(task, name) for task in tasks or METHODS for name in METHODS[task]]


def find_method(task: str, name: str) -> type["Method"]:
    if is_own(name):
        method = own_method(name)
        if method.task != task:
            raise InputError(
                f"--method={name} is for {method.task or 'no task'}, and this data is for {task}."
            )
        return method
    if name not in METHODS[task]:
        raise InputError(
            f"--method={name} is unknown for {task}. "
            f"Choose from: {', '.join(METHODS[task])}; or give your own as package.module:Name."
        )
    module, attribute = METHODS[task][name].split(":")
    return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)


def own_method(name: str) -> type["Method"]:
    """Imports a user's class. Call this only with a name that the user gave, never one from a run's folder."""
    from zs3d_jax.methods.method import Method

    if os.getcwd() not in sys.path:  # As `python -m` has it; an installed command does not.
        sys.path.append(os.getcwd())
    module, _, attribute = name.partition(":")
    try:
        method = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot import --method={name}: {error}. Write package.module:Name.") from error
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(f"--method={name} is not a subclass of zs3d_jax.Method. See docs/own_method.md.")
    return method
