"""What the tables of a sweep share: scores over seeds, and the note under a table."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from zs3d_jax.evaluation.metrics import look_up
from zs3d_jax.reporting.folders import Cell
from zs3d_jax.reporting.protocol import describe, side_information
from zs3d_jax.reporting.run_tables import Results, chance
from zs3d_jax.reporting.tables import Score

COMPARED = {"calibrated": "ours", "genz": "3DGenZ, as built here"}  # In the grids of our method.
SIZES = {"cpu": "CPU size, smaller than the paper's", "paper": "the paper's size"}


def results_on(cells: Iterable[Cell], split: str | None = None) -> list[Results]:
    return [results for cell in cells if (results := cell.on(split))]


def score(cells: Iterable[Cell], key: str, published: float | None = None, split: str | None = None) -> Score:
    return score_over(results_on(cells, split), key, published)


def score_over(results: Sequence[Results], key: str, published: float | None = None) -> Score:
    values = [float(value) for one in results if (value := look_up(one, key)) is not None]
    return Score(values, published, look_up(chance(results[0]), key) if values else None)


def note(cells: Sequence[Cell], *caveats: str, split: str | None = None) -> str:
    protocols = [results["protocol"] for results in results_on(cells, split)]
    if not protocols:
        return " ".join(["No cell of this table has been run.", *caveats])
    size = f"Models of {SIZES.get(cells[0].size, cells[0].size)}."
    spread = ["± is the standard deviation over seeds."] if len({cell.seed for cell in cells}) > 1 else []
    # A later seed that borrows its backbone repeats only the stages after it.
    later_seeds = (cell for cell in cells if cell.seed != cells[0].seed)
    if any(cell.results["protocol"].get("shared_backbone") for cell in later_seeds):
        spread.append("Where seeds share a backbone, it covers the later stages only.")
    return " ".join([describe(protocols), size, *spread, *filter(None, caveats)])


def grouped(cells: Iterable[Cell], key: Callable[[Cell], str]) -> dict[str, list[Cell]]:
    """In the order of their keys."""
    return {name: list(group) for name, group in itertools.groupby(sorted(cells, key=key), key)}


def by_protocol(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """The cells of our method and of 3DGenZ, by their side information, the least first."""
    compared = (cell for cell in cells if cell.settings["method"] in COMPARED)
    groups = grouped(compared, lambda cell: side_information(cell.results["protocol"]))
    return dict(sorted(groups.items(), key=lambda item: item[0].count("+")))


def model_name(cell: Cell) -> str:
    return f"{COMPARED[cell.settings['method']]}, {cell.settings['vectors']}"


def by_settings(cells: Iterable[Cell]) -> list[list[Cell]]:
    return list(grouped(cells, lambda cell: str(sorted(cell.settings.items()))).values())
