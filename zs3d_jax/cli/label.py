"""Open a page in which you type names, click to correct the labels, and save."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.cli import predict
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.settings import setting

if TYPE_CHECKING:
    from zs3d_jax.api.model import Model
    from zs3d_jax.live.session import Session


@dataclasses.dataclass(frozen=True)
class Options(PredictSettings):
    input: str = setting("", "One scan, or a folder of shapes.")
    out: str = setting(
        "", "What Save writes. A scan: a .ply, .las, .laz, .e57 or .npy file. Shapes: .csv or .json."
    )
    port: int = setting(0, "The page's port on 127.0.0.1; 0 takes any that is free.", least=0, most=65535)
    browser: bool = setting(True, "Open the page in a browser. Its address is printed either way.")


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "input", "out")
    session = open_session(options)
    from zs3d_jax.live.server import serve

    serve(session, options.port, options.browser)


def open_session(options: Options) -> "Session":
    """Checks what can be checked at once. Nothing slow is done yet, so that the page can show its progress."""
    model, task = predict.chosen_model(options)
    from zs3d_jax.live.saving import edits_folder

    if options.edits:
        raise InputError(
            "--edits is for `predict`. To carry on with a job, give `label` the same --out again."
        )
    if not Path(options.out).suffix:
        raise InputError(
            f"--out={options.out} has no ending. Name a file, such as labelled.las or answers.csv."
        )
    folder = edits_folder(Path(options.out).expanduser())
    for flag in ("input", "classes", "examples"):
        path = getattr(options, flag)
        if path and Path(path).expanduser().resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"--{flag} is in {folder}, which Save writes. The command that made that folder carries on by "
                "itself. To start from its files, choose another --out."
            )
    return _shapes_session(model, options) if task == "objects" else _scan_session(model, options)


def _scan_session(model: "Model", options: Options) -> "Session":
    from zs3d_jax.cli.predicting import scans
    from zs3d_jax.data.files import check_cloud_output
    from zs3d_jax.live.scans.session import ScanSession
    from zs3d_jax.reporting.text import segmentation_text

    (source, *others), _ = scans.sources_of(model.rooms, options, whole=True)
    if others:
        raise InputError(
            f"{options.input} holds {len(others) + 1} scans, and the page shows one. Give one file."
        )
    (outputs,) = scans.outputs_of([source], options)
    check_cloud_output(Path(options.out).expanduser(), source.file)

    def write_outputs(found: Any) -> None:
        summary = scans.write_outputs(source, found, outputs, options)
        print(json.dumps(summary, indent=1) if options.json else segmentation_text(summary), flush=True)

    read_building = functools.partial(scans.read_building, source, outputs, options)
    return ScanSession(
        model, options, Path(source.name).name, list(outputs.values()), read_building, write_outputs
    )


def _shapes_session(model: "Model", options: Options) -> "Session":
    from zs3d_jax.cli.predicting import shapes
    from zs3d_jax.io.progress import log
    from zs3d_jax.live.shapes.session import ShapesSession

    files = shapes.checked_files(options)

    def read_shapes(chosen: Any) -> Any:
        if not (found := shapes.sample_files(chosen.predictor, files, options, previews=True)):
            found.raise_failures()
        for message in found.failures:
            log.warning("Left out: %s", message)
        return found

    return ShapesSession(
        model, options, files, read_shapes, functools.partial(shapes.write_answers, options=options)
    )
