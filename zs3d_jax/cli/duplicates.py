"""Find the files of a folder that hold the same shape, in any format, pose or scale. Nothing is deleted."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import Settings, setting, units_setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    input: str = setting("", "A folder of mesh or point files.")
    units: str = units_setting()
    out: str = setting(
        "", "A .csv file with a row for each file of each group, or a .json file of the groups."
    )
    html: str = setting("", "A page with each group's thumbnails.")
    json: bool = setting(False, "Print the groups as JSON.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "input")
    from zs3d_jax.api.duplicates import grouped, signature_of
    from zs3d_jax.cli.predicting.files import Answers, attempt, check_outputs, read_input
    from zs3d_jax.cli.predicting.folders import input_files
    from zs3d_jax.reporting import duplicates, shape_tables
    from zs3d_jax.runtime.threads import in_threads

    if (source := Path(options.input).expanduser()).is_file():
        raise InputError(f"{source} is one file. Give --input a folder of shapes.")
    files = input_files(options.input, outputs=[options.out, options.html])
    shape_tables.check_rows_output(options.out, "the groups")
    outputs = [Path(flag).expanduser() for flag in (options.out, options.html) if flag]
    check_outputs(outputs, files, PredictSettings(html=options.html))

    def signed(path: Path) -> dict:
        read = functools.partial(read_input, path, in_folder=True)
        return attempt(str(path), lambda: (path, signature_of(path, read, options.units)))

    if shapes := Answers(list(in_threads(signed, files, "Shapes")), files.skipped):
        groups = [dataclasses.asdict(group) for group in grouped(*zip(*shapes, strict=True))]
        try:
            if options.out:
                shape_tables.write_rows(
                    options.out, duplicates.groups_csv(groups), shape_tables.rows_json(groups)
                )
            if options.html:
                _write_page(options.html, source, groups)
        finally:  # The groups are printed even if the disk is full.
            print(
                shape_tables.rows_json(groups)
                if options.json
                else duplicates.groups_text(groups, len(shapes))
            )
    shapes.raise_failures()


def _write_page(path: str, source: Path, groups: list[dict]) -> None:
    from zs3d_jax.api.duplicates import read_again
    from zs3d_jax.data.figures import figure_of
    from zs3d_jax.features.drawing.views import Preview, preview_of
    from zs3d_jax.reporting import gallery, pages
    from zs3d_jax.runtime.threads import in_threads

    def preview(file: str) -> Preview | None:
        try:
            return preview_of(figure_of(read_again(Path(file))))
        except ValueError:  # Too few points to draw can still be a copy.
            return None

    shown = [file for group in groups for file in group["files"]][: gallery.MAX_SHAPES]
    previews = dict(zip(shown, in_threads(preview, shown, "Drawing"), strict=True))
    pages.write_page(path, source.resolve().name, gallery.duplicates_view(groups, previews))
