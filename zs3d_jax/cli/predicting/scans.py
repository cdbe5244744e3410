"""`predict` for scans."""

import collections
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation, class_numbers
from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.cli.predicting import hosts
from zs3d_jax.cli.predicting.files import OK, Answers, Row, attempt, check_outputs, read_input
from zs3d_jax.cli.predicting.folders import input_files
from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import check_cloud_output, read_cloud, read_survey
from zs3d_jax.data.files.source import format_of
from zs3d_jax.data.files.writing import OUTPUT_ENDINGS
from zs3d_jax.data.layouts.source import stem
from zs3d_jax.data.upright import Building, split_scan, upright_scan
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import parse_floors
from zs3d_jax.reporting import pages, text, viewer
from zs3d_jax.reporting.ifc import check_ifc_output, write_ifc
from zs3d_jax.reporting.inventories import (
    check_table_output,
    room_row,
    storey_row,
    write_objects,
    write_openings,
    write_rooms,
    write_walls,
)
from zs3d_jax.reporting.model_card import model_card
from zs3d_jax.reporting.plan_files import check_plan_output, write_plan
from zs3d_jax.reporting.point_files import write_points
from zs3d_jax.runtime.devices import is_leader, on_leader, share_among_hosts
from zs3d_jax.semantics.clicks import read_clicks
from zs3d_jax.semantics.vocabulary import OTHER


class Source(NamedTuple):
    name: str
    file: Path
    read: Callable[[], Cloud]
    classes: Sequence[str]  # The names of the labels in the file, unless the file has names of its own.
    stem: Path  # Its outputs' path inside a folder of outputs, with no ending.


Outputs = dict[str, Path]  # Where one scan's files go, by flag.
# A table's flag is also its property of a `Segmentation`. All tables may go to one folder, so their endings differ.
TABLES: dict[str, tuple[str, Callable[[Path, Any], None]]] = {
    "objects": (".csv", write_objects),
    "rooms": (".rooms.csv", write_rooms),
    "openings": (".openings.csv", write_openings),
    "walls": (".walls.csv", write_walls),
}
DRAWINGS = {"plan": (".pdf", check_plan_output, write_plan), "ifc": (".ifc", check_ifc_output, write_ifc)}


def predict(model: RoomModel, options: PredictSettings) -> None:
    root, (sources, skipped) = (
        Path(options.input).expanduser(),
        sources_of(model, options, whole=bool(options.edits)),
    )
    all_outputs = outputs_of(sources, options)
    vocabulary = model.vocabulary(options.classes or None, options.hints, options.vectors)
    for flag in ("examples", "edits"):
        if getattr(options, flag) and len(sources) > 1:
            raise InputError(
                f"--{flag} has the points of one scan, and the input holds {len(sources)}. Give one."
            )
    clicks = read_clicks(options.examples)
    if not options.edits:  # A misspelt name in --keep or --drop is refused before the work.
        class_numbers(
            options.keep or options.drop, [*vocabulary.labels, *(click.name for click in clicks), OTHER]
        )
    hosts.check_same_files([source.file for source in sources])
    is_shared = len(sources) == 1  # Hosts share the rooms of a single scan. Otherwise they share the scans.

    def answer(source: Source, outputs: Outputs) -> dict[str, Any]:
        building = read_building(source, outputs, options)
        if options.edits:
            from zs3d_jax.live.saved import saved_scan

            found = saved_scan(building, Path(options.edits).expanduser())
        else:
            found = model.label(building, vocabulary, clicks, over_hosts=is_shared)
        write = functools.partial(write_outputs, source, found, outputs, options)
        return on_leader(write) if is_shared else write()

    def attempts(jobs: Sequence[tuple[Source, Outputs]]) -> list[Row]:
        return [attempt(job[0].name, functools.partial(answer, *job)) for job in jobs]

    jobs = list(zip(sources, all_outputs, strict=True))
    answers = Answers(attempts(jobs) if is_shared else share_among_hosts(attempts, jobs), skipped)
    if answers and is_leader():
        others, is_many = answers.unanswered * options.all_files, _is_prepared(root) or root.is_dir()
        as_text = "\n\n".join(map(text.segmentation_text, answers)) + text.unanswered_text(others)
        print(json.dumps(answers + others if is_many else answers[0], indent=1) if options.json else as_text)
    answers.raise_failures()


def read_building(source: Source, outputs: Outputs, options: PredictSettings) -> Building:
    cloud = source.read()
    if out := outputs.get("out"):
        check_cloud_output(out, source.file, cloud, options.paint)
    if _is_prepared(Path(options.input).expanduser()):
        building = split_scan(cloud, parse_floors(options.floors))
        log.info("%s: %s.", source.name, building.summary)
        return building
    return upright_scan(cloud, options.up_axis, options.units, source.name, options.floors)


def write_outputs(
    source: Source, found: Segmentation, outputs: Outputs, options: PredictSettings
) -> dict[str, Any]:
    """Returns the summary that is printed."""
    if out := outputs.get("out"):
        keep = found.keep(options.keep) if options.keep else found.drop(options.drop)
        if not keep.any():
            log.warning("%s: no point is left by --keep or --drop, so %s is empty.", source.name, out)
        write_points(out, found, paint=options.paint, keep=keep)
    for flag, path in outputs.items():
        if flag in TABLES:
            TABLES[flag][1](path, getattr(found, flag))
        elif flag in DRAWINGS:
            DRAWINGS[flag][2](path, found, title=source.stem.name)
    if page := outputs.get("html"):
        _draw(page, source, found, model_card(options.workdir, found.protocol))
    return _summary(source, found, out)


def _is_prepared(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5") and path.is_file()


def _prepared_rooms(path: Path) -> list[Source]:
    rooms = store.load(path)
    if not isinstance(rooms, store.Rooms):
        raise InputError(f"{path} holds shapes, and this model is for rooms. Give a scan.")
    return [
        Source(name, path, functools.partial(rooms.read, index), rooms.classes, Path(Path(name).name))
        for index, name in enumerate(rooms.ids)
    ]


def sources_of(
    model: RoomModel, options: PredictSettings, whole: bool
) -> tuple[list[Source], Mapping[Path, str]]:
    """The scans of --input, and the reason for each file that is skipped. Edits are of the `whole` of a large one."""
    if _is_prepared(root := Path(options.input).expanduser()):
        return _prepared_rooms(root), {}
    given = options.hints, options.classes, options.examples
    written = [getattr(options, flag) for flag in ("out", *TABLES, *DRAWINGS, "html")]
    files = input_files(options.input, given, written, whole_rooms=True)
    classes, in_folder = model.naming.data_classes, root.is_dir()
    read = read_cloud if whole else functools.partial(read_survey, units=options.units)
    return [
        Source(
            str(path), path, functools.partial(read_input, path, in_folder, read), classes, _stem(path, root)
        )
        for path in files
    ], files.skipped


def _stem(path: Path, root: Path) -> Path:
    relative = path.relative_to(root) if root.is_dir() else Path(path.name)
    return relative.with_name(stem(relative))


def outputs_of(sources: Sequence[Source], options: PredictSettings) -> list[Outputs]:
    """All are checked before any work is done."""
    if options.keep and options.drop:
        raise InputError("--keep and --drop both choose the points to write. Give only one of them.")
    if (options.keep or options.drop) and not options.out:
        raise InputError("--keep and --drop choose the points that go to --out. Add --out=FILE.")
    if (options.paint or options.format) and not options.out:
        raise InputError("--paint and --format are for the points that go to --out. Add --out.")
    ending = options.format and f".{options.format}"
    endings = {flag: own[0] for flag, own in (TABLES | DRAWINGS).items()} | {"html": ".html"}
    targets = {
        flag: _targets(getattr(options, flag), sources, own)
        for flag, own in ({"out": ending} | endings).items()
        if getattr(options, flag)
    }
    for flag, path in ((flag, path) for flag, paths in targets.items() for path in paths):
        if flag == "out" and ending and path.suffix.lower() != ending:
            raise InputError(
                f"--format={options.format} contradicts --out={path}. Remove it, or name a folder."
            )
        if flag == "out":
            check_cloud_output(path)
        elif flag in TABLES:
            check_table_output(path, flag)
        elif flag in DRAWINGS:
            DRAWINGS[flag][1](path)
    check_outputs(
        [path for paths in targets.values() for path in paths], [source.file for source in sources], options
    )
    return [{flag: paths[number] for flag, paths in targets.items()} for number in range(len(sources))]


def _targets(flag: str, sources: Sequence[Source], ending: str) -> list[Path]:
    """With no `ending`, the files in a folder take that of their input if it can be written."""
    path = Path(flag).expanduser()
    if len(sources) == 1 and path.suffix and not path.is_dir():
        return [path]
    if path.suffix and not path.is_dir():
        raise InputError(
            f"The input holds {len(sources)} files, which {flag} cannot. Name a folder for them."
        )
    return [path / f"{source.stem}{ending or _own_ending(source)}" for source in sources]


def _own_ending(source: Source) -> str:
    return ending if (ending := format_of(source.file)) in OUTPUT_ENDINGS else ".ply"


def _draw(page: Path, source: Source, found: Segmentation, model: dict[str, str]) -> None:
    cloud, xyz, truth, classes = found.building.source, found.building.xyz, None, found.classes
    given = cloud.classes or source.classes
    if cloud.labels is not None and -1 <= cloud.labels.min() < cloud.labels.max() < len(given):
        log.info("The truth view reads the labels of %s as, from 0: %s.", source.name, ", ".join(given))
        place = {name_key(name): index for index, name in enumerate(classes)}
        moved = [place.get(name_key(name), place.get(OTHER, -1)) for name in given]
        truth = np.array([*moved, -1])[cloud.labels]
    has_seen = bool(set(classes) - {*found.unseen, OTHER})  # The pretrained model has no seen side.
    unseen = [has_seen and name in found.unseen for name in classes]
    view = viewer.scan_view(
        xyz, found.labels, found.confidence, classes, unseen, truth, cloud.rgb, found.structure
    )
    pages.write_page(page, Path(source.name).name, view | {"model": model})


def _summary(source: Source, found: Segmentation, out: Path | None) -> dict[str, Any]:
    survey = found.building.source.survey
    counts = np.bincount(found.labels + 1, survey and survey.counts, len(found.classes) + 1).astype(int)
    return {
        "file": source.name,
        "points": int(counts.sum()),
        "classes": found.classes,
        "unseen": found.unseen,
        "counts": dict(zip(found.classes, counts[1:].tolist(), strict=True)),
        "object_counts": dict(collections.Counter(thing.name for thing in found.objects)),
        "storeys": [storey_row(storey) for storey in found.storeys],
        "rooms": [room_row(room) for room in found.rooms],
        "out": out and str(out),
        "status": OK,
        "protocol": found.protocol,
    }
