"""`predict` for shapes."""

import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.cli.predicting import hosts
from zs3d_jax.cli.predicting.files import OK, Failures, Row, attempt, check_outputs, read_input
from zs3d_jax.cli.predicting.folders import InputFiles, input_files
from zs3d_jax.cli.predicting.options import Options
from zs3d_jax.data.figures import figure_of
from zs3d_jax.features.drawing.views import Preview, preview_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.methods.predictors import ShapePredictor
from zs3d_jax.reporting import gallery, pages, text
from zs3d_jax.runtime.devices import map_over_hosts, on_leader


class Sampled(NamedTuple):
    file: str
    sample: Any
    preview: Any  # None unless it was asked for.


class Samples(list[Sampled]):
    """The shapes of an input, with the rows of its other files and the protocol of the model that took them."""

    def __init__(self, shapes: Iterable[Sampled], unanswered: list[Row], protocol: dict[str, Any]) -> None:
        super().__init__(shapes)
        self.unanswered, self.protocol = unanswered, protocol


def predict(model: ShapeModel, options: Options) -> None:
    source, files = Path(options.input).expanduser(), checked_files(options)
    up_axis, failures = options.up_axis or None, Failures(len(files))
    question = model.question(
        options.classes or None,
        options.hints,
        options.vectors,
        options.examples,
        options.allow_other,
        up_axis,
    )
    shapes = sample_files(model.predictor, files, source.is_dir(), up_axis, failures, bool(options.html))
    if shapes:
        answers = model.answer([shape.sample for shape in shapes], question, options.joint)
        on_leader(lambda: write_answers(shapes, answers, question.allow_other, options))
    failures.report(len(shapes))


def checked_files(options: Options) -> InputFiles:
    """The input's files, once it is known that the answers can be written."""
    out, html = (Path(flag).expanduser() for flag in (options.out, options.html))
    given = [options.hints, options.classes, options.examples]
    files = input_files(options.input, given, [options.out, options.html])
    if options.out and out.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"Cannot write the answers to {out}. End --out in .csv or .json.")
    outputs = [out] * bool(options.out) + [html] * bool(options.html)
    on_leader(lambda: check_outputs(outputs, files, options))
    return files


def write_answers(
    shapes: Samples, answers: Sequence[Classification], allow_other: bool, options: Options
) -> None:
    source, out, html = (Path(flag).expanduser() for flag in (options.input, options.out, options.html))
    rows = [
        {"file": shape.file, **vars(answer), "status": OK, "protocol": shapes.protocol}
        for shape, answer in zip(shapes, answers, strict=True)
    ]
    blanks: list[Row] = [
        {"file": row["file"], "label": None, "scores": {}, "match": None} | row for row in shapes.unanswered
    ]
    every = sorted(rows + blanks, key=lambda row: Path(row["file"]))
    as_json = json.dumps(every if options.all_files else rows, indent=1)
    try:
        if options.out:
            is_csv = out.suffix.lower() == ".csv"
            pages.save(out, text.predictions_csv(every, allow_other) if is_csv else as_json + "\n")
        if options.html:
            view = gallery.answers_view(rows, [shape.preview for shape in shapes])
            gallery.write_gallery(html, source.name or options.input, view)
    finally:  # Nor does a full disk cost the answers.
        table = (
            text.predictions_text(rows, allow_other)
            + text.unanswered_text(shapes.unanswered) * options.all_files
        )
        print(as_json if options.json else table)


def sample_files(
    predictor: ShapePredictor,
    files: InputFiles,
    in_folder: bool,
    up_axis: str | None,
    failures: Failures,
    previews: bool,
) -> Samples:
    """The files that hold a shape, in order. The others are noted in `failures`."""

    def sample(path: Path) -> list[Any]:
        read = functools.cache(lambda: read_input(path, in_folder))
        sample = predictor.sample_file(path, read, up_axis)
        needs_preview = previews and not isinstance(sample, Preview)
        preview = preview_of(figure_of(read(), up_axis)) if needs_preview else None
        return [str(path), hosts.packed(sample), hosts.packed(preview)]

    hosts.check_same_files(files)
    failures.skip(files.skipped)
    outcomes = map_over_hosts(lambda path: attempt(str(path), lambda: sample(path)), files, "Shapes")
    found = [(file, *map(hosts.unpacked, parts)) for file, *parts in failures.answered(outcomes)]
    shapes = (Sampled(file, one, one if isinstance(one, Preview) else drawn) for file, one, drawn in found)
    return Samples(shapes, failures.rows, protocol_of(predictor))
