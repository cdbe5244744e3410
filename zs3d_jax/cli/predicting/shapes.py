"""`predict` for shapes."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.cli.predicting import hosts
from zs3d_jax.cli.predicting.files import OK, Answers, Row, attempt, check_outputs, read_input
from zs3d_jax.cli.predicting.folders import InputFiles, input_files
from zs3d_jax.data.figures import figure_of
from zs3d_jax.features.drawing.views import Preview, preview_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import write_text
from zs3d_jax.methods.predictors import ShapePredictor
from zs3d_jax.reporting import gallery, pages, text
from zs3d_jax.runtime.devices import map_over_hosts, on_leader


class Sampled(NamedTuple):
    file: str
    sample: Any
    preview: Any  # None unless it was asked for.


def predict(model: ShapeModel, options: PredictSettings) -> None:
    files, up_axis = checked_files(options), options.up_axis or None
    given = options.hints, options.vectors, options.examples, options.allow_other
    question = model.question(options.classes or None, *given, up_axis)
    if shapes := sample_files(model.predictor, files, options, previews=bool(options.html)):
        samples, source = [shape.sample for shape in shapes], Path(options.input).expanduser()
        if options.edits:
            from zs3d_jax.live.saved import saved_shapes

            root, paths = source if source.is_dir() else source.parent, [Path(shape.file) for shape in shapes]
            asking = {flag: getattr(options, flag) for flag in ("hints", "vectors", "allow_other")}
            answers = saved_shapes(
                root, paths, samples, Path(options.edits).expanduser(), model, up_axis=up_axis, **asking
            )
        else:
            answers = model.answer(samples, question, options.joint)
        on_leader(lambda: write_answers(shapes, answers, question.allow_other, options))
    shapes.raise_failures()


def checked_files(options: PredictSettings) -> InputFiles:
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
    shapes: Answers, answers: Sequence[Classification], allow_other: bool, options: PredictSettings
) -> None:
    source, out, html = (Path(flag).expanduser() for flag in (options.input, options.out, options.html))
    rows = [
        {"file": shape.file, **vars(answer), "status": OK}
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
            write_text(out, text.predictions_csv(every, allow_other) if is_csv else as_json + "\n")
        if options.html:
            view = gallery.answers_view(rows, [shape.preview for shape in shapes])
            pages.write_page(html, source.name or options.input, view)
    finally:  # The answers are printed even if the disk is full.
        others = text.unanswered_text(shapes.unanswered * options.all_files)
        print(as_json if options.json else text.predictions_text(rows, allow_other) + others)


def sample_files(
    predictor: ShapePredictor, files: InputFiles, options: PredictSettings, previews: bool
) -> Answers:
    """A `Sampled` for each file that holds a shape."""
    in_folder, up_axis = Path(options.input).expanduser().is_dir(), options.up_axis or None

    def sample(path: Path) -> list[Any]:
        read = functools.cache(lambda: read_input(path, in_folder))
        sample = predictor.sample_file(path, read, up_axis)
        needs_preview = previews and not isinstance(sample, Preview)
        preview = preview_of(figure_of(read(), up_axis)) if needs_preview else None
        return [str(path), hosts.packed(sample), hosts.packed(preview)]

    def received(file: str, *sent: dict[str, Any]) -> Sampled:
        sample, preview = map(hosts.unpacked, sent)
        return Sampled(file, sample, sample if isinstance(sample, Preview) else preview)

    hosts.check_same_files(files)
    attempts = map_over_hosts(lambda path: attempt(str(path), lambda: sample(path)), files, "Shapes")
    shapes = Answers(attempts, files.skipped)
    shapes[:] = [received(*sent) for sent in shapes]
    return shapes
