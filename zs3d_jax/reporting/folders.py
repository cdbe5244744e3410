"""Reads the folders of runs and sweeps."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from zs3d_jax.reporting.run_tables import Results
from zs3d_jax.runs.record import VECTORS, read_record, read_results
from zs3d_jax.runtime.workdir import Workdir
from zs3d_jax.semantics.lexicon import Lexicon

CELL = "cell.json"


@dataclasses.dataclass(frozen=True)
class Cell:
    """One finished run of a sweep."""

    workdir: Workdir
    settings: Mapping[str, Any]
    seed: int
    size: str
    results: Results
    elsewhere: Mapping[str, Results]  # On other unseen datasets, by split.

    def on(self, split: str | None) -> Results | None:
        own = split in (None, self.results["protocol"]["split"])
        return self.results if own else self.elsewhere.get(str(split))


def read_histories(workdir: Workdir) -> dict[str, list[dict[str, float]]]:
    files = sorted(workdir.path.glob("history/*.json"))
    histories = {
        file.stem: workdir.read_json(f"history/{file.name}") for file in files if file.name[0] != "."
    }
    return {stage: rows for stage, rows in histories.items() if rows}


def read_class_vectors(workdir: Workdir) -> np.ndarray:
    """(seen + unseen, D)."""
    split = read_record(workdir)["split"]
    lexicon = Lexicon.from_bytes(workdir.read(VECTORS))
    return lexicon.embed([name["words"] for name in split["seen"] + split["unseen"]])


def read_cells(sweep: Workdir) -> list[Cell]:
    """Those of the shipped grids."""
    cells = []
    for marker in sorted(sweep.path.glob(f"*/{CELL}")):
        workdir = Workdir(marker.parent)
        about = workdir.read_json(CELL)
        if not about.get("published", True):
            continue
        others = {
            file.stem.removeprefix("results."): read_results(workdir, file.name)
            for file in workdir.path.glob("results.*.json")
        }
        results = read_results(workdir)
        cells.append(Cell(workdir, about["settings"], about["seed"], about["size"], results, others))
    return sorted(cells, key=lambda cell: cell.seed)


def select(cells: Iterable[Cell], **settings: Any) -> Sequence[Cell]:
    """The seeds of exactly these settings, so that a variant is never averaged into its parent."""
    return [cell for cell in cells if cell.settings == settings]
