"""A cloud with a label and a confidence for every point."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import las, ply_writing
from zs3d_jax.data.files.columns import AXES, CHANNELS, Columns
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import atomic_path, check_output

LAS_ENDINGS = (".las", ".laz")
OUTPUT_ENDINGS = (".ply", *LAS_ENDINGS, ".npy")
UNLABELLED_COLOUR = (128, 128, 128)


def check_cloud_output(path: str | Path) -> None:
    if Path(path).suffix.lower() not in OUTPUT_ENDINGS:
        raise InputError(
            f"Cannot write labelled points to {path}. End the name in {', '.join(OUTPUT_ENDINGS)}."
        )


def write_labelled(
    path: str | Path,
    cloud: Cloud,
    labels: np.ndarray,
    confidence: np.ndarray,
    classes: Sequence[str],
    colours: np.ndarray,
    source: str | Path | None = None,
) -> None:
    """Writes (N,) `labels` that index `classes` and (C, 3) `colours`. `source` is the cloud's file."""
    path = Path(path)
    check_cloud_output(path)
    check_output(path, [source] if source else [])
    finite = np.isfinite(cloud.xyz).all(axis=1)
    results = {
        "label": np.where(finite, labels, -1).astype("<i4"),
        "confidence": np.where(finite, confidence, 0).astype("<f4"),
    }
    class_rgb = np.vstack([colours, UNLABELLED_COLOUR]).astype(np.uint8)[results["label"]]
    ending = path.suffix.lower()
    try:
        with atomic_path(path) as temporary:
            if ending == ".ply":
                ply_writing.write_ply(
                    temporary, _ply_vertices(cloud, class_rgb, results), cloud.faces, classes, source
                )
            elif ending == ".npy":
                with open(temporary, "wb") as file:
                    np.save(file, _records(_named(AXES, cloud.xyz) | _named(CHANNELS, cloud.rgb) | results))
            elif source and format_of(Path(source)) in LAS_ENDINGS:
                painted = _las_colours(class_rgb) if cloud.rgb is None else {}
                las.extend_las(temporary, Path(source), results | painted, classes)
            else:
                rgb = class_rgb if cloud.rgb is None else cloud.rgb
                las.write_las(temporary, cloud, results | _las_colours(rgb), classes)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None


def _ply_vertices(cloud: Cloud, class_rgb: np.ndarray, results: Columns) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = cloud.xyz.astype("<f4")
    xyz = single if np.array_equal(single, cloud.xyz, equal_nan=True) else cloud.xyz
    # MeshLab takes `confidence` as its vertex quality; CloudCompare loads only `scalar_` fields unasked.
    for_cloudcompare = {f"scalar_{name}": values for name, values in results.items()}
    scan_rgb = _named(("scan_r", "scan_g", "scan_b"), cloud.rgb)
    return _records(_named(AXES, xyz) | _named(CHANNELS, class_rgb) | results | for_cloudcompare | scan_rgb)


def _las_colours(rgb: np.ndarray) -> Columns:
    return _named(CHANNELS, rgb.astype(np.uint16) * 257)


def _named(names: Sequence[str], table: np.ndarray | None) -> Columns:
    return {} if table is None else dict(zip(names, table.T, strict=True))


def _records(columns: Columns) -> np.ndarray:
    fields = np.dtype([(name, values.dtype) for name, values in columns.items()])
    return np.asarray(np.rec.fromarrays(list(columns.values()), fields))
