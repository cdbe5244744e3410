"""Find the shapes of a folder that match a phrase, or look like another shape."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from zs3d_jax.api.settings import PredictSettings, all_files_setting
from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import Settings, setting, up_axis_setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    input: str = setting("", "A folder of mesh or point files.")
    text: str = setting("", "A phrase in English, such as `a sailing ship`.")
    like: str = setting("", "A mesh or point file, in place of --text.")
    top: int = setting(10, "How many to give; 0 for all.", least=0)
    up_axis: str = up_axis_setting()
    html: str = setting("", "A page with their thumbnails.")
    json: bool = setting(False, "Print the matches as JSON.")
    all_files: bool = all_files_setting()


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "input")
    if bool(options.text.strip()) == bool(options.like):
        raise InputError("Say what to find: give either --text with a phrase, or --like with a shape's file.")
    start_jax()
    from zs3d_jax.api.shapes import ShapeModel
    from zs3d_jax.cli.predicting.files import OK, check_outputs
    from zs3d_jax.cli.predicting.folders import input_files
    from zs3d_jax.cli.predicting.shapes import sample_files
    from zs3d_jax.methods.pretrained import shapes as pretrained
    from zs3d_jax.reporting import gallery, pages, text

    source, like, html = (Path(flag).expanduser() for flag in (options.input, options.like, options.html))
    files = input_files(options.input, outputs=[options.html])
    shared = PredictSettings.from_flags(options.values())
    check_outputs([html] * bool(options.html), [*files, like], shared)
    model = ShapeModel(*pretrained.load())
    query = model.samples([like], options.up_axis or None)[0] if options.like else options.text
    if shapes := sample_files(model.predictor, files, shared, previews=True):
        scores = pretrained.search_scores([shape.sample for shape in shapes], query)
        best = (-scores).argsort(kind="stable")[: options.top or None]
        rows = [{"file": shapes[index].file, "score": float(scores[index]), "status": OK} for index in best]
        others = [{"file": row["file"], "score": None} | row for row in shapes.unanswered] * options.all_files
        try:
            if options.html:
                title = f"Like {like.name}" if options.like else options.text
                view = gallery.search_view(title, rows, [shapes[index].preview for index in best])
                pages.write_page(html, source.name or options.input, view)
        finally:
            as_text = text.matches_text(rows) + text.unanswered_text(others)
            print(json.dumps(rows + others, indent=1) if options.json else as_text)
    shapes.raise_failures()
