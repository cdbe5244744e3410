"""What a labelled file says about itself, in any format: a JSON object, `about`, beside its class names.

protocol       what the model used, such as `pictures`
class_colours  true if the file's only colours are those of its classes
crs            the coordinate system as WKT, where the format has no place of its own for it
codes          LAS only: each class's value in `classification`
classes        E57 only: the class names
metres         E57 only: the length of the input's unit along each axis, since the file is in metres
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.crs import crs_frame, parse_crs

SCAN_CHANNELS = ("scan_r", "scan_g", "scan_b")  # The input's colours, in a file that is coloured by class.


class Piece(NamedTuple):
    """Some points with their results, to be written."""

    cloud: Cloud
    results: dict[str, np.ndarray]  # Each (N,).
    class_rgb: np.ndarray  # (N, 3)
    keep: np.ndarray  # (N,) bool: the points to write


def as_labelled(cloud: Cloud, classes: Sequence[Any] | None, about: Mapping[str, Any]) -> Cloud:
    """Marks a cloud that we wrote. Drops class colours, which would lead a model to repeat its earlier answer."""
    fields: dict[str, Any] = {
        "classes": tuple(map(str, classes)) if classes else None,
        "model_labelled": True,
    }
    if about["class_colours"] if about else _has_class_colours(cloud):
        fields["rgb"] = None
    if wkt := about.get("crs"):
        fields |= crs_frame(parse_crs(wkt)) | {"crs": wkt}
    return dataclasses.replace(cloud, **fields)


def _has_class_colours(cloud: Cloud) -> bool:
    """For a file from before `about`: whether the points of each label share one colour."""
    if cloud.rgb is None or cloud.labels is None:
        return False
    _, first, group = np.unique(cloud.labels, return_index=True, return_inverse=True)
    return np.array_equal(cloud.rgb[first][group], cloud.rgb)
