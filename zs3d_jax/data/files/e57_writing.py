"""Labelled points as E57: one scan, in metres, with the results as fields of an extension."""

import json
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.data.files.columns import Columns, as_columns
from zs3d_jax.data.files.stations import ABOUT, CARTESIAN, E57_COLOURS, PREFIX

NAMESPACE = "urn:zs3d_jax:labels"
CHUNK = 2**20  # Points.


class E57Points(NamedTuple):
    xyz: (
        np.ndarray
    )  # (N, 3) in metres. A row that is not finite is marked invalid, so that the rows stay in line.
    rgb: np.ndarray | None
    others: Columns

    def fields(self, origin: np.ndarray) -> Columns:
        is_valid = np.isfinite(self.xyz).all(1)
        fields = as_columns(CARTESIAN, np.where(is_valid[:, None], self.xyz - origin, 0))
        fields |= as_columns(E57_COLOURS, self.rgb) | {"cartesianInvalidState": 2 * ~is_valid}
        return fields | {
            name if name == "intensity" else PREFIX + name: one for name, one in self.others.items()
        }


def write_e57(path: Path, sample: E57Points, pieces: Iterable[E57Points], about: Mapping[str, Any]) -> None:
    """The `sample` decides each field's type and range, and the `pieces` are written."""
    from pye57 import libe57

    xyz, rgb, _ = sample
    is_valid = np.isfinite(xyz).all(1)
    origin = np.rint(xyz[is_valid.argmax()]) if is_valid.any() else np.zeros(3)
    # Many programs keep a scan's own coordinates in single precision, so the pose takes the large part.
    origin = origin * (np.abs(origin).max() > 1000)
    fields = sample.fields(origin)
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
            for axis in zip("xyz", (xyz[is_valid] - origin).T, strict=True)
            for key, end in limits(*axis).items()
        }
        if rgb is not None:
            scan["colorLimits"] = {
                key: end for name in E57_COLOURS for key, end in limits(name, np.array([0, 255])).items()
            }
        if "intensity" in fields:
            scan["intensityLimits"] = limits("intensity", fields["intensity"])
        scans.append(node(scan))
        _write_points(
            image, points, list(fields), (fields if one is sample else one.fields(origin) for one in pieces)
        )
    except BaseException:
        image.cancel()
        raise
    image.close()


def _write_points(image: Any, points: Any, names: list[str], pieces: Iterable[Columns]) -> None:
    from pye57 import libe57

    arrays, buffers = np.empty((len(names), CHUNK)), libe57.VectorSourceDestBuffer()
    for name, array in zip(names, arrays, strict=True):
        buffers.append(libe57.SourceDestBuffer(image, name, array, len(array), True, True))
    writer = points.writer(buffers)
    try:
        for fields in pieces:
            for start in range(0, (count := len(fields[names[0]])) or 1, CHUNK):
                size = min(CHUNK, count - start)
                for name, array in zip(names, arrays, strict=True):
                    array[:size] = fields[name][start : start + size]
                writer.write(size)
    finally:
        writer.close()
