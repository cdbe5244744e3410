"""Checks what the page sends."""

from collections.abc import Mapping, Sequence
from typing import Any

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.settings import listed
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.semantics.vocabulary import MAX_NAMES, OTHER

MAX_NAME_LENGTH = 60  # Characters. Even in wide letters it fits a folder's name.

Request = Mapping[str, Any]  # As the page sent it, and so not to be trusted.


def field(request: Request, name: str, kind: type) -> Any:
    if type(request.get(name)) is not kind:
        raise InputError(f"The request needs `{name}`, as {kind.__name__}. Reload the page.")
    return request[name]


def item_of(request: Request, count: int) -> int:
    if not 0 <= (item := field(request, "item", int)) < count:
        raise InputError(f"There is no item {item}. Reload the page.")
    return item


def new_names(text: str, present: Sequence[str]) -> list[str]:
    """The names that the user typed, with commas between."""
    names = [OTHER, *present]
    if not (typed := [" ".join(name.split()) for name in listed(text)]):
        raise InputError("Type a name first, such as `radiator`.")
    if len(present) + len(typed) > MAX_NAMES:
        raise InputError(f"There can be at most {MAX_NAMES:,} names. Remove some first.")
    for name in typed:
        known = {name_key(own): own for own in names}
        if key := same_thing(name, known):
            raise InputError(f"There is already a class {known[key]!r}.")
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"A name has at most {MAX_NAME_LENGTH} characters. Shorten it.")
        if name != printable(name) or not any(map(str.isalnum, name)) or name.startswith("'"):
            raise InputError(f"{name!r} cannot be a name. Write it in plain words.")
        names.append(name)
    return typed
