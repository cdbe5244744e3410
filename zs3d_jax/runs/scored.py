"""Folders that hold scores: a finished run's, or one that `evaluate --out` wrote."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from zs3d_jax.data.store import Shapes
from zs3d_jax.evaluation.bootstrap import Difference, Outcomes, paired_differences
from zs3d_jax.evaluation.evaluator import Scored
from zs3d_jax.evaluation.metrics import HEADLINE
from zs3d_jax.evaluation.score_matrix import ScoreMatrix
from zs3d_jax.evaluation.scoring import Job
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.npz import npz_bytes
from zs3d_jax.runs.record import OUTCOMES, RECORD, RESULTS, read_arrays, read_record, read_results
from zs3d_jax.runs.run import Location
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.workdir import Workdir

SETTINGS = "evaluation.json"  # Marks a folder as `evaluate`'s, and has the settings of what was scored.
SHAPE_SCORES, ROOM_SCORES = "scores.npz", "scores"
MAX_DEPTH = 3  # Of folders below the one given, in which runs are looked for.


def write_results(workdir: Workdir, scored: Scored) -> None:
    """The results go last, since they mark the folder as finished."""
    devices.on_leader(lambda: workdir.write(OUTCOMES, npz_bytes(scored.outcomes._asdict())))
    devices.on_leader(lambda: workdir.write_json(RESULTS, scored.results))


def score_into(out: Location, job: Job) -> dict[str, Any]:
    """Does the job, and writes its results and each item's scores. They replace an earlier evaluation's."""
    folder = Workdir.at(out)
    devices.on_leader(lambda: _claim(folder, job))

    def keep(ids: Sequence[str], matrix: ScoreMatrix) -> None:
        arrays = {
            "names": np.array([*(name.label for name in job.test.names), "other"]),
            "scores": matrix.scores,
        }
        if isinstance(job.test.dataset, Shapes):
            content = npz_bytes(arrays | {"scores": matrix.scores[matrix.row_of], "files": np.array(ids)})
            devices.on_leader(lambda: folder.write(SHAPE_SCORES, content))
        else:
            parts = (part for part in PurePosixPath(ids[0]).parts if part not in ("/", ".."))
            folder.write(
                "/".join([ROOM_SCORES, *parts]) + ".npz", npz_bytes(arrays | {"index": matrix.row_of})
            )

    write_results(folder, scored := job.score(keep))
    return scored.results


def _claim(folder: Workdir, job: Job) -> None:
    path, fix = folder.path, "Give --out a new or empty folder."
    if path.exists() and (not path.is_dir() or (any(path.iterdir()) and not folder.has(SETTINGS))):
        raise InputError(f"{path} holds something else than an earlier evaluation. {fix}")
    if job.source and not folder.is_remote and job.source.resolve().is_relative_to(Path(path).resolve()):
        raise InputError(f"{path} holds the --predictions, and writing would replace them. {fix}")
    folder.write_json(SETTINGS, job.settings)
    for name in (RESULTS, OUTCOMES, SHAPE_SCORES):
        (path / name).unlink(missing_ok=True)
    for file in _below(folder.path / ROOM_SCORES, "*.npz"):
        file.unlink()


@dataclasses.dataclass(frozen=True)
class ScoredFolder:
    workdir: Workdir
    settings: Mapping[str, Any]
    results: Mapping[str, Any]
    has_outcomes: bool

    @classmethod
    def at(cls, workdir: Workdir) -> "ScoredFolder":
        settings = workdir.read_json(SETTINGS) if workdir.has(SETTINGS) else read_record(workdir)["config"]
        return cls(workdir, settings, read_results(workdir), workdir.has(OUTCOMES))

    @property
    def protocol(self) -> Mapping[str, Any]:
        return self.results["protocol"]

    @property
    def test(self) -> tuple[Any, ...]:
        """Equal for folders that were scored on the same items and names, or in validation on folds of them."""
        classes = [(name, row["seen"], row["count"]) for name, row in self.results["per_class"].items()]
        names = [name for name, _, _ in classes] if self.protocol.get("validation") else classes
        return self.protocol["task"], self.protocol["data"], self.protocol["split"], *sorted(names)

    def outcomes(self) -> Outcomes:
        if not self.has_outcomes:
            raise InputError(
                f"{self.workdir.path} has no {OUTCOMES}. Score it again with `zs3d evaluate --out`."
            )
        return Outcomes(**read_arrays(self.workdir, OUTCOMES))


def scored_folders(folder: Workdir) -> list[ScoredFolder]:
    """The folder itself, or those below it."""
    found = (Workdir(file.parent) for file in _below(folder.path, RESULTS))
    return [ScoredFolder.at(one) for one in found if one.has(RECORD) or one.has(SETTINGS)]


def compare(
    first: Location | Iterable[Location], second: Location | Iterable[Location]
) -> dict[str, Difference]:
    """The first method's headline scores less the second's, each with a paired bootstrap interval of 95%.

    Each is a run's folder, one from `evaluate(out=...)`, or a list of them with one for each seed.
    """
    sides = [[side] if isinstance(side, str | os.PathLike) else list(side) for side in (first, second)]
    return differences(*([ScoredFolder.at(Workdir.at(one)) for one in side] for side in sides))


def differences(first: Sequence[ScoredFolder], second: Sequence[ScoredFolder]) -> dict[str, Difference]:
    if not (first and second) or len({one.test for one in (*first, *second)}) > 1:
        raise InputError("The two were not scored on the same data and split. Give runs that were.")
    sides = [{one.protocol["seed"]: one for one in side} for side in (first, second)]
    if sum(map(len, sides)) < len(first) + len(second):
        raise InputError("A method has two runs of one seed. Give each method one run for each seed.")
    if first[0].protocol.get("validation") and sides[0].keys() != sides[1].keys():
        raise InputError("In validation the seed chooses the fold. Give both methods the same seeds.")
    ours, theirs = ({seed: one.outcomes() for seed, one in side.items()} for side in sides)
    return paired_differences(ours, theirs, list(HEADLINE[first[0].protocol["task"]].values()))


def _below(folder: Any, pattern: str) -> list[Any]:
    """A bucket's paths have no recursive glob."""
    if not folder.is_dir():
        return []
    return [file for depth in range(MAX_DEPTH + 1) for file in sorted(folder.glob("*/" * depth + pattern))]
