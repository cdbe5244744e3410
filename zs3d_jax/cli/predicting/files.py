"""The files that `predict` reads, and those that it may write. A folder is treated alike for shapes and scans."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.cli.predicting.options import Options
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import check_output
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import listed

NOTES = (".txt", ".csv", ".npz")  # In a folder, such a file may be a list, a README or other arrays.
OK, SKIPPED, FAILED = "ok", "skipped", "failed"  # A file's status.

Row = dict[str, Any]  # One file's `file` and `status`, and its answer or the `reason` why it has none.


class _NotPointsError(InputError):
    """A file of a folder that may never have been meant as a cloud."""


def read_input(path: Path, in_folder: bool) -> Cloud:
    try:
        return read_cloud(path)
    except InputError as error:
        if in_folder and format_of(path) in NOTES:
            raise _NotPointsError(error) from None
        raise


def attempt(name: str, work: Callable[[], Any]) -> Row:
    try:
        return {"file": name, "status": OK, "answer": work()}
    except _NotPointsError as error:
        log.warning("Skipped: %s", error)
        return {"file": name, "status": SKIPPED, "reason": str(error)}
    except (InputError, OSError) as error:
        reason = str(error) if Path(name).name in str(error) else f"{name}: {error}"
        return {"file": name, "status": FAILED, "reason": reason}


@dataclasses.dataclass
class Failures:
    """One bad file does not cost the answers for the others: they are given, and then the error."""

    total: int
    rows: list[Row] = dataclasses.field(default_factory=list)  # Of the files that have no answer.

    def skip(self, reasons: Mapping[Path, str]) -> None:
        self.rows += [{"file": str(path), "status": SKIPPED, "reason": why} for path, why in reasons.items()]

    @property
    def messages(self) -> list[str]:
        return [row["reason"] for row in self.rows if row["status"] == FAILED]

    def answered(self, outcomes: Sequence[Row]) -> list[Any]:
        """The answers among the outcomes of `attempt`. The others are kept."""
        self.rows += [row for row in outcomes if row["status"] != OK]
        return [row["answer"] for row in outcomes if row["status"] == OK]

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
