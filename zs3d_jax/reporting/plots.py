"""Each function draws one kind of figure."""

from __future__ import annotations

import dataclasses
import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from zs3d_jax.reporting import cutaway
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.palette import OTHER, class_colours
from zs3d_jax.reporting.tables import Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Classes = Mapping[str, Mapping[str, Any]]  # `per_class` of results.json
SEEN, UNSEEN = "#3b6ea5", "#d9690b"
WIDTH = 11  # Of a figure, in inches.
MAX_ROOM_POINTS = 120_000  # Drawn in the picture of a room.
STYLE: Any = {
    "text.parse_math": False,  # A class name may hold dollar signs.
    "text.usetex": False,
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "svg.hashsalt": "zs3d",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
CHANCE_LINE: Any = {"color": "0.35", "linestyle": ":", "linewidth": 1.2}


@dataclasses.dataclass(frozen=True)
class Plot:
    title: str
    draw: Callable[[Figure], None]
    note: str = ""

    def render(self, image_format: str) -> bytes:
        import matplotlib
        from matplotlib.figure import Figure

        image = io.BytesIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure((WIDTH, 3.4), layout="constrained")
            self.draw(figure)
            figure.savefig(image, format=image_format, dpi=150, metadata={"Date": None})
        return image.getvalue()


def class_bars(
    figure: Figure, classes: Classes, columns: Mapping[str, str], sides: Mapping[bool, str]
) -> None:
    """A panel for each of `columns`, a mapping from key to title."""
    present = {name: row for name, row in classes.items() if row["count"]}
    figure.set_figheight(1 + 0.2 * len(present))
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, (key, title) in zip(panels, columns.items(), strict=True):
        for seen, colour in ((True, SEEN), (False, UNSEEN)):
            values = {y: row[key] or 0 for y, row in enumerate(present.values()) if row["seen"] == seen}
            if values:
                bars = axes.barh(list(values), list(values.values()), color=colour, label=sides[seen])
                axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=8)
        axes.set(title=title, xlim=(0, 108), ylim=(len(present) - 0.4, -0.6), xlabel="%")
    panels[0].set_yticks(range(len(present)), map(_short, present))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)


def confusion(figure: Figure, matrix: np.ndarray, classes: Classes) -> None:
    """`matrix` has a last row for clutter and a last column for `other`, which are drawn only if used."""
    names = list(map(_short, classes))
    rows = np.flatnonzero(matrix.sum(axis=1))
    columns = np.arange(len(names) + bool(matrix[:, -1].any()))
    shares = (100 * matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1))[np.ix_(rows, columns)]
    cell = min(0.42, 9 / len(columns))
    figure.set_size_inches(2.6 + cell * len(columns), 1.5 + cell * len(rows))
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, label="% of the true class", shrink=0.7)
    size = min(9.5, 45 * cell)
    axes.set_xticks(
        columns, [*names, "other"][: len(columns)], rotation=60, ha="right", rotation_mode="anchor", size=size
    )
    axes.set_yticks(range(len(rows)), [[*names, "clutter"][row] for row in rows], size=size)
    axes.set(xlabel="predicted", ylabel="true")
    unseen = {index for index, row in enumerate(classes.values()) if not row["seen"]}
    for indices, labels in ((columns, axes.get_xticklabels()), (rows, axes.get_yticklabels())):
        for index, label in zip(indices, labels, strict=True):
            label.set_color(UNSEEN if index in unseen else "black")
    for y, x in np.argwhere(shares >= 5) if len(columns) <= 50 else ():
        colour = "white" if shares[y, x] > 55 else "black"
        axes.text(x, y, f"{shares[y, x]:.0f}", ha="center", va="center", size=0.8 * size, color=colour)


def training(figure: Figure, histories: Mapping[str, Sequence[Mapping[str, float]]]) -> None:
    series = [(stage, metric) for stage, rows in histories.items() for metric in rows[0] if metric != "step"]
    columns = max(2, min(4, len(series)))
    rows = math.ceil(len(series) / columns)
    figure.set_figheight(2.3 * rows)
    for index, (stage, metric) in enumerate(series, 1):
        axes = figure.add_subplot(rows, columns, index)
        steps, values = np.array([(row["step"], row.get(metric, np.nan)) for row in histories[stage]]).T
        axes.plot(steps, values, color=SEEN, marker="." if len(steps) < 30 else "")
        axes.set_title(_short(f"{stage}: {metric}", 36), size=9.5)
        axes.set_xlabel("step")


def seen_against_unseen(figure: Figure, curves: Mapping[str, Mapping[str, Sequence[float]]]) -> None:
    """Each curve is the `curve` of some results."""
    figure.set_size_inches(WIDTH if len(curves) > 1 else 5, 4.2)
    axes = figure.subplots()
    lines = [axes.plot(curve["seen"], curve["unseen"])[0] for curve in curves.values()]
    axes.set(xlabel="seen mACC", ylabel="unseen mACC", xlim=(0, 100), ylim=(0, None))
    if len(curves) > 1:
        figure.legend(lines, [_short(name, 80) for name in curves], loc="outside right upper")


def grouped_bars(
    figure: Figure, names: Sequence[str], bars: Mapping[str, Sequence[Score]], unit: str
) -> None:
    axes, width = figure.subplots(), 0.8 / len(bars)
    for index, (label, scores) in enumerate(bars.items()):
        means, spreads = _means_and_spreads(scores)
        axes.bar(np.arange(len(names)) - 0.4 + (index + 0.5) * width, means, width, yerr=spreads, label=label)
    axes.axhline(scores[0].chance or 0, label="chance", **CHANCE_LINE)
    axes.set_xticks(range(len(names)), map(_short, names))
    axes.set(ylabel=unit, ylim=(0, 100))
    figure.legend(loc="outside upper center", ncols=5)


def curves(
    figure: Figure, panels: Mapping[str, Mapping[str, Mapping[int, Score]]], x: str, y: str, log: bool = False
) -> None:
    """`panels` maps a title to its curves, and each curve maps x to a score."""
    figure.set_figwidth(min(WIDTH, 6 * len(panels)))
    for axes, (title, lines) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        chances = set()
        for label, line in lines.items():
            means, spreads = _means_and_spreads(list(line.values()))
            (drawn,) = axes.plot(list(line), means, marker=".", label=label)
            axes.fill_between(
                list(line), means - spreads, means + spreads, color=drawn.get_color(), alpha=0.15, lw=0
            )
            chances |= {score.chance for score in line.values() if score.chance is not None}
        if len(chances) == 1:
            axes.axhline(chances.pop(), label="chance", **CHANCE_LINE)
        if log:
            axes.set_xscale("log")
            axes.set_xticks(list(line), [f"{n / 1000:g}k" if n >= 1000 else str(n) for n in line])
            axes.minorticks_off()
        axes.set(title=_short(title, 40), xlabel=x, ylabel=y, ylim=(0, None))
        axes.legend(fontsize=8)


def class_map(figure: Figure, vectors: np.ndarray, classes: Classes) -> None:
    from zs3d_jax.reporting.tsne import tsne

    places = tsne(vectors, perplexity=min(8, len(vectors) / 3))
    figure.set_size_inches(9, 6)
    axes = figure.subplots()
    seen = np.array([row["seen"] for row in classes.values()])
    axes.scatter(places[seen, 0], places[seen, 1], s=14, color=SEEN, label="seen")
    axes.scatter(places[~seen, 0], places[~seen, 1], s=22, color=UNSEEN, marker="D", label="unseen")
    for name, place, is_seen in zip(classes, places, seen, strict=True):
        colour = SEEN if is_seen else UNSEEN
        axes.annotate(_short(name), place, (0, 5), textcoords="offset points", ha="center", color=colour)
    axes.set_axis_off()
    figure.legend(loc="outside lower center", ncols=2)


def rooms(figure: Figure, xyz: np.ndarray, panels: Mapping[str, np.ndarray], classes: Classes) -> None:
    """One room from above a corner, once for each labelling. Clutter and `other` are grey."""
    from matplotlib.patches import Patch

    rows, points = cutaway.drawn_points(xyz, MAX_ROOM_POINTS)
    towards, tilt = np.array([0.6, -0.8]), math.radians(38)
    kept = cutaway.opened(points, towards)
    rows, points = rows[kept], points[kept]
    depth, z = points[:, :2] @ towards, points[:, 2]
    across, up = points[:, :2] @ [-towards[1], towards[0]], z * math.cos(tilt) - depth * math.sin(tilt)
    order = np.argsort(depth * math.cos(tilt) + z * math.sin(tilt))  # Far points are painted first.
    colours = np.vstack([class_colours(len(classes)), OTHER]) / 255
    figure.set_figheight(4)
    for axes, (title, labels) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        size = min(12, 9e4 / len(rows))
        axes.scatter(
            across[order], up[order], size, colours[labels[rows][order]], linewidths=0, rasterized=True
        )
        axes.set(title=title, aspect="equal")
        axes.set_axis_off()
    names = [_short(name) + ("" if row["seen"] else " (unseen)") for name, row in classes.items()]
    patches = [Patch(color=colour) for colour in colours]
    figure.legend(patches, [*names, "clutter"], loc="outside lower center", ncols=7)


def _means_and_spreads(scores: Sequence[Score]) -> np.ndarray:
    return np.array([[score.mean for score in scores], [score.spread for score in scores]], float)


def _short(name: str, most: int = 28) -> str:
    name = printable(name)
    return name if len(name) <= most else name[: most - 1] + "…"
