"""Writes LAS 1.4 and LAZ from what was read: all that a LAS input held, or any other cloud's columns."""

import copy
import io
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import las
from zs3d_jax.data.files.attributes import kept_attributes, names_beside
from zs3d_jax.data.files.columns import AXES, CHANNELS, Columns, column_key, unused_name
from zs3d_jax.data.files.labelled import SCAN_CHANNELS, Piece
from zs3d_jax.data.files.las import ORIGINAL_CLASSIFICATION, LasContent
from zs3d_jax.data.files.las_extra_bytes import (
    DESCRIPTOR,
    EXTRA_BYTES_RECORD,
    descriptors_of,
    set_range,
    stored_range,
)
from zs3d_jax.data.files.las_records import (
    MAX_RECORD_BYTES,
    UNCLASSIFIED,
    WAVEFORM_RECORD,
    output_records,
    record_key,
)
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import atomic_path
from zs3d_jax.io.progress import log

MAX_EXTRA_DIMENSIONS = MAX_RECORD_BYTES // DESCRIPTOR.itemsize
NEW_POINT_FORMAT = 7  # The smallest of LAS 1.4's own that has colours.
FORMAT_IN_1_4 = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}  # The smallest that has all of an older one's fields.
FORMAT_WITH_COLOUR = {6: 7, 9: 10}
SCAN_ANGLE_STEP = 0.006  # Degrees. Older formats have whole degrees.
MILLIMETRE, FINE_STEP = 1e-3, 1e-4  # Finer steps hold only a scanner's noise, which LAZ cannot compress.


class _Layout(NamedTuple):
    """A piece's columns as LAS dimensions."""

    content: LasContent
    header: Any
    standard: Columns
    extra: Columns
    descriptors: np.ndarray
    has_class_colours: bool  # As its only colours.


def _laid_out(piece: Piece, path: Path, codes: Sequence[int], paint: str) -> _Layout:
    cloud, results, class_rgb, _ = piece
    content = cloud.stored if isinstance(cloud.stored, LasContent) else _new_content(cloud, results, path)
    standard, added = dict(content.standard), dict(results)
    is_laz = path.suffix.lower() == ".laz"
    # lazrs 0.8 scrambles the wave packets where the channel changes.
    if is_laz and "wavepacket_offset" in standard and np.ptp(standard.get("scanner_channel", 0)):
        raise InputError(f"{path} cannot hold the waveforms of several scanner channels. Write .las.")
    own_rgb = _take_colours(standard, cloud)
    point_format = FORMAT_IN_1_4.get(content.header.point_format.id, content.header.point_format.id)
    by_class = paint == "class" or not (paint or own_rgb or point_format in FORMAT_WITH_COLOUR)
    if by_class or own_rgb:
        point_format = FORMAT_WITH_COLOUR.get(point_format, point_format)
    if by_class:
        added |= zip(SCAN_CHANNELS, own_rgb, strict=False)
    standard |= zip(CHANNELS, _widened(class_rgb) if by_class else own_rgb, strict=False)
    standard["classification"] = np.array([*codes, UNCLASSIFIED], np.uint8)[results["label"]]
    if "scan_angle_rank" in standard:
        standard["scan_angle"] = (standard.pop("scan_angle_rank") / SCAN_ANGLE_STEP).round().astype(np.int16)
    header, extra, descriptors = _output_header(content, point_format, added, path)
    return _Layout(content, header, standard, extra, descriptors, by_class and not own_rgb)


def write_las(
    file: IO[bytes],
    path: Path,
    sample: Piece,
    pieces: Iterable[Piece],
    classes: Sequence[str],
    about: Mapping[str, Any],
    paint: str,
) -> None:
    """The `sample` decides the header, and the `pieces` are written."""
    import laspy

    content, header, _, extra, descriptors, has_class_colours = first = _laid_out(
        sample, path, about["codes"], paint
    )
    before, after = output_records(
        content.header, sample.cloud, classes, {**about, "class_colours": has_class_colours}
    )
    # A plain record takes the place of laspy's, which it would rewrite.
    header.vlrs[:] = [*before, laspy.VLR(*EXTRA_BYTES_RECORD, "Extra bytes", descriptors.tobytes())]

    ranges: list[list[np.ndarray]] = [[] for _ in extra]
    # The error handler lets accented bytes in the header through as they are.
    options = {"do_compress": path.suffix.lower() == ".laz", "closefd": False, "encoding_errors": "ignore"}
    with laspy.LasWriter(file, header, **options) as writer:
        for piece in pieces:
            own = first if piece is sample else _laid_out(piece, path, about["codes"], paint)
            for start in range(piece.keep.argmax(), len(piece.keep), las.CHUNK_POINTS):
                rows = slice(start, start + las.CHUNK_POINTS)
                points = _points(header, piece.cloud.xyz, own.standard, own.extra, rows)
                points = points.compress(piece.keep[rows])  # Far quicker than a mask, for records.
                for name, descriptor, found in zip(extra, descriptors, ranges, strict=True):
                    found.extend(stored_range(points[name], descriptor))
                writer.write_points(laspy.PackedPointRecord(points, header.point_format))
        for descriptor, found in zip(descriptors, ranges, strict=True):
            set_range(descriptor, found)
        writer.header.vlrs.get_by_id(EXTRA_BYTES_RECORD[0], [4])[0].record_data = descriptors.tobytes()
        writer.write_evlrs(laspy.vlrs.vlrlist.VLRList(after))
        has_waveforms = bool(after) and record_key(after[0]) == WAVEFORM_RECORD
        writer.header.start_of_waveform_data_packet_record = writer.header.start_of_first_evlr * has_waveforms


def check_las(path: Path, cloud: Cloud, results: Columns, paint: str) -> None:
    """Does all that `write_las` does but for the points, in memory. `results` have no rows."""
    if not isinstance(cloud.stored, LasContent):
        moved = len(SCAN_CHANNELS) * (paint == "class")
        _check_room(path, len(results) + moved + sum(v[:1].size for v in cloud.attributes.values()))
        return
    try:
        sample = Piece(cloud, results, np.empty((0, 3)), np.empty(0, bool))
        write_las(io.BytesIO(), path, sample, (), [], {"codes": []}, paint)
    except InputError:
        raise
    except Exception as error:  # laspy and its backends have no common kind of error.
        raise InputError(
            f"Cannot write {path} with the input's header ({error}). Write PLY or NPY."
        ) from None


def copy_waveforms(path: Path, cloud: Cloud) -> None:
    """Waveforms that lie beside a LAS file are found by its name."""
    if not isinstance(cloud.stored, LasContent) or not cloud.stored.waveforms:
        return
    (source, modified), target = cloud.stored.waveforms, path.with_suffix(".wdp")
    if not source.exists() or source.stat().st_mtime_ns != modified:
        log.warning("%s has changed since its points were read, so it is not copied to %s.", source, target)
    elif not (target.exists() and os.path.samefile(source, target)):
        with atomic_path(target) as temporary:
            shutil.copyfile(source, temporary)


def _check_room(path: Path, dimensions: int) -> None:
    if dimensions > MAX_EXTRA_DIMENSIONS:
        raise InputError(
            f"A {path.suffix} file would need {dimensions} extra dimensions, and LAS holds {MAX_EXTRA_DIMENSIONS}. "
            "Write PLY or NPY."
        )


def _new_content(cloud: Cloud, results: Columns, path: Path) -> LasContent:
    """The cloud as if it had been read from LAS. LAS has no NaN, so such a point is withheld and put at a corner."""
    import laspy

    finite = np.isfinite(cloud.xyz).all(axis=1)
    header = laspy.LasHeader(version="1.4", point_format=NEW_POINT_FORMAT)
    xyz = cloud.xyz[finite] if finite.any() else np.zeros((1, 3))
    header.mins, header.maxs = xyz.min(axis=0), xyz.max(axis=0)
    header.offsets = ((header.mins + header.maxs) / 2).round()
    header.scales = _scales(xyz, header.maxs - header.mins)
    extra = kept_attributes(cloud, results, path)
    classification = next(
        (extra.pop(name) for name in list(extra) if column_key(name) == "classification"), None
    )
    standard = {
        "withheld": (~finite if cloud.withheld is None else ~finite | cloud.withheld).view(np.uint8),
        **dict.fromkeys(("return_number", "number_of_returns"), np.ones(len(finite), np.uint8)),
    }
    return LasContent(header, standard | _take_standard(header, extra), extra, classification)


def _scales(xyz: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Millimetres if they lose nothing, else FINE_STEP: less for a cloud under a unit wide, more to span a vast one."""
    step = FINE_STEP * 10.0 ** np.floor(np.log10(np.clip(sides.max(), 1e-5, 1)))
    if all((np.abs(axis - axis.round(3)) < step / 10).all() for axis in xyz.T):
        step = MILLIMETRE
    return np.maximum(step, 10.0 ** np.ceil(np.log10((sides / 2 + 1) / 2e9)))


def _take_standard(header: Any, attributes: Columns) -> Columns:
    """Moves out of `attributes` those that a standard dimension of the same name can hold exactly."""
    free = {column_key(dimension.name): dimension for dimension in header.point_format.dimensions}
    standard = {}
    for name, values in list(attributes.items()):
        if (key := column_key(name)) in free and key not in (*AXES, *CHANNELS, "classification"):
            dimension = free.pop(key)
            in_range = dimension.min <= values.min() and values.max() <= dimension.max
            if dimension.name == "gps_time" or (in_range and not (values % 1).any()):
                standard[dimension.name] = attributes.pop(name).astype(dimension.dtype or np.uint8)
    return standard


def _take_colours(standard: Columns, cloud: Cloud) -> list[np.ndarray]:
    """The input's own channels in 16 bits, or none."""
    if CHANNELS[0] in standard:
        return [standard.pop(name) for name in CHANNELS]
    return [] if cloud.rgb is None else _widened(cloud.rgb)


def _widened(rgb: np.ndarray) -> list[np.ndarray]:
    return [channel.astype(np.uint16) * 257 for channel in rgb.T]


def _output_header(
    content: LasContent, point_format: int, added: Columns, path: Path
) -> tuple[Any, Columns, np.ndarray]:
    """The header, its extra dimensions, and a descriptor for each. The input's come first."""
    import laspy

    header, fields = copy.deepcopy(content.header), laspy.PointFormat(point_format)
    # Only LAS 1.5 can hold an offset to its times.
    header.set_version_and_point_format(laspy.header.Version(1, 5 if header.gps_time_offset else 4), fields)
    header.global_encoding.wkt = True  # Required of these point formats.
    own = _in_short_runs(content.extra)
    names = names_beside(own, [*fields.dimension_names, *fields.dtype().names, *added])
    extra = dict(zip(names, own.values(), strict=True))
    if content.classification is not None:
        extra[unused_name(ORIGINAL_CLASSIFICATION, extra)] = content.classification
    extra |= added
    _check_room(path, len(extra))
    types = (np.dtype((values.dtype, values.shape[1:])) for values in extra.values())
    header.add_extra_dims(list(map(laspy.ExtraBytesParams, extra, types)))
    descriptors = descriptors_of(header).copy()
    described = {descriptor["name"]: descriptor for descriptor in descriptors_of(content.header)}
    for index, name in enumerate(own):
        descriptors[index] = described.get(name.encode(), descriptors[index])
    descriptors["name"] = [name.encode() for name in extra]
    return header, extra, descriptors


def _in_short_runs(extra: Columns) -> Columns:
    """laspy takes the length of 8 or more undescribed bytes for flags, and then cannot open the file."""
    columns: Columns = {}
    for name, values in extra.items():
        if values.ndim == 1 or values.shape[1] < 8:
            columns[name] = values
        else:
            runs = np.array_split(values, values.shape[1] // 4, axis=1)
            columns |= {f"{name[:24]}_{index}": run for index, run in enumerate(runs)}
    return columns


def _points(header: Any, xyz: np.ndarray, standard: Columns, extra: Columns, rows: slice) -> np.ndarray:
    import laspy

    xyz = np.where(np.isfinite(xyz[rows]).all(axis=1, keepdims=True), xyz[rows], header.mins)
    points = laspy.PackedPointRecord.zeros(len(xyz), header.point_format)
    with np.errstate(all="ignore"):  # An input's scale may be 0.
        points.X, points.Y, points.Z = ((xyz - header.offsets) / header.scales).round().astype(np.int32).T
    for name, values in standard.items():
        points[name] = values[rows]
    for name, values in extra.items():
        points.array[name] = values[rows]
    return points.array
