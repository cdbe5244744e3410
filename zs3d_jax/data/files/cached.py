"""Keeps what was made of a file, so that it is read again only if it, or a file that it names, has changed."""

import contextlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.linked import linked_file, recorded_links
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io.cache import content_key, file_digest, load_arrays, store_arrays
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.io.progress import log, recorded_warnings

MAX_HASHED_BYTES = 2**30  # A larger file is read without first looking it up in the cache.
THE_FILE = "\0"  # Stands for the path in a kept warning, since a copy elsewhere shares it.


def cached_of_file(
    key: str,
    path: Path,
    read: Callable[[], Cloud],
    compute: Callable[[Cloud], Any],
    is_usable: Callable[[Any], bool] = bool,
) -> Any:
    """`compute(read())`, which is JSON, and for which `key` stands. The reader's warnings are given again."""
    # For a missing or huge file, the reader reports any fault sooner and better than hashing would.
    if not path.is_file() or path.stat().st_size > MAX_HASHED_BYTES:
        return compute(read())
    ending, can_warn = "".join(path.suffixes[-2:]), log.isEnabledFor(logging.WARNING)
    key = content_key(key, code_digest(__name__, "zs3d_jax.data.files"), file_digest(path), ending, can_warn)
    if entry := load_arrays("shape_files", key):
        result, links, warnings = json.loads(entry["json"].item())
        if _link_digests(path, links) == links and is_usable(result):
            for warning in warnings:
                log.warning("%s", warning.replace(THE_FILE, str(path), 1))
            return result
    with recorded_links() as named, recorded_warnings() as warnings:
        cloud = read()
    result = compute(cloud)
    # Links are kept relative to the file, so that a copy elsewhere is checked against its own companions.
    if all(anchor.absolute() == path.absolute() for anchor, _ in named):
        links = _link_digests(path, dict.fromkeys(name for _, name in named))
        warnings = [
            text.replace(str(path.absolute()), str(path), 1).replace(str(path), THE_FILE, 1)
            for text in warnings
        ]
        store_arrays("shape_files", key, {"json": np.array(json.dumps([result, links, warnings]))})
    return result


def _link_digests(path: Path, names: dict[str, str | None]) -> dict[str, str | None]:
    """None for a file that is missing, since it matters when it turns up."""
    digests: dict[str, str | None] = dict.fromkeys(names)
    for name in names:
        with contextlib.suppress(FormatError, OSError):
            digests[name] = file_digest(linked_file(path, name))
    return digests
