"""A page of shapes as thumbnails; `templates/gallery.js` draws it from plain JSON."""

import base64
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.features.drawing.views import Preview
from zs3d_jax.io.outputs import write_text
from zs3d_jax.reporting import pages
from zs3d_jax.reporting.escapes import printable

Row = Mapping[str, Any]
MIN_CONFIDENCE = 0.6  # An answer less likely than this to be right is marked as doubtful.
MAX_SCORES = 6  # Bars in a shape's dialog.
MAX_SHAPES = 5000  # About 60 MB. Past this a page keeps the most doubtful.


def write_gallery(path: str | Path, title: str, view: Mapping[str, Any]) -> None:
    write_text(path, pages.render("gallery.html", title=printable(title), view=view))


def answers_view(rows: Sequence[Row], previews: Sequence[Preview] = ()) -> dict[str, Any]:
    """Rows have `file`, `label`, `scores` and `match`. The largest group and its most confident shape come first."""
    ranked = sorted(itertools.zip_longest(rows, previews), key=lambda pair: -_confidence(pair[0]))
    groups: dict[tuple[bool, str], list[dict[str, Any]]] = {}
    for row, preview in ranked[-MAX_SHAPES:]:
        scores = sorted(row["scores"].items(), key=lambda item: -item[1])[:MAX_SCORES]
        answer = {
            "caption": f"{row['match']:.0%}",
            "doubtful": _confidence(row) < MIN_CONFIDENCE,
            "scores": [[printable(name), share] for name, share in scores],
            "note": f"The bars compare the names. The probability that the best is right is {row['match']:.0%}.",
        }
        is_other = row["label"] not in row["scores"]
        groups.setdefault((is_other, row["label"]), []).append(card(row["file"], preview) | answer)
    order = sorted(groups, key=lambda key: (key[0], -len(groups[key]), key[1]))
    note = "Model-labelled. Beside each shape is the probability that its best name is right. Click one for more."
    if len(rows) > MAX_SHAPES:
        note += f" Only the {MAX_SHAPES:,} least confident of {len(rows):,} shapes are shown."
    return {"note": note, "groups": [{"name": printable(key[1]), "cards": groups[key]} for key in order]}


def search_view(query: str, rows: Sequence[Row], previews: Sequence[Preview]) -> dict[str, Any]:
    """Rows have `file` and `score`, the best first."""
    shown = zip(rows[:MAX_SHAPES], previews, strict=False)
    cards = [card(row["file"], preview) | {"caption": f"{row['score']:.3f}"} for row, preview in shown]
    note = f"The best {len(cards):,} matches, in order, each with its score. Click one for more."
    return {"note": note, "groups": [{"name": printable(query), "cards": cards}]}


def _confidence(row: Row) -> float:
    """The probability that the answer is right. For `other`, it rises as the best name's `match` falls."""
    return row["match"] if row["label"] in row["scores"] else 1 - row["match"]


def card(file: str, preview: Preview | None) -> dict[str, Any]:
    """A shape with no answer yet."""
    blank = {"file": printable(file), "doubtful": False, "scores": [], "note": ""}
    if preview is None:
        return blank
    picture, points = (
        base64.b64encode(array.tobytes()).decode() for array in (preview.thumbnail, preview.points)
    )
    return blank | {"picture": f"data:image/jpeg;base64,{picture}", "points": points}
