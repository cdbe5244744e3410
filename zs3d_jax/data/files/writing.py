"""A cloud with a label and a confidence for every point."""

import importlib.util
import itertools
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.axes import metres_in
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import arrays, e57_writing, las_writing, ply_writing
from zs3d_jax.data.files.attributes import kept_attributes, names_beside
from zs3d_jax.data.files.columns import AXES, CHANNELS, Columns, as_columns, records
from zs3d_jax.data.files.crs import cloud_wkt
from zs3d_jax.data.files.labelled import SCAN_CHANNELS, Piece
from zs3d_jax.data.files.las_records import UNCLASSIFIED
from zs3d_jax.data.files.source import MAX_POINTS
from zs3d_jax.data.files.stations import NEEDS_E57
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import atomic_path, check_ending, check_output
from zs3d_jax.io.prefetch import prefetched
from zs3d_jax.io.settings import PAINTS, POINT_FORMATS

OUTPUT_ENDINGS = tuple(f".{name}" for name in POINT_FORMATS)
LAS_ENDINGS = (".las", ".laz")
CHUNKED_ENDINGS = (*LAS_ENDINGS, ".e57")  # A survey is held whole to be written in any other.
RESULTS = ("label", "confidence", "instance", "room")
UNLABELLED_COLOUR = (128, 128, 128)


def check_cloud_output(
    path: str | Path, source: str | Path | None = None, cloud: Cloud | None = None, paint: str = ""
) -> None:
    """Refuses, before the work, what would make `write_labelled` fail. Give as much as is known so far."""
    path = Path(path)
    check_ending(path, "labelled points", OUTPUT_ENDINGS)
    if paint not in ("", *PAINTS):
        raise InputError(f"Cannot paint the points by {paint!r}. Choose from: {', '.join(PAINTS)}.")
    if path.suffix.lower() == ".e57" and not importlib.util.find_spec("pye57"):
        raise InputError(f"{path} {NEEDS_E57}")
    check_output(path, [source] if source else [])
    if cloud and cloud.survey:
        if cloud.survey.points > MAX_POINTS and path.suffix.lower() not in CHUNKED_ENDINGS:
            raise InputError(
                f"{path} can hold {MAX_POINTS:,} points, and the scan has more. Write LAS, LAZ or E57."
            )
        cloud = cloud.survey.sample_cloud
    if cloud and path.suffix.lower() in LAS_ENDINGS:
        las_writing.check_las(path, cloud, dict.fromkeys(RESULTS, np.empty(0, np.int32)), paint)


def write_labelled(
    path: str | Path,
    cloud: Cloud,
    labels: np.ndarray,
    confidence: np.ndarray,
    classes: Sequence[str],
    colours: np.ndarray,
    *,
    extra: Mapping[str, np.ndarray] | None = None,
    keep: np.ndarray | None = None,
    paint: str = "",
    codes: Sequence[int] = (),
    protocol: Mapping[str, Any] | None = None,
    units: str | float | None = None,
) -> None:
    """Writes the cloud with all its attributes, and with (N,) `labels` that index `classes` and (C, 3) `colours`.

    `extra` has further (N,) results, such as `instance`. `keep`, (N,) bool, chooses the points to write.
    `codes` has each class's LAS classification. `units` replace the cloud's own in converting E57 to metres.
    """
    path, ending = Path(path).expanduser(), Path(path).suffix.lower()
    check_cloud_output(path, paint=paint)
    finite = np.isfinite(cloud.xyz).all(axis=1)
    keep = np.ones(len(finite), bool) if keep is None else np.asarray(keep, bool)
    results = {"label": np.asarray(labels, int), "confidence": confidence * 1.0, **(extra or {})}
    results = {name: _result(values, finite) for name, values in results.items()}
    palette = np.vstack([colours, UNLABELLED_COLOUR]).astype(np.uint8)
    about: dict[str, Any] = {"protocol": dict(protocol or {})}
    sample, pieces = _pieces(cloud, results, palette, keep, whole=ending not in CHUNKED_ENDINGS)
    with atomic_path(path) as temporary:
        if ending in LAS_ENDINGS:
            about["codes"] = list(codes) or [UNCLASSIFIED] * len(classes)
            with open(temporary, "wb") as file:
                las_writing.write_las(file, path, sample, pieces, classes, about, paint)
            las_writing.copy_waveforms(path, sample.cloud)
            return
        cloud, keep, by_class = (
            sample.cloud,
            sample.keep,
            paint == "class" or (not paint and ending == ".ply"),
        )
        about |= {"class_colours": by_class and cloud.rgb is None, "crs": cloud_wkt(cloud)}
        if ending == ".e57":
            metres = metres_in(units or cloud.units or "m") * np.array([1, 1, cloud.height_scale])
            about |= {"classes": list(classes), "metres": metres.tolist(), "crs": cloud.crs}
            first = _e57_points(sample, metres, by_class, path)
            rest = (first if one is sample else _e57_points(one, metres, by_class, path) for one in pieces)
            e57_writing.write_e57(temporary, first, rest, about)
            return
        columns, moved = _result_columns(sample, by_class)
        if ending == ".npy":
            _write_npy(temporary, cloud, columns | moved, classes, about, keep)
        else:
            # MeshLab takes `confidence` as its vertex quality; CloudCompare loads only `scalar_` fields unasked.
            columns |= {f"scalar_{name}": values for name, values in sample.results.items()} | moved
            vertices = _chosen(_ply_vertices(path, cloud, columns), keep)
            faces = _kept_faces(cloud.faces, keep)
            ply_writing.write_ply(temporary, vertices, faces, classes, about, cloud.stored, keep)


def _pieces(
    cloud: Cloud, results: Columns, palette: np.ndarray, keep: np.ndarray, whole: bool
) -> tuple[Piece, Iterable[Piece]]:
    """One that decides the file's layout, and those to write. A thinned cloud stands for its whole survey."""
    if not (survey := cloud.survey):
        return (piece := Piece(cloud, results, palette[results["label"]], keep)), [piece]
    # The survey's sample gets each result's extremes, since E57 needs their ranges first.
    extremes = [row for values in results.values() for row in (values.argmin(), values.argmax())]

    def of(points: Cloud, numbers: np.ndarray) -> Piece:
        rows = np.append(np.resize(extremes, lead := len(points.xyz) - len(numbers)), numbers)
        own = {name: values[rows] for name, values in results.items()}
        return Piece(points, own, palette[own["label"]], np.append(np.zeros(lead, bool), keep[numbers]))

    pieces = itertools.starmap(of, survey.pieces(whole))
    if whole:
        (piece,) = pieces
        return piece, [piece]
    sample = of(survey.sample_cloud, np.empty(0, int))
    return sample._replace(keep=~sample.keep), prefetched(pieces)


def _result_columns(piece: Piece, by_class: bool) -> tuple[Columns, Columns]:
    """The colours and the results; and the input's colours, if those of the classes take their place."""
    columns = as_columns(CHANNELS, piece.class_rgb if by_class else piece.cloud.rgb) | piece.results
    return columns, as_columns(SCAN_CHANNELS, piece.cloud.rgb if by_class else None)


def _e57_points(piece: Piece, metres: np.ndarray, by_class: bool, path: Path) -> e57_writing.E57Points:
    (cloud, results, class_rgb, keep), (columns, moved) = piece, _result_columns(piece, by_class)
    others = results | moved | kept_attributes(cloud, [*AXES, *columns, *moved], path)
    rgb, kept = class_rgb if by_class else cloud.rgb, {name: own[keep] for name, own in others.items()}
    return e57_writing.E57Points(cloud.xyz[keep] * metres, rgb if rgb is None else rgb[keep], kept)


def _result(values: np.ndarray, finite: np.ndarray) -> np.ndarray:
    """In 32 bits. A point with no finite coordinates has -1 for an index and 0 for a score."""
    if values.dtype.kind == "f":
        return np.where(finite, values, 0).astype("<f4")
    return np.where(finite, values.astype("<i4"), -1)


def _write_npy(
    path: Path,
    cloud: Cloud,
    columns: Columns,
    classes: Sequence[str],
    about: Mapping[str, Any],
    keep: np.ndarray,
) -> None:
    columns = as_columns(AXES, cloud.xyz) | columns
    kept = (values.astype(str) if values.dtype == object else values for values in cloud.attributes.values())
    columns |= zip(names_beside(cloud.attributes, columns), kept, strict=True)
    # numpy warns that names beyond Latin-1 need its version of 2019.
    with open(path, "wb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):
        np.save(file, _chosen(records(columns, len(keep)), keep))
        # numpy reads one array and ignores what follows it.
        file.write(arrays.ABOUT_MARK + json.dumps(about).encode())
        file.write(arrays.CLASSES_MARK + json.dumps(list(classes)).encode())


def _ply_vertices(path: Path, cloud: Cloud, columns: Columns) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = cloud.xyz.astype("<f4")
    xyz = single if np.array_equal(single, cloud.xyz, equal_nan=True) else cloud.xyz
    columns = as_columns(AXES, xyz) | columns
    return records(columns | kept_attributes(cloud, columns, path), len(xyz))


def _kept_faces(faces: np.ndarray | None, keep: np.ndarray) -> np.ndarray | None:
    """The faces whose corners are all kept, renumbered."""
    return None if faces is None else (np.cumsum(keep) - 1)[faces[keep[faces].all(axis=1)]]


def _chosen(table: np.ndarray, keep: np.ndarray) -> np.ndarray:
    return table if keep.all() else table[keep]  # Indexing would copy.
