"""A grid file's cells. In each `[[cells]]` block, every combination of the listed values is one."""

import dataclasses
import itertools
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import shipped
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.textfiles import read_text

# A cell's folder is named by the values of these settings, and by the names and values of the others.
NAMED_BARE = ("method", "encoder", "pooling", "split", "vectors")
MAX_NAME = 120  # Characters of settings in the name of a user's cell.
MAX_CELLS = 10_000  # Of one block and seed. Each is planned before the first trains.
# The settings that a grid cannot vary, and the sweep's flag for each.
OF_THE_SWEEP = {"seed": "seeds", "workdir": "out"} | {
    name: name for name in ("data", "test_rooms", "max_steps", "validate")
}


@dataclasses.dataclass(frozen=True)
class Cell:
    preset: str  # A preset or a flagfile; empty for the defaults.
    settings: dict[str, Any]
    seed: int
    size: str
    source: Path | None = None  # The user's grid file.

    @property
    def is_published(self) -> bool:
        """Whether it belongs in a paper's table."""
        return not (self.source or self.settings.get("validate"))

    def folder(self, max_steps: int) -> str:
        """The same in every grid that has the cell, so that they share it."""
        words = [self.settings[key] for key in NAMED_BARE if key in self.settings]
        others = sorted((key, value) for key, value in self.settings.items() if key not in NAMED_BARE)
        words += [
            key if value is True else f"{key}_{value}"
            for key, value in others
            if value is not False and value != ""
        ]
        if self.source:  # The words alone may be the same for two cells.
            from zs3d_jax.io.cache import content_key  # It imports numpy, which --help does without.

            key = content_key(self.preset, repr(sorted(self.settings.items())))
            words = [*filter(None, ["-".join(map(str, words))[:MAX_NAME]]), key[:8]]
        words += [
            *[self.size] * (not self.source),
            *[f"steps{max_steps}"] * bool(max_steps),
            f"seed{self.seed}",
        ]
        return re.sub(r"[^\w.+-]", "_", "-".join(words)).lstrip(".")


def grid_names() -> list[str]:
    return sorted(path.stem for path in shipped("launch/grids").glob("*.toml"))


def read_grid(name: str, size: str, seeds: Sequence[int]) -> list[Cell]:
    """Of a shipped grid, or of a user's file."""
    source = None if name in (known := grid_names()) else Path(name).expanduser()
    if source and not source.is_file():
        raise InputError(
            f"There is no grid {name!r}{suggestion(name, known)}. Give a .toml file, or one of: {', '.join(known)}."
        )
    cells = []
    for block in _blocks(source or shipped("launch/grids") / f"{name}.toml"):
        presets, count = block.pop("presets", {}), 1 if block.pop("first_seed_only", False) else len(seeds)
        block = {"flagfile": presets.get(size, "")} | block
        choices = [value if isinstance(value, list) else [value] for value in block.values()]
        for seed, (preset, *values) in itertools.product(seeds[:count], itertools.product(*choices)):
            cells.append(
                Cell(str(preset), dict(zip(list(block)[1:], values, strict=True)), seed, size, source)
            )
    return cells


def _blocks(path: Path) -> list[dict[str, Any]]:
    """A setting above the first block holds in every block. A file with no block is one."""
    try:
        shared = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not TOML: {error}. Write lines as ridge = [0.1, 1] and method = "conse".'
        ) from None
    blocks = shared.pop("cells", [{}])
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise InputError(f"{path}: start each block with [[cells]], in double brackets.")
    blocks = [shared | block for block in blocks]
    if not any(blocks):
        raise InputError(f"{path} has no settings. Write lines such as epochs = [6, 12].")
    for block in blocks:
        _check_block(block, path)
    return blocks


def _check_block(block: dict[str, Any], path: Path) -> None:
    count = 1
    for name, value in block.items():
        values = value if isinstance(value, list) else [value]
        if name in OF_THE_SWEEP or name in OF_THE_SWEEP.values():
            raise InputError(
                f"{path} sets {name}. Give that to the sweep, as --{OF_THE_SWEEP.get(name, name)}."
            )
        if name == "backbone_from":
            raise InputError(f"{path} sets {name}. Remove it: a sweep shares its backbones by itself.")
        is_plain = values and all(isinstance(one, str | int | float) for one in values)
        if not (isinstance(value, dict) if name == "presets" else is_plain):
            raise InputError(
                f"{path}: {name} is unclear. Give it a value or a list of values, under [[cells]]."
            )
        count *= len(values)
    if count > MAX_CELLS:
        raise InputError(f"{path} has a block of {count:,} cells, over the limit of {MAX_CELLS:,}. Split it.")


def with_method(cells: list[Cell], method: str) -> list[Cell]:
    """A user's cell that names no method gets `method`.

    A shipped grid gets one more cell for each split and seed, with its first cell's preset and vectors.
    """
    added: dict[tuple[str, int], Cell] = {}
    for cell in (cell for cell in cells if not cell.source):
        kept = {key: cell.settings[key] for key in ("split", "vectors") if key in cell.settings}
        added.setdefault(
            (kept.get("split", ""), cell.seed), dataclasses.replace(cell, settings={"method": method} | kept)
        )
    given = [dataclasses.replace(cell, settings={"method": method} | cell.settings) for cell in cells]
    return given + list(added.values())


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
