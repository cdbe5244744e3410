"""Find the shapes of a folder, or the objects of a scan, that match a phrase; or shapes like another."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.api.settings import PredictSettings, all_files_setting, thumbnails_setting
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

MEASURES = ("size", "units", "faces")


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    input: str = setting("", "A folder of mesh or point files, or a scan of rooms.")
    text: str = setting("", "A phrase in English, such as `a sailing ship`.")
    like: str = setting("", "A mesh or point file, in place of --text.")
    top: int = setting(10, "How many to give; 0 for all.", least=0)
    up_axis: str = up_axis_setting()
    units: str = units_setting()
    floors: str = floors_setting()
    out: str = setting("", "A .csv or .json file with a row for each match.")
    thumbnails: str = thumbnails_setting()
    html: str = setting("", "A page with their thumbnails.")
    json: bool = setting(False, "Print the matches as JSON.")
    all_files: bool = all_files_setting()


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "input")
    if bool(options.text.strip()) == bool(options.like):
        raise InputError("Say what to find: give either --text with a phrase, or --like with a shape's file.")
    start_jax()
    from zs3d_jax.reporting.shape_tables import check_rows_output

    check_rows_output(options.out, "the matches")
    if not _search_scan(options):
        _search_shapes(options)


def _search_scan(options: Options) -> bool:
    """False if the input is no scan."""
    from zs3d_jax.api.functions import pretrained
    from zs3d_jax.cli.predicting.files import check_outputs
    from zs3d_jax.data.files import read_survey
    from zs3d_jax.data.upright.task import looks_like_rooms
    from zs3d_jax.reporting import gallery, pages, shape_tables, text

    source, html = Path(options.input).expanduser(), Path(options.html).expanduser()
    up_axis, units = options.up_axis or None, options.units or None
    if options.like or not source.is_file():
        return False
    outputs = [Path(flag).expanduser() for flag in (options.out, options.html) if flag]
    check_outputs(outputs, [source], PredictSettings.from_flags(options.values()))
    cloud = read_survey(source, options.units)
    if not (units or options.floors or looks_like_rooms(cloud, up_axis, units)):
        return False
    floors = parse_floors(options.floors)
    found = pretrained().search(
        cloud, options.text, top=options.top, up_axis=up_axis, units=units, floors=floors
    )
    rows, thumbnails = list(map(_row, found)), list[Path]()
    if options.thumbnails:
        names = (f"{source}.{rank}" for rank in range(1, len(rows) + 1))
        thumbnails = shape_tables.thumbnail_paths(options.thumbnails, source, names)
        rows = [row | {"thumbnail": str(path)} for row, path in zip(rows, thumbnails, strict=True)]
    try:
        if options.out:
            keys = ["score", "centre", "size", "storey", "room", "points", *["thumbnail"] * bool(thumbnails)]
            shape_tables.write_rows(
                options.out, shape_tables.rows_csv(rows, keys), shape_tables.rows_json(rows)
            )
        shape_tables.write_thumbnails(thumbnails, [one.preview for one in found])
        if options.html:
            placed = [row | {"file": text.place_text(row)} for row in rows]
            pages.write_page(
                html, source.name, gallery.search_view(options.text, placed, [one.preview for one in found])
            )
    finally:
        print(shape_tables.rows_json(rows) if options.json else text.places_text(rows))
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
    from zs3d_jax.cli.predicting.shapes import checked_files, name_thumbnails, sample_files
    from zs3d_jax.methods.pretrained import shapes as pretrained
    from zs3d_jax.reporting import gallery, pages, shape_tables, text

    source, like = Path(options.input).expanduser(), Path(options.like).expanduser()
    files = checked_files(shared := PredictSettings.from_flags(options.values()))
    check_outputs([Path(flag) for flag in (options.out, options.html) if flag], [like], shared)
    model = ShapeModel(*pretrained.load())
    query = model.samples([like], options.up_axis or None)[0] if options.like else options.text
    if shapes := sample_files(model.predictor, files, shared, previews=True):
        scores = pretrained.search_scores([shape.sample for shape in shapes], query)
        best = (-scores).argsort(kind="stable")[: options.top or None]
        rows = [
            {"file": shapes[index].file, "score": float(scores[index]), "status": OK}
            | {key: getattr(shapes[index].sample.measures, key) for key in MEASURES}
            for index in best
        ]
        thumbnails, previews = name_thumbnails(rows, shared), [shapes[index].preview for index in best]
        others = [{"file": row["file"], "score": None} | row for row in shapes.unanswered] * options.all_files
        as_json = shape_tables.rows_json(rows + others)
        try:
            if options.out:
                keys = ["file", "score", "status", "reason", *MEASURES, *["thumbnail"] * bool(thumbnails)]
                shape_tables.write_rows(options.out, shape_tables.rows_csv(rows + others, keys), as_json)
            if options.html:
                view = gallery.search_view(
                    f"Like {like.name}" if options.like else options.text, rows, previews
                )
                pages.write_page(options.html, source.name or options.input, view)
            shape_tables.write_thumbnails(thumbnails, previews)
        finally:
            print(as_json if options.json else text.matches_text(rows) + text.unanswered_text(others))
    shapes.raise_failures()
