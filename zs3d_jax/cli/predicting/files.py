"""The files that `predict` reads, and those that it may write. A folder is treated alike for shapes and scans."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.cli.predicting.options import Options
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import is_cloud_file, read_cloud
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import check_output
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import listed
from zs3d_jax.live.saving import EDITS_ENDING

NOTES = (".txt", ".csv", ".npz")  # In a folder, such a file may be a list, a README or other arrays.
COMPANIONS = (".mtl", ".bin", ".png", ".jpg", ".jpeg", ".webp", ".html")  # Parts of meshes, and our pages.

Outcome = dict[str, Any]  # One file's `answer`, which is None if it holds no points, or its `error`.


def input_files(location: str, unwanted: Iterable[str] = ()) -> list[Path]:
    """The file, or a folder's clouds, less the `unwanted` files and subfolders. Other files are named in the log."""
    source = Path(location).expanduser()
    if not source.exists():
        raise InputError(f"There is nothing at {location!r}. Give --input a mesh or point file, or a folder.")
    if not source.is_dir():
        return [source]
    skipped = {Path(path).expanduser().resolve() for path in unwanted if path}
    skipped -= {source.resolve(), *source.resolve().parents}
    files = [
        path
        for path in sorted(source.rglob("*"))
        if not path.is_dir()
        # S3DIS keeps each room's points a second time, in pieces, under Annotations.
        and not any(part.startswith(".") or part == "Annotations" for part in path.relative_to(source).parts)
        # `label` keeps copies of examples beside its output.
        and not any(folder.suffix == EDITS_ENDING for folder in path.relative_to(source).parents)
        and skipped.isdisjoint([path.resolve(), *path.resolve().parents])
        and not _is_our_table(path)
    ]
    if unknown := [
        str(path) for path in files if not is_cloud_file(path) and format_of(path) not in COMPANIONS
    ]:
        log.warning("Skipped, as not in a known format: %s", ", ".join(unknown))
    if not (clouds := list(filter(is_cloud_file, files))):
        if any(source.rglob("Annotations")):
            raise InputError(
                f"{source} holds S3DIS rooms in pieces. Join them with `zs3d prepare`, and give its file."
            )
        raise InputError(f"{source} holds no mesh or point file. See docs/files.md for the formats.")
    return clouds


def read_input(path: Path, in_folder: bool) -> Cloud | None:
    """None for a text file in a folder that turns out not to hold points."""
    try:
        return read_cloud(path)
    except InputError as error:
        if not in_folder or format_of(path) not in NOTES:
            raise
        log.warning("Skipped: %s", error)
        return None


def attempt(name: str, work: Callable[[], Any]) -> Outcome:
    try:
        return {"answer": work()}
    except (InputError, OSError) as error:
        return {"error": str(error) if Path(name).name in str(error) else f"{name}: {error}"}


@dataclasses.dataclass
class Failures:
    """One bad file does not cost the answers for the others: they are given, and then the error."""

    total: int
    messages: list[str] = dataclasses.field(default_factory=list)

    def answered(self, outcomes: Iterable[Outcome]) -> list[Any]:
        """The answers among the outcomes. The errors are kept for `report`."""
        outcomes = list(outcomes)
        self.messages += [outcome["error"] for outcome in outcomes if "error" in outcome]
        return [outcome["answer"] for outcome in outcomes if outcome.get("answer") is not None]

    def report(self, answered: int) -> None:
        if self.messages:
            heading = [f"{len(self.messages)} of {self.total} files have no answer:"] * (self.total > 1)
            raise InputError("\n".join(heading + self.messages))
        if not answered:
            raise InputError("No file of --input holds points. Check the path.")


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path], options: Options) -> None:
    run = Path(options.workdir).expanduser()
    run_files = [path for path in run.glob("*.*") if options.workdir and path.suffix in (".json", ".npz")]
    others = map(
        os.path.expanduser,
        filter(None, [options.hints, options.classes, options.examples, *listed(options.vectors)]),
    )
    protected: list[str | Path] = [*inputs, *run_files, *others]
    for path in outputs:
        check_output(path, protected)
    if options.html and Path(options.html).suffix.lower() not in (".html", ".htm", ""):
        raise InputError(f"--html={options.html} would hold a web page. End its name in .html.")


def _is_our_table(path: Path) -> bool:
    with contextlib.suppress(OSError):  # Reading it as a cloud reports that.
        if path.suffix.lower() == ".csv":
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(21).startswith(("file,label,", "instance,name,points,"))
    return False
