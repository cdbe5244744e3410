"""`predict` for shapes."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.cli.predicting import hosts
from zs3d_jax.cli.predicting.files import Failures, attempt, check_outputs, input_files, read_input
from zs3d_jax.cli.predicting.options import Options
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of
from zs3d_jax.features.drawing.views import Preview, preview_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.methods.method import Predictor
from zs3d_jax.reporting import gallery, pages, text
from zs3d_jax.runtime.devices import map_over_hosts, on_leader


class Sampled(NamedTuple):
    file: str
    sample: Any
    preview: Any  # None unless it was asked for.


class _NotAShapeError(Exception):
    pass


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


def checked_files(options: Options) -> list[Path]:
    """The input's files, once it is known that the answers can be written."""
    out, html = (Path(flag).expanduser() for flag in (options.out, options.html))
    files = input_files(options.input, [options.hints, options.classes, options.examples])
    if options.out and out.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"Cannot write the answers to {out}. End --out in .csv or .json.")
    outputs = [out] * bool(options.out) + [html] * bool(options.html)
    on_leader(lambda: check_outputs(outputs, files, options))
    return files


def write_answers(
    shapes: Sequence[Sampled], answers: Sequence[Classification], allow_other: bool, options: Options
) -> None:
    source, out, html = (Path(flag).expanduser() for flag in (options.input, options.out, options.html))
    rows = [{"file": shape.file, **vars(answer)} for shape, answer in zip(shapes, answers, strict=True)]
    as_json = json.dumps(rows, indent=1)
    print(as_json if options.json else text.predictions_text(rows, allow_other))
    if options.out:
        is_csv = out.suffix.lower() == ".csv"
        pages.save(out, text.predictions_csv(rows, allow_other) if is_csv else as_json + "\n")
    if options.html:
        view = gallery.answers_view(rows, [shape.preview for shape in shapes])
        gallery.write_gallery(html, source.name or options.input, view)


def sample_files(
    predictor: Predictor,
    files: Sequence[Path],
    in_folder: bool,
    up_axis: str | None,
    failures: Failures,
    previews: bool,
) -> list[Sampled]:
    """The files that hold a shape, in order. The others are noted in `failures`."""

    def sample(path: Path) -> list[Any] | None:
        @functools.cache
        def read() -> Cloud:
            if (cloud := read_input(path, in_folder)) is None:
                raise _NotAShapeError
            return cloud

        try:
            sample = predictor.sample_file(path, read, up_axis)
        except _NotAShapeError:
            return None
        needs_preview = previews and not isinstance(sample, Preview)
        preview = preview_of(figure_of(read(), up_axis)) if needs_preview else None
        return [str(path), hosts.packed(sample), hosts.packed(preview)]

    hosts.check_same_files(files)
    outcomes = map_over_hosts(lambda path: attempt(str(path), lambda: sample(path)), files, "Shapes")
    found = [(file, *map(hosts.unpacked, parts)) for file, *parts in failures.answered(outcomes)]
    return [Sampled(file, one, one if isinstance(one, Preview) else drawn) for file, one, drawn in found]
