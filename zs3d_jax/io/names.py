"""Class names as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable


def name_key(name: str) -> str:
    """What `Night Stand`, `night_stand` and `nightstand` have in common."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause for an error message that offers the nearest known name, or nothing."""
    nearest = difflib.get_close_matches(name.casefold(), list(known), n=1)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""
