"""What the tables of a sweep share: scores over seeds, and the note under a table."""

from collections.abc import Iterable, Sequence

from zs3d_jax.reporting.folders import Cell
from zs3d_jax.reporting.protocol import describe, side_information
from zs3d_jax.reporting.run_tables import Results, chance, look_up
from zs3d_jax.reporting.tables import Score

COMPARED = {"calibrated": "ours", "genz": "3DGenZ, as built here"}  # In the grids of our method.
SIZES = {"cpu": "CPU size, smaller than the paper's", "paper": "the paper's size"}


def results_on(cells: Iterable[Cell], split: str | None = None) -> list[Results]:
    return [results for cell in cells if (results := cell.on(split))]


def score(cells: Iterable[Cell], key: str, published: float | None = None, split: str | None = None) -> Score:
    results = results_on(cells, split)
    values = [float(value) for one in results if (value := look_up(one, key)) is not None]
    return Score(values, published, look_up(chance(results[0]), key) if values else None)


def note(cells: Sequence[Cell], *caveats: str, split: str | None = None) -> str:
    protocols = [results["protocol"] for results in results_on(cells, split)]
    if not protocols:
        return " ".join(["No cell of this table has been run.", *caveats])
    size = f"Models of {SIZES.get(cells[0].size, cells[0].size)}."
    spread = ["± is the standard deviation over seeds."] if len({cell.seed for cell in cells}) > 1 else []
    # A later seed that borrows its backbone repeats only the stages after it.
    if spread and any(
        c.seed != cells[0].seed and c.results["protocol"].get("shared_backbone") for c in cells
    ):
        spread.append("Where seeds share a backbone, it covers the later stages only.")
    return " ".join([describe(protocols), size, *spread, *filter(None, caveats)])


def by_protocol(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """The cells of our method and its rival, by their side information, the least first."""
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        if cell.settings["method"] in COMPARED:
            groups.setdefault(side_information(cell.results["protocol"]), []).append(cell)
    return dict(sorted(groups.items(), key=lambda item: (item[0].count("+"), item[0])))


def model_name(cell: Cell) -> str:
    return f"{COMPARED[cell.settings['method']]}, {cell.settings['vectors']}"


def by_settings(cells: Iterable[Cell]) -> list[list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(str(sorted(cell.settings.items())), []).append(cell)
    return [groups[key] for key in sorted(groups)]
