"""`predict` for a run on rooms."""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.cli.predict import Options
from zs3d_jax.cli.predict_files import check_outputs, input_files, read_input, up_axis
from zs3d_jax.data import store
from zs3d_jax.data.axes import UNITS, to_z_up
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import check_cloud_output, write_labelled
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.reporting import palette, text, viewer
from zs3d_jax.scenes.predict import OTHER, RoomModel, Segmentation


class Source(NamedTuple):
    name: str
    file: Path
    read: Callable[[], Cloud | None]
    classes: Sequence[str]  # What its own labels, if it has any, are taken to mean.
    stem: Path  # Its place among the outputs for several scans.


def predict(model: RoomModel, options: Options) -> None:
    if options.joint:
        raise InputError("--joint refines a collection of shapes, and this run is for rooms. Remove it.")
    sources = _sources(model, options)
    outs, pages = _targets(options.out, sources, ".ply"), _targets(options.html, sources, ".html")
    for target in filter(None, outs):
        check_cloud_output(target)
    check_outputs(filter(None, outs + pages), [source.file for source in sources], model, options)
    labeller = functools.cache(
        lambda: model.labeller(options.classes or None, options.hints, options.vectors)
    )
    answers = []
    for source, out, page in zip(sources, outs, pages, strict=True):
        if cloud := source.read():
            up = up_axis(source.file, options)
            found = model.apply(labeller(), cloud, source.name, up, options.units)
            if out:
                colours = palette.named_colours(found.classes)
                write_labelled(
                    out, cloud, found.labels, found.confidence, found.classes, colours, source.file
                )
            if page:
                _draw(page, source, cloud, to_z_up(cloud.xyz, up) * UNITS[options.units], found)
            answers.append(_summary(source, found, out))
    if not answers:
        raise InputError(f"{options.input} holds no scan. Check --input.")
    as_json = json.dumps(answers if len(sources) > 1 else answers[0], indent=1)
    print(as_json if options.json else "\n\n".join(map(text.segmentation_text, answers)))


def _sources(model: RoomModel, options: Options) -> list[Source]:
    files, root = input_files(options), Path(options.input).expanduser()
    if root.suffix.lower() in (".h5", ".hdf5") and root.is_file():
        rooms = store.load(root)
        if not isinstance(rooms, store.Rooms):
            raise InputError(f"{root} holds shapes, and this run is for rooms. Give a scan.")
        return [
            Source(name, root, functools.partial(rooms.read, index), rooms.classes, Path(Path(name).name))
            for index, name in enumerate(rooms.ids)
        ]
    classes = model.run.data["classes"]
    return [
        Source(str(path), path, functools.partial(read_input, path, options), classes, _stem(path, root))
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


def _draw(page: Path, source: Source, cloud: Cloud, xyz: np.ndarray, found: Segmentation) -> None:
    truth, classes = None, found.classes
    if cloud.labels is not None and -1 <= cloud.labels.min() < cloud.labels.max() < len(source.classes):
        log.info(
            "The truth view reads the labels of %s as, from 0: %s.", source.name, ", ".join(source.classes)
        )
        place = {name_key(name): index for index, name in enumerate(classes)}
        moved = [place.get(name_key(name), place.get(OTHER, -1)) for name in source.classes]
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
