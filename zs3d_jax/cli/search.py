"""Find the shapes of a folder, or the objects of a scan, that match a phrase; or shapes like another."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.api.settings import PredictSettings, all_files_setting
from zs3d_jax.cli.common import start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import (
    Settings,
    floors_setting,
    parse_floors,
    setting,
    units_setting,
    up_axis_setting,
)


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    input: str = setting("", "A folder of mesh or point files, or a scan of rooms.")
    text: str = setting("", "A phrase in English, such as `a sailing ship`.")
    like: str = setting("", "A mesh or point file, in place of --text.")
    top: int = setting(10, "How many to give; 0 for all.", least=0)
    up_axis: str = up_axis_setting()
    units: str = units_setting()
    floors: str = floors_setting()
    html: str = setting("", "A page with their thumbnails.")
    json: bool = setting(False, "Print the matches as JSON.")
    all_files: bool = all_files_setting()


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "input")
    if bool(options.text.strip()) == bool(options.like):
        raise InputError("Say what to find: give either --text with a phrase, or --like with a shape's file.")
    start_jax()
    if not _search_scan(options):
        _search_shapes(options)


def _search_scan(options: Options) -> bool:
    """False if the input is no scan."""
    from zs3d_jax.api.functions import pretrained
    from zs3d_jax.cli.predicting.files import check_outputs
    from zs3d_jax.data.files import read_cloud
    from zs3d_jax.data.upright.task import looks_like_rooms
    from zs3d_jax.reporting import gallery, pages, text

    source, html = Path(options.input).expanduser(), Path(options.html).expanduser()
    up_axis, units = options.up_axis or None, options.units or None
    if options.like or not source.is_file():
        return False
    check_outputs([html] * bool(options.html), [source], PredictSettings.from_flags(options.values()))
    cloud = read_cloud(source)
    if not (units or options.floors or looks_like_rooms(cloud, up_axis, units)):
        return False
    floors = parse_floors(options.floors)
    found = pretrained().search(
        cloud, options.text, top=options.top, up_axis=up_axis, units=units, floors=floors
    )
    rows = list(map(_row, found))
    try:
        if options.html:
            placed = [row | {"file": text.place_text(row)} for row in rows]
            pages.write_page(
                html, source.name, gallery.search_view(options.text, placed, [one.preview for one in found])
            )
    finally:
        print(json.dumps(rows, indent=1) if options.json else text.places_text(rows))
    return True


def _row(match: Any) -> dict[str, Any]:
    return {
        "score": match.score,
        "centre": [round(value, 4) for value in match.centre],
        "size": [round(value, 3) for value in match.size],
        "storey": match.storey,
        "room": match.room,
        "points": len(match.rows),
    }


def _search_shapes(options: Options) -> None:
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
