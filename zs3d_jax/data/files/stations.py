"""E57 and PTX: one scan from each place where a scanner stood, with the pose that joins it to the others."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.cloud import Cloud, to_rgb8
from zs3d_jax.data.files.chunked import Chunked
from zs3d_jax.data.files.columns import (
    AXES,
    CHANNELS,
    NORMALS,
    Columns,
    as_columns,
    records,
    stated_units,
    take_columns,
    to_cloud,
    with_roles,
)
from zs3d_jax.data.files.crs import axis_scales, parse_crs, to_wkt
from zs3d_jax.data.files.labelled import as_labelled
from zs3d_jax.data.files.source import FormatError, bytes_left, check_limit, check_promise, damaged, misnamed
from zs3d_jax.data.files.table import take_rows
from zs3d_jax.io.tables import leading_numbers
from zs3d_jax.io.textfiles import text_lines

PTX_COLUMNS = (*AXES, "intensity", *CHANNELS)
CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
E57_COLOURS = ("colorRed", "colorGreen", "colorBlue")
E57_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
PREFIX, ABOUT = "zs3d:", "zs3d:about"  # Of our own fields, and the node that has what `labelled.py` lists.
NEEDS_E57 = (
    "is E57, which needs the `e57` extra: pip install 'zs3d_jax[e57]'. On Linux on Arm that compiles "
    "pye57, which needs a C++ compiler and Xerces-C."
)
MISSING_COLOUR = 128  # Mid grey, for points without colour among points with it.


def read_ptx(file: IO[bytes], path: Path) -> Cloud:
    size, lines = bytes_left(file), filter(str.strip, text_lines(file))
    scans: list[Columns] = []
    # A header is the grid's columns and rows, the scanner's position and three axes, and a 4 x 4 pose.
    while header := list(itertools.islice(lines, 10)):
        if len(header) < 10 or not (header[0].strip().isdecimal() and header[1].strip().isdecimal()):
            raise damaged(f"is cut short or has no PTX header for scan {len(scans) + 1}")
        count, pose = int(header[0]) * int(header[1]), leading_numbers(header[6:], 3, 3)
        check_promise(count, size)
        table = take_rows(lines, len(PTX_COLUMNS), count, least=3)
        table[~table[:, :3].any(axis=1)] = np.nan  # `0 0 0` is a ray that hit nothing.
        scan = as_columns(PTX_COLUMNS, table)
        scan = {name: values for name, values in scan.items() if not np.isnan(values).all()}
        scans.append(scan | as_columns(AXES, table[:, :3] @ pose[:3] + pose[3]))
    return _as_cloud(_joined(scans), path) if scans else Cloud(np.empty((0, 3)))


def read_e57(file: IO[bytes], path: Path) -> Cloud:
    with _open_e57(file) as (image, headers, crs, about):
        scans = [scan for header in headers for scan in _e57_chunks(image, header, header.point_count)]
    return _e57_cloud(_joined(scans), crs, about, path) if scans else Cloud(np.empty((0, 3)))


@contextlib.contextmanager
def chunked_e57(file: IO[bytes], path: Path, limit: int) -> Iterator[Chunked]:
    def chunks(size: int) -> Generator[np.ndarray]:
        blanks = [_e57_scan(dict.fromkeys(_e57_fields(header), np.empty(0)), header) for header in headers]
        for number, header in enumerate(headers):
            for scan in _e57_chunks(image, header, size):
                count = len(scan["x"])
                yield records(
                    _joined([scan if n == number else dict(b) for n, b in enumerate(blanks)]), count
                )

    def places(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xyz = np.array([table[axis] for axis in AXES]).T
        return xyz / about["metres"] if about else xyz, np.zeros(len(table), int)

    def cloud(table: np.ndarray, _: bool) -> Cloud:
        return _e57_cloud({name: table[name] for name in table.dtype.names or ()}, crs, about, path)

    with _open_e57(file, limit) as (image, headers, crs, about), contextlib.ExitStack() as readers:

        def closing(size: int) -> Iterator[np.ndarray]:
            """A reader that is still open must be closed before its file."""
            return readers.enter_context(contextlib.closing(chunks(size)))

        yield Chunked(sum(header.point_count for header in headers), closing, places, cloud)


@contextlib.contextmanager
def _open_e57(file: IO[bytes], limit: int = 0) -> Iterator[tuple[Any, list[Any], str, Any]]:
    """The file, the headers of the scans that have points, its CRS, and our own `about` or None."""
    try:
        import pye57
    except ImportError:
        raise FormatError(f"{NEEDS_E57} Or export the scan as LAS.") from None
    if file.read(8) != b"ASTM-E57":
        raise misnamed("does not start with `ASTM-E57`")
    # Not `pye57.E57`, whose reader drops invalid points and cannot take 16-bit colours or normals.
    image = pye57.libe57.ImageFile(str(file.name), "r")
    try:
        root = image.root()
        headers = [header for header in pye57.ScanHeader.from_data3d(root["data3D"]) if header.point_count]
        check_limit(sum(header.point_count for header in headers), limit=limit)
        crs = str(root["coordinateMetadata"].value()) if root.isDefined("coordinateMetadata") else ""
        is_ours = PREFIX[:-1] in map(image.extensionsPrefix, range(image.extensionsCount()))
        yield (
            image,
            headers,
            crs,
            json.loads(root[ABOUT].value()) if is_ours and root.isDefined(ABOUT) else None,
        )
    finally:
        image.close()


def _e57_cloud(columns: Columns, crs: str, about: Any, path: Path) -> Cloud:
    if about is None:
        return dataclasses.replace(_as_cloud(columns, path), **_e57_frame(crs.strip()))
    cloud = _as_cloud(
        with_roles({name.removeprefix(PREFIX): columns.pop(name) for name in list(columns)}), path
    )
    # Back in the input's own units, to which its coordinate system and its tables belong.
    units = stated_units(dict(zip(AXES, about["metres"], strict=True)))
    return as_labelled(
        dataclasses.replace(cloud, xyz=cloud.xyz / about["metres"], **units), about["classes"], about
    )


def _e57_frame(text: str) -> dict[str, Any]:
    """E57 is in metres by its standard, but a writer that states a CRS in feet may have stored either."""
    crs = parse_crs(text)
    if not crs or crs.is_geographic:  # Degrees cannot describe these points.
        return {"units": "m", "crs": text if not crs and "[" in text else None}
    return {"units": "m" if axis_scales(crs).get("x", 1) == 1 else None, "crs": to_wkt(crs)}


def _e57_scan(fields: Columns, header: Any) -> Columns:
    if all(name in fields for name in CARTESIAN):
        xyz, state = take_columns(fields, CARTESIAN), fields.pop("cartesianInvalidState", 0)
    else:
        distance, azimuth, elevation = take_columns(fields, SPHERICAL).T
        state = fields.pop("sphericalInvalidState", 0)
        level = distance * np.cos(elevation)
        xyz = np.stack(
            [level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)], axis=1
        )
    xyz[np.broadcast_to(state, len(xyz)) != 0] = np.nan
    rotation, translation = _e57_pose(header.node)
    scan = as_columns(AXES, xyz @ rotation.T + translation)
    if all(name in fields for name in E57_NORMALS):
        scan |= as_columns(NORMALS, take_columns(fields, E57_NORMALS) @ rotation.T)
    if all(name in fields for name in E57_COLOURS):
        rgb = take_columns(fields, E57_COLOURS)
        rgb[np.broadcast_to(fields.get("isColorInvalid", 0), len(rgb)) != 0] = np.nan
        scan |= as_columns(CHANNELS, _within_limits(rgb, header.node))
    return scan | fields


def _within_limits(rgb: np.ndarray, scan: Any) -> np.ndarray:
    """From each channel's limits to 0-255. Red's serve a channel that has none."""

    def limits(end: str) -> np.ndarray:
        red = _e57_value(scan, f"colorLimits/colorRed{end}", 0)
        return np.array([_e57_value(scan, f"colorLimits/{name}{end}", red) for name in E57_COLOURS])

    low, high = limits("Minimum"), limits("Maximum")
    # Some writers declare 16 bits and store bytes.
    are_bytes = 1 < np.nanmax(rgb, initial=0) <= 255 < high.min()
    return (rgb - low) * (255 / (high - low)) if (high > low).all() and not are_bytes else rgb


def _e57_fields(header: Any) -> list[str]:
    """Those that are numbers."""
    from pye57 import libe57

    prototype = libe57.StructureNode(header.points.prototype())
    numeric = (libe57.IntegerNode, libe57.ScaledIntegerNode, libe57.FloatNode)
    return [name for name in header.point_fields if isinstance(prototype[name], numeric)]


def _e57_chunks(image: Any, header: Any, size: int) -> Iterator[Columns]:
    """One scan's points, at most `size` at a time, as float64. The next chunk overwrites a chunk's arrays."""
    from pye57 import libe57

    arrays = {name: np.empty(min(size, header.point_count)) for name in _e57_fields(header)}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in arrays.items():
        buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, True))
    reader, done = header.points.reader(buffers), 0
    try:
        while done < header.point_count and (count := reader.read()):
            done += count
            yield _e57_scan({name: values[:count] for name, values in arrays.items()}, header)
    finally:
        reader.close()
    check_promise(header.point_count, done, limit=header.point_count)


def _e57_pose(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """The (3, 3) rotation and (3,) translation. Their parts are found by name, as writers order them freely."""
    from scipy.spatial.transform import Rotation

    quaternion = [_e57_value(scan, f"pose/rotation/{part}", 0) for part in "xyzw"]
    rotation = Rotation.from_quat(quaternion).as_matrix() if any(quaternion) else np.eye(3)
    return rotation, np.array([_e57_value(scan, f"pose/translation/{axis}", 0) for axis in AXES])


def _e57_value(node: Any, path: str, default: float) -> float:
    for name in path.split("/"):
        if not node.isDefined(name):
            return default
        node = node[name]
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())


def _joined(scans: list[Columns]) -> Columns:
    """With a column `scan` if there are several. What only some scans have is NaN in the rest."""
    sizes, columns = [len(scan["x"]) for scan in scans], {}
    for name in dict.fromkeys(name for scan in scans for name in scan):
        parts = [
            scan.pop(name, np.broadcast_to(np.nan, size)) for scan, size in zip(scans, sizes, strict=True)
        ]
        columns[name] = np.concatenate(parts)
    if len(scans) > 1:
        columns["scan"] = np.repeat(np.arange(len(scans), dtype=np.int32), sizes)
    return columns


def _as_cloud(columns: Columns, path: Path) -> Cloud:
    if all(name in columns for name in CHANNELS):
        rgb = take_columns(columns, CHANNELS, np.float32)
        if not (missing := np.isnan(rgb).any(axis=1, keepdims=True)).all():
            columns |= as_columns(CHANNELS, np.where(missing, np.uint8(MISSING_COLOUR), to_rgb8(rgb)))
    return to_cloud(columns, path)
