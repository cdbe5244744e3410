"""What a PLY's elements mean: points, faces, strips, colours, textures, splats and class names."""

import collections
import dataclasses
import re
import urllib.parse
from pathlib import Path
from typing import IO

import numpy as np

from zs3d_jax.data.cloud import Cloud, has_placeholder_colour, to_rgb8
from zs3d_jax.data.files import splats
from zs3d_jax.data.files.columns import CHANNELS, find_roles, named_columns, records, to_cloud
from zs3d_jax.data.files.linked import load_image
from zs3d_jax.data.files.parts import check_corners, rows_by_value, with_paints
from zs3d_jax.data.files.ply_elements import Table, read_header, read_tables
from zs3d_jax.data.files.polygons import polygon_of, ranks, strips, triangulate
from zs3d_jax.data.files.ragged import Lists, as_indices
from zs3d_jax.data.files.source import damaged
from zs3d_jax.data.paint import WHITE, Paint, Texture

MODEL_LABELLED = "comment model-labelled by zs3d_jax"
CLASS_COMMENT = re.compile(r"comment label (\d{1,9}) (\S*)")
TEXTURE_COMMENT = re.compile(r"comment\s+TextureFile\s+(.+)", re.IGNORECASE)
UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))


def read_ply(file: IO[bytes], path: Path) -> Cloud:
    header = read_header(file)
    tables = read_tables(file, header)
    if "vertex" not in tables:
        return Cloud(np.empty((0, 3)))
    vertices = (
        splats.unpacked(tables) if "packed_position" in tables["vertex"].names else tables["vertex"].scalars
    )
    cloud = to_cloud(named_columns(_with_one_colour_type(vertices)), path)
    if set(splats.BASE_COLOUR) <= set(vertices.dtype.names or ()):
        cloud = dataclasses.replace(cloud, rgb=splats.to_rgb(_stacked(vertices, splats.BASE_COLOUR)))
    images = [found[1] for line in header.comments if (found := TEXTURE_COMMENT.fullmatch(line))]
    return dataclasses.replace(
        _with_faces(cloud, tables, images, path),
        classes=_class_names(header.comments),
        model_labelled=MODEL_LABELLED in header.comments,
    )


def corner_list(table: Table) -> str:
    """The name of the list that holds a face's or a strip's vertices."""
    if not table.lists:
        raise damaged("has faces without a list of their vertices")
    return max(table.lists, key=lambda name: name.startswith("vertex_ind"))


def _class_names(comments: list[str]) -> tuple[str, ...] | None:
    pieces = collections.defaultdict(list)  # A long name takes several lines.
    for found in filter(None, map(CLASS_COMMENT.fullmatch, comments)):
        pieces[int(found[1])].append(found[2])
    if not pieces or list(pieces) != list(range(len(pieces))):
        return None
    return tuple(urllib.parse.unquote("".join(name)) for name in pieces.values())


def _stacked(table: np.ndarray, names: tuple[str, ...] | list[str]) -> np.ndarray:
    return np.column_stack([table[name] for name in names])


def _channel_names(table: np.ndarray) -> list[str]:
    names = list(table.dtype.names or ())
    roles = find_roles(names)
    return [names[roles[channel]] for channel in CHANNELS] if set(CHANNELS) <= set(roles) else []


def _with_one_colour_type(table: np.ndarray) -> np.ndarray:
    """Where bytes are mixed with other types, each of those has a range of its own."""
    channels = _channel_names(table)
    if len({table[name].dtype == np.uint8 for name in channels}) < 2:
        return table
    columns = {name: table[name] for name in table.dtype.names or ()}
    for name in channels:
        values = table[name]
        are_bytes = values.dtype.kind != "f" and np.array_equal(values, values.astype(np.uint8))
        columns[name] = values.astype(np.uint8) if are_bytes else to_rgb8(values[:, None])[:, 0]
    return records(columns, len(table))


def _with_faces(cloud: Cloud, tables: dict[str, Table], images: list[str], path: Path) -> Cloud:
    faces, polygon, triangles = np.empty((0, 3), np.int64), None, None
    if "face" in tables:
        sizes, corners = tables["face"].lists[corner_list(tables["face"])]
        triangles = triangulate(cloud.xyz, sizes, corners := as_indices(corners))
        faces, polygon = corners[triangles], polygon_of(triangles, sizes)
    if "tristrips" in tables:
        faces = np.concatenate(
            [faces, _strip_faces(tables["tristrips"].lists[corner_list(tables["tristrips"])])]
        )
    check_corners(faces, len(cloud.xyz))
    mesh, groups = dataclasses.replace(cloud, faces=faces), []
    if polygon is not None and (cloud.rgb is None or has_placeholder_colour(mesh)):
        rgb = _face_colours(tables)
        if rgb is not None:
            groups.append((np.arange(len(polygon)), Paint.of(len(polygon), rgb[polygon, None])))
    if images and (uv := _corner_uv(tables, faces, triangles)) is not None:
        number = np.zeros(len(uv), np.int64)
        if polygon is not None and "texnumber" in tables["face"].names:
            number[: len(polygon)] = tables["face"].scalars["texnumber"][polygon]
        number[np.isnan(uv).any(axis=(1, 2))] = -1
        for index, rows in rows_by_value(number).items():
            if 0 <= index < len(images) and (pixels := load_image(path, images[index])) is not None:
                groups.append((rows, Paint.of(len(rows), WHITE, Texture(pixels), uv[rows])))
    return with_paints(mesh, groups)


def _strip_faces(rows: Lists) -> np.ndarray:
    """-1 starts a new strip. Strips also join by repeating a vertex, in triangles that are not real."""
    corners = as_indices(rows.values)
    strip = np.cumsum((corners == -1) | (ranks(rows.sizes) == 0))[corners != -1]
    faces = corners[corners != -1][strips(np.bincount(strip))]
    return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def _face_colours(tables: dict[str, Table]) -> np.ndarray | None:
    """Each polygon's own colour, or else its material's. All white is what tools write for none."""
    table = tables["face"].scalars
    if "material" in tables and "material_index" in tables["face"].names and not _channel_names(table):
        check_corners(
            index := as_indices(table["material_index"]), len(tables["material"].scalars), "materials"
        )
        table = tables["material"].scalars[index]
    if not (channels := _channel_names(table)):
        return None
    rgb = to_rgb8(_stacked(_with_one_colour_type(table), channels))
    return None if (rgb == 255).all() else rgb


def _corner_uv(
    tables: dict[str, Table], faces: np.ndarray, triangles: np.ndarray | None
) -> np.ndarray | None:
    """(F, 3, 2) texture coordinates, from the faces or else the vertices. NaN where a face has none."""
    if triangles is not None and (texcoord := tables["face"].lists.get("texcoord")):
        sizes = tables["face"].lists[corner_list(tables["face"])].sizes
        mapped = texcoord.sizes == 2 * sizes
        uv = np.full((sizes.sum(), 2), np.nan, np.float32)
        uv[np.repeat(mapped, sizes)] = texcoord.rows(mapped).values.reshape(-1, 2)
        return uv[triangles]
    for names in UV_NAMES:
        if set(names) <= set(tables["vertex"].names):
            return _stacked(tables["vertex"].scalars, names)[faces]
    return None
