"""What a class list may say of each name, beside the name: its synonyms and its parent."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.sheets import NAME_HEADINGS, read_sheet
from zs3d_jax.io.textfiles import read_text

COLUMNS = {"name": NAME_HEADINGS, "synonyms": ("synonym", "aliases", "alias"), "parent": ("parents",)}
# A header line with a column of names and one of the others. Alone on its line, `parent` is a class.
HEADER = re.compile(
    r"(?im)^(?=.*\b(name|class|label|category)\b).*\b(synonyms?|alias(es)?|parents?)\s*\"?\s*([,;|\t]|$)"
)


class Gloss(NamedTuple):
    synonyms: tuple[str, ...] = ()
    parent: str | None = None


def is_list_file(classes: Any) -> bool:
    return isinstance(classes, str | os.PathLike) and os.fspath(classes).lower().endswith((".txt", ".csv"))


def read_glossary(classes: Any) -> dict[str, Gloss]:
    """From a table with those columns, or a dict from names to dicts with those keys. Other lists give nothing."""
    if is_list_file(classes) and HEADER.search(read_text(path := os.path.expanduser(classes))):
        glossary: dict[str, Gloss] = {}
        for row in read_sheet(path, COLUMNS, ["name"]).rows:
            gloss = _gloss(row.place, {column: row.text(column) for column in Gloss._fields})
            if glossary.setdefault(row.text("name"), gloss) != gloss:
                raise InputError(f"{row.place}: that name has another row. Join the two.")
        return glossary
    if isinstance(classes, Mapping):
        return {
            str(name).strip(): _gloss(f"The class {name!r}", said or {}) for name, said in classes.items()
        }
    return {}


def _gloss(place: str, said: Any) -> Gloss:
    if not isinstance(said, Mapping) or said.keys() - set(Gloss._fields):
        raise InputError(f"{place} has {said!r}. Give a dict with `synonyms`, `parent` or both.")
    synonyms = said.get("synonyms") or ()
    synonyms = re.split("[,;|\n]", synonyms) if isinstance(synonyms, str) else synonyms
    return Gloss(tuple(filter(None, map(str.strip, synonyms))), (said.get("parent") or "").strip() or None)
