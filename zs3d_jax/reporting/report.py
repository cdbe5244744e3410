"""Turns a run or a sweep into one file."""

import os
import re
from pathlib import Path

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import check_output, write_bytes, write_text
from zs3d_jax.reporting import formats
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.run_report import run_document
from zs3d_jax.reporting.sweep_report import sweep_document
from zs3d_jax.runs.record import RECORD, read_record
from zs3d_jax.runs.scored import SETTINGS
from zs3d_jax.runtime.workdir import Workdir

ENDINGS = (".html", ".md", ".csv", ".tex")
INPUT_SETTINGS = ("data", "split", "vectors", "hints", "test_rooms")


def write_report(runs: str | os.PathLike, out: str | os.PathLike, baseline: str | os.PathLike = "") -> None:
    """The ending of `out` gives the format. For .md and .tex, figures go in `<name>_figures/`."""
    folder, out = Workdir.at(runs), Path(out).expanduser()
    ending = out.suffix.lower()
    if ending not in ENDINGS:
        raise InputError(f"Cannot tell a format from {out}. End --out in one of: {', '.join(ENDINGS)}.")
    if not folder.path.is_dir():
        raise InputError(f"{folder.path} is not a folder. Give a run's --workdir, or a sweep's --out.")
    # Any other character would need escaping in \includegraphics.
    images = re.sub(r"[^\w.-]", "_", out.stem) + "_figures"
    try:
        check_output(out, _inputs(folder))
        if (folder.has(RECORD) or folder.has(SETTINGS)) and not baseline:
            document = run_document(folder, ending == ".html")
        else:
            document = sweep_document(folder, Workdir.at(baseline) if baseline else None)
        figures = {}
        if ending == ".html":
            text = formats.html(document)
        elif ending == ".csv":
            text = formats.csv(document)
        else:
            text = (formats.markdown if ending == ".md" else formats.latex)(document, images)
            plots = [part for part in document.parts if isinstance(part, Plot)]
            figures = {out.parent / formats.image_path(images, plot): plot.render("png") for plot in plots}
    except (LookupError, TypeError, OSError) as error:
        raise InputError(f"{folder.path} is damaged ({error!r}). Copy it again, or retrain.") from None
    for path, image in figures.items():
        write_bytes(path, image)
    write_text(out, text)


def _inputs(folder: Workdir) -> list[str]:
    """The files that the runs were given, such as a CSV of hints."""
    records = [*folder.path.glob(RECORD), *folder.path.glob(f"*/{RECORD}")]
    configs = [read_record(Workdir(record.parent))["config"] for record in records]
    values = [config[name] for config in configs for name in INPUT_SETTINGS if config.get(name)]
    return [os.path.expanduser(path) for value in values for path in (value, *value.split(","))]
