"""Groups of copies, for the terminal and as CSV."""

from collections.abc import Sequence

from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.shape_tables import Row, rows_csv


def groups_text(groups: Sequence[Row], shapes: int) -> str:
    lines = []
    for number, group in enumerate(groups, 1):
        lines += [f"{number}. {group['kind']}", f"   {group['files'][0]}"]
        lines += (f"   {copy['file']}  ({relation(copy, group)})" for copy in group["copies"])
    copies = sum(len(group["copies"]) for group in groups)
    found = (
        f"{copies:,} cop{'y' if copies == 1 else 'ies'} in {len(groups):,} group{'s' * (len(groups) != 1)}"
    )
    total = f"{shapes:,} shapes: {found}. Nothing was deleted."
    return "\n".join(map(printable, [*lines, total]))


def relation(copy: Row, group: Row) -> str:
    scale = f" by {copy['scale']:.4g}" * (copy["kind"] == "scaled")
    return copy["kind"] + scale + f", against {copy['of']}" * (copy["of"] != group["files"][0])


def groups_csv(groups: Sequence[Row]) -> str:
    """A group's first file has no `of`, `relation` or `scale`."""
    rows = [
        {**copy, "group": number, "kind": group["kind"], "relation": copy.get("kind")}
        for number, group in enumerate(groups, 1)
        for copy in [{"file": group["files"][0]}, *group["copies"]]
    ]
    return rows_csv(rows, ["group", "kind", "file", "of", "relation", "scale"])
