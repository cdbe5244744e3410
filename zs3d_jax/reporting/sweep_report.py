"""What the report of a sweep shows: each grid that was asked for."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from zs3d_jax.io.errors import InputError
from zs3d_jax.methods import is_own
from zs3d_jax.reporting import folders, object_grids, scene_grids
from zs3d_jax.reporting.comparing import grouped
from zs3d_jax.reporting.folders import Cell
from zs3d_jax.reporting.formats import Document
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.side_by_side import methods_side_by_side
from zs3d_jax.reporting.tables import Table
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


def sweep_document(sweep: Workdir) -> Document:
    marked = {file.stem for file in sweep.path.glob("*.grid")}
    if not marked:
        raise InputError(
            f"{sweep.path} is neither a run (no run.json) nor a sweep (no .grid file). "
            "Give the --workdir of a train command, or the --out of a sweep."
        )
    if unknown := sorted(marked - GRIDS.keys()):
        raise InputError(
            f"{sweep.path} names grids that have no tables: {', '.join(unknown)}. "
            "Remove their .grid files, or report their runs one at a time."
        )
    cells = folders.read_cells(sweep)
    parts = []
    for name in (name for name in GRIDS if name in marked):
        budgets = grouped(
            (cell for cell in cells if name.startswith(cell.results["protocol"]["task"])), _budget
        )
        for budget, group in (budgets or {"": []}).items():
            suffix = f" ({budget})" if len(budgets) > 1 else ""
            parts += [dataclasses.replace(part, title=part.title + suffix) for part in GRIDS[name](group)]
    if any(is_own(cell.settings["method"]) for cell in cells):
        for budget, group in grouped(cells, _budget).items():
            parts += methods_side_by_side(group, budget)
    subtitle = f"{len(cells)} finished runs. Scores are in percent; a blank cell was not run."
    return Document(f"Sweep {sweep.path.name}", parts, subtitle)


def _budget(cell: Cell) -> str:
    """Runs of different sizes or caps are not seeds of one another."""
    cap = cell.results["protocol"].get("max_steps")
    return f"{cell.size} size" + (f", {cap} steps" if cap else "")
