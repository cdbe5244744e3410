"""Every method of a sweep in one table for each split, beside the published scores."""

import dataclasses
from collections.abc import Iterator, Sequence

from zs3d_jax.reporting import published
from zs3d_jax.reporting.comparing import by_settings, note, score
from zs3d_jax.reporting.folders import Cell
from zs3d_jax.reporting.protocol import NAMES_ONLY, side_information
from zs3d_jax.reporting.scene_grids import references
from zs3d_jax.reporting.tables import Row, Table, quoted_rows

COLUMNS = {
    "objects": {"unseen top-1": "unseen.top1", "HACC": "generalized.hacc"},
    "scenes": {"Z mACC": "unseen.macc", "HACC": "generalized.hacc", "HIoU": "generalized.hiou"},
}


def methods_side_by_side(cells: Sequence[Cell], budget: str) -> Iterator[Table]:
    """Cells with other side information get a table of their own."""
    groups: dict[tuple[str, str, str], list[Cell]] = {}
    for cell in cells:
        # Each dataset of --unseen_data gets a table as the cell's own split does.
        for results in (cell.results, *cell.elsewhere.values()):
            protocol = results["protocol"]
            key = protocol["task"], protocol["split"], side_information(protocol)
            groups.setdefault(key, []).append(dataclasses.replace(cell, results=results))
    for (task, split, side), used in groups.items():
        columns = COLUMNS[task]
        rows = [
            Row([_title(seeds[0])], [score(seeds, key) for key in columns.values()])
            for seeds in by_settings(used)
        ]
        if side == NAMES_ONLY:
            rows += [
                Row(row.labels[1:], row.scores[: len(columns)], quoted=True) for row in references(split)
            ]
            rows += quoted_rows(published.OBJECT_REFERENCES if split == "modelnet10" else {})
        yield Table(f"Methods on {split}: {side} ({budget})", ["method"], list(columns), rows, note(used))


def _title(cell: Cell) -> str:
    others = (f"{key}={value}" for key, value in cell.settings.items() if key not in ("method", "split"))
    return ", ".join([cell.settings["method"], *others])
