"""Results and predictions for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.run_tables import Results, scores_table
from zs3d_jax.reporting.shape_tables import size_text
from zs3d_jax.reporting.tables import lay_out

Prediction = Mapping[str, Any]  # file, label, scores
RUNNERS_UP = 2  # Printed beside a shape's answer.


def results_text(results: Results) -> str:
    table = scores_table(results)
    layout = lay_out(table)
    numbers = range(layout.label_count, len(layout.header))
    return f"{table.note}\n\n{_aligned([layout.header, *layout.lines], numbers)}"


def predictions_text(rows: Sequence[Prediction], with_match: bool = False) -> str:
    has_tags = any("tags" in row for row in rows)
    lines = [["file", "label", "score", *["match"] * with_match, "runners-up", "size", *["tags"] * has_tags]]
    for row in rows:
        scores, label = row["scores"], row["label"]
        others = sorted((name for name in scores if name != label), key=scores.get, reverse=True)
        runners_up = ", ".join(f"{name} {scores[name]:.1%}" for name in others[:RUNNERS_UP])
        score = f"{scores[label]:.1%}" if label in scores else ""
        match = [f"{row['match']:.0%}"] if with_match else []
        tags = [", ".join(row["tags"])] if has_tags else []
        lines.append([str(row["file"]), label, score, *match, runners_up, size_text(row), *tags])
    return _aligned(lines, numbers=[2, 3] if with_match else [2])


def matches_text(rows: Sequence[Prediction]) -> str:
    return _aligned([["score", "file"], *([f"{row['score']:.3f}", row["file"]] for row in rows)], numbers=[0])


def places_text(rows: Sequence[Prediction]) -> str:
    """The objects of a scan that a search found."""
    sizes = (" x ".join(f"{side:.2f}" for side in row["size"]) for row in rows)
    lines = ([f"{row['score']:.3f}", size, place_text(row)] for row, size in zip(rows, sizes, strict=True))
    return _aligned([["score", "size in metres", "place"], *lines], numbers=[0])


def place_text(row: Prediction) -> str:
    centre = ", ".join(f"{value:.2f}" for value in row["centre"])
    return f"{centre} in room {row['room']}, storey {row['storey']}"


def unanswered_text(rows: Sequence[Prediction]) -> str:
    """A table to follow the answers; nothing if there are no rows."""
    keys = ["file", "status", "reason"]
    return "\n\n" + _aligned([keys, *([row[key] for key in keys] for row in rows)], []) if rows else ""


def segmentation_text(scan: Mapping[str, Any]) -> str:
    lines = [["label", "class", "points", "share", "objects", ""]]
    for label, name in enumerate(scan["classes"]):
        count, objects = scan["counts"][name], scan["object_counts"].get(name, "")
        share, is_new = f"{count / scan['points']:.1%}", name in scan["unseen"]
        lines.append([str(label), name, f"{count:,}", share, str(objects), "new" * is_new])
    written = f" -> {scan['out']}" if scan["out"] else ""
    title = printable(f"{scan['file']}: {scan['points']:,} points{written}")
    rooms = [room["storey"] for room in scan["rooms"]]
    storeys = [
        _storey_text(number, storey, rooms.count(number)) for number, storey in enumerate(scan["storeys"])
    ]
    return "\n".join([title, _aligned(lines, [0, 2, 3, 4]), *storeys])


def _storey_text(number: int, storey: Mapping[str, Any], rooms: int) -> str:
    height = storey["room_height"]
    ceiling = "no ceiling" if height is None else f"ceiling {height:.2f} m above it"
    floor = f"{storey['floor_area']:,.1f} square metres, floor at {storey['floor_height']:.2f} m"
    return f"storey {number}: {floor}, {ceiling}, {rooms} room{'s' * (rooms != 1)}"


def _aligned(lines: Sequence[Sequence[str]], numbers: Sequence[int]) -> str:
    columns = []
    for index, column in enumerate(zip(*lines, strict=True)):
        cells = [printable(cell) for cell in column]
        width = max(map(cell_len, cells))
        pads = [(cell, " " * (width - cell_len(cell))) for cell in cells]
        columns.append([pad + cell if index in numbers else cell + pad for cell, pad in pads])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
