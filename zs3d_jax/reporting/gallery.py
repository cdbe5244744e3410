"""A page of shapes as thumbnails; `templates/gallery.js` draws it from plain JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from zs3d_jax.features.drawing.views import Preview
from zs3d_jax.reporting.duplicates import relation
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.shape_tables import size_text
from zs3d_jax.reporting.viewer import View, packed, picture_address

Row = Mapping[str, Any]
MIN_CONFIDENCE = 0.6  # An answer less likely than this to be right is marked as doubtful.
MIN_MATCH = 0.2  # A search in which no shape is likelier to be the text has found nothing.
MAX_SCORES = 6  # Bars in a shape's dialog.
MAX_SHAPES = 5000  # About 60 MB. Past this a page keeps the most doubtful.


def answers_view(rows: Sequence[Row], previews: Sequence[Preview]) -> View:
    """Rows have `file`, `label`, `scores` and `match`. The largest group and its most confident shape come first."""
    ranked = sorted(zip(rows, previews, strict=True), key=lambda pair: -_confidence(pair[0]))
    groups: dict[tuple[bool, str], list[View]] = {}
    for row, preview in ranked[-MAX_SHAPES:]:
        is_other = row["label"] not in row["scores"]
        groups.setdefault((is_other, row["label"]), []).append(card(row["file"], preview) | answer_view(row))
    order = sorted(groups, key=lambda key: (key[0], -len(groups[key]), key[1]))
    note = (
        "Model-labelled. Beside each shape is the probability that its answer is right. Click one for more."
    )
    if len(rows) > MAX_SHAPES:
        note += f" Only the {MAX_SHAPES:,} least confident of {len(rows):,} shapes are shown."
    return _view([(key[1], groups[key]) for key in order], note, "doubtful")


def answer_view(row: Row) -> View:
    scores = sorted(row["scores"].items(), key=lambda item: -item[1])[:MAX_SCORES]
    confidence = _confidence(row)
    answer = "the best is right" if row["label"] in row["scores"] else "none of them fits"
    return {
        "label": printable(row["label"]),
        "confidence": confidence,
        "caption": f"{confidence:.0%}",
        "flagged": confidence < MIN_CONFIDENCE,
        "scores": [[printable(name), share] for name, share in scores],
        "note": f"The bars compare the names. The probability that {answer} is {confidence:.0%}.{_details(row)}",
    }


def _details(row: Row) -> str:
    size, tags = size_text(row), ", ".join(row.get("tags", ()))
    return printable(f" Its size is {size}." * bool(size) + f" Tags: {tags}." * bool(tags))


def search_view(query: str, rows: Sequence[Row], previews: Sequence[Preview]) -> View:
    """Rows have `file` and `score`, the best first."""
    shown = zip(rows[:MAX_SHAPES], previews, strict=False)
    cards = [card(row["file"], preview) | {"caption": f"{row['score']:.3f}"} for row, preview in shown]
    note = f"The best {len(cards):,} matches, in order, each with its score. Click one for more."
    return _view([(query, cards)], note)


def duplicates_view(groups: Sequence[Row], previews: Mapping[str, Preview | None]) -> View:
    """Groups have `files`, `kind` and `copies`. Only the files among `previews` are shown."""
    shown = []
    for number, group in enumerate(groups, 1):
        said = [{"file": group["files"][0], "caption": "first"}]
        said += (
            {
                "file": copy["file"],
                "caption": copy["kind"],
                "note": printable(f"It is {relation(copy, group)}."),
            }
            for copy in group["copies"]
        )
        if cards := [
            card(file, previews[file]) | one for one in said if (file := one.pop("file")) in previews
        ]:
            shown.append((f"{number}. {group['kind']}", cards))
    count = sum(len(group["files"]) for group in groups)
    note = f"{count:,} files in {len(groups):,} groups of the same shape. Nothing was deleted. Click one for more."
    return _view(shown, note + f" Only the first {len(previews):,} are shown." * (len(previews) < count))


def samples_view(samples: Mapping[str, np.ndarray], names: Sequence[str], unseen: Sequence[bool]) -> View:
    """A run's test shapes by their true class, the unseen classes first. The page draws them from their points."""
    names, groups = list(map(printable, names)), dict[str, list[View]]()
    for index in np.argsort([not unseen[label] for label in samples["truth"]], kind="stable"):
        truth, prediction = samples["truth"][index], samples["prediction"][index]
        cards = groups.setdefault(title := names[truth] + " (unseen)" * unseen[truth], [])
        note = f"Truth: {title}. Given all names: {names[prediction]}."
        if unseen[truth]:
            note += f" Given unseen names only: {names[samples['unseen_prediction'][index]]}."
        points = samples["points"][index].astype(np.float32)
        points = packed(np.rint(127 * points / (np.linalg.norm(points, axis=1).max() or 1)), "i1")
        answer = {
            "label": names[prediction],
            "caption": f"→ {names[prediction]}",
            "flagged": bool(prediction != truth),
        }
        cards.append(
            card(f"{names[truth]} {len(cards) + 1}", None) | answer | {"note": note, "points": points}
        )
    note = "Test shapes by their true class, each with its prediction given all names. Click one for more."
    return _view(groups.items(), note, "wrong")


def _view(groups: Iterable[tuple[str, list[View]]], note: str, flag: str = "") -> View:
    """`flag` is the word on each card that is `flagged`."""
    named = [{"name": printable(name), "cards": cards} for name, cards in groups]
    return {"kind": "gallery", "note": note, "flag": flag, "groups": named}


def _confidence(row: Row) -> float:
    """The probability that the answer is right. For `other`, it rises as the best name's `match` falls."""
    return row["match"] if row["label"] in row["scores"] else 1 - row["match"]


def card(file: str, preview: Preview | None) -> View:
    """A shape with no answer yet."""
    blank = {"file": printable(file), "flagged": False, "scores": [], "note": ""}
    if preview is None:
        return blank
    return blank | {"picture": picture_address(preview.thumbnail), "points": packed(preview.points, "i1")}
