"""Labelled points as E57: one scan, in metres, with the results as fields of an extension."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.files.columns import Columns, as_columns
from zs3d_jax.data.files.stations import ABOUT, CARTESIAN, E57_COLOURS, PREFIX

NAMESPACE = "urn:zs3d_jax:labels"
CHUNK = 2**20  # Points.


def write_e57(
    path: Path, xyz: np.ndarray, rgb: np.ndarray | None, others: Columns, about: Mapping[str, Any]
) -> None:
    """`xyz` is (N, 3) in metres. A row that is not finite is marked invalid, so that the rows stay in line."""
    from pye57 import libe57

    is_valid = np.isfinite(xyz).all(1)
    origin = np.rint(xyz[is_valid.argmax()]) if is_valid.any() else np.zeros(3)
    # Many programs keep a scan's own coordinates in single precision, so the pose takes the large part.
    origin = origin * (np.abs(origin).max() > 1000)
    local = np.where(is_valid[:, None], xyz - origin, 0)
    fields = (
        as_columns(CARTESIAN, local) | as_columns(E57_COLOURS, rgb) | {"cartesianInvalidState": 2 * ~is_valid}
    )
    fields |= {name if name == "intensity" else PREFIX + name: values for name, values in others.items()}
    image = libe57.ImageFile(str(path), "w")

    def node(value: Any) -> Any:
        if not isinstance(value, dict):
            kinds = {str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}
            return kinds[type(value)](image, value) if type(value) in kinds else value
        structure = libe57.StructureNode(image)
        for name, own in value.items():
            structure.set(name, node(own))
        return structure

    def limits(name: str, values: np.ndarray) -> dict[str, Any]:
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        return {f"{name}Minimum": finite.min().item(), f"{name}Maximum": finite.max().item()}

    def prototype(name: str, values: np.ndarray) -> Any:
        if values.dtype.kind == "f":
            return libe57.FloatNode(
                image, 0.0, libe57.E57_SINGLE if values.itemsize == 4 else libe57.E57_DOUBLE
            )
        low, high = (
            (0, 255) if name in E57_COLOURS else (int(values.min(initial=0)), int(values.max(initial=2)))
        )
        return libe57.IntegerNode(image, 0, low, high)

    try:
        image.extensionsAdd("", libe57.E57_V1_0_URI)
        image.extensionsAdd(PREFIX[:-1], NAMESPACE)
        scans = libe57.VectorNode(image, True)
        header = {
            "formatName": "ASTM E57 3D Imaging Data File",
            "guid": f"{{{uuid.uuid4()}}}",
            "versionMajor": 1,
            "versionMinor": 0,
        }
        header |= {"coordinateMetadata": about["crs"] or "", ABOUT: json.dumps(about)}
        for name, value in (header | {"data3D": scans, "images2D": libe57.VectorNode(image, True)}).items():
            image.root().set(name, node(value))
        layout = node({name: prototype(name, values) for name, values in fields.items()})
        points = libe57.CompressedVectorNode(image, layout, libe57.VectorNode(image, True))
        pose = {
            "rotation": {"w": 1.0, "x": 0.0, "y": 0.0, "z": 0.0},
            "translation": dict(zip("xyz", origin.tolist(), strict=True)),
        }
        scan = {"guid": f"{{{uuid.uuid4()}}}", "name": "Labelled points", "pose": pose, "points": points}
        scan["cartesianBounds"] = {
            key: end
            for axis in zip("xyz", local[is_valid].T, strict=True)
            for key, end in limits(*axis).items()
        }
        if rgb is not None:
            scan["colorLimits"] = {
                key: end for name in E57_COLOURS for key, end in limits(name, np.array([0, 255])).items()
            }
        if "intensity" in fields:
            scan["intensityLimits"] = limits("intensity", fields["intensity"])
        scans.append(node(scan))
        _write_points(image, points, fields, len(xyz))
    except BaseException:
        image.cancel()
        raise
    image.close()


def _write_points(image: Any, points: Any, fields: Columns, count: int) -> None:
    from pye57 import libe57

    arrays, buffers = np.empty((len(fields), min(CHUNK, count + 1))), libe57.VectorSourceDestBuffer()
    for name, array in zip(fields, arrays, strict=True):
        buffers.append(libe57.SourceDestBuffer(image, name, array, len(array), True, True))
    writer = points.writer(buffers)
    for start in range(0, count or 1, CHUNK):
        size = min(CHUNK, count - start)
        for array, values in zip(arrays, fields.values(), strict=True):
            array[:size] = values[start : start + size]
        writer.write(size)
    writer.close()
