"""A cloud with a label and a confidence for every point."""

import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import arrays, las_writing, ply_writing
from zs3d_jax.data.files.attributes import kept_attributes, names_beside
from zs3d_jax.data.files.columns import AXES, CHANNELS, Columns
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import atomic_path, check_output

LAS_ENDINGS = (".las", ".laz")
OUTPUT_ENDINGS = (".ply", *LAS_ENDINGS, ".npy")
RESULTS = ("label", "confidence", "instance")
UNLABELLED_COLOUR = (128, 128, 128)


def check_cloud_output(
    path: str | Path, source: str | Path | None = None, cloud: Cloud | None = None
) -> None:
    """Refuses, before the work, what would make `write_labelled` fail. Give as much as is known so far."""
    path = Path(path)
    if path.suffix.lower() not in OUTPUT_ENDINGS:
        raise InputError(
            f"Cannot write labelled points to {path}. End the name in {', '.join(OUTPUT_ENDINGS)}."
        )
    check_output(path, [source] if source else [])
    results = {name: np.empty(0, np.float32) for name in RESULTS}
    if source and _is_las(path) and _is_las(source):
        las_writing.check_extension(path, Path(source), results)
    elif cloud and _is_las(path):
        las_writing.check_room(path, len(results) + sum(v[:1].size for v in cloud.attributes.values()))


def write_labelled(
    path: str | Path,
    cloud: Cloud,
    labels: np.ndarray,
    confidence: np.ndarray,
    classes: Sequence[str],
    colours: np.ndarray,
    source: str | Path | None = None,
    *,
    extra: Mapping[str, np.ndarray] | None = None,
    keep: np.ndarray | None = None,
) -> None:
    """Writes the cloud with all its attributes, and with (N,) `labels` that index `classes` and (C, 3) `colours`.

    `source` is the cloud's file. `extra` has further (N,) results, such as `instance`. `keep`, (N,) bool,
    chooses the points to write.
    """
    path = Path(path)
    check_cloud_output(path, source, cloud)
    finite = np.isfinite(cloud.xyz).all(axis=1)
    keep = np.ones(len(finite), bool) if keep is None else np.asarray(keep, bool)
    results = {
        "label": _result(np.asarray(labels, int), finite),
        "confidence": _result(confidence * 1.0, finite),
    }
    results |= {name: _result(values, finite) for name, values in (extra or {}).items()}
    class_rgb = np.vstack([colours, UNLABELLED_COLOUR]).astype(np.uint8)[results["label"]]
    with atomic_path(path) as temporary:
        if path.suffix.lower() == ".ply":
            vertices = _chosen(_ply_vertices(path, cloud, class_rgb, results), keep)
            ply_writing.write_ply(temporary, vertices, _kept_faces(cloud.faces, keep), classes, source, keep)
        elif path.suffix.lower() == ".npy":
            _write_npy(temporary, cloud, results, classes, keep)
        elif source and _is_las(source):
            painted = class_rgb if cloud.rgb is None else None
            las_writing.extend_las(temporary, Path(source), results, painted, classes, keep)
        else:
            rgb = class_rgb if cloud.rgb is None else cloud.rgb
            las_writing.write_las(temporary, cloud, results, rgb, classes, keep)


def _is_las(path: str | Path) -> bool:
    return format_of(Path(path)) in LAS_ENDINGS


def _result(values: np.ndarray, finite: np.ndarray) -> np.ndarray:
    """In 32 bits. A point that is nowhere has -1 for an index and 0 for a score."""
    if values.dtype.kind == "f":
        return np.where(finite, values, 0).astype("<f4")
    return np.where(finite, values.astype("<i4"), -1)


def _write_npy(path: Path, cloud: Cloud, results: Columns, classes: Sequence[str], keep: np.ndarray) -> None:
    columns = _named(AXES, cloud.xyz) | _named(CHANNELS, cloud.rgb) | results
    kept = (values.astype(str) if values.dtype == object else values for values in cloud.attributes.values())
    columns |= zip(names_beside(cloud.attributes, columns), kept, strict=True)
    # numpy warns that names beyond Latin-1 need its version of 2019.
    with open(path, "wb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):
        np.save(file, _chosen(_records(columns), keep))
        # numpy reads one array and ignores what follows it.
        file.write(arrays.CLASSES_MARK + json.dumps(list(classes)).encode())


def _ply_vertices(path: Path, cloud: Cloud, class_rgb: np.ndarray, results: Columns) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = cloud.xyz.astype("<f4")
    xyz = single if np.array_equal(single, cloud.xyz, equal_nan=True) else cloud.xyz
    # MeshLab takes `confidence` as its vertex quality; CloudCompare loads only `scalar_` fields unasked.
    for_cloudcompare = {f"scalar_{name}": values for name, values in results.items()}
    scan_rgb = _named(("scan_r", "scan_g", "scan_b"), cloud.rgb)
    columns = _named(AXES, xyz) | _named(CHANNELS, class_rgb) | results | for_cloudcompare | scan_rgb
    return _records(columns | kept_attributes(cloud, columns, path))


def _kept_faces(faces: np.ndarray | None, keep: np.ndarray) -> np.ndarray | None:
    """The faces whose corners are all kept, renumbered."""
    return None if faces is None else (np.cumsum(keep) - 1)[faces[keep[faces].all(axis=1)]]


def _chosen(records: np.ndarray, keep: np.ndarray) -> np.ndarray:
    return records if keep.all() else records[keep]  # Indexing would copy.


def _named(names: Sequence[str], table: np.ndarray | None) -> Columns:
    return {} if table is None else dict(zip(names, table.T, strict=True))


def _records(columns: Columns) -> np.ndarray:
    fields = np.dtype([(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    return np.asarray(np.rec.fromarrays(list(columns.values()), fields))
