"""A grid file's cells. In each `[[cells]]` block, every combination of the listed values is one."""

import dataclasses
import itertools
import re
import tomllib
from collections.abc import Sequence
from typing import Any

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import shipped
from zs3d_jax.io.names import suggestion

# A cell's folder is named by the values of these settings, and by the names and values of the others.
NAMED_BARE = ("method", "encoder", "pooling", "split", "vectors")


@dataclasses.dataclass(frozen=True)
class Cell:
    preset: str
    settings: dict[str, Any]
    seed: int
    size: str

    def folder(self, max_steps: int) -> str:
        """The same in every grid that has the cell, so that they share it."""
        words = [self.settings[key] for key in NAMED_BARE if key in self.settings]
        others = sorted((key, value) for key, value in self.settings.items() if key not in NAMED_BARE)
        words += [
            key if value is True else f"{key}_{value}"
            for key, value in others
            if value is not False and value != ""
        ]
        words += [self.size, *[f"steps{max_steps}"] * bool(max_steps), f"seed{self.seed}"]
        return re.sub(r"[^\w.+-]", "_", "-".join(words))


def grid_names() -> list[str]:
    return sorted(path.stem for path in shipped("launch/grids").glob("*.toml"))


def read_grid(name: str, size: str, seeds: Sequence[int]) -> list[Cell]:
    if name not in (known := grid_names()):
        raise InputError(
            f"There is no grid {name!r}{suggestion(name, known)}. Choose from: {', '.join(known)}."
        )
    blocks = tomllib.loads((shipped("launch/grids") / f"{name}.toml").read_text(encoding="utf-8"))["cells"]
    cells = []
    for block in blocks:
        preset, count = block.pop("presets")[size], 1 if block.pop("first_seed_only", False) else len(seeds)
        choices = [value if isinstance(value, list) else [value] for value in block.values()]
        for seed, values in itertools.product(seeds[:count], itertools.product(*choices)):
            cells.append(Cell(preset, dict(zip(block, values, strict=True)), seed, size))
    return cells


def with_method(cells: list[Cell], method: str) -> list[Cell]:
    """The cells, and for each split and seed one more: `method`, with the first cell's preset and vectors."""
    added: dict[tuple[str, int], Cell] = {}
    for cell in cells:
        kept = {key: cell.settings[key] for key in ("split", "vectors") if key in cell.settings}
        added.setdefault(
            (kept.get("split", ""), cell.seed), dataclasses.replace(cell, settings={"method": method} | kept)
        )
    return cells + list(added.values())


def narrowed(cells: list[Cell], conditions: Sequence[str]) -> list[Cell]:
    """Those that meet every `setting=value`."""
    for condition in conditions:
        key, _, value = (part.strip() for part in condition.partition("="))
        cells = [cell for cell in cells if str(cell.settings.get(key, "")).lower() == value.lower()]
        if not cells:
            raise InputError(
                f"--where: no cell has {condition}. Write setting=value; --dry_run lists the cells."
            )
    return cells
