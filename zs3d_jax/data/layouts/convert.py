"""From any layout to a prepared file, with one convention for axes, units and bad points."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.geometry import sample_shape
from zs3d_jax.data.layouts.source import RoomSource, ShapeSource
from zs3d_jax.data.upright import upright_shape
from zs3d_jax.data.upright.dataset import own_scans, published_scans
from zs3d_jax.data.upright.shape import turned
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log, track

SHAPE_POINTS = 2048


def convert(
    source: ShapeSource | RoomSource, out: Path, up_axis: str | None, units: str | None, stamp: str = ""
) -> None:
    if isinstance(source, RoomSource):
        store.save_rooms(out, source.about, _rooms(source, up_axis, units), source.test_rooms, stamp)
    else:
        points = _shapes(source, up_axis)
        store.save_shapes(out, source.about, points, source.labels, source.is_test, source.ids, stamp)


def _is_published(source: ShapeSource | RoomSource) -> bool:
    """Only the published datasets come with a split."""
    return source.about.default_split is not None


def _shapes(source: ShapeSource, up_axis: str | None) -> np.ndarray:
    shapes = source.shapes
    if not len(shapes):
        raise InputError(f"{source.about.name} holds no shapes. Check that it was unpacked whole.")
    count = min(shapes.shape[1], SHAPE_POINTS) if isinstance(shapes, np.ndarray) else SHAPE_POINTS
    points = np.empty((len(shapes), count, 3), np.float32)
    upright = turned if _is_published(source) else upright_shape
    for index in track(range(len(shapes)), "Preparing shapes"):
        shape = shapes[index]
        cloud = read_cloud(shape) if isinstance(shape, Path) else Cloud(shape)
        try:
            points[index] = sample_shape(upright(cloud, up_axis or cloud.up_axis or source.up_axis), count)
        except InputError as error:
            raise InputError(f"{shape if isinstance(shape, Path) else source.ids[index]}: {error}") from None
    return points


def _rooms(source: RoomSource, up_axis: str | None, units: str | None) -> Iterator[tuple[str, Cloud]]:
    colourless, labelled = [], False
    scans = (
        published_scans(source.rooms, up_axis, units)
        if _is_published(source)
        else own_scans(source.rooms, up_axis, units, source.about.name)
    )
    for _, (name, cloud) in zip(track(list(source.rooms), "Preparing rooms"), scans, strict=True):
        assert cloud.labels is not None
        colourless += [name] if cloud.rgb is None else []
        labelled |= bool((cloud.labels >= 0).any())
        yield name, cloud
    if not labelled:
        raise InputError(
            f"No point of {source.about.name} has a label. Save the scans with a `label` property or column."
        )
    if 0 < len(colourless) < len(source.rooms):
        log.warning("%d rooms, such as %s, have no colour, so none is used.", len(colourless), colourless[0])
