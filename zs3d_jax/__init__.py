"""Zero-shot recognition of 3D point clouds."""

import importlib
from typing import TYPE_CHECKING, Any

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.process import process_restored
from zs3d_jax.io.settings import setting

if TYPE_CHECKING:
    from zs3d_jax.api.duplicates import find_duplicates
    from zs3d_jax.api.functions import (
        evaluate,
        load,
        load_dataset,
        load_split,
        pretrained,
        train,
        tune_process,
    )
    from zs3d_jax.api.model import Model
    from zs3d_jax.data.cloud import Cloud
    from zs3d_jax.data.files import read_cloud, read_survey
    from zs3d_jax.data.training import TrainingRooms, TrainingShapes
    from zs3d_jax.live.saved import edited_scan, edited_shapes
    from zs3d_jax.methods.method import Method, Predictor
    from zs3d_jax.methods.on_features import RoomFeatureMethod, ShapeFeatureMethod
    from zs3d_jax.reporting.ifc import write_ifc
    from zs3d_jax.reporting.inventories import write_objects, write_openings, write_rooms, write_walls
    from zs3d_jax.reporting.plan_files import write_plan
    from zs3d_jax.reporting.point_files import write_points
    from zs3d_jax.runs.scored import compare
    from zs3d_jax.runtime.loop import Resident
    from zs3d_jax.semantics.vocabulary import Vocabulary

__all__ = [
    "Cloud",
    "InputError",
    "Method",
    "Model",
    "Predictor",
    "Resident",
    "RoomFeatureMethod",
    "ShapeFeatureMethod",
    "TrainingRooms",
    "TrainingShapes",
    "Vocabulary",
    "compare",
    "edited_scan",
    "edited_shapes",
    "evaluate",
    "find_duplicates",
    "load",
    "load_dataset",
    "load_split",
    "pretrained",
    "read_cloud",
    "read_survey",
    "setting",
    "train",
    "tune_process",
    "write_ifc",
    "write_objects",
    "write_openings",
    "write_plan",
    "write_points",
    "write_rooms",
    "write_walls",
]

_MODULES = {
    "api.duplicates": ("find_duplicates",),
    "api.functions": (
        "evaluate",
        "load",
        "load_dataset",
        "load_split",
        "pretrained",
        "train",
        "tune_process",
    ),
    "api.model": ("Model",),
    "data.cloud": ("Cloud",),
    "data.files": ("read_cloud", "read_survey"),
    "data.training": ("TrainingRooms", "TrainingShapes"),
    "live.saved": ("edited_scan", "edited_shapes"),
    "methods.method": ("Method", "Predictor"),
    "methods.on_features": ("RoomFeatureMethod", "ShapeFeatureMethod"),
    "reporting.ifc": ("write_ifc",),
    "reporting.inventories": ("write_objects", "write_openings", "write_rooms", "write_walls"),
    "reporting.plan_files": ("write_plan",),
    "reporting.point_files": ("write_points",),
    "runs.scored": ("compare",),
    "runtime.loop": ("Resident",),
    "semantics.vocabulary": ("Vocabulary",),
}


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, which keeps `zs3d --help` and `read_cloud` quick."""
    for module, names in _MODULES.items():
        if name in names:
            with process_restored():
                return globals().setdefault(
                    name, getattr(importlib.import_module(f"{__name__}.{module}"), name)
                )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
