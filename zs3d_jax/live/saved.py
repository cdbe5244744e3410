"""What the live page saved, without the page: `predict --edits`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.data.cloud import as_cloud
from zs3d_jax.data.files.writing import OUTPUT_ENDINGS
from zs3d_jax.data.upright import Building, upright_scan
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.live import saving
from zs3d_jax.live.journal import Patch, read_journal, read_record
from zs3d_jax.live.scans.labels import ScanLabels
from zs3d_jax.live.scans.output import read_output as read_scan
from zs3d_jax.live.scans.points import ScanPoints, scan_key
from zs3d_jax.live.shapes.files import ShapeFiles
from zs3d_jax.live.shapes.output import read_output as read_answers
from zs3d_jax.live.shapes.rows import SOURCE, ShapeRows, answer_of, row_of
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.runtime.startup import library_call
from zs3d_jax.semantics.vocabulary import OTHER


@library_call()
def edited_scan(
    points: Any,
    edits: str | os.PathLike,
    *,
    up_axis: str | None = None,
    units: str | None = None,
    floors: Sequence[float] | None = None,
) -> Segmentation:
    """The labels and objects that `zs3d label` last saved for this scan, in the folder `edits`."""
    return saved_scan(upright_scan(as_cloud(points), up_axis, units, floors=floors), Path(edits).expanduser())


@library_call()
def edited_shapes(
    paths: Sequence[str | os.PathLike], edits: str | os.PathLike, model: Any
) -> list[Classification]:
    """The answers that `zs3d label` last saved for these files. The `model` answers for any that are new."""
    files, folder = [Path(path).expanduser().absolute() for path in paths], Path(edits).expanduser()
    root, shapes = Path(os.path.commonpath([file.parent for file in files])), model.shapes
    return saved_shapes(root, files, shapes.samples(files, None), folder, shapes)


def saved_scan(building: Building, folder: Path) -> Segmentation:
    """No model is asked, unless a folder of format 1 or 2 needs its objects found."""
    if record := _record(folder, scan_key(building)):
        points = ScanPoints.of(building, record.arrays["samples"])
        return ScanLabels.of(record).segmentation(points, record.facts["names"], record.facts["about"])
    points, out = ScanPoints.of(building), _output_beside(folder, OUTPUT_ENDINGS)
    sheet = read_scan(out, points)[0]
    about = {"seen": [], "protocol": {}, "has_other": OTHER in sheet.classes}
    names = [name for name in sheet.classes if name != OTHER]
    return sheet.segmentation(points, names, about, is_counted=False)


def saved_shapes(
    root: Path, paths: Sequence[Path], samples: Sequence[Any], folder: Path, model: ShapeModel, **asking: Any
) -> list[Classification]:
    """A shape that the job lacks is sorted by the saved names and examples. `asking` goes to `model.question`."""
    places, known = list(map(ShapeFiles(root).place, paths)), saving.read_saved_names(folder / saving.NAMES)
    if record := _record(folder, SOURCE):
        saved, names = ShapeRows.of(record), record.facts["names"]
    else:
        names = [*known, *(name for name, _, _ in saving.read_example_shapes(folder / saving.SHAPES))]
        saved = read_answers(_output_beside(folder, (".csv", ".json")), names, dict(places), {})
    rows = list(map(saved.rows.get, saved.keys(places)))
    if new := [item for item, row in enumerate(rows) if not row]:
        log.info("%d of the shapes are not in %s, so the model sorts those.", len(new), folder)
        examples = folder / saving.SHAPES if any((folder / saving.SHAPES).glob("*/*")) else None
        answers = model.answer(
            [samples[item] for item in new], model.question(known or None, examples=examples, **asking)
        )
        for item, answer in zip(new, answers, strict=True):
            rows[item] = row_of(answer)
    spelt = {key: name for name in names if (key := name_key(name)) != OTHER}
    protocol = protocol_of(model.predictor)
    return [answer_of(row, spelt, protocol) for row in rows if row]


def check_edits(folder: Path) -> None:
    if not (folder / saving.NAMES).is_file():
        raise InputError(
            f"--edits: {folder} holds nothing that `zs3d label` saved. Give the folder beside its --out, "
            f"whose name ends in {saving.EDITS_ENDING}, once you have pressed Save."
        )


def _record(folder: Path, source: str) -> Patch | None:
    check_edits(folder)
    record, (journal, _) = read_record(folder, source), read_journal(folder, source)
    if record and journal and journal.version != record.facts["version"]:
        log.warning("%s has edits from after its last Save. They are left out.", folder)
    return record


def _output_beside(folder: Path, endings: Sequence[str]) -> Path:
    """Formats 1 and 2 kept the answers nowhere else."""
    if len(found := [path for ending in endings if (path := folder.with_suffix(ending)).is_file()]) != 1:
        raise InputError(
            f"{folder} has no labels of its own, and {len(found)} files beside it have its name. "
            "Open it once with `zs3d label`, and save."
        )
    return found[0]
