"""A page of shapes as thumbnails; `templates/gallery.js` draws it from plain JSON."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.features.drawing.views import Preview
from zs3d_jax.reporting import pages
from zs3d_jax.reporting.escapes import printable

Row = Mapping[str, Any]
SURE = 0.6  # An answer less likely than this to be right is marked as doubtful.
MAX_SCORES = 6
MAX_SHAPES = 5000  # About 60 MB. Past this a page keeps the most doubtful.


def write_gallery(path: str | Path, title: str, view: Mapping[str, Any]) -> None:
    pages.save(path, pages.render("gallery.html", title=printable(title), view=view))


def answers_view(rows: Sequence[Row], previews: Sequence[Preview]) -> dict[str, Any]:
    """Rows have `file`, `label`, `scores` and `match`. The largest group is first, and the surest shape in each."""
    ranked = sorted(zip(rows, previews, strict=True), key=lambda pair: -_sureness(pair[0]))
    groups: dict[tuple[bool, str], list[dict[str, Any]]] = {}
    for row, preview in ranked[-MAX_SHAPES:]:
        scores = sorted(row["scores"].items(), key=lambda item: -item[1])[:MAX_SCORES]
        card = bare_card(row, preview) | {
            "caption": f"{row['match']:.0%}",
            "doubtful": _sureness(row) < SURE,
            "scores": [[printable(name), share] for name, share in scores],
            "note": f"The bars compare the names. The chance that the best is right is {row['match']:.0%}.",
        }
        groups.setdefault((row["label"] not in row["scores"], row["label"]), []).append(card)
    order = sorted(groups, key=lambda key: (key[0], -len(groups[key]), key[1]))
    note = "Model-labelled. Beside each shape is the chance that its best name is right. Click one for more."
    if len(rows) > MAX_SHAPES:
        note += f" Only the {MAX_SHAPES:,} least sure of {len(rows):,} shapes are shown."
    return {"note": note, "groups": [{"name": printable(key[1]), "cards": groups[key]} for key in order]}


def search_view(query: str, rows: Sequence[Row], previews: Sequence[Preview]) -> dict[str, Any]:
    """Rows have `file` and `score`, the best first."""
    shown = zip(rows[:MAX_SHAPES], previews, strict=False)
    cards = [bare_card(row, preview) | {"caption": f"{row['score']:.3f}"} for row, preview in shown]
    note = f"The best {len(cards):,} matches, in order, each with its score. Click one for more."
    return {"note": note, "groups": [{"name": printable(query), "cards": cards}]}


def _sureness(row: Row) -> float:
    """`other` is the surer the less that any name fits."""
    return row["match"] if row["label"] in row["scores"] else 1 - row["match"]


def bare_card(row: Row, preview: Preview) -> dict[str, Any]:
    picture, points = (
        base64.b64encode(array.tobytes()).decode() for array in (preview.thumbnail, preview.points)
    )
    blank = {"doubtful": False, "scores": [], "note": ""}
    return blank | {
        "file": printable(row["file"]),
        "picture": f"data:image/jpeg;base64,{picture}",
        "points": points,
    }
