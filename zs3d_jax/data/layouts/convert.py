"""From any layout to a prepared file, with one convention for axes, units and bad points."""

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of, figure_of_upright
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.geometry import sample_shape
from zs3d_jax.data.layouts.digests import Digests
from zs3d_jax.data.layouts.source import RoomSource, ShapeSource
from zs3d_jax.data.upright import upright_shape
from zs3d_jax.data.upright.dataset import own_scans, published_scans
from zs3d_jax.data.upright.shape import turned
from zs3d_jax.io.cache import content_key
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log, track

SHAPE_POINTS = 2048  # As many as ModelNet's published arrays have.


def convert(
    source: ShapeSource | RoomSource, out: Path, up_axis: str | None, units: str | None, stamp: str = ""
) -> None:
    about = source.about
    facts: list[Any] = [about.classes, up_axis or None]
    if isinstance(source, RoomSource):
        digests = Digests([*facts, units or None, source.test_rooms], list(filter(None, [source.class_list])))
        readers = {
            name: functools.partial(digests.read, name, source.files[name], read)
            for name, read in source.rooms.items()
        }
        rooms = _rooms(dataclasses.replace(source, rooms=readers), up_axis, units)
        store.save_rooms(out, about, rooms, source.test_rooms, stamp, lambda: digests.source(with_rooms=True))
    else:
        are_arrays = isinstance(source.shapes, np.ndarray)
        facts += [source.ids, source.labels.tolist(), source.is_test.tolist()]
        facts += [content_key(np.asarray(source.shapes))] if are_arrays else []
        # A folder's time tells of a shape that was added or removed.
        digests = Digests(facts, [] if are_arrays else list({path.parent for path in source.shapes}))
        items = _shapes(source, up_axis, digests), source.labels, source.is_test, source.ids
        store.save_shapes(out, about, *items, stamp, lambda: digests.source(with_rooms=False))


def _is_published(source: ShapeSource | RoomSource) -> bool:
    """Only the published datasets come with a split."""
    return source.about.default_split is not None


def _shapes(
    source: ShapeSource, up_axis: str | None, digests: Digests
) -> Iterator[np.ndarray | store.DrawnShape]:
    """A shape that has a file of its own gets a figure too. Arrays hold nothing more than points."""
    shapes = source.shapes
    if not len(shapes):
        raise InputError(f"{source.about.name} holds no shapes. Check that it was unpacked whole.")
    count = min(shapes.shape[1], SHAPE_POINTS) if isinstance(shapes, np.ndarray) else SHAPE_POINTS
    upright = turned if _is_published(source) else upright_shape
    has_one_axis = _is_published(source) and source.about.default_split not in store.MIXED_AXES
    for index in track(range(len(shapes)), "Preparing shapes"):
        shape = shapes[index]
        if isinstance(shape, Path):
            cloud = digests.read(source.ids[index], [shape], functools.partial(read_cloud, shape))
        else:
            cloud = Cloud(shape)
        try:
            standing = upright(cloud, up_axis or cloud.up_axis or source.up_axis)
            points, figure = sample_shape(standing, count), None
            if isinstance(shape, Path) and _is_published(source):
                figure = figure_of_upright(standing, bool(has_one_axis or up_axis))
            elif isinstance(shape, Path):
                figure = figure_of(cloud, up_axis)
        except InputError as error:
            raise InputError(f"{shape if isinstance(shape, Path) else source.ids[index]}: {error}") from None
        yield store.DrawnShape(points, figure) if figure else points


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
