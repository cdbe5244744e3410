"""Results that are worked out once."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")


def threaded_property(compute: Callable[[Any], Value]) -> "functools.cached_property[Value]":
    """A `cached_property` without Python 3.11's lock, which lets only one instance compute at a time."""
    cached = functools.cached_property(compute)
    vars(cached)["lock"] = contextlib.nullcontext()
    return cached
