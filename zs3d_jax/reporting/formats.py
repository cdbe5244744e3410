"""Writes tables and figures as HTML, Markdown, LaTeX or CSV."""

import base64
import dataclasses
import re
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import Any

from zs3d_jax.reporting import escapes, pages
from zs3d_jax.reporting.escapes import csv_text
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.tables import Layout, Table, lay_out


@dataclasses.dataclass(frozen=True)
class Document:
    title: str
    parts: Sequence[Table | Plot]
    subtitle: str = ""  # HTML only, as is the 3D view.
    view: Mapping[str, Any] | None = None


def image_path(folder: str, plot: Plot) -> str:
    return f"{folder}/{re.sub(r'[^a-z0-9]+', '_', plot.title.lower()).strip('_')}.png"


def html(document: Document) -> str:
    blocks = []
    for part in document.parts:
        block: dict[str, Any] = {
            "title": part.title,
            "note": "" if part.note == document.subtitle else part.note,
        }
        if isinstance(part, Table):
            block["layout"] = lay_out(part)
        else:
            block["image"] = "data:image/svg+xml;base64," + base64.b64encode(part.render("svg")).decode()
        blocks.append(block)
    return pages.page(document.title, document.subtitle, document.view, blocks)


def markdown(document: Document, image_folder: str) -> str:
    paragraphs = [f"# {escapes.markdown(document.title)}"]
    for part in document.parts:
        title = escapes.markdown(part.title)
        if isinstance(part, Table):
            body = _markdown_table(lay_out(part))
        else:
            body = f"![{title}]({urllib.parse.quote(image_path(image_folder, part))})"
        paragraphs += [f"### {title}", body, escapes.markdown(part.note)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def latex(document: Document, image_folder: str) -> str:
    lines = [r"% To \input. Needs the packages adjustbox, booktabs and graphicx."]
    for part in document.parts:
        if isinstance(part, Table):
            kind, body = "table", _latex_table(lay_out(part))
        else:
            kind = "figure"
            body = [rf"\includegraphics[width=\linewidth]{{{image_path(image_folder, part)}}}"]
        caption = escapes.latex(f"{part.title}. {part.note}".strip())
        lines += [
            "",
            rf"\begin{{{kind}}}[htbp]",
            r"\centering",
            *body,
            rf"\caption{{{caption}}}",
            rf"\end{{{kind}}}",
        ]
    return "\n".join(lines) + "\n"


def csv(document: Document) -> str:
    """A line for each score, so that tables of different shapes share one header."""
    lines: list[list[Any]] = [
        ["table", "row", "column", "mean", "std", "seeds", "published", "chance", "note"]
    ]
    for table in (part for part in document.parts if isinstance(part, Table)):
        for row in table.rows:
            for column, score in zip(table.columns, row.scores, strict=True):
                if score.values or score.published is not None:
                    ours = score.mean, score.spread, len(score.values) or None
                    numbers = *ours, score.published, score.chance
                    lines.append([table.title, " / ".join(row.labels), column, *numbers, table.note])
    return csv_text(lines)


def _markdown_table(layout: Layout) -> str:
    header, *lines = (" | ".join(map(escapes.markdown, line)) for line in [layout.header, *layout.lines])
    rule = "|".join("---" if index < layout.label_count else "--:" for index in range(len(layout.header)))
    return "\n".join([f"| {header} |", f"|{rule}|", *(f"| {line} |" for line in lines)])


def _latex_table(layout: Layout) -> list[str]:
    header, *lines = (
        " & ".join(map(escapes.latex, line)) + r" \\" for line in [layout.header, *layout.lines]
    )
    columns = ("l" * layout.label_count).ljust(len(layout.header), "r")
    opening = rf"\adjustbox{{max width=\linewidth}}{{\begin{{tabular}}{{{columns}}}"
    return [opening, r"\toprule", header, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}}"]
