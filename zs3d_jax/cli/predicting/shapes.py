"""`predict` for shapes."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.cli.predicting import hosts
from zs3d_jax.cli.predicting.files import OK, Answers, Row, attempt, check_outputs, read_input
from zs3d_jax.cli.predicting.folders import InputFiles, input_files
from zs3d_jax.data.figures import figure_of
from zs3d_jax.data.measures import Measures
from zs3d_jax.features.drawing.views import Preview, preview_of
from zs3d_jax.methods.predictors import Measured, ShapePredictor
from zs3d_jax.reporting import gallery, pages, shape_tables, text
from zs3d_jax.runtime.devices import map_over_hosts, on_leader


class Sampled(NamedTuple):
    file: str
    sample: Measured
    preview: Any  # None unless it was asked for.


def predict(model: ShapeModel, options: PredictSettings) -> None:
    files, up_axis = checked_files(options), options.up_axis or None
    given = options.hints, options.vectors, options.examples, options.allow_other
    question = model.question(options.classes or None, *given, up_axis, options.units, options.tags)
    previews = bool(options.html or options.thumbnails)
    if shapes := sample_files(model.predictor, files, options, previews):
        samples, source = [shape.sample for shape in shapes], Path(options.input).expanduser()
        if options.edits:
            from zs3d_jax.live.saved import saved_shapes

            root, paths = source if source.is_dir() else source.parent, [Path(shape.file) for shape in shapes]
            asking = {flag: getattr(options, flag) for flag in ("hints", "vectors", "allow_other", "units")}
            answers = saved_shapes(
                root, paths, samples, Path(options.edits).expanduser(), model, up_axis=up_axis, **asking
            )
        else:
            answers = model.answer(samples, question, options.joint)
        answers = model.catalogued(answers, samples, question)
        on_leader(lambda: write_answers(shapes, answers, question.allow_other, options))
    shapes.raise_failures()


def checked_files(options: PredictSettings) -> InputFiles:
    """The input's files, once it is known that the answers can be written."""
    out, html = (Path(flag).expanduser() for flag in (options.out, options.html))
    given = [options.hints, options.classes, options.tags, options.examples]
    files = input_files(options.input, given, [options.out, options.html])
    shape_tables.check_rows_output(options.out, "the answers")
    outputs = [out] * bool(options.out) + [html] * bool(options.html)
    if options.thumbnails:
        outputs += shape_tables.thumbnail_paths(
            options.thumbnails, Path(options.input).expanduser(), files[:1]
        )
    on_leader(lambda: check_outputs(outputs, files, options))
    return files


def write_answers(
    shapes: Answers, answers: Sequence[Classification], allow_other: bool, options: PredictSettings
) -> None:
    source, previews = Path(options.input).expanduser(), [shape.preview for shape in shapes]
    unasked = {"thumbnail"} | ({"tags", "tag_scores"} if not options.tags else set())
    unasked |= set() if any(answer.parent for answer in answers) else {"parent"}
    rows = [
        {
            "file": shape.file,
            **{key: value for key, value in vars(answer).items() if key not in unasked},
            "status": OK,
        }
        for shape, answer in zip(shapes, answers, strict=True)
    ]
    thumbnails = name_thumbnails(rows, options)
    blanks: list[Row] = [
        {"file": row["file"], "label": None, "scores": {}, "match": None} | row for row in shapes.unanswered
    ]
    every = sorted(rows + blanks, key=lambda row: Path(row["file"]))
    as_json = shape_tables.rows_json(every if options.all_files else rows)
    try:
        if options.out:
            shape_tables.write_rows(options.out, shape_tables.predictions_csv(every, allow_other), as_json)
        if options.html:
            pages.write_page(options.html, source.name or options.input, gallery.answers_view(rows, previews))
        shape_tables.write_thumbnails(thumbnails, previews)
    finally:  # The answers are printed even if the disk is full.
        others = text.unanswered_text(shapes.unanswered * options.all_files)
        print(as_json if options.json else text.predictions_text(rows, allow_other) + others)


def name_thumbnails(rows: Sequence[Row], options: PredictSettings) -> list[Path]:
    """Puts the path of its picture into each row, if pictures are asked for."""
    if not options.thumbnails:
        return []
    source = Path(options.input).expanduser()
    paths = shape_tables.thumbnail_paths(options.thumbnails, source, (row["file"] for row in rows))
    for row, path in zip(rows, paths, strict=True):
        row["thumbnail"] = str(path)
    return paths


def sample_files(
    predictor: ShapePredictor, files: InputFiles, options: PredictSettings, previews: bool
) -> Answers:
    """A `Sampled` for each file that holds a shape."""
    in_folder, up_axis = Path(options.input).expanduser().is_dir(), options.up_axis or None

    def sample(path: Path) -> list[Any]:
        read = functools.cache(lambda: read_input(path, in_folder))
        sample, measures = predictor.sample_file(path, read, up_axis).given(options.units)
        needs_preview = previews and not isinstance(sample, Preview)
        preview = preview_of(figure_of(read(), up_axis)) if needs_preview else None
        # No tuple travels between hosts.
        plain = [list(part) if isinstance(part, tuple) else part for part in measures]
        return [str(path), plain, hosts.packed(sample), hosts.packed(preview)]

    def received(file: str, measures: list[Any], *sent: dict[str, Any]) -> Sampled:
        sample, preview = map(hosts.unpacked, sent)
        return Sampled(
            file, Measured(sample, Measures(*measures)), sample if isinstance(sample, Preview) else preview
        )

    hosts.check_same_files(files)
    attempts = map_over_hosts(lambda path: attempt(str(path), lambda: sample(path)), files, "Shapes")
    shapes = Answers(attempts, files.skipped)
    shapes[:] = [received(*sent) for sent in shapes]
    return shapes
