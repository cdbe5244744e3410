"""The files of a run's folder, read in today's format whatever release wrote them."""

import dataclasses
from typing import Any

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.npz import npz_arrays
from zs3d_jax.runs import migrations
from zs3d_jax.runtime.workdir import Workdir

FORMAT = 3
SKETCH_TOLERANCE = 2e-3  # Two sketches that differ by less are of the same vectors.
RECORD, VECTORS, RESULTS, SAMPLES = "run.json", "vectors.npz", "results.json", "samples.npz"
OUTCOMES = "outcomes.npz"


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a backbone learnt from. It goes with the weights into any run that borrows them."""

    method: str
    seed: int
    labels: list[str]  # Its classes, in the order of its outputs.
    vectors: list[float]  # A `sketch` of those classes' vectors, if its head holds them.
    data: str  # The fingerprint of its data.
    rooms: dict[str, int]  # The rooms that it trained on, and their sizes.
    max_steps: int

    def matches(self, other: "Origin") -> bool:
        rest = dataclasses.replace(other, vectors=self.vectors)
        return self == rest and same_vectors(self.vectors, other.vectors)


def sketch(vectors: np.ndarray) -> list[float]:
    """A few fixed random projections, to compare vectors by. A hash would not do: the last bits of a text
    encoder's output differ between processors."""
    directions = np.random.RandomState(0).standard_normal((4, vectors.size))  # numpy freezes this stream.
    return (directions @ vectors.ravel()).tolist()


def same_vectors(first: list[float], second: list[float]) -> bool:
    return len(first) == len(second) and np.allclose(first, second, rtol=0, atol=SKETCH_TOLERANCE)


def read_record(workdir: Workdir) -> dict[str, Any]:
    if not workdir.has(RECORD):
        raise InputError(
            f"{workdir.path} is not a run: it has no {RECORD}. Give the --workdir of a train command."
        )
    record = workdir.read_json(RECORD)
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise InputError(f"{workdir.path / RECORD} was not written by zs3d_jax. Give a run's folder.")
    if record["format"] > FORMAT:
        raise InputError(
            f"{workdir.path} has format {record['format']}, newer than {FORMAT}. Upgrade zs3d_jax."
        )
    return migrations.record(record)


def read_samples(workdir: Workdir) -> dict[str, np.ndarray] | None:
    """The test items that the run kept for its report."""
    return read_arrays(workdir, SAMPLES) if workdir.has(SAMPLES) else None


def read_arrays(workdir: Workdir, file: str) -> dict[str, np.ndarray]:
    content = workdir.read(file)
    try:
        return npz_arrays(content)
    except ValueError:
        raise InputError(
            f"{workdir.path / file} is damaged. Copy the run again, or delete that file."
        ) from None


def read_results(workdir: Workdir, file: str = RESULTS) -> dict[str, Any]:
    if not workdir.has(file):
        raise InputError(f"{workdir.path} has no {file} yet. Repeat its train command to finish it.")
    return migrations.results(workdir.read_json(file))
