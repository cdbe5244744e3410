"""`predict` for scans."""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.api.rooms import RoomModel, Segmentation
from zs3d_jax.cli.predicting.files import Failures, check_outputs, input_files, read_input
from zs3d_jax.cli.predicting.options import Options
from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import check_cloud_output, write_labelled
from zs3d_jax.data.upright import Building, split_scan, upright_scan
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.reporting import palette, text, viewer
from zs3d_jax.semantics.vocabulary import OTHER


class Source(NamedTuple):
    name: str
    file: Path
    read: Callable[[], Cloud | None]
    classes: Sequence[str]  # What its own labels are taken to mean, unless it names them.
    stem: Path  # Its place among the outputs for several scans.


def predict(model: RoomModel, options: Options) -> None:
    root = Path(options.input).expanduser()
    is_prepared = root.suffix.lower() in (".h5", ".hdf5") and root.is_file()
    sources = _prepared_rooms(root) if is_prepared else _scan_files(root, model, options)
    outs, pages = _targets(options.out, sources, ".ply"), _targets(options.html, sources, ".html")
    for target in filter(None, outs):
        check_cloud_output(target)
    check_outputs([path for path in outs + pages if path], [source.file for source in sources], options)
    vocabulary = model.vocabulary(options.classes or None, options.hints, options.vectors)
    answers, failures = [], Failures(len(sources))
    for source, out, page in zip(sources, outs, pages, strict=True):
        with failures.noted(source.name):
            if not (cloud := source.read()):
                continue
            if out:
                check_cloud_output(out, source.file, cloud)
            building = (
                split_scan(cloud)
                if is_prepared
                else upright_scan(cloud, options.up_axis, options.units, source.name)
            )
            found = model.label(building, vocabulary)
            if out:
                colours = palette.named_colours(found.classes)
                write_labelled(
                    out, cloud, found.labels, found.confidence, found.classes, colours, source.file
                )
            if page:
                _draw(page, source, building, found)
            answers.append(_summary(source, found, out))
    if answers:
        as_json = json.dumps(answers if is_prepared or root.is_dir() else answers[0], indent=1)
        print(as_json if options.json else "\n\n".join(map(text.segmentation_text, answers)))
    failures.report(len(answers))


def _prepared_rooms(path: Path) -> list[Source]:
    rooms = store.load(path)
    if not isinstance(rooms, store.Rooms):
        raise InputError(f"{path} holds shapes, and this model is for rooms. Give a scan.")
    return [
        Source(name, path, functools.partial(rooms.read, index), rooms.classes, Path(Path(name).name))
        for index, name in enumerate(rooms.ids)
    ]


def _scan_files(root: Path, model: RoomModel, options: Options) -> list[Source]:
    # An output folder inside the input's holds an earlier call's answers.
    earlier = [flag for flag in (options.out, options.html) if flag and Path(flag).expanduser().is_dir()]
    files, classes = (
        input_files(options.input, [options.hints, options.classes, *earlier]),
        model.naming.data_classes,
    )
    return [
        Source(
            str(path), path, functools.partial(read_input, path, root.is_dir()), classes, _stem(path, root)
        )
        for path in files
    ]


def _stem(path: Path, root: Path) -> Path:
    relative = path.relative_to(root) if root.is_dir() else Path(path.name)
    return relative.with_name(Path(relative.name.removesuffix(".gz")).stem)


def _targets(flag: str, sources: Sequence[Source], ending: str) -> list[Path | None]:
    path = Path(flag).expanduser()
    if not flag or (len(sources) == 1 and path.suffix):
        return [path if flag else None] * len(sources)
    if path.suffix and not path.is_dir():
        raise InputError(
            f"The input holds {len(sources)} files, which {flag} cannot. Name a folder for them."
        )
    targets: list[Path | None] = [path / f"{source.stem}{ending}" for source in sources]
    if len(set(targets)) < len(targets):
        raise InputError("Two scans differ only in their ending, so their outputs would collide. Rename one.")
    return targets


def _draw(page: Path, source: Source, building: Building, found: Segmentation) -> None:
    cloud, xyz, truth, classes = building.source, building.xyz, None, found.classes
    given = cloud.classes or source.classes
    if cloud.labels is not None and -1 <= cloud.labels.min() < cloud.labels.max() < len(given):
        log.info("The truth view reads the labels of %s as, from 0: %s.", source.name, ", ".join(given))
        place = {name_key(name): index for index, name in enumerate(classes)}
        moved = [place.get(name_key(name), place.get(OTHER, -1)) for name in given]
        truth = np.array([*moved, -1])[cloud.labels]
    unseen = [name in found.unseen for name in classes]
    viewer.write_scan_page(
        page, Path(source.name).name, xyz, found.labels, found.confidence, classes, unseen, truth, cloud.rgb
    )


def _summary(source: Source, found: Segmentation, out: Path | None) -> dict[str, Any]:
    counts = np.bincount(found.labels[found.labels >= 0], minlength=len(found.classes))
    return {
        "file": source.name,
        "points": len(found.labels),
        "classes": found.classes,
        "unseen": found.unseen,
        "counts": dict(zip(found.classes, counts.tolist(), strict=True)),
        "out": out and str(out),
    }
