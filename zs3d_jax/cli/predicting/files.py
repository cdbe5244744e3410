"""The files that `predict` reads, and those that it may write. A folder is treated alike for shapes and scans."""

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError, with_name
from zs3d_jax.io.outputs import check_output
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import listed

MAY_BE_NOTES = (".txt", ".csv", ".npz")  # In a folder, such a file may be a list, a README or other arrays.
OK, SKIPPED, FAILED = "ok", "skipped", "failed"  # A file's status.

Row = dict[str, Any]  # One file's `file` and `status`, and its answer or the `reason` why it has none.


class _NotPointsError(InputError):
    """A file in a folder that could not be read, and is probably not meant to be a cloud."""


def read_input(path: Path, in_folder: bool, read: Callable[[Path], Cloud] = read_cloud) -> Cloud:
    try:
        return read(path)
    except InputError as error:
        if in_folder and format_of(path) in MAY_BE_NOTES:
            raise _NotPointsError(error) from None
        raise


def attempt(name: str, work: Callable[[], Any]) -> Row:
    """One bad file must not cost the answers for the others, so its error becomes a row."""
    try:
        return {"file": name, "status": OK, "answer": work()}
    except _NotPointsError as error:
        log.warning("Skipped: %s", error)
        return {"file": name, "status": SKIPPED, "reason": str(error)}
    except (InputError, OSError) as error:
        return {"file": name, "status": FAILED, "reason": with_name(name, error)}


class Answers(list[Any]):
    """The answers among the rows from `attempt`, in order. `unanswered` has a row for each other file."""

    def __init__(self, attempts: Sequence[Row], skipped: Mapping[Path, str]) -> None:
        super().__init__(row["answer"] for row in attempts if row["status"] == OK)
        self.attempted = len(attempts)
        self.unanswered = [
            {"file": str(path), "status": SKIPPED, "reason": why} for path, why in skipped.items()
        ]
        self.unanswered += [row for row in attempts if row["status"] != OK]
        self.failures = [row["reason"] for row in self.unanswered if row["status"] == FAILED]

    def raise_failures(self) -> None:
        """Call this after the answers have been given."""
        if self.failures:
            heading = [f"{len(self.failures)} of {self.attempted} files have no answer:"] * (
                self.attempted > 1
            )
            raise InputError("\n".join(heading + self.failures))
        if not self:
            raise InputError("No file of --input holds points. Check the path.")


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path], options: PredictSettings) -> None:
    """Refuses an output that cannot be written, or that would replace any file that the command reads."""
    run = Path(options.workdir).expanduser()
    run_files = [path for path in run.glob("*.*") if options.workdir and path.suffix in (".json", ".npz")]
    others = filter(
        None, [options.hints, options.classes, options.tags, options.examples, *listed(options.vectors)]
    )
    edits = Path(options.edits).expanduser().rglob("*.*") if options.edits else ()
    protected: list[str | Path] = [*inputs, *run_files, *others, *edits]
    for path in outputs:
        check_output(path, protected)
    if twice := [
        path for path, count in collections.Counter(map(Path.resolve, outputs)).items() if count > 1
    ]:
        raise InputError(
            f"Two outputs would go to {twice[0]}. Give each output, and each input but for its ending, its own name."
        )
    html = Path(options.html).expanduser()
    if html.suffix.lower() not in (".html", ".htm", "") and not html.is_dir():
        raise InputError(f"--html={options.html} would hold a web page. End its name in .html.")
