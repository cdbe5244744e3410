"""`predict --distributed`: the hosts share the files, or one building's rooms, and the first one reports."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from zs3d_jax.features.drawing.views import Preview
from zs3d_jax.io.errors import InputError
from zs3d_jax.runtime.devices import gather


def check_same_files(files: Sequence[Path]) -> None:
    """Work is shared by position in the list, so other lists would give answers to the wrong files."""
    if jax.process_count() > 1:
        listings = gather([[path.name, path.stat().st_size if path.exists() else -1] for path in files])
        if any(listing != listings[0] for listing in listings):
            raise InputError("The hosts find different files at --input. Give each the same ones.")


def packed(sample: Any) -> dict[str, Any]:
    """A shape's sample or preview as plain arrays, which can travel between hosts."""
    if isinstance(sample, Preview):
        return {"kind": type(sample).__name__, "parts": vars(sample)}
    return {"parts": sample}


def unpacked(sent: dict[str, Any]) -> Any:
    return _previews(Preview)[sent["kind"]](**sent["parts"]) if "kind" in sent else sent["parts"]


def _previews(kind: type[Preview]) -> dict[str, type]:
    found: dict[str, type] = {kind.__name__: kind}
    for subclass in kind.__subclasses__():
        found |= _previews(subclass)
    return found
