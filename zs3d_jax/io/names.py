"""Class names as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable

# Plural endings, each with its singular. A rule that misfires makes a word that no list has.
PLURALS = (
    ("s", ""), ("ses", "s"), ("xes", "x"), ("ches", "ch"), ("shes", "sh"), ("oes", "o"), ("ies", "y"),
    ("ves", "f"), ("ves", "fe"), ("people", "person"), ("men", "man"), ("mice", "mouse"), ("feet", "foot"),
)  # fmt: skip
NOT_PLURALS = ("glasses", "shorts", "drawers")  # Each names another thing than its singular does.


def name_key(name: str) -> str:
    """What `Night Stand`, `night_stand` and `nightstand` have in common."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def plain_name(name: str) -> str:
    """In lower case, with spaces for underscores and hyphens."""
    return re.sub(r"[_\-\s]+", " ", name).strip().lower()


def has_words(name: str) -> bool:
    """False for a number or a code, such as `4711`, `P-107` or `M8x20`."""
    return any(re.fullmatch(r"[^\W\d]{2,}", word) for word in plain_name(name).split())


def same_thing(name: str, keys: Collection[str]) -> str | None:
    """The `name_key` among `keys` that is this name's, else that of its singular or plural."""
    key = name_key(name)
    changes = [*PLURALS, *(pair[::-1] for pair in PLURALS)]
    forms = [
        key.removesuffix(old) + new for old, new in changes if key.endswith(old) and key not in NOT_PLURALS
    ]
    return key if key in keys else next((f for f in forms if f in keys and f not in NOT_PLURALS), None)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause for an error message that offers the nearest known name, or nothing."""
    nearest = difflib.get_close_matches(name.casefold(), list(known), n=1)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""


def some_names(names: list[str], limit: int = 12) -> str:
    return ", ".join(names[:limit]) + f" and {len(names) - limit:,} more" * (len(names) > limit)
