"""Checks what the page sends."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.settings import listed
from zs3d_jax.live.journal import Renaming
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.semantics.vocabulary import MAX_NAMES, OTHER

MAX_NAME_LENGTH = 60  # Characters. Even in wide letters it fits a folder's name.
NAME_EDITS = ("add", "only", "remove", "rename")
MAX_TITLED = 3  # Names in the title of an edit.

Request = Mapping[str, Any]  # As the page sent it, and so not to be trusted.


def field(request: Request, name: str, kind: type) -> Any:
    if type(request.get(name)) is not kind:
        raise InputError(f"The request needs `{name}`, as {kind.__name__}. Reload the page.")
    return request[name]


def numbers(request: Request, name: str, *shape: int) -> np.ndarray:
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        if np.isfinite(array := np.array(field(request, name, list), np.float64).reshape(shape)).all():
            return array
    raise InputError(f"The request needs `{name}`, as numbers. Reload the page.")


def item_of(request: Request, count: int, name: str = "item") -> int:
    if not 0 <= (item := field(request, name, int)) < count:
        raise InputError(f"There is no {name} {item}. Reload the page.")
    return item


def items_of(request: Request, count: int) -> list[int]:
    if not (items := field(request, "items", list)):
        raise InputError("Nothing is selected.")
    return list(dict.fromkeys(item_of({"item": item}, count) for item in items))


def class_named(request: Request, names: Sequence[str]) -> str:
    if (name := field(request, "name", str)) not in (OTHER, *names):
        raise InputError(f"{name!r} is not one of the classes any more. Choose another.")
    return name


def renamings_for(request: Request, present: Sequence[str]) -> tuple[str, list[Renaming]]:
    """The title of an edit of the names, and what it does to them. `only` replaces them all."""
    kind, known = request["kind"], {name_key(name): name for name in (OTHER, *present)}
    if kind == "remove":
        return f"removing {request['name']}", [(request["name"], "")]
    if kind == "rename":
        del known[name_key(request["name"])]
    new, kept = [], []
    for name in (typed := _typed(field(request, "to" if kind == "rename" else "name", str))):
        if key := same_thing(name, known):
            kept.append(known[key])
        else:
            new.append(known.setdefault(name_key(name), name))
    gone = [name for name in present if name not in kept] if kind == "only" else []
    if not new and not gone:
        raise InputError(f"There is already a class {kept[0]!r}.")
    if len(present) + len(new) - len(gone) > MAX_NAMES:
        raise InputError(f"There can be at most {MAX_NAMES:,} names. Remove some first.")
    if kind == "rename":
        if typed[1:]:
            raise InputError("A class has one name. Leave out the comma.")
        return f"renaming {request['name']} to {new[0]}", [(request["name"], new[0])]
    verb, named = ("adding", new) if kind == "add" else ("using only", typed)
    title = f"{verb} {', '.join(named) if len(named) <= MAX_TITLED else f'{len(named)} names'}"
    return title, [*((name, "") for name in gone), *(("", name) for name in new)]


def _typed(text: str) -> list[str]:
    """The names that the user typed, with commas between."""
    if not (typed := [" ".join(name.split()) for name in listed(text)]):
        raise InputError("Type a name first, such as `radiator`.")
    if len(typed) > MAX_NAMES:
        raise InputError(f"There can be at most {MAX_NAMES:,} names.")
    for name in typed:
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"A name has at most {MAX_NAME_LENGTH} characters. Shorten it.")
        if name != printable(name) or not any(map(str.isalnum, name)) or name.startswith("'"):
            raise InputError(f"{name!r} cannot be a name. Write it in plain words.")
    return typed
