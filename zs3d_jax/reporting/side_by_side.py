"""Any runs side by side: a table for each protocol, with a row for each setting that differs."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from zs3d_jax.evaluation.bootstrap import DRAWS, LEVEL
from zs3d_jax.evaluation.metrics import HEADLINE
from zs3d_jax.reporting import plots, published
from zs3d_jax.reporting.comparing import score_over
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.protocol import NAMES_ONLY, describe, side_information
from zs3d_jax.reporting.scene_grids import references
from zs3d_jax.reporting.tables import Row, Score, Table, quoted_rows
from zs3d_jax.runs.record import read_results
from zs3d_jax.runs.scored import ScoredFolder, differences
from zs3d_jax.runs.settings import RunSettings
from zs3d_jax.runtime.workdir import Workdir

Rows = Mapping[str, Sequence[ScoredFolder]]  # The seeds of each row, by its title.
MAX_CURVES = 10  # Of one plot: each has a colour of its own.


def side_by_side(folders: Sequence[ScoredFolder], baseline: Workdir | None = None) -> Iterator[Table | Plot]:
    """The row that has the `baseline` goes first in its table. The others are compared with the first."""
    groups: dict[tuple[Any, ...], list[ScoredFolder]] = {}
    for folder in (one for run in folders for one in (run, *_elsewhere(run))):
        key = folder.test, side_information(folder.protocol), folder.protocol.get("max_steps", 0)
        groups.setdefault(key, []).append(folder)
    for number, ((_, side, _), group) in enumerate(groups.items(), 1):
        rows, protocol = _rows(group, baseline), group[0].protocol
        title = f"{protocol['split']}: {side}" + f" ({number})" * (len(groups) > 1)
        yield _scores(f"Methods on {title}", rows)
        yield from _differences(f"Differences on {title}", rows)
        if curves := {
            name: seeds[0].results["curve"] for name, seeds in rows.items() if "curve" in seeds[0].results
        }:
            draw = functools.partial(
                plots.seen_against_unseen, curves=dict(list(curves.items())[:MAX_CURVES])
            )
            yield Plot(
                f"Seen against unseen on {title}",
                draw,
                f"The first seed of the first {MAX_CURVES} rows at most.",
            )


def _elsewhere(folder: ScoredFolder) -> Iterator[ScoredFolder]:
    """A sweep's scores on each dataset of --unseen_data."""
    for file in sorted(folder.workdir.path.glob("results.*.json")):
        yield dataclasses.replace(folder, results=read_results(folder.workdir, file.name), has_outcomes=False)


def _rows(folders: Sequence[ScoredFolder], baseline: Workdir | None) -> Rows:
    """A title has the method, and the settings that differ among the runs that have them."""
    settings = list(map(_settings, folders))
    names = dict.fromkeys(name for one in settings for name in one)
    differing = [name for name in names if len({repr(one[name]) for one in settings if name in one}) > 1]
    rows: dict[str, dict[Any, ScoredFolder]] = {}
    first = None
    for folder, own in zip(folders, settings, strict=True):
        protocol = folder.protocol
        method = (
            f"{folder.workdir.path.name} (another tool)" if protocol.get("other_tool") else protocol["method"]
        )
        title = ", ".join([method, *(f"{name}={own[name]}" for name in differing if name in own)])
        # A copy of a run is no further seed.
        rows.setdefault(title, {}).setdefault(protocol["seed"], folder)
        first = title if folder.workdir == baseline else first
    titles = sorted(rows, key=lambda title: title != first)
    return {
        title: [rows[title][seed] for seed in sorted(rows[title], key=lambda s: s or 0)] for title in titles
    }


def _settings(folder: ScoredFolder) -> dict[str, Any]:
    """The method's own. Vectors and hints go by what they were, and not by where their files lay."""
    protocol, of_run = folder.protocol, {*RunSettings.flags(), "seed"}
    inputs = {"vectors": protocol["vectors"], "hints": protocol.get("hints_file")}
    own = {name: value for name, value in folder.settings.items() if name not in of_run}
    return {name: value for name, value in inputs.items() if value} | own


def _scores(title: str, rows: Rows) -> Table:
    protocols = [folder.protocol for seeds in rows.values() for folder in seeds]
    task, split = protocols[0]["task"], protocols[0]["split"]
    columns = HEADLINE[task] | {"AUSUC": "generalized.ausuc"}
    lines = [
        Row([name], [score_over([folder.results for folder in seeds], key) for key in columns.values()])
        for name, seeds in rows.items()
    ]
    if side_information(protocols[0]) == NAMES_ONLY:
        quoted = references(split) + quoted_rows(published.OBJECT_REFERENCES if split == "modelnet10" else {})
        lines += [
            Row(row.labels[-1:], [*row.scores[: len(columns) - 1], Score()], quoted=True) for row in quoted
        ]
    notes = [describe(protocols)]
    if any(len(seeds) > 1 for seeds in rows.values()):
        notes.append("± is the standard deviation over seeds.")
    if protocols[0].get("validation"):
        notes.append("The seed also chooses the held-out classes, so compare only rows with the same seeds.")
    if any(protocol.get("labels_only") for protocol in protocols):
        notes.append("Where another tool gave labels and no scores, they serve for every set of names.")
    return Table(title, ["method"], list(columns), lines, " ".join(notes))


def _differences(title: str, rows: Rows) -> Iterator[Table]:
    (reference, baseline), *others = rows.items()
    columns, lines = HEADLINE[baseline[0].protocol["task"]], []
    for name, seeds in others:
        pair = [[one for one in side if one.has_outcomes] for side in (seeds, baseline)]
        if baseline[0].protocol.get("validation"):
            shared = set.intersection(*({one.protocol["seed"] for one in side} for side in pair))
            pair = [[one for one in side if one.protocol["seed"] in shared] for side in pair]
        if all(pair):
            found = differences(*pair)
            values = (value for key in columns.values() for value in found.get(key, [None] * 3))
            lines.append(Row([name], [Score([] if value is None else [value]) for value in values]))
    if lines:
        headings = [heading for name in columns for heading in (name, f"{name} from", f"{name} to")]
        note = (
            f"Each row less `{reference}`, with a {LEVEL}% interval. "
            f"It is from {DRAWS:,} paired draws of the test shapes or rooms, and of the seeds."
        )
        yield Table(title, ["method"], headings, lines, note, over_seeds=False)
