"""`predict` for a run on shapes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.cli.predict import Options
from zs3d_jax.cli.predict_files import check_outputs, input_files, read_input, up_axis
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import track
from zs3d_jax.objects.predict import ShapeModel
from zs3d_jax.reporting import pages, text, viewer


def predict(model: ShapeModel, options: Options) -> None:
    """One unreadable file does not cost the answers for the others: they are given, and then the error."""
    files, out, html = input_files(options), Path(options.out).expanduser(), Path(options.html).expanduser()
    if options.out and out.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"Cannot write the answers to {out}. End --out in .csv or .json.")
    check_outputs([out] * bool(options.out) + [html] * bool(options.html), files, model, options)
    query = model.query(options.classes or None, options.hints, options.vectors)
    shapes, errors = {}, []
    for path in track(files, "Reading") if len(files) > 1 else files:
        try:
            if cloud := read_input(path, options):
                shapes[str(path)] = model.sample(cloud, up_axis(path, options))
        except InputError as error:
            errors.append(str(error) if path.name in str(error) else f"{path}: {error}")
    if not shapes:
        raise InputError("\n".join(errors) or f"{options.input} holds no mesh or point file. Check --input.")
    answers = model.answer(np.stack(list(shapes.values())), query, options.joint)
    rows: list[dict[str, Any]] = [
        {"file": file, **vars(answer)} for file, answer in zip(shapes, answers, strict=True)
    ]
    as_json = json.dumps(rows, indent=1)
    if options.out:
        pages.save(out, text.predictions_csv(rows) if out.suffix.lower() == ".csv" else as_json + "\n")
    if options.html:
        unseen = query.part(query.is_new).labels
        drawn = [row | {"points": shapes[row["file"]], "unseen": unseen} for row in rows]
        viewer.write_shapes_page(html, Path(options.input).name or options.input, drawn)
    print(as_json if options.json else text.predictions_text(rows))
    if errors:
        raise InputError("\n".join([f"{len(errors)} of {len(files)} files have no answer:", *errors]))
