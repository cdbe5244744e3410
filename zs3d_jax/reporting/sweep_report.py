"""What the report of a sweep shows: each grid that was asked for, and any other runs side by side."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from zs3d_jax.io.errors import InputError
from zs3d_jax.methods import is_own
from zs3d_jax.reporting import folders, object_grids, scene_grids
from zs3d_jax.reporting.comparing import grouped
from zs3d_jax.reporting.folders import Cell
from zs3d_jax.reporting.formats import Document
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.side_by_side import side_by_side
from zs3d_jax.reporting.tables import Table
from zs3d_jax.runs.scored import scored_folders
from zs3d_jax.runtime.workdir import Workdir

GRIDS: dict[str, Callable[[Sequence[Cell]], Iterator[Table | Plot]]] = {
    "objects_table1": object_grids.table1,
    "objects_table2": object_grids.table2,
    "objects_top_t": object_grids.top_t,
    "objects_best": object_grids.best,
    "scenes_s3dis": scene_grids.s3dis,
    "scenes_regularizer": scene_grids.regularizer,
    "scenes_scannet": scene_grids.scannet,
    "scenes_vectors": scene_grids.vectors,
    "scenes_synthetic_count": scene_grids.synthetic_count,
    "scenes_best": scene_grids.best,
    "scenes_best_scannet": scene_grids.best,
}


def sweep_document(sweep: Workdir, baseline: Workdir | None = None) -> Document:
    marked, runs = {file.stem for file in sweep.path.glob("*.grid")}, scored_folders(sweep)
    if not (marked or runs):
        raise InputError(
            f"{sweep.path} is neither a run nor a sweep, and holds no finished run. "
            "Give the --workdir of a train command, or a folder of those."
        )
    if baseline and (len(runs) < 2 or baseline not in [run.workdir for run in runs]):
        raise InputError(
            f"--baseline={baseline.path} is not one of several runs in {sweep.path}. Give one that is."
        )
    if unknown := sorted(marked - GRIDS.keys()):
        raise InputError(
            f"{sweep.path} names grids that have no tables: {', '.join(unknown)}. "
            "Remove their .grid files, or report their runs one at a time."
        )
    cells = folders.read_cells(sweep)
    parts: list[Table | Plot] = []
    for name in (name for name in GRIDS if name in marked):
        budgets = grouped(
            (cell for cell in cells if name.startswith(cell.results["protocol"]["task"])), _budget
        )
        for budget, group in (budgets or {"": []}).items():
            suffix = f" ({budget})" if len(budgets) > 1 else ""
            parts += [dataclasses.replace(part, title=part.title + suffix) for part in GRIDS[name](group)]
    # The grids' own tables have no place for any other run.
    if baseline or len(runs) > len(cells) or any(is_own(cell.settings["method"]) for cell in cells):
        parts += side_by_side(runs, baseline)
    subtitle = f"{len(runs)} finished runs. Scores are in percent; a blank cell was not run."
    return Document(f"Sweep {sweep.path.name}", parts, subtitle)


def _budget(cell: Cell) -> str:
    """Runs of different sizes or caps are not seeds of one another."""
    cap = cell.results["protocol"].get("max_steps")
    return f"{cell.size} size" + (f", {cap} steps" if cap else "")
