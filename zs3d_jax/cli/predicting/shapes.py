"""`predict` for shapes."""

import json
from pathlib import Path
from typing import Any

from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.cli.predicting.files import Failures, check_outputs, input_files, read_input
from zs3d_jax.cli.predicting.options import Options
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import track
from zs3d_jax.reporting import pages, text, viewer


def predict(model: ShapeModel, options: Options) -> None:
    source, out, html = (Path(flag).expanduser() for flag in (options.input, options.out, options.html))
    files = input_files(options.input, [options.hints, options.classes])
    if options.out and out.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"Cannot write the answers to {out}. End --out in .csv or .json.")
    check_outputs([out] * bool(options.out) + [html] * bool(options.html), files, options)
    vocabulary = model.vocabulary(options.classes or None, options.hints, options.vectors)
    samples, failures = {}, Failures(len(files))
    for path in track(files, "Reading") if len(files) > 1 else files:
        with failures.noted(str(path)):
            if cloud := read_input(path, source.is_dir()):
                samples[str(path)] = model.predictor.sample(cloud, options.up_axis or None)
    if samples:
        answers = model.answer(list(samples.values()), vocabulary, options.joint)
        rows: list[dict[str, Any]] = [
            {"file": file, **vars(answer)} for file, answer in zip(samples, answers, strict=True)
        ]
        as_json = json.dumps(rows, indent=1)
        print(as_json if options.json else text.predictions_text(rows))
        if options.out:
            pages.save(out, text.predictions_csv(rows) if out.suffix.lower() == ".csv" else as_json + "\n")
        if options.html:
            drawn = [row | {"points": samples[row["file"]], "unseen": vocabulary.new.labels} for row in rows]
            viewer.write_shapes_page(html, source.name or options.input, drawn)
    failures.report(len(samples))
